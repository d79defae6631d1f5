from __future__ import annotations

import click

from skilltrail.adapters.cli.completion import proposal_ids, skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_diff, say_json
from skilltrail.service.audit.revisions import Reference, diff_between, resolve
from skilltrail.service.library import Library


@click.command("diff")
@click.argument("first", metavar="ID | NAME@REV", shell_complete=proposal_ids)
@click.argument("second", metavar="[NAME@REV]", required=False, shell_complete=skill_names)
@json_option
@pass_app
def command(app: App, first: str, second: str | None, as_json: bool) -> None:
    """Show what approving a proposal would do, or compare two revisions.

    One revision alone is compared with the latest.
    """
    old = Reference.parse(first)
    if second is None and old.revision is None:
        _say_proposal(app.repository, first, as_json)
    else:
        new = Reference.parse(second or old.name)
        _say_revisions(app.repository, old, new._replace(name=new.name or old.name), as_json)


def _say_proposal(library: Library, proposal: str, as_json: bool) -> None:
    from skilltrail.adapters.cli.proposals import say_proposal
    from skilltrail.service.review.reviewing import diff_report

    preview = library.preview(proposal)
    if as_json:
        say_json(diff_report(preview, library))
    else:
        say_proposal(preview, library)


def _say_revisions(library: Library, old: Reference, new: Reference, as_json: bool) -> None:
    before, after = resolve(library, old), resolve(library, new)
    diff = diff_between(library.contents(), before.digest, after.digest)
    if as_json:
        say_json({"success": True, "from": before.as_dict(), "to": after.as_dict(), "diff": diff})
    elif diff:
        say_diff(diff)
    else:
        say(f"{before.key}@{before.revision} and {after.key}@{after.revision} have the same files.")
