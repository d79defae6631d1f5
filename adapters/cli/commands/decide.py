"""Commands for the queue of proposals."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from itertools import starmap
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.changes import decide_each, expect_option, ids_argument
from skilltrail.adapters.cli.completion import proposal_ids, skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.output import one_line, say, say_diff, say_json, say_table, short_time
from skilltrail.adapters.cli.proposals import say_proposal
from skilltrail.adapters.cli.review import Keyboard, Pipe, ReviewSession
from skilltrail.domain.errors import SkillError
from skilltrail.domain.text.document import decode, read_document
from skilltrail.domain.tree import document_path
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import ListedFinding, PendingProposal


@click.command("pending")
@click.argument("name", required=False, shell_complete=skill_names)
@json_option
@pass_app
def pending_command(app: App, name: str | None, as_json: bool) -> None:
    """List the proposals that wait for a decision."""
    repository = app.repository
    repository.check_folders()
    proposals = repository.pending(name)
    queue = zip(proposals, repository.findings_of_each(proposals), strict=True)
    if as_json:
        say_json([_as_dict(*pair, repository) for pair in queue])
    elif proposals:
        say_table(
            ("ID", "ACTION", "SKILL", "BY", "PROPOSED", "STATE", "FINDINGS", "REASON"), starmap(_row, queue)
        )
    else:
        say("Nothing is pending.")


def _row(it: PendingProposal, findings: list[ListedFinding]) -> tuple[str, ...]:
    action, state = it.action + " for good" * it.permanent, "stale" if it.stale else "ready"
    kinds = ",".join(dict.fromkeys(finding.kind for finding in findings)) or "-"
    reason = one_line(it.reason or "", 60)
    return it.id, action, it.name, it.author, short_time(it.created_at), state, kinds, reason


def _as_dict(
    proposal: PendingProposal, findings: list[ListedFinding], repository: SkillRepository
) -> dict[str, object]:
    """Its payload is SKILL.md as it was proposed, and where it would land."""
    folder, contents = repository.folder_of(proposal.key), repository.contents()
    content = category = None
    with suppress(SkillError):
        tree = contents.tree(proposal.tree)
        document = contents.read(tree[document_path(tree)].digest)
        metadata = read_document(document, proposal.name).fields.get("metadata")
        content, category = decode(document), metadata.get("category") if isinstance(metadata, dict) else None
    payload = {"content": content, "category": category, "base_dir": folder and os.path.dirname(folder)}
    return proposal.as_dict() | {"findings": [it._asdict() for it in findings], "payload": payload}


@click.command("diff")
@click.argument("first", metavar="ID | NAME@REV", shell_complete=proposal_ids)
@click.argument("second", metavar="[NAME@REV]", required=False, shell_complete=skill_names)
@json_option
@pass_app
def diff_command(app: App, first: str, second: str | None, as_json: bool) -> None:
    """Show what approving a proposal would do, or compare two revisions.

    One revision alone is compared with the latest.
    """
    repository = app.repository
    if second is None and "@" not in first.rpartition("/")[2]:
        preview = repository.preview(first)
        if as_json:
            say_json({"success": True, **preview.as_dict(repository.findings(preview))})
        else:
            say_proposal(preview, repository)
        return
    before, after, diff = repository.diff(first, second)
    if as_json:
        say_json({"success": True, "from": before.as_dict(), "to": after.as_dict(), "diff": diff})
    elif diff:
        say_diff(diff)
    else:
        say(f"{before.key}@{before.revision} and {after.key}@{after.revision} have the same files.")


@click.command("approve")
@ids_argument
@reason_option
@expect_option
@json_option
@pass_app
def approve_command(
    app: App, ids: tuple[str, ...], reason: str | None, expect: str | None, as_json: bool
) -> None:
    """Approve proposals, by id or by the name of a skill that has one."""
    decide_each(
        app, ids, lambda it: app.repository.approve(it, reason=reason, expect=expect), as_json=as_json
    )


@click.command("reject")
@ids_argument
@reason_option
@expect_option
@json_option
@pass_app
def reject_command(
    app: App, ids: tuple[str, ...], reason: str | None, expect: str | None, as_json: bool
) -> None:
    """Reject proposals. They stay in the history."""
    decide_each(app, ids, lambda it: app.repository.reject(it, reason=reason, expect=expect), as_json=as_json)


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

    a approves, e opens your editor and approves what you save, r rejects with a reason, s skips and q quits.
    From a pipe, give one answer a line.
    """
    repository = app.repository
    repository.actor.require("decide", "review proposals")
    repository.check_folders()
    ids = repository.pending_ids(proposal)
    if proposal and not ids:
        ids = [repository.preview(proposal).proposal.id]
    if not ids:
        say("Nothing is pending.")
        return
    at_terminal = sys.stdin.isatty()
    ReviewSession(repository, Keyboard() if at_terminal else Pipe(), again=at_terminal).run(ids)
