from __future__ import annotations

import os
from contextlib import suppress
from itertools import starmap
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.completion import skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import one_line, say, say_json, say_table, short_time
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
def command(app: App, name: str | None, as_json: bool) -> None:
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
