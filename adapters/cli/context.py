"""What every command is given."""

from typing import Any

import click

from skilltrail.adapters.settings import Settings, read_settings
from skilltrail.repository import SkillRepository


class App:
    """The global options. The store is opened only if a command asks for it."""

    def __init__(self, home: str | None, store: str | None, actor: str | None) -> None:
        self.home = home
        self.store = store
        self.actor = actor
        self._repository: SkillRepository | None = None

    @property
    def repository(self) -> SkillRepository:
        if self._repository is None:
            self._repository = self.open()
        return self._repository

    def open(self, **options: Any) -> SkillRepository:
        """A repository of the caller's own, to close."""
        return SkillRepository(**{"home": self.home, "store": self.store, "actor": self.actor, **options})

    @property
    def settings(self) -> Settings:
        return read_settings(home=self.home, store=self.store, actor=self.actor, write_approval=None)

    def close(self) -> None:
        """Lets go of the store, if it was opened."""
        if self._repository is not None:
            self._repository.close()


pass_app = click.make_pass_decorator(App)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
channel_option = click.option(
    "--channel", metavar="NAME", help="The revisions that were promoted to this channel. [SKILLTRAIL_CHANNEL]"
)
reason_option = click.option("--reason", "-m", metavar="TEXT", help="Why, for the history.")
