from __future__ import annotations

import click

from skilltrail.adapters.cli.auditing import stream_table
from skilltrail.adapters.cli.completion import skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say_json, short_time
from skilltrail.domain.scopes import USER, SkillKey
from skilltrail.projections.views import Views
from skilltrail.service.audit.statistics import Counts, statistics
from skilltrail.service.tracing import UNREVIEWED

_HEADER = ("SKILL", "USES", "SUCCEEDED", "FAILED", "MEAN MS", "LAST USED")


@click.command("stats")
@click.argument("name", required=False, shell_complete=skill_names)
@json_option
@pass_app
def command(app: App, name: str | None, as_json: bool) -> None:
    """Count uses and outcomes of each skill, or of each revision of one."""
    skills = statistics(app.repository, name)
    if as_json:
        say_json([skill.as_dict() for skill in skills])
        return
    rows = []
    for skill in skills:
        rows.append(_row(_label(skill.key, app.repository.store.views), skill.counts))
        if name is not None:
            rows += [_row(f"@{number or UNREVIEWED}", counts) for number, counts in skill.revisions.items()]
    stream_table(_HEADER, rows)


def _label(key: SkillKey, views: Views) -> str:
    """The name alone only where it can mean no other skill."""
    return key.name if key.scope == USER and len(views.skills.named(key.name)) <= 1 else str(key)


def _row(label: str, counts: Counts) -> tuple[object, ...]:
    return label, *counts[:-1], short_time(counts.last_used) if counts.last_used else "never"
