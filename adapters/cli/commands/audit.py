"""Commands that ask about the history and about uses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import click

from skilltrail.adapters.cli.audit import (
    approvers,
    at_option,
    check_period,
    csv_option,
    period_options,
    repository_at,
    say_csv,
)
from skilltrail.adapters.cli.completion import name_argument, skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import (
    one_line,
    say,
    say_diff,
    say_json,
    say_result,
    say_table,
    short_time,
)
from skilltrail.adapters.reports import HOLDER_FIELDS, LOG_FIELDS, RUN_FIELDS, cells
from skilltrail.domain.errors import ErasedError, NotFoundError
from skilltrail.domain.scopes import USER
from skilltrail.domain.text.display import counted
from skilltrail.domain.tree import DOCUMENT
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import AgentRun, Annotator, Followed, HistoryEntry, Holder

_LOG_COLUMNS = ("#", "TIME", "EVENT", "SKILL", "REV", "ACTOR", "APPROVED BY", "PROPOSAL", "REASON")
# The table takes its widths from this many rows, so that it can be streamed.
_MEASURED_ROWS = 500


@click.command("log")
@click.argument("name", required=False, shell_complete=skill_names)
@click.option("--actor", metavar="NAME", help="Only what this actor did.")
@click.option("--event", metavar="EVENT", help="Only this event, such as approved.")
@period_options
@click.option("--limit", "-n", type=click.IntRange(0, 2**62), metavar="N", help="Only the last N.")
@click.option("--diff", "--patch", "-p", "diffs", is_flag=True, help="With what each event changed.")
@json_option
@csv_option
@pass_app
def log_command(
    app: App, /, limit: int | None, diffs: bool, as_json: bool, as_csv: bool, **filters: Any
) -> None:
    """Show who did what, oldest first."""
    if as_csv and (as_json or diffs):
        raise click.UsageError("--csv goes with neither --json nor --diff.")
    check_period(filters)
    repository = app.repository
    entries, name = repository.history(last=limit, **filters), filters["name"]
    if name and not (as_json or as_csv or any(repository.history(name, last=1))):
        raise NotFoundError(f"No event names {name[:80]!r}; `skilltrail list` shows the skills here.")
    if diffs:
        _say_with_diffs(repository, entries, as_json)
    elif as_json:
        for entry in entries:
            say_json(entry.as_dict())
    elif as_csv:
        say_csv(LOG_FIELDS, map(attrgetter(*LOG_FIELDS), entries))
    elif any(repository.history(last=1, **filters)):
        annotator = repository.annotator()
        say_table(_LOG_COLUMNS, (_log_row(entry, annotator) for entry in entries), _MEASURED_ROWS)
    else:
        say("No event matches." if any(filters.values()) else "The history is empty.")


def _log_row(entry: HistoryEntry, annotator: Annotator) -> tuple[object, ...]:
    event, time, details = entry.event, short_time(entry.timestamp), entry.details or {}
    if entry.imported:
        event += f" (in another tool, {details['occurred_at'][:10]})"
    elif place := details.get("destination"):
        event += f" (to {place})"
    elif place := details.get("origin"):
        event += f" (from {place})"
    elif "token_id" not in details and (
        place := details.get("channel") or ", ".join(details.get("channels", ()))
    ):
        event += f" (in {place})"
    # Not beside the actor, whose name could be chosen to look the same.
    event += " (authenticated)" * entry.authenticated
    skill = entry.name and str(entry.key)
    who = entry.author, approvers(entry)
    return (
        entry.position,
        time,
        event,
        skill,
        entry.own_revision,
        *who,
        entry.id,
        entry.reason,
        _log_note(entry, annotator),
    )


def _log_note(entry: HistoryEntry, annotator: Annotator) -> str | None:
    """What is too long for a column."""
    if commit := entry.commit:
        return f"{commit.id[:7]} by {commit.author}, {commit.time[:10]}"
    if repository := entry.detail("repository"):
        return f"to {repository}"
    if token := entry.detail("token_id"):
        return f"{token} for {entry.detail('bearer')}, as {entry.detail('role')}"
    if entry.event == "approved" and entry.token:
        return f"with {entry.token}, {annotator.provenance(entry).words}"
    return None


def _say_with_diffs(repository: SkillRepository, entries: Iterable[HistoryEntry], as_json: bool) -> None:
    annotator = repository.annotator()
    for entry in entries:
        diff = repository.diff_of(entry)
        if as_json:
            say_json({**entry.as_dict(), "diff": diff})
            continue
        position, time, event, key, *_, note = _log_row(entry, annotator)
        skill = f"{key}@{entry.revision}" if entry.own_revision else key
        approved = approvers(entry) and f", approved by {approvers(entry)}"
        say(f"#{position} {time} {event} {skill} by {entry.author}{approved}", bold=True)
        for words in filter(None, (note and f"({note})", entry.reason)):
            say(f"    {one_line(str(words))}")
        say_diff(diff or "")
        say()


_USES_COLUMNS = ("AGENT", "SKILL", "USES", "LAST USED", "PROPOSED BY", "APPROVED BY", "LANDED")
_RUNS_COLUMNS = ("RUN", "TIME", "OUTCOME", "AGENT", "USES", "SKILLS")
_NO_USE = "No such use is on record. An agent may have loaded the skill earlier; try --until."


@click.command("uses")
@click.argument("name", metavar="[NAME[@REV]]", required=False, shell_complete=skill_names)
@click.option("--agent", metavar="NAME", help="Only what this agent was handed.")
@click.option("--run", "run_id", metavar="ID", help="Only in this run.")
@click.option("--runs", is_flag=True, help="One row for each run, with its outcome.")
@period_options
@json_option
@csv_option
@pass_app
def uses_command(
    app: App,
    /,
    name: str | None,
    agent: str | None,
    run_id: str | None,
    runs: bool,
    as_json: bool,
    as_csv: bool,
    **period: Any,
) -> None:
    """Show which revisions agents followed, and who approved them."""
    if as_json and as_csv:
        raise click.UsageError("Give --json or --csv, not both.")
    check_period(period)
    if runs:
        _say_runs(app.repository.runs(name, agent=agent, run_id=run_id, **period), as_json, as_csv)
    else:
        _say_uses(app.repository.uses(name, agent=agent, run_id=run_id, **period), as_json, as_csv)
    if kept_from := app.repository.pruned_until(**period):
        say(f"Uses before {short_time(kept_from)} were pruned, and are not shown.", colour="yellow", err=True)


def _say_runs(runs: list[AgentRun], as_json: bool, as_csv: bool) -> None:
    if as_json:
        say_json([run.as_dict() for run in runs])
    elif as_csv:
        say_csv(RUN_FIELDS, cells(RUN_FIELDS, (run.as_dict() for run in runs)))
    elif runs:
        rows = (
            (
                it.run_id or "(none named)",
                short_time(it.time),
                it.outcome or "unknown",
                it.agent,
                it.uses,
                ", ".join(it.skills),
            )
            for it in runs
        )
        say_table(_RUNS_COLUMNS, rows)
    else:
        say(_NO_USE)


def _say_uses(uses: list[Followed], as_json: bool, as_csv: bool) -> None:
    if as_json:
        say_json([use.as_dict() for use in uses])
    elif as_csv:
        say_csv(*_table(uses, with_tokens=True))
    elif uses:
        say_table(*_table(uses, with_tokens=any(use.authenticated for use in uses)))
    else:
        say(_NO_USE)


def _table(uses: list[Followed], *, with_tokens: bool) -> tuple[Sequence[str], list[tuple[object, ...]]]:
    with_channels = any(use.channel for use in uses)
    return (*_USES_COLUMNS, *["AUTHENTICATED"] * with_tokens, *["CHANNEL"] * with_channels), [
        (
            *_uses_row(use),
            *["yes" if use.authenticated else "no"] * with_tokens,
            *[use.channel] * with_channels,
        )
        for use in uses
    ]


def _uses_row(use: Followed) -> tuple[object, ...]:
    used = use.agent, use.reference, use.uses, short_time(use.last_used)
    if use.entry:
        return *used, use.entry.author, approvers(use.entry), short_time(use.entry.timestamp)
    why = "nobody (a source skill)" if use.is_unreviewed else "unknown (not in the history)"
    return *used, "", why, ""


_HOLDERS_COLUMNS = ("STATE", "HOLDS", "SERVED", "MACHINE", "ACTOR", "KIND", "LAST HEARD", "PLACE")


@click.command("holders")
@click.argument("name", metavar="[NAME[@REV]]", required=False, shell_complete=skill_names)
@click.option("--since", metavar="TIME", help="Only those heard from since then.")
@json_option
@csv_option
@pass_app
def holders_command(app: App, name: str | None, since: str | None, as_json: bool, as_csv: bool) -> None:
    """Show which machines and agents last held which revision."""
    if as_json and as_csv:
        raise click.UsageError("Give --json or --csv, not both.")
    holders = app.repository.holders(name, since=since)
    caveats = app.repository.holder_caveats(name, since=since)
    if as_json:
        say_json([holder.as_dict() for holder in holders])
    elif as_csv:
        say_csv(HOLDER_FIELDS, cells(HOLDER_FIELDS, (holder.as_dict() for holder in holders)))
    elif holders:
        say_table(_HOLDERS_COLUMNS, map(_holder_row, holders))
    elif caveats:
        say(f"No holder of {name or 'a skill'} was found, which does not show that it is gone everywhere.")
    else:
        say(f"No machine or manager that has reported holds {name or 'a skill'}.")
    for caveat in caveats:
        say(caveat, colour="yellow", err=True)


def _holder_row(it: Holder) -> tuple[object, ...]:
    skill = f"{it.key}@{it.revision}" if it.revision else f"lacks {it.key}"
    held = (skill, it.served or "none") if it.key else ("what is served", "")
    kind = f"{it.kind} ({it.channel})" if it.channel else it.kind
    return (
        "lags" if it.lags else "current",
        *held,
        it.machine,
        it.actor,
        kind,
        short_time(it.reported_at),
        it.place,
    )


_BLAME_COLUMNS = ("REV", "DATE", "PROPOSED BY", "APPROVED BY", "RESTORED BY", "LINE")


@click.command("blame")
@name_argument
@click.argument("path", default=DOCUMENT)
@at_option
@json_option
@pass_app
def blame_command(app: App, name: str, path: str, at: str | None, as_json: bool) -> None:
    """Show who proposed and who approved each line of a skill."""
    repository = repository_at(app, at)
    lines = repository.blame(name, path)
    if as_json:
        say_json([line.as_dict() for line in lines])
        return
    # Not an ordinary table, which would fold the white space of the text.
    rows: list[tuple[str, ...]] = [_BLAME_COLUMNS]
    for number, _, entry, or_earlier, restored in lines:
        revision = f"{'<=' * or_earlier}{entry.revision}"
        if commit := entry.commit:
            origin = commit.time[:10], f"git {commit.id[:7]} {one_line(commit.author)[:40]}", ""
        else:
            origin = entry.timestamp[:10], entry.author, approvers(entry)
        restorer = restored and f"{restored.author} in {restored.revision}, approved by {approvers(restored)}"
        rows.append((revision, *origin, restorer or "", str(number)))
    if not any(line.restored for line in lines):
        rows = [(*row[:-2], row[-1]) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row, text in zip(rows, ["", *(line.text for line in lines)], strict=True):
        say(f"{'  '.join(map(str.ljust, row, widths))}  {text}".rstrip(), bold=row is rows[0])
    if any(line.or_earlier for line in lines):
        say("<= The revision before was erased, so the line may be older, and someone else's.", err=True)
    if lines:
        _say_erased_rollbacks(repository, lines[0].entry)


def _say_erased_rollbacks(repository: SkillRepository, revision: HistoryEntry) -> None:
    """Without the revision that a rollback took back, nobody can tell which lines it restored."""
    key = repository.trail.last_arrival(revision).key
    erased = {number for purge in repository.annotator().purges(key) for number in purge.revisions}
    for before, it in pairwise(repository.trail.revisions(key) if erased else ()):
        if it.event == "rolled_back" and before.revision in erased:
            say(
                f"{it.author} rolled back in {it.revision}, approved by {approvers(it)}. "
                f"A purge erased files of revision {before.revision}, so restored lines may not be marked.",
                err=True,
            )


@click.command("checkout")
@click.argument("folder", metavar="DIR")
@at_option
@click.option("--scope", metavar="SCOPE", help="One scope's skills, such as agent:bot, not those in reach.")
@json_option
@pass_app
def checkout_command(app: App, folder: str, at: str | None, scope: str | None, as_json: bool) -> None:
    """Write the skills of any moment into a new folder."""
    done = repository_at(app, at).checkout(folder, scope)
    line = f"Wrote {counted(len(done.written), 'skill')} to {done.folder}, as of position {done.position}."
    say_result(as_json, done._asdict(), line)
    if done.erased:
        raise ErasedError(f"Left out, as content of theirs was erased: {', '.join(done.erased)}.")


@click.command("tail")
@click.option("--after", "--from", metavar="CURSOR", help="Resume after an event's cursor; 0 is the start.")
@click.option("--event", metavar="GLOB", default="*", help="Only these events, such as invoked or 'approv*'.")
@click.option("--follow/--no-follow", "-f", default=True, help="Wait for more events, or stop at the end.")
@json_option
@pass_app
def tail_command(app: App, after: str | None, event: str, follow: bool, as_json: bool) -> None:
    """Print the events of every process as they happen."""
    start = 0 if after is None and not follow else after
    follower = app.repository.follow(start, "skill:" + event.removeprefix("skill:"))
    if follow:
        say(f"Following after {follower.cursor}.", err=True)
    for message in follower if follow else follower.poll():
        if as_json:
            say_json(message)
        else:
            say(_line(message))


def _line(message: dict[str, Any]) -> str:
    key = "/".join(message[field] for field in ("scope", "skill") if message.get(field))
    skill = f"{key}@{message['revision']}" if message.get("revision") else key
    editors = message.get("edited_by") and f"(edited by {', '.join(message['edited_by'])})"
    what = [
        message.get("actor"),
        editors,
        *map(message.get, ("agent", "channel", "id", "run_id", "outcome", "reason")),
    ]
    parts = message["cursor"], short_time(message["timestamp"]), message["type"].removeprefix("skill:"), skill
    return "  ".join(one_line(str(part)) for part in (*parts, *what) if part)


_STATS_COLUMNS = ("SKILL", "USES", "SUCCEEDED", "FAILED", "MEAN MS", "LAST USED")


@click.command("stats")
@click.argument("name", required=False, shell_complete=skill_names)
@json_option
@pass_app
def stats_command(app: App, name: str | None, as_json: bool) -> None:
    """Count uses and outcomes of each skill, or of each revision of one."""
    skills = app.repository.statistics(name)
    if as_json:
        say_json([skill.as_dict() for skill in skills])
        return
    rows, shared = [], app.repository.shared_names()
    for skill in skills:
        key, is_staged = skill.key, len(set(skill.channels.values())) > 1
        rows.append((key.name if key.scope == USER and key.name not in shared else str(key), skill.counts))
        for number, counts in skill.revisions.items():
            channels = ", ".join(skill.channels_of(number))
            if name is not None or (is_staged and channels):
                rows.append((f"@{number or 'unreviewed'}" + (channels and f" ({channels})"), counts))
    table = ((label, *it[:-1], short_time(it.last_used) if it.last_used else "never") for label, it in rows)
    say_table(_STATS_COLUMNS, table)
    for skill in skills:
        for it in skill.comparisons():
            say(
                f"{skill.key.name}@{it.latest} succeeded in {it.latest_outcomes}, against {it.outcomes} for "
                f"@{it.revision} in {', '.join(skill.channels_of(it.revision))}."
                + " It does worse, by more than chance."
                * it.latest_is_worse,
                colour="yellow" if it.latest_is_worse else None,
            )
