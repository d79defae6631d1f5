"""Where the review of a proposal stands, and what it still needs. The gate and the queue both go by this."""

from __future__ import annotations

from collections.abc import Collection, Sequence, Set
from typing import Literal, NamedTuple

from skilltrail.domain.actors import Actor

CheckVerdict = Literal["passed", "failed"]
# The check that `eval` records, and nothing else may.
EVALS = "evals"
# What the author of a stale proposal is told.
MENDING_STALE = (
    "To mend it, read the skill as it is now, and revise the proposal with the whole new text of the file; "
    "or withdraw it, and propose anew."
)


class Rules(NamedTuple):
    """What a policy asks of one change. The defaults are those of no policy."""

    approvals: int = 1
    # One person of each group must approve.
    owners: tuple[tuple[str, ...], ...] = ()
    checks: tuple[str, ...] = ()
    # None: allowed where actors are asserted, and refused through a server.
    self_approval: bool | None = None

    def allows_self_approval(self, actor: Actor) -> bool:
        """Whether the actor may approve what they wrote."""
        return not actor.authenticated if self.self_approval is None else self.self_approval

    def allows_approval_with_edit(self, actor: Actor) -> bool:
        """Whether the actor may approve as they save an edit, which is theirs and has had no check."""
        return actor.may("decide") and self.allows_self_approval(actor) and not self.checks

    def shortfall(self, approvers: Set[str]) -> str | None:
        """Why the approval of all these people would not be enough, as the end of a sentence."""
        if not approvers:
            return "nobody else has a token that can approve"
        if len(approvers) < self.approvals:
            able = " and ".join(sorted(approvers))
            return f"it needs {self.approvals} approvals, and only {able} can give one"
        for group in self.owners:
            if approvers.isdisjoint(group):
                return f"it needs an owner ({' or '.join(group)}), and none can approve it"
        return None


class CheckResult(NamedTuple):
    """One run of a check on one digest."""

    check: str
    verdict: CheckVerdict
    actor: str
    timestamp: str = ""
    summary: str | None = None
    # The digest of a longer report, which `check_report` reads.
    report: str | None = None
    position: int = 0


class Review(NamedTuple):
    """What people have done about a proposal so far."""

    # By name, the tree that each approved. It is empty once the author has revised.
    approvals: dict[str, str] = {}
    # By name, the proposed tree that each wants changed.
    objections: dict[str, str] = {}
    edited_by: tuple[str, ...] = ()
    comments: int = 0
    revisions: int = 0

    def after(self, event: str, actor: str, tree: str | None) -> Review:
        """The review after one more event about its proposal."""
        match event:
            case "approved":
                approvals = {**self.approvals, actor: str(tree)}
                return self._replace(approvals=approvals, objections=_without(self.objections, actor))
            case "changes_requested":
                objections = {**self.objections, actor: str(tree)}
                return self._replace(approvals=_without(self.approvals, actor), objections=objections)
            case "amended":
                return self._replace(edited_by=tuple(dict.fromkeys((*self.edited_by, actor))))
            case "revised":
                return self._replace(
                    approvals=dict.fromkeys(self.approvals, ""), revisions=self.revisions + 1
                )
            case "commented":
                return self._replace(comments=self.comments + 1)
        return self

    def objectors(self, tree: str) -> tuple[str, ...]:
        """Those who want this content changed."""
        return tuple(name for name, seen in self.objections.items() if seen == tree)


