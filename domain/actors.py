"""Who does things, and what each may do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

from skilltrail.domain.errors import InvalidInputError, NotAllowedError
from skilltrail.domain.secrets.redaction import redact_text

AGENT_PREFIX = "agent:"
USER_PREFIX = "user:"
DISK = "disk"
MAX_ACTOR_LENGTH = 128

# "review" is reading what nobody has approved yet.
Permission = Literal["read", "propose", "review", "check", "decide", "administer"]
Role = Literal["reader", "agent", "contributor", "checker", "reviewer", "admin"]

ROLES: dict[Role, frozenset[Permission]] = {
    "reader": frozenset(["read"]),
    "agent": frozenset(["read", "propose"]),
    "contributor": frozenset(["read", "propose", "review"]),
    "checker": frozenset(["read", "review", "check"]),
    "reviewer": frozenset(["read", "propose", "review", "check", "decide"]),
    "admin": frozenset(["read", "propose", "review", "check", "decide", "administer"]),
}
_NOT_FOR_AGENTS: tuple[Permission, ...] = ("check", "decide", "administer")


class Actor(NamedTuple):
    """A person or an agent."""

    name: str
    # True when a server checked a token; otherwise the name is the caller's own word.
    authenticated: bool = False
    # The token's role.
    role: Role = "reader"
    # The token's id, and the channel that it is bound to.
    token: str | None = None
    channel: str | None = None

    @property
    def is_agent(self) -> bool:
        return self.role == "agent" or is_agent(self.name)

    def may(self, permission: Permission) -> bool:
        """An actor without a token holds the store itself, so only being an agent limits it."""
        if self.is_agent and permission in _NOT_FOR_AGENTS:
            return False
        return not self.authenticated or permission in ROLES[self.role]

    def require(self, permission: Permission, deed: str) -> None:
        """Raises NotAllowedError unless the actor may. `deed` ends the message, as in "... to approve"."""
        if self.may(permission):
            return
        if not self.authenticated:
            raise NotAllowedError(f"{self.name} is an agent, and only a person can {deed}.")
        roles = [role for role, permissions in ROLES.items() if permission in permissions]
        needed = next(role for role in roles if role != "agent" or self.is_agent)
        raise NotAllowedError(
            f"{self.name} acts in the role {self.role}, and it takes the role {needed} to {deed}."
        )

    def acting_as(self, other: Actor) -> Actor:
        """A token's bearer keeps its name. Working for an agent, it has no more than an agent's rights."""
        if not self.authenticated:
            return other
        if not other.is_agent:
            return self
        return self._replace(role="agent" if self.may("propose") else "reader")


def is_agent(name: str) -> bool:
    """Whether an actor of this name is an agent."""
    return name.lower().startswith(AGENT_PREFIX)


def byline(actor: str, seen_by: str | None) -> str:
    """An author as people are shown it, so that nobody vanishes behind `disk`."""
    return f"{actor} (seen by {seen_by})" if seen_by else actor


def actor_named(name: str) -> Actor:
    """The actor for a name as someone typed it."""
    name = name.strip() if isinstance(name, str) else ""
    if is_agent(name):
        name = AGENT_PREFIX + name[len(AGENT_PREFIX) :]  # One agent has one scope, however it is spelt.
    if not 0 < len(name) <= MAX_ACTOR_LENGTH or not name.isprintable() or name == DISK:
        raise InvalidInputError(
            f"An actor is named by 1 to {MAX_ACTOR_LENGTH} printable characters other than '{DISK}', "
            "such as 'user:ada' or 'agent:reviewer'."
        )
    return Actor(redact_text(name))


def spellings(name: str) -> tuple[str, ...]:
    """The actors that a name may mean, since its prefix can be left out."""
    name = name.strip()
    return name, AGENT_PREFIX + name, USER_PREFIX + name


def actor_meant(name: str, is_known: Callable[[str], object]) -> str | None:
    """The known actor that someone means by a name, if there is one."""
    known = [it for it in spellings(name) if is_known(it)]
    if len(known) > 1 and known[0] != name.strip():
        raise InvalidInputError(f"{name!r} could be {known[0]} or {known[1]}; write the one you mean.")
    return known[0] if known else None


def agent_named(name: str) -> Actor:
    """The actor for an agent, named with or without the prefix."""
    name = name.strip()
    return actor_named(name if is_agent(name) else AGENT_PREFIX + name)


def check_role_fits(name: str, role: Role) -> None:
    """Refuses a role that an actor of this name cannot have."""
    if role not in ROLES:
        raise InvalidInputError(f"A role is one of {', '.join(ROLES)}.")
    if is_agent(name) and not ROLES[role] <= ROLES["agent"]:
        raise InvalidInputError(
            f"{name} is an agent, and agents never decide; give it the role agent or reader."
        )
    if role == "agent" and not is_agent(name):
        raise InvalidInputError(
            f"The role agent is for agents; name the actor like 'agent:{name.split(':')[-1]}'."
        )
