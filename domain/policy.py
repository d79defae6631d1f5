"""A team's rules for the gate. A policy is recorded in the history, like any other change."""

from __future__ import annotations

from fnmatch import fnmatchcase

from pydantic import PositiveInt

from skilltrail.domain.actors import Actor
from skilltrail.domain.events import Frozen


class Policy(Frozen):
    # None: allowed where actors are asserted, and refused through a server.
    self_approval: bool | None = None
    # How many people must approve, by pattern of skill names. The largest that matches holds.
    approvals: dict[str, PositiveInt] = {}
    # Patterns of the skills that agents cannot propose against.
    locked: tuple[str, ...] = ()

    def allows_self_approval(self, actor: Actor) -> bool:
        return not actor.authenticated if self.self_approval is None else self.self_approval

    def approvals_for(self, name: str) -> int:
        return max((n for pattern, n in self.approvals.items() if fnmatchcase(name, pattern)), default=1)

    def is_locked(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.locked)

    def allows_direct_write(self, actor: Actor, name: str) -> bool:
        """A direct write is its author's own, single approval, so the same rules forbid it."""
        return not actor.authenticated and self.allows_self_approval(actor) and self.approvals_for(name) == 1
