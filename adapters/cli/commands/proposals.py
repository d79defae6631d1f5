"""Commands for the queue of proposals."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from typing import TYPE_CHECKING, Any

import click

from skilltrail.adapters.agents.answers import diff_answer
from skilltrail.adapters.cli.changes import (
    decide_each,
    expect_option,
    ids_argument,
    outcome_as_dict,
    report_each,
)
from skilltrail.adapters.cli.completion import proposal_ids, skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.diffs import in_reading_order, narrowed, say_files, say_stat, stat_as_dicts
from skilltrail.adapters.cli.output import say, say_diff, say_json, say_notice, say_result
from skilltrail.adapters.cli.proposals import say_proposal
from skilltrail.adapters.cli.queue import confirm, filter_options, has_changed, say_queue
from skilltrail.adapters.cli.review import Keyboard, Pipe, ReviewSession
from skilltrail.adapters.cli.threads import say_thread
from skilltrail.domain.errors import AlreadyDecidedError, NotAllowedError, NotFoundError, SkillError
from skilltrail.domain.text.diff import unified
from skilltrail.domain.text.display import counted
from skilltrail.domain.text.document import decode, read_document
from skilltrail.domain.tree import Files, document_path
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import ListedFinding, PendingProposal

id_argument = click.argument("proposal", metavar="ID", shell_complete=proposal_ids)


@click.command("pending")
@click.argument("name", required=False, shell_complete=skill_names)
@filter_options
@json_option
@pass_app
def pending_command(
    app: App, name: str | None, by: str | None, source: str | None, everything: bool, as_json: bool
) -> None:
    """List the proposals that wait for a decision."""
    repository = app.repository
    repository.check_folders()
    proposals = repository.pending(name, by=by, source=source)
    if as_json:
        queue = zip(proposals, repository.findings_of_each(proposals), strict=True)
        say_json([_as_dict(*pair, repository) for pair in queue])
    elif proposals:
        say_queue(proposals, repository)
    else:
        say(_nothing_pending(repository, is_filtered=(name, by, source) != (None, None, None)))


def _nothing_pending(repository: SkillRepository, *, is_filtered: bool) -> str:
    if not repository.actor.may("review"):
        waiting = counted(repository.pending_count(), "proposal")
        mine = "of yours is pending that matches" if is_filtered else "of yours is pending"
        return f"Nothing {mine}. The queue has {waiting}; your role does not show those of others."
    return "Nothing is pending that matches." if is_filtered else "Nothing is pending."


def _as_dict(
    proposal: PendingProposal, findings: list[ListedFinding], repository: SkillRepository
) -> dict[str, object]:
    """Its payload is SKILL.md as it was proposed, and where it would land."""
    folder, contents = repository.folder_of(proposal.key), repository.contents()
    content = category = None
    with suppress(SkillError):
        tree = contents.tree(None if repository.is_withheld(proposal.key) else proposal.tree)
        document = contents.read(tree[document_path(tree)].digest)
        metadata = read_document(document, proposal.name).fields.get("metadata")
        content, category = decode(document), metadata.get("category") if isinstance(metadata, dict) else None
    payload = {"content": content, "category": category, "base_dir": folder and os.path.dirname(folder)}
    state = repository.review_state(proposal)
    return proposal.as_dict() | {
        "findings": [it._asdict() for it in findings],
        "payload": payload,
        "review": state.as_dict(),
        "changed_since_shown": has_changed(proposal, state, repository),
    }


@click.command("diff")
@click.argument("first", metavar="ID | NAME@REV", shell_complete=proposal_ids)
@click.argument("second", metavar="[NAME@REV]", required=False, shell_complete=skill_names)
@click.option("--stat", is_flag=True, help="List the changed files, with their numbers of lines.")
@click.option("--path", "paths", metavar="PATH", multiple=True, help="Only this file, folder or glob.")
@json_option
@pass_app
def diff_command(
    app: App, first: str, second: str | None, stat: bool, paths: tuple[str, ...], as_json: bool
) -> None:
    """Show what approving a proposal would do, or compare two revisions.

    One revision alone is compared with the latest.
    """
    repository = app.repository
    if second is not None or "@" in first.rpartition("/")[2]:
        _compare_revisions(repository, first, second, paths, stat=stat, as_json=as_json)
        return
    try:
        preview = repository.preview(first, shown=False)
    except AlreadyDecidedError as error:
        raise AlreadyDecidedError(f"{error} `skilltrail thread {first}` shows what was said.") from None
    if preview.is_withheld:
        raise NotFoundError(
            f"'{preview.proposal.name}' is suspended, so only those who review get its text; "
            f"`skilltrail thread {first}` shows what was said."
        )
    before, after = narrowed(preview.before, preview.after, paths)
    printed = () if stat else in_reading_order(before, after)
    left_out = set(in_reading_order(preview.before, preview.after)).difference(printed)
    unread = repository.note_shown(preview.proposal, left_out=left_out)
    if as_json:
        answer = diff_answer(repository, preview)
        flagged = [finding["path"] for finding in answer["findings"]]
        say_json(_with_files(answer, before, after, flagged, stat=stat))
    else:
        say_proposal(preview, repository, paths=paths, stat=stat)
    if unread:
        say_notice(
            f"This leaves out what was revised. Before you decide, read a diff with {', '.join(unread)}."
        )


def _compare_revisions(
    repository: SkillRepository,
    old: str,
    new: str | None,
    paths: tuple[str, ...],
    *,
    stat: bool,
    as_json: bool,
) -> None:
    before, after, diff = repository.diff(old, new)
    answer = {"success": True, "from": before.as_dict(), "to": after.as_dict(), "diff": diff}
    # Only the whole diff can name a file that was purged, instead of failing.
    files = (stat or paths) and narrowed(*repository.differing_files(before.digest, after.digest), paths)
    if as_json:
        say_json(_with_files(answer, *files, [], stat=stat) if files else answer)
    elif not diff:
        say(f"{before.key}@{before.revision} and {after.key}@{after.revision} have the same files.")
    elif files:
        (say_stat if stat else say_files)(*files, in_reading_order(*files))
    else:
        say_diff(diff)


def _with_files(
    answer: dict[str, Any], before: Files, after: Files, flagged: list[str | None], *, stat: bool
) -> dict[str, Any]:
    """The answer with the diff of these files or, for --stat, their summary in its place."""
    if not stat:
        return answer | {"diff": unified(before, after)}
    rest = {field: value for field, value in answer.items() if field != "diff"}
    return rest | {"files": stat_as_dicts(before, after, in_reading_order(before, after, flagged))}


@click.command("thread")
@id_argument
@json_option
@pass_app
def thread_command(app: App, proposal: str, as_json: bool) -> None:
    """Show what was said and decided on a proposal, also once it is closed."""
    entries = app.repository.thread(proposal)
    if as_json:
        say_json([entry.as_dict() for entry in entries])
    else:
        say(f"{entries[0].id}: {entries[0].action} {entries[0].name} ({entries[0].scope})", bold=True)
        say_thread(entries)


@click.command("comment")
@id_argument
@click.argument("text")
@click.option("--path", metavar="FILE", help="The file that it is about.")
@click.option("--line", type=int, metavar="N", help="The line of that file, as it would land.")
@json_option
@pass_app
def comment_command(
    app: App, proposal: str, text: str, path: str | None, line: int | None, as_json: bool
) -> None:
    """Write in a proposal's thread. An agent that made the proposal is told."""
    outcome = app.repository.comment(proposal, text, path=path, line=line)
    said = f"Commented on {outcome.id}: {outcome.action} {outcome.name}."
    say_result(as_json, outcome_as_dict(outcome, app.repository), said)


