"""A team's rules for the gate. A policy is recorded in the history, like any other change."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Set
from fnmatch import fnmatchcase
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field, StrictBool, StrictInt

from skilltrail.domain.actors import Actor, actor_named
from skilltrail.domain.errors import InvalidInputError, NotFoundError
from skilltrail.domain.events import Frozen
from skilltrail.domain.results import STATUS_CHANGES, TAKING_OUT, Action
from skilltrail.domain.review import Rules

T = TypeVar("T")


def _shaped(shape: str, refusal: str) -> AfterValidator:
    """A validator that refuses in words, where pydantic's own would quote the regular expression."""

    def check(text: str) -> str:
        if not re.fullmatch(shape, text):
            raise InvalidInputError(refusal)
        return text

    return AfterValidator(check)


# Only what a skill's name can hold, and wildcards: any other pattern would silently protect nothing.
Pattern = Annotated[
    str,
    _shaped(
        r"[a-z0-9._*?\[\]!-]{1,128}",
        "That pattern could match no skill; write a name in lowercase and without its scope, "
        "or a glob such as 'deploy-*'.",
    ),
]
# A check's name stands in events, where no purge reaches it, so it is too short to be a secret.
CheckName = Annotated[
    str,
    _shaped(
        r"[a-z0-9][a-z0-9._-]{0,23}",
        "A check is named by up to 24 lowercase letters, digits, '.', '_' and '-', like 'unit-tests'.",
    ),
]


class Policy(Frozen):
    """Who must approve what, and which skills agents may not touch."""

    # None: allowed where actors are asserted, and refused through a server.
    self_approval: StrictBool | None = None
    # How many people must approve, by pattern of skill names. The largest that matches holds.
    approvals: dict[Pattern, Annotated[StrictInt, Field(ge=1, le=100)]] = {}
    # Patterns of the skills that agents cannot propose against.
    locked: tuple[Pattern, ...] = ()
    # By pattern, the people of whom one must approve. Every pattern that matches holds.
    owners: dict[Pattern, Annotated[tuple[str, ...], Field(min_length=1)]] = {}
    # By pattern, the checks that must have passed on what would land.
    checks: dict[Pattern, tuple[CheckName, ...]] = {}

    def with_self_approval(self, allowed: bool | None) -> Policy:
        """This policy with self-approval on, off or, for None, at its default."""
        return self._with(self_approval=allowed)

    def requiring(self, pattern: str, count: int) -> Policy:
        """This policy with `count` approvals needed for the skills that match."""
        others = {other: needed for other, needed in self.approvals.items() if other != pattern}
        return self._with(approvals=others if count == 1 else {**self.approvals, pattern: count})

    def locking(self, pattern: str) -> Policy:
        """This policy with the skills that match locked against agents."""
        return self._with(locked=tuple(dict.fromkeys((*self.locked, pattern))))

    def unlocking(self, pattern: str) -> Policy:
        """This policy without a lock, named as it was given."""
        if pattern not in self.locked:
            locks = ", ".join(self.locked) or "none"
            raise NotFoundError(f"There is no lock {pattern[:80]!r}; name one as it was given ({locks}).")
        return self._with(locked=tuple(other for other in self.locked if other != pattern))

    def owned_by(self, pattern: str, actors: Iterable[str]) -> Policy:
        """This policy with these owners for the skills that match. With no actors, the pattern has none."""
        owners = [actor_named(name) for name in actors]
        if agent := next((owner for owner in owners if owner.is_agent), None):
            raise InvalidInputError(f"{agent.name} is an agent, and agents never approve; name a person.")
        # As CODEOWNERS or a list has them. Nobody has such a name, so nothing could ever be approved.
        if odd := next((it.name for it in owners if "," in it.name or ":@" in it.name), None):
            raise InvalidInputError(
                f"{odd!r} names nobody; write each owner apart, with no '@' or comma, like user:ada user:bob."
            )
        return self._with(owners=_stating(self.owners, pattern, [owner.name for owner in owners]))

    def requiring_check(self, pattern: str, check: str, required: bool = True) -> Policy:
        """This policy with a check required for the skills that match, or no longer so."""
        present = self.checks.get(pattern, ())
        if not required and check not in present:
            raise NotFoundError(f"No check {check[:80]!r} is required for {pattern[:80]!r}.")
        checks = [*present, check] if required else [other for other in present if other != check]
        return self._with(checks=_stating(self.checks, pattern, checks))

    def _with(self, **changes: object) -> Policy:
        return Policy.model_validate({**dict(self), **changes})

    def rules_for(
        self, names: Collection[str], action: Action | None = None, *, to_unapproved: bool = False
    ) -> Rules:
        """What a change to these skills needs. One that brings no new content into use needs no check.

        A rollback brings none, unless it leads `to_unapproved` content.
        """
        is_exempt = action in (*STATUS_CHANGES, *TAKING_OUT, "rollback") and not to_unapproved
        checks = () if is_exempt else _matching(self.checks, names)
        return Rules(
            max(_matching(self.approvals, names), default=1),
            tuple(dict.fromkeys(_matching(self.owners, names))),
            tuple(dict.fromkeys(check for group in checks for check in group)),
            self.self_approval,
        )

    def lost_by_renaming(self, old: str, new: str) -> list[str]:
        """In words, the rules that hold for one name and not for the other."""
        before, after = self.rules_for([old]), self.rules_for([new])
        return [
            *[f"{before.approvals} approvals"] * (before.approvals > after.approvals),
            *(f"an owner ({' or '.join(group)})" for group in before.owners if group not in after.owners),
            *(f"the check '{check}'" for check in before.checks if check not in after.checks),
            *["the lock against agents"] * (self._locks(old) and not self._locks(new)),
        ]

    def shortfalls(self, approvers: Set[str]) -> Iterator[str]:
        """A sentence for each pattern whose rules these people, who have tokens, cannot always meet."""
        for pattern in dict.fromkeys((*self.approvals, *self.owners, "*")):
            rules = self.rules_for([pattern])
            authors = () if self.self_approval else sorted(approvers)
            if why := rules.shortfall(approvers):
                yield f"No change to {pattern} can land: {why}."
            elif stuck := [name for name in authors if rules.shortfall(approvers - {name})]:
                why = rules.shortfall(approvers - {stuck[0]})
                yield (
                    f"No change or rollback by {' or '.join(stuck)} to {pattern} can land. "
                    f"Without {stuck[0]}, {why}."
                )

    def locks_out(self, actor: Actor, name: str) -> bool:
        """Whether the actor may not even propose a change to the skill."""
        return actor.is_agent and self._locks(name)

    def _locks(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.locked)

    def allows_direct_write(
        self, actor: Actor, name: str, action: Action | None = None, *, to_unapproved: bool = False
    ) -> bool:
        """Whether the actor may skip review, which counts as their own, single approval."""
        if actor.authenticated or self.locks_out(actor, name):
            return False
        rules = self.rules_for([name], action, to_unapproved=to_unapproved)
        is_owner = all(actor.name in group for group in rules.owners)
        return rules.allows_self_approval(actor) and rules.approvals == 1 and is_owner and not rules.checks


def _matching(by_pattern: dict[str, T], names: Collection[str]) -> list[T]:
    return [it for pattern, it in by_pattern.items() if any(fnmatchcase(name, pattern) for name in names)]


def _stating(by_pattern: dict[str, tuple[str, ...]], pattern: str, values: list[str]) -> dict[str, object]:
    stated = {**by_pattern, pattern: tuple(dict.fromkeys(values))}
    return {other: it for other, it in stated.items() if it}
