from __future__ import annotations

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import one_line, say, say_json, say_table
from skilltrail.domain.actors import is_agent
from skilltrail.domain.scopes import SkillKey


@click.command("list")
@click.option("--archived", is_flag=True, help="List the archive instead.")
@json_option
@pass_app
def command(app: App, archived: bool, as_json: bool) -> None:
    """List the approved skills."""
    repository = app.repository
    skills = (
        repository.archived()
        if archived
        else [*repository.active(), *repository.catalog(approved=False).of_other_agents()]
    )
    if as_json:
        folders = {scope: repository.folder_of(SkillKey(scope, "")) for scope in {s.scope for s in skills}}
        say_json(
            [
                {
                    "name": s.name,
                    "description": s.description,
                    "scope": s.scope,
                    "status": s.status,
                    "revision": s.revision,
                    "digest": s.tree,
                    "path": None if archived else f"{folders[s.scope]}{s.name}",
                }
                for s in skills
            ]
        )
    elif skills:
        rows = ((s.name, s.revision, _shown(s.scope), one_line(s.description[:200], 70)) for s in skills)
        say_table(("SKILL", "REVISION", "SCOPE", "DESCRIPTION"), rows)
    elif archived:
        say("The archive is empty.")
    else:
        say("There are no approved skills yet; bring yours in with `skilltrail import SOURCE --approve`.")


def _shown(scope: str) -> str:
    return scope if is_agent(scope) else scope.partition(":")[0]
