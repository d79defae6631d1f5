"""Tokens: who may reach a server, and in which role. Only a hash of each secret is stored."""

import re
from datetime import timedelta
from typing import NamedTuple

from skilltrail.domain.actors import Actor, Role
from skilltrail.domain.clock import now
from skilltrail.domain.tree import digest_of

PREFIX = "skt_"
# How long a sign-in lasts. A provider is asked only at its start, so this bounds how long a leaver stays in.
SIGN_IN = timedelta(days=7)
PROVIDER_SIGN_IN = timedelta(hours=12)
# How long a token can last that someone makes for their own command line.
OWN_TOKEN_HOURS = (1, 4, 8)


class Token(NamedTuple):
    """What is known of a token, which is everything but its secret."""

    id: str
    actor: str
    role: Role
    created_at: str
    created_by: str
    expires_at: str | None = None
    revoked_at: str | None = None
    revoked_by: str | None = None
    # The only channel that its bearer is served.
    channel: str | None = None
    # For one that its bearer made: the id of the token that they were signed in with. It ends with that one.
    parent: str | None = None

    @property
    def bearer(self) -> Actor:
        return Actor(self.actor, True, self.role, self.id, self.channel)

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= now()

    @property
    def status(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.has_expired else "active"

    def as_dict(self) -> dict[str, str | None]:
        """Its fields and its status, for JSON."""
        return {**self._asdict(), "status": self.status}


def is_token(text: str) -> bool:
    """Whether the text has the shape of a token's secret."""
    return re.fullmatch(f"{PREFIX}[0-9a-f]{{64}}", text) is not None


def token_digest(secret: str) -> str:
    """What is stored of a secret. 256 random bits cannot be guessed, so a slow hash would add nothing."""
    return digest_of(secret.encode())
