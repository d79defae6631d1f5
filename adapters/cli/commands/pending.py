from __future__ import annotations

import os
from contextlib import suppress

import click

from skilltrail.adapters.cli.completion import skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.finding_cache import cached_findings
from skilltrail.adapters.cli.output import one_line, say, say_json, say_table, short_time
from skilltrail.domain.errors import SkillError
from skilltrail.domain.text.document import decode, read_document
from skilltrail.domain.tree import document_path
from skilltrail.service.library import Library
from skilltrail.service.previews import PendingProposal


@click.command("pending")
@click.argument("name", required=False, shell_complete=skill_names)
@json_option
@pass_app
def command(app: App, name: str | None, as_json: bool) -> None:
    """List the proposals that wait for a decision."""
    app.repository.check_folders()
    scope, _, bare_name = (name or "").rpartition("/")
    proposals = [it for it in app.repository.pending(name and bare_name) if scope in ("", it.scope)]
    queue = zip(proposals, cached_findings(proposals, app.repository), strict=True)
    if as_json:
        say_json(
            [
                it.as_dict() | {"findings": findings, "payload": _payload(it, app.repository)}
                for it, findings in queue
            ]
        )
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
                    p.author,
                    short_time(p.created_at),
                    "stale" if p.stale else "ready",
                    ",".join(dict.fromkeys(finding["kind"] for finding in findings)) or "-",
                    one_line(p.reason or "", 60),
                )
                for p, findings in queue
            ),
        )


def _payload(proposal: PendingProposal, library: Library) -> dict[str, object]:
    """SKILL.md as it was proposed, and where it would land."""
    folder, contents = library.folder_of(proposal.key), library.contents()
    content = category = None
    with suppress(SkillError):
        view = library.store.views.proposals.get(proposal.id)
        tree = contents.tree(view and view.tree)
        document = contents.read(tree[document_path(tree)].digest)
        metadata = read_document(document, proposal.name).fields.get("metadata")
        content, category = decode(document), metadata.get("category") if isinstance(metadata, dict) else None
    return {"content": content, "category": category, "base_dir": folder and os.path.dirname(folder)}
