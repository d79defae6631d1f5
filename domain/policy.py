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
    # None: allowed where actors are asserted, and refused through a server.
    self_approval: StrictBool | None = None
    # How many people must approve, by pattern of skill names. The largest that matches holds.
    approvals: dict[Pattern, Annotated[StrictInt, Field(ge=1, le=100)]] = {}
    # Patterns of the skills that agents cannot propose against.
    locked: tuple[Pattern, ...] = ()

    def with_self_approval(self, allowed: bool | None) -> Policy:
        return self._with(self_approval=allowed)

    def requiring(self, pattern: str, count: int) -> Policy:
        others = {other: needed for other, needed in self.approvals.items() if other != pattern}
        return self._with(approvals=others if count == 1 else {**self.approvals, pattern: count})

    def locking(self, pattern: str) -> Policy:
        return self._with(locked=tuple(dict.fromkeys((*self.locked, pattern))))

    def unlocking(self, pattern: str) -> Policy:
        if pattern not in self.locked:
            locks = ", ".join(self.locked) or "none"
            raise NotFoundError(f"There is no lock {pattern[:80]!r}; name one as it was given ({locks}).")
        return self._with(locked=tuple(other for other in self.locked if other != pattern))

    def _with(self, **changes: object) -> Policy:
        return Policy.model_validate({**dict(self), **changes})

    def allows_self_approval(self, actor: Actor) -> bool:
        return not actor.authenticated if self.self_approval is None else self.self_approval

    def approvals_for(self, name: str) -> int:
        return max((n for pattern, n in self.approvals.items() if fnmatchcase(name, pattern)), default=1)

    def locks_out(self, actor: Actor, name: str) -> bool:
        return actor.is_agent and any(fnmatchcase(name, pattern) for pattern in self.locked)

    def allows_direct_write(self, actor: Actor, name: str) -> bool:
        """A direct write is its author's own, single approval, so the same rules forbid it."""
        if actor.authenticated or self.locks_out(actor, name):
            return False
        return self.allows_self_approval(actor) and self.approvals_for(name) == 1
