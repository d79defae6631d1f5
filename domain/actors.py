"""Who does things."""

from __future__ import annotations

from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError, NotAllowedError
from skilltrail.domain.secrets.redaction import redact_text

AGENT_PREFIX = "agent:"
DISK = "disk"
MAX_ACTOR_LENGTH = 128


class Actor(NamedTuple):
    name: str
    # True when a server checked a token; otherwise the name is the caller's own word.
    authenticated: bool = False

    @property
    def is_agent(self) -> bool:
        return is_agent(self.name)

    def must_be_person(self, deed: str) -> None:
        if self.is_agent:
            raise NotAllowedError(f"{self.name} is an agent, and only a person can {deed}.")


def is_agent(name: str) -> bool:
    return name.lower().startswith(AGENT_PREFIX)


def byline(actor: str, seen_by: str | None) -> str:
    """An author as people are shown it, so that nobody vanishes behind `disk`."""
    return f"{actor} (seen by {seen_by})" if seen_by else actor


def actor_named(name: str, *, authenticated: bool = False) -> Actor:
    name = name.strip() if isinstance(name, str) else ""
    if is_agent(name):
        name = AGENT_PREFIX + name[len(AGENT_PREFIX) :]  # One agent has one scope, however it is spelt.
    if not 0 < len(name) <= MAX_ACTOR_LENGTH or not name.isprintable() or name == DISK:
        raise InvalidInputError(
            f"An actor is named by 1 to {MAX_ACTOR_LENGTH} printable characters other than '{DISK}', "
            "such as 'user:ada' or 'agent:reviewer'."
        )
    return Actor(redact_text(name), authenticated)


def agent_named(name: str) -> Actor:
    """The actor for an agent, named with or without the prefix."""
    name = name.strip()
    return actor_named(name if is_agent(name) else AGENT_PREFIX + name)
