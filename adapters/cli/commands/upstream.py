"""Commands for keeping imported skills level with their sources."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import click

from skilltrail.adapters.cli.changes import WAITING_FOR_REVIEW, allow_secrets_option, approve_option
from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.imports import (
    explain,
    finish,
    include_rejected_option,
    results_as_dicts,
    tally,
)
from skilltrail.adapters.cli.output import say, say_error, say_json, say_table


@click.command("outdated")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@json_option
@pass_app
def outdated_command(app: App, names: tuple[str, ...], as_json: bool) -> None:
    """List the imported skills whose source has moved on. Changes nothing."""
    rows = app.repository.outdated(names)
    reached = [row for row in rows if row.status != "unreachable"]
    if as_json:
        say_json([row._asdict() for row in rows])
    elif reached:
        cells = (
            (it.name, it.status, f"{it.source}#{it.ref}" if it.ref else it.source, it.id or it.message)
            for it in reached
        )
        say_table(("SKILL", "STATUS", "SOURCE", "NOTE"), cells)
        say(WAITING_FOR_REVIEW if all(it.id for it in reached) else "Propose them with `skilltrail update`.")
    elif not rows:
        say("No imported skill is outdated.")
    if _say_unreachable(row.message for row in rows if row.status == "unreachable"):
        raise click.exceptions.Exit(1)


@click.command("update")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@approve_option
@reason_option
@allow_secrets_option
@include_rejected_option
@click.option("--forget", metavar="SOURCE", help="Only stop following this source. Its skills stay.")
@json_option
@pass_app
def update_command(
    app: App, /, names: tuple[str, ...], forget: str | None, as_json: bool, **options: Any
) -> None:
    """Propose what has changed in the imported skills' sources."""
    if forget is not None:
        _forget(app, forget, names, as_json)
        return
    reports = app.repository.update(names, **options)
    results = [result for report in reports for result in report.results]
    for report in reports:
        explain(report, app.repository)
        if not as_json and report.results and "unreachable" not in report.counts():
            say(f"{report.source}: {', '.join(tally(report.counts()))}.")
            for result in report.results:
                if result.status in ("imported", "archived", "pending"):
                    say(f"  {result.status:10}{result.name}  {result.id or ''}".rstrip())
    counts = Counter(result.status for result in results)
    if as_json:
        say_json([row for report in reports for row in results_as_dicts(report)])
    elif counts["pending"]:
        say(WAITING_FOR_REVIEW)
    elif not results:
        say("No skill here follows a source, so there is nothing to update.")
    is_incomplete = _say_unreachable(it.message for it in results if it.status == "unreachable")
    finish(counts, app.repository)
    if is_incomplete:
        raise click.exceptions.Exit(1)


def _forget(app: App, source: str, names: tuple[str, ...], as_json: bool) -> None:
    if names:
        raise click.UsageError("--forget takes a source, and no skill's name.")
    kept = app.repository.forget_source(source)
    if as_json:
        say_json({"source": source, "skills": kept})
    else:
        say(f"{source} is no longer followed. Its skills stay; import it to follow it again.")


def _say_unreachable(messages: Iterable[str | None]) -> bool:
    """Prints one sentence for each source, however many skills it has. Returns whether there was any."""
    distinct = dict.fromkeys(filter(None, messages))
    for message in distinct:
        say_error(message)
    return bool(distinct)
