"""Shell completion of skills' names and proposals' ids."""

from collections.abc import Callable, Iterable

import click

from skilltrail.adapters.cli.context import App
from skilltrail.domain.errors import SkillError
from skilltrail.repository import SkillRepository

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _completing(choices: Callable[[SkillRepository], Iterable[str]]) -> Completer:
    def complete(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
        options = ctx.find_root().params
        app = App(options.get("home"), options.get("store"), options.get("actor"))
        try:
            return [choice for choice in choices(app.repository) if choice.startswith(typed)]
        except SkillError:
            return []
        finally:
            app.close()

    return complete


skill_names = _completing(lambda repository: (skill.name for skill in repository.active()))
archived_names = _completing(lambda repository: (skill.name for skill in repository.archived()))
suspended_names = _completing(lambda repository: (skill.name for skill in repository.suspended()))
proposal_ids = _completing(SkillRepository.pending_ids)

name_argument = click.argument("name", shell_complete=skill_names)
