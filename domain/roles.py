"""What a token lets its bearer do."""

from __future__ import annotations

from typing import Literal, Self, get_args

from skilltrail.domain.actors import Actor, is_agent
from skilltrail.domain.errors import InvalidInputError, NotAllowedError

Role = Literal["reader", "agent", "reviewer", "admin"]
# Each role may do all that those before it may.
ROLES: tuple[Role, ...] = get_args(Role)


class Bearer(Actor):
    """An actor whom a token vouches for."""

    # A copy made by `_replace` has this, the least.
    role: Role = "reader"

    def __new__(cls, name: str, role: Role) -> Self:
        bearer = super().__new__(cls, name, True)
        bearer.role = role
        return bearer

    def __getnewargs__(self) -> tuple[str, Role]:
        return self.name, self.role

    @property
    def is_agent(self) -> bool:
        return self.role == "agent" or is_agent(self.name)

    def must_be_person(self, deed: str) -> None:
        check_role(self, "reviewer", deed)

    def on_behalf_of(self, other: Actor) -> Bearer:
        """A bearer cannot take another name. Working for an agent, it has no more than an agent's rights."""
        return Bearer(self.name, "agent") if other.is_agent and has_role(self, "reviewer") else self


def has_role(actor: Actor, least: Role) -> bool:
    """An asserted actor holds the store itself, so no role limits it."""
    return not isinstance(actor, Bearer) or ROLES.index(actor.role) >= ROLES.index(least)


def check_role(actor: Actor, least: Role, deed: str) -> None:
    if isinstance(actor, Bearer) and not has_role(actor, least):
        raise NotAllowedError(
            f"{actor.name} acts in the role {actor.role}, and it takes the role {least} to {deed}."
        )


def check_admin(actor: Actor, deed: str) -> None:
    """With a token that takes the role; without one, any person."""
    check_role(actor, "admin", deed)
    actor.must_be_person(deed)


def check_fits(name: str, role: str) -> None:
    if role not in ROLES:
        raise InvalidInputError(f"A role is one of {', '.join(ROLES)}.")
    if is_agent(name) and role in ("reviewer", "admin"):
        raise InvalidInputError(
            f"{name} is an agent, and agents never decide; give it the role agent or reader."
        )
    if role == "agent" and not is_agent(name):
        raise InvalidInputError(
            f"The role agent is for agents; name the actor like 'agent:{name.split(':')[-1]}'."
        )
