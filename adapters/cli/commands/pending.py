from __future__ import annotations

import click

from skilltrail.adapters.cli.completion import skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.finding_cache import cached_findings
from skilltrail.adapters.cli.output import one_line, say, say_json, say_table, short_time


@click.command("pending")
@click.argument("name", required=False, shell_complete=skill_names)
@json_option
@pass_app
def command(app: App, name: str | None, as_json: bool) -> None:
    """List the proposals that wait for a decision."""
    app.repository.check_folders()
    proposals = app.repository.pending(name)
    queue = zip(proposals, cached_findings(proposals, app.repository), strict=True)
    if as_json:
        say_json([proposal.as_dict() | {"findings": findings} for proposal, findings in queue])
    elif not proposals:
        say("Nothing is pending.")
    else:
        say_table(
            ("ID", "ACTION", "SKILL", "BY", "PROPOSED", "STATE", "FINDINGS", "REASON"),
            (
                (
                    p.id,
                    p.action + " for good" * p.permanent,
                    p.name,
                    p.actor,
                    short_time(p.created_at),
                    "stale" if p.stale else "ready",
                    ",".join(dict.fromkeys(finding["kind"] for finding in findings)) or "-",
                    one_line(p.reason or "", 60),
                )
                for p, findings in queue
            ),
        )
