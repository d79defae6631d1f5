"""Deciding several proposals in one command."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import click

from skilltrail.adapters.agents.answers import failure
from skilltrail.adapters.cli.changes import outcome_as_dict, say_outcome
from skilltrail.adapters.cli.completion import proposal_ids
from skilltrail.adapters.cli.context import App
from skilltrail.adapters.cli.output import say_error, say_json
from skilltrail.domain.errors import SkillError
from skilltrail.domain.results import Outcome

ids_argument = click.argument("ids", nargs=-1, required=True, metavar="ID...", shell_complete=proposal_ids)
expect_option = click.option(
    "--expect", metavar="DIGEST", help="Fail unless this, as shown by diff, is what would land."
)


def decide_each(app: App, ids: Sequence[str], decide: Callable[[str], Outcome], *, as_json: bool) -> None:
    """Decides and reports each id, whatever happens to the others."""
    results = []
    for proposal_id in ids:
        try:
            outcome = decide(proposal_id)
        except SkillError as error:
            results.append({**failure(error), "id": proposal_id})
            say_error(str(error) if proposal_id in str(error) else f"{proposal_id}: {error}")
        else:
            results.append(outcome_as_dict(outcome, app.repository))
            if not as_json:
                say_outcome(outcome, app.repository)
    if as_json:
        say_json(results)
    if not all(result["success"] for result in results):
        raise click.exceptions.Exit(1)
