"""The queue in the terminal: its filters, its table, and deciding many proposals at once."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any, TypeVar

import click

from skilltrail.adapters.cli.output import label_of, one_line, say, say_table, short_time
from skilltrail.adapters.cli.proposals import destination_of, obstacle_to
from skilltrail.adapters.cli.threads import checks_of, state_in_brief
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.display import counted
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.domain.review import ReviewState
    from skilltrail.types import PendingProposal

F = TypeVar("F", bound=Callable[..., Any])
_COLUMNS = ("ID", "ACTION", "SKILL", "BY", "PROPOSED", "STATE", "CHECKS", "FINDINGS", "REASON")


def filter_options(command: F) -> F:
    """Adds --by, --from and --all."""
    by = click.option("--by", metavar="ACTOR", help="Those that this actor proposed, such as agent:support.")
    source = click.option("--from", "source", metavar="SOURCE", help="Those that an import of this made.")
    return by(source(click.option("--all", "everything", is_flag=True, help="The whole queue.")(command)))


def say_queue(proposals: Sequence[PendingProposal], repository: SkillRepository) -> None:
    """Prints a row for each proposal. The checks have a column only where there are any."""
    rows, shared = [], repository.shared_names()
    scopes = Counter(key.name for key in {it.key for it in proposals})
    shared.update(name for name, count in scopes.items() if count > 1)
    for it, findings in zip(proposals, repository.findings_of_each(proposals), strict=True):
        state = repository.review_state(it)
        cells = (
            *(
                it.id,
                it.action + " for good" * it.permanent,
                label_of(it.key, it.actor, shared) + destination_of(it),
            ),
            *(it.author, short_time(it.created_at)),
            state_in_brief(
                *(it, state, _rollback_ahead(it, repository)),
                is_blocked=bool(obstacle_to(it, state, repository)),
                has_changed=has_changed(it, state, repository),
            ),
            ", ".join(f"{check} {verdict}" for check, verdict in checks_of(state).items()),
            ",".join(dict.fromkeys(finding.kind for finding in findings)) or "-",
            one_line(_reason(it, repository), 60),
        )
        rows.append(dict(zip(_COLUMNS, cells, strict=True)))
    columns = [name for name in _COLUMNS if name != "CHECKS" or any(row[name] for row in rows)]
    say_table(columns, ([row[name] for name in columns] for row in rows))


def _rollback_ahead(proposal: PendingProposal, repository: SkillRepository) -> str | None:
    """The id of a rollback that a resumption has to wait for."""
    queue = repository.pending(str(proposal.key)) if proposal.action == "resume" else ()
    earlier = takewhile(lambda it: it.id != proposal.id, queue)
    return next((it.id for it in earlier if it.action in ("rollback", "demote")), None)


def _reason(proposal: PendingProposal, repository: SkillRepository) -> str:
    """A candidate's is its evidence as it stands now, which grows while it waits."""
    candidate = repository.learning.candidate(proposal.id) if proposal.candidate else None
    if candidate and (evidence := candidate.evidence).runs:
        return f"Seen in {counted(evidence.runs, 'run')}, of which {evidence.successes:,} succeeded"
    return proposal.reason or ""


def has_changed(proposal: PendingProposal, state: ReviewState, repository: SkillRepository) -> bool:
    """Whether someone else has changed the proposal since this actor last looked."""
    news = repository.interdiff(proposal.id) if state.revisions or state.edited_by else None
    return bool(news and not news.is_read)


def confirm(deed: str, count: int) -> None:
    """Asks before the listed proposals are decided, and raises unless the answer is yes."""
    click.echo(f"{deed.capitalize()} {counted(count, 'proposal')}? [y/N] ", nl=False, err=True)
    if sys.stdin.readline().lstrip("\ufeff").strip().lower() not in ("y", "yes"):
        say(err=True)
        raise InvalidInputError(f"Nothing was decided; answer y, or add --yes to {deed} without being asked.")
