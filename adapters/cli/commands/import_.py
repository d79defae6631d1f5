from __future__ import annotations

import os
import sys
from collections import Counter

import click

from skilltrail.adapters.cli.changes import allow_secrets_option, approve_option
from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.output import counted, say, say_json
from skilltrail.adapters.sources.folders import FolderOfSkills
from skilltrail.domain.errors import NotFoundError
from skilltrail.service.discovery import absolute
from skilltrail.service.importing import Importer, ImportResult, Source
from skilltrail.service.repository import Options


@click.command("import")
@click.argument("source")
@approve_option
@reason_option
@allow_secrets_option
@json_option
@pass_app
def command(
    app: App, source: str, approve: bool, reason: str | None, allow_secrets: bool, as_json: bool
) -> None:
    """Bring in a skill, or a folder of them. Importing again is an update."""
    skills = FolderOfSkills(absolute(source))
    options = Options(approve=approve, reason=reason, allow_secrets=allow_secrets)
    importer = Importer(app.repository, Source(os.path.realpath(absolute(source))), options)
    with click.progressbar(
        skills,
        len(skills),
        "Importing",
        file=sys.stderr,
        show_pos=True,
        hidden=len(skills) < 50,
        update_min_steps=25,
    ) as progress:
        results = list(importer.run(progress))
    for remark in skills.remarks:
        say(f"{remark.path}: {remark.reason}", colour="yellow", err=True)
    if not results:
        raise NotFoundError(f"There is no SKILL.md in or under {source}.")
    if as_json:
        say_json([result._asdict() for result in results])
    _report(results, summary=not as_json)


def _report(results: list[ImportResult], *, summary: bool) -> None:
    counts = Counter(result.status for result in results)
    for result in results:
        if result.status == "failed":
            say(f"Not imported: {result.place}: {result.message}", colour="red", err=True)
        elif result.status == "pending" and result.message:
            say(f"{result.name} is pending as {result.id}: {result.message}", colour="yellow", err=True)
    if summary:
        say(
            ", ".join(
                f"{count:,} {status.replace('queue_full', 'left out')}" for status, count in counts.items()
            )
            + "."
        )
        if counts["pending"]:
            say("Decide with `skilltrail review`.")
    if counts["queue_full"]:
        say(
            f"{counted(counts['queue_full'], 'skill')} would pass the pending cap; "
            "import again with --approve, or after deciding some, or with a higher SKILL_MAX_PENDING.",
            colour="red",
            err=True,
        )
    # One bad skill is reported, and does not make the whole import a failure.
    if counts["queue_full"] or counts["failed"] == len(results):
        raise click.exceptions.Exit(1)
