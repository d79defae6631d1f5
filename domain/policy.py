"""A team's rules for the gate. A policy is recorded in the history, like any other change."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field, StrictBool, StrictInt

from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.events import Frozen

# Only what a skill's name can hold, and wildcards: any other pattern would silently protect nothing.
Pattern = Annotated[str, Field(pattern=r"^[a-z0-9._*?\[\]!-]{1,128}$")]


class Policy(Frozen):
    """Who must approve what, and which skills agents may not touch."""

    # None: allowed where actors are asserted, and refused through a server.
    self_approval: StrictBool | None = None
    # How many people must approve, by pattern of skill names. The largest that matches holds.
    approvals: dict[Pattern, Annotated[StrictInt, Field(ge=1, le=100)]] = {}
    # Patterns of the skills that agents cannot propose against.
    locked: tuple[Pattern, ...] = ()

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

    def _with(self, **changes: object) -> Policy:
        return Policy.model_validate({**dict(self), **changes})

    def allows_self_approval(self, actor: Actor) -> bool:
        """Whether the actor may approve what they wrote."""
        return not actor.authenticated if self.self_approval is None else self.self_approval

    def approvals_for(self, name: str) -> int:
        """How many people must approve a change to the skill."""
        return max((n for pattern, n in self.approvals.items() if fnmatchcase(name, pattern)), default=1)

    def locks_out(self, actor: Actor, name: str) -> bool:
        """Whether the actor may not even propose a change to the skill."""
        return actor.is_agent and any(fnmatchcase(name, pattern) for pattern in self.locked)

    def allows_direct_write(self, actor: Actor, name: str) -> bool:
        """Whether the actor may skip review, which counts as their own, single approval."""
        if actor.authenticated or self.locks_out(actor, name):
            return False
        return self.allows_self_approval(actor) and self.approvals_for(name) == 1
