"""What the pages share for as long as the server runs."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from skilltrail.adapters.web import filters
from skilltrail.adapters.web.chores import Chore
from skilltrail.adapters.web.diffs import cell, conflict_lines
from skilltrail.adapters.web.markdown import rendered
from skilltrail.adapters.web.sessions import Sessions
from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import SkillError
from skilltrail.domain.event_types import LANDING, REVISING
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.service.upkeep.verifying import Verification

Identify = Callable[[str], Actor | None]
Reopen = Callable[[], SkillRepository]
_WARMED = 100
FOLDER = Path(__file__).parent


class Site:
    def __init__(
        self, repository: SkillRepository, identify: Identify, reopen: Reopen | None, *, secure: bool
    ) -> None:
        self.repository = repository
        self.secure = secure
        self.sessions = Sessions()
        self.screener = repository.analyzer()
        self.templates = _templates()
        self.warming = Chore(self._warm)
        self.folder_check = Chore(repository.check_folders)
        self.verification = Chore(self._verify)
        self._identify = identify
        self._reopen = reopen

    def identify(self, token: str) -> Actor | None:
        """An agent's token is for the API: it opens no page."""
        identity = self._identify(token) if token else None
        if identity and (identity.is_agent and identity.authenticated):
            return None
        return identity

    def pulse(self) -> str:
        """Changes whenever an open page may be out of date."""
        last = self.verification.last
        return f"{self.repository.trail.position()} {self.verification.running} {last and last.at}"

    def wait(self) -> None:
        """Until nothing runs in the background."""
        for chore in (self.warming, self.folder_check, self.verification):
            chore.wait()

    def _verify(self) -> Verification:
        with self._reopen() if self._reopen else nullcontext(self.repository) as repository:
            return repository.verify()

    def _warm(self) -> None:
        """Does ahead of time what would make the first pages slow."""
        for name in self.templates.list_templates():
            self.templates.get_template(name)
        rendered("*warm*")
        self.screener.likeness.search("skill", 1)
        self.repository.check_folders()
        for proposal_id in self.repository.pending_ids()[:_WARMED]:
            with suppress(SkillError):
                self.screener.findings(self.repository.preview(proposal_id, shown=False))


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER / "templates"),
        autoescape=True,
        finalize=filters.shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {function.__name__: function for function in (*filters.ALL, cell, conflict_lines)}
    templates.globals |= {"LANDING": LANDING, "REVISING": REVISING}
    return templates