@click.command("request-changes")
@id_argument
@click.option("--reason", "-m", metavar="TEXT", required=True, help="What should change.")
@expect_option
@json_option
@pass_app
def request_changes_command(app: App, proposal: str, reason: str, expect: str | None, as_json: bool) -> None:
    """Hold a proposal until its content changes, or you approve it."""
    outcome = app.repository.request_changes(proposal, reason=reason, expect=expect)
    said = f"Requested changes to {outcome.id}: {outcome.action} {outcome.name}."
    say_result(as_json, outcome_as_dict(outcome, app.repository), said)


def _decision_options(command: Callable[..., None]) -> Callable[..., None]:
    ids = click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=proposal_ids)
    yes = click.option("--yes", "-y", is_flag=True, help="Do not ask after listing them.")
    return ids(filter_options(yes(reason_option(expect_option(json_option(pass_app(command)))))))


@click.command("approve")
@_decision_options
def approve_command(app: App, /, **options: Any) -> None:
    """Approve proposals. Name them by id or by skill, or take all that match."""
    _decide(app, "approve", **options)


@click.command("reject")
@_decision_options
def reject_command(app: App, /, **options: Any) -> None:
    """Reject proposals. They stay in the history."""
    _decide(app, "reject", **options)


def _decide(
    app: App,
    deed: str,
    *,
    ids: tuple[str, ...],
    by: str | None,
    source: str | None,
    everything: bool,
    yes: bool,
    reason: str | None,
    expect: str | None,
    as_json: bool,
) -> None:
    is_filtered = by is not None or source is not None
    if bool(ids) == (is_filtered or everything):
        raise click.UsageError("Name the proposals either by their ids, or with --by, --from or --all.")
    if expect and not ids:
        raise click.UsageError("--expect is about one proposal; give its id.")
    repository = app.repository
    if ids:
        one = repository.approve if deed == "approve" else repository.reject
        decide_each(app, ids, lambda it: one(it, reason=reason, expect=expect), as_json=as_json)
        return
    repository.actor.require("decide", deed)
    if not (proposals := repository.pending(by=by, source=source)):
        say_result(as_json, [], _nothing_pending(repository, is_filtered=is_filtered))
        return
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        say_queue(proposals, repository)
    if not yes:
        confirm(deed, len(proposals))
    many = repository.approve_each if deed == "approve" else repository.reject_each
    report_each(app, many({it.id: it.version for it in proposals}, reason=reason).items(), as_json=as_json)


@click.command("withdraw")
@ids_argument
@reason_option
@json_option
@pass_app
def withdraw_command(app: App, ids: tuple[str, ...], reason: str | None, as_json: bool) -> None:
    """Take back proposals of your own."""
    decide_each(app, ids, lambda it: app.repository.withdraw(it, reason=reason), as_json=as_json)


@click.command("review")
@click.argument("proposal", metavar="[ID]", required=False, shell_complete=proposal_ids)
@pass_app
def review_command(app: App, proposal: str | None) -> None:
    """Walk through the queue, and decide each proposal with one key.

    a approves, e opens your editor and approves what you save, c comments, x requests changes, r rejects,
    s skips and q quits. From a pipe, give one answer a line.
    """
    repository = app.repository
    repository.actor.require("review", "review proposals")
    if repository.actor.is_agent:
        raise NotAllowedError(f"{repository.actor.name} is an agent, and only a person can review proposals.")
    repository.check_folders()
    ids = repository.pending_ids(proposal)
    if proposal and not ids:
        ids = [repository.preview(proposal).proposal.id]
    if not ids:
        say("Nothing is pending.")
        return
    at_terminal = sys.stdin.isatty()
    ReviewSession(repository, Keyboard() if at_terminal else Pipe(), again=at_terminal).run(ids)
