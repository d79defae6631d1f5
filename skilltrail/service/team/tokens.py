"""Tokens: who may reach a server, and in which role. Only a hash of each is stored."""

from __future__ import annotations

import os
import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from skilltrail.adapters.storage.local import LocalStore
from skilltrail.domain.actors import Actor, Role, actor_named, agent_named, check_role_fits, is_agent
from skilltrail.domain.clock import now, timestamp
from skilltrail.domain.errors import InvalidInputError, NotFoundError
from skilltrail.domain.tree import digest_of
from skilltrail.service.library import Library

PREFIX = "skt_"
MAX_DAYS = 36_500
_SHOWN = "id, actor, role, created_at, created_by, expires_at, revoked_at, revoked_by"


class Token(NamedTuple):
    id: str
    actor: str
    role: Role
    created_at: str
    created_by: str
    expires_at: str | None = None
    revoked_at: str | None = None
    revoked_by: str | None = None

    @property
    def status(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= now() else "active"

    def as_dict(self) -> dict[str, str | None]:
        return {**self._asdict(), "status": self.status}


def check_token_id(text: str) -> None:
    if not re.fullmatch("tok-[0-9a-f]{12}", text):
        # What was given may be the secret itself, so it is not repeated.
        raise InvalidInputError(
            "A token's id looks like tok-0123456789ab; `skilltrail token list` shows them."
        )


def is_token(text: str) -> bool:
    return re.fullmatch(f"{PREFIX}[0-9a-f]{{64}}", text) is not None


def token_digest(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return digest_of(secret.encode())


class Tokens:
    """The tokens of a store that this process holds itself: SQLite or PostgreSQL."""

    def __init__(self, repository: Library) -> None:
        assert isinstance(repository.store, LocalStore)
        self._database = repository.store.shared
        self._actor = repository.actor

    def identify(self, secret: str) -> Actor | None:
        """None for a token that is unknown, expired or revoked."""
        if not is_token(secret):
            return None
        for token in self._find("digest", token_digest(secret)):
            if token.status == "active":
                return Actor(token.actor, True, token.role)
        return None

    def withdrawn(self) -> set[str]:
        """The digests of the tokens that are revoked or expired."""
        query = "SELECT digest FROM tokens WHERE revoked_at IS NOT NULL OR expires_at <= ?"
        return {digest for (digest,) in self._database.rows(query, (now(),))}

    def issue(self, actor: str, role: Role, *, days: int | None = None) -> tuple[Token, str]:
        """The token, and its secret, which cannot be had again."""
        self._check_allowed()
        name = (agent_named(actor) if is_agent(actor.strip()) else actor_named(actor)).name
        check_role_fits(name, role)
        if days is not None and not 0 < days <= MAX_DAYS:
            raise InvalidInputError(f"A token lasts 1 to {MAX_DAYS:,} days; leave that out for no end.")
        expires_at = timestamp(datetime.now(UTC) + timedelta(days)) if days else None
        token = Token(f"tok-{os.urandom(6).hex()}", name, role, now(), self._actor.name, expires_at)
        secret = PREFIX + os.urandom(32).hex()
        with self._database.write():
            statement = f"INSERT INTO tokens (digest, {_SHOWN}) VALUES (?,?,?,?,?,?,?,?,?)"
            self._database.run(statement, (token_digest(secret), *token))
        return token, secret

    def revoke(self, token_id: str) -> Token:
        self._check_allowed()
        check_token_id(token_id)
        with self._database.write():
            statement = "UPDATE tokens SET revoked_at = ?, revoked_by = ? WHERE id = ? AND revoked_at IS NULL"
            self._database.run(statement, (now(), self._actor.name, token_id))
        for token in self._find("id", token_id):
            return token
        raise NotFoundError(f"There is no token {token_id}; `skilltrail token list` shows the ids.")

    def _find(self, column: str, value: str) -> list[Token]:
        query = f"SELECT {_SHOWN} FROM tokens WHERE {column} = ?"
        return list(map(Token._make, self._database.rows(query, (value,))))

    def _check_allowed(self) -> None:
        self._actor.require("administer", "manage tokens")

    def list(self) -> list[Token]:
        self._check_allowed()
        return [
            Token(*row) for row in self._database.rows(f"SELECT {_SHOWN} FROM tokens ORDER BY created_at")
        ]


def tokens_of(library: Library) -> Tokens:
    """The tokens of the library's store."""
    return Tokens(library)
