"""What people and checks say of a proposal, which leaves it waiting."""

from skilltrail.domain import events
from skilltrail.domain.errors import ConflictError, ErasedError, InvalidInputError, NotFoundError
from skilltrail.domain.events import Digest
from skilltrail.domain.gate import Decision, Gate, check_expected
from skilltrail.domain.review import EVALS, CheckVerdict
from skilltrail.domain.skill import Proposal
from skilltrail.domain.tree import path_in


def comment(gate: Gate, proposal: Proposal, path: str | None = None, line: int | None = None) -> Decision:
    """Adds the gate's reason to the thread. A `line` counts in the file as it would land."""
    _check_has_text(gate, "A comment needs a text.")
    gate.check_thread_has_room(proposal)
    outcome = gate.pending(proposal)
    tree = outcome.digest or proposal.change.tree
    if path is not None:
        path = _file_at(gate, (tree, proposal.change.base), path, line)
    elif line is not None:
        raise InvalidInputError("A comment on a line needs its file's path too.")
    event = events.Commented(
        id=proposal.id,
        action=proposal.change.action,
        tree=tree,
        path=path and gate.contents.add_text(path),
        line=line,
    )
    return Decision(outcome, (gate.own(event),))


def request_changes(gate: Gate, proposal: Proposal, expect: str | None = None) -> Decision:
    """Holds a proposal until its content changes, or this reviewer approves."""
    gate.actor.require("decide", "request changes")
    _check_has_text(gate, "Say what should change, as the reason.")
    outcome = gate.pending(proposal)
    check_expected(proposal.id, expect, outcome.digest)
    event = events.ChangesRequested(id=proposal.id, action=proposal.change.action, tree=proposal.change.tree)
    return Decision(outcome, (gate.own(event),))


def record_check(
    gate: Gate, proposal: Proposal, check: str, verdict: CheckVerdict, digest: Digest, report: str | None
) -> Decision:
    """Records a check's verdict on the digest that it ran on, if that is still what would land."""
    gate.actor.require("check", "record a check")
    if check == EVALS and report is None:
        raise InvalidInputError(f"The check '{EVALS}' is recorded by `skilltrail eval`; choose another name.")
    outcome = gate.pending(proposal)
    if digest != outcome.digest:
        raise ConflictError(f"{proposal.id} would no longer land what was checked; run the check again.")
    event = events.Checked(
        id=proposal.id,
        action=proposal.change.action,
        tree=digest,
        check=check,
        verdict=verdict,
        report=report and gate.contents.add_json(report),
    )
    return Decision(outcome, (gate.own(event),))


def _check_has_text(gate: Gate, refusal: str) -> None:
    if not (gate.contents.text(gate.reason) or "").strip():
        raise InvalidInputError(refusal)


def _file_at(gate: Gate, trees: tuple[Digest | None, ...], typed: str, line: int | None) -> str:
    """The path of the file that has this line. One that the proposal removes is looked for in its base."""
    for tree in trees:
        try:
            path = path_in(gate.contents.tree(tree), typed)
            files = gate.contents.files(tree, [path])
        except ErasedError:
            continue
        if path not in files:
            continue
        content = files[path].content
        length = content.count(b"\n") + (not content.endswith(b"\n"))
        if line is not None and not 0 < line <= length:
            raise InvalidInputError(f"{path} has lines 1 to {length:,}; name one of them.")
        return path
    raise NotFoundError(f"The proposal has no file {typed[:120]!r}; its diff lists them.")