class ReviewState(NamedTuple):
    """A proposal's review, held against the rules. It lands with the approval that leaves nothing missing."""

    rules: Rules
    # Those whose approvals count, and those who approved what is no longer there.
    approved_by: tuple[str, ...]
    voided: tuple[str, ...]
    changes_requested_by: tuple[str, ...]
    edited_by: tuple[str, ...]
    comments: int
    # How often its author has revised it.
    revisions: int
    # Every result for the digest that would land, oldest first.
    checks: tuple[CheckResult, ...]
    # Its authors, where they may neither approve it nor vouch for it with a check.
    barred: frozenset[str]
    # Everyone who has a token that can approve. None where the team is not known.
    approvers: frozenset[str] | None = None
    # Those whose approval counts, or whose request for changes stands, though its token has been revoked.
    revoked: tuple[str, ...] = ()

    @property
    def cautions(self) -> list[str]:
        """What would surprise a reviewer about the votes, each with the way out."""
        said = [
            f"{name} approved with a token that is now revoked. That still counts; "
            "if the token was stolen, reject the proposal."
            for name in self.approved_by
            if name in self.revoked
        ]
        for name in self.changes_requested_by:
            if self.approvers is not None and name not in self.approvers:
                why = "has no token with which to lift the request for changes"
            elif name in self.revoked:
                why = "asked for changes with a token that is now revoked"
            else:
                continue
            said.append(f"{name} {why}. Revising or editing the proposal lifts it; or reject it.")
        if not self.needs:
            said.append("It has all that the policy now asks; to land it, approve it once more.")
        return said

    @property
    def shortfall(self) -> str | None:
        """Why the team as it is can never land it."""
        if self.approvers is None:
            return None
        return self.rules.shortfall((self.approvers - self.barred).union(self.approved_by))

    @property
    def evidence(self) -> dict[str, CheckVerdict]:
        """By check, the latest verdict that counts."""
        return {it.check: it.verdict for it in self.checks if it.actor not in self.barred}

    @property
    def missing_checks(self) -> tuple[str, ...]:
        return tuple(check for check in self.rules.checks if self.evidence.get(check) != "passed")

    @property
    def missing_owners(self) -> tuple[tuple[str, ...], ...]:
        return tuple(group for group in self.rules.owners if set(group).isdisjoint(self.approved_by))

    @property
    def missing_approvals(self) -> int:
        return max(0, self.rules.approvals - len(self.approved_by))

    @property
    def needs(self) -> list[str]:
        """What is missing, each as the end of the sentence "It needs ..."."""
        count, more = self.missing_approvals, " more" if self.approved_by else ""
        return [
            *(f"the changes that {name} asked for" for name in self.changes_requested_by),
            *(f"the check '{check}' to pass" for check in self.missing_checks),
            *([f"{count}{more} approval{'s' * (count > 1)}"] if count else []),
            *(f"the approval of an owner ({' or '.join(group)})" for group in self.missing_owners),
        ]

    def with_approval(self, name: str) -> ReviewState:
        """The state once this person has approved."""
        return self._replace(
            approved_by=(*(other for other in self.approved_by if other != name), name),
            changes_requested_by=tuple(other for other in self.changes_requested_by if other != name),
        )

    def as_dict(self) -> dict[str, object]:
        """Ready for JSON."""
        return {
            "approvals_needed": self.rules.approvals,
            **{name: list(getattr(self, name)) for name in _LISTS},
            "comments": self.comments,
            "revisions": self.revisions,
            "checks": [result._asdict() for result in self.checks],
        }


_LISTS = (
    *("approved_by", "voided", "changes_requested_by", "edited_by", "revoked"),
    *("missing_owners", "missing_checks", "needs"),
)


def review_state(
    review: Review,
    rules: Rules,
    actor: Actor,
    *,
    authors: Collection[str],
    proposed: str,
    landing: str | None,
    checks: Sequence[CheckResult],
) -> ReviewState:
    """The state for an actor who would approve. `landing` is what the tree `proposed` would land as now."""
    barred = frozenset(() if rules.allows_self_approval(actor) else authors)
    counted = tuple(name for name, seen in review.approvals.items() if seen == landing and name not in barred)
    voided = tuple(name for name in review.approvals if name not in counted)
    return ReviewState(
        rules,
        approved_by=counted,
        voided=voided,
        changes_requested_by=review.objectors(proposed),
        edited_by=review.edited_by,
        comments=review.comments,
        revisions=review.revisions,
        checks=tuple(checks),
        barred=barred,
    )


def _without(by_name: dict[str, str], name: str) -> dict[str, str]:
    return {other: tree for other, tree in by_name.items() if other != name}
