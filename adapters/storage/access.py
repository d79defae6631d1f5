"""The tables that a server needs beside the history: tokens, and the receipts of named requests."""

import os
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import orjson

from skilltrail.adapters.wire import decode_receipt, encode_receipt
from skilltrail.domain.actors import Actor, Role
from skilltrail.domain.clock import now, timestamp
from skilltrail.domain.errors import ConflictError, NotFoundError
from skilltrail.domain.events import AnyEvent, TokenCreated, TokenRevoked
from skilltrail.domain.tokens import PREFIX, Token, token_digest
from skilltrail.projections.database import Database
from skilltrail.service.ports import Receipt, Request

KEPT_FOR = timedelta(days=7)
_POSITIONS_BETWEEN_SWEEPS = 10_000
_REFUSED_EARLIER = "This command was refused when its request first arrived; send it anew to see why."
_TOKEN = ", ".join(Token._fields)
Recorder = Callable[[Callable[[], AnyEvent | None], Actor], None]


class StoredTokens:
    """The TokenStore in a store's `tokens` table. `record` commits a change to it with the change's event."""

    def __init__(self, database: Database, record: Recorder) -> None:
        self._database, self._record = database, record

    def identify(self, secret: str) -> Actor | None:
        active = (
            it for it in self._select("WHERE digest = ?", token_digest(secret)) if it.status == "active"
        )
        return next((Actor(it.actor, True, it.role, it.id, it.channel) for it in active), None)

    def issue(
        self, actor: str, role: Role, days: int | None, channel: str | None, by: Actor
    ) -> tuple[Token, str]:
        expires_at = timestamp(datetime.now(UTC) + timedelta(days)) if days else None
        token = Token(f"tok-{os.urandom(6).hex()}", actor, role, now(), by.name, expires_at, channel=channel)
        secret = PREFIX + os.urandom(32).hex()

        def insert() -> AnyEvent:
            statement = f"INSERT INTO tokens (digest, {_TOKEN}) VALUES (?{',?' * len(token)})"
            self._database.run(statement, (token_digest(secret), *token))
            return _event(TokenCreated, token)

        self._record(insert, by)
        return token, secret

    def issuer(self, token_id: str) -> str | None:
        return next((token.created_by for token in self._select("WHERE id = ?", token_id)), None)

    def revoke(self, token_id: str, by: Actor) -> Token:
        def update() -> AnyEvent | None:
            if (token := self._find(token_id)).revoked_at:
                return None
            statement = "UPDATE tokens SET revoked_at = ?, revoked_by = ? WHERE id = ?"
            self._database.run(statement, (now(), by.name, token_id))
            return _event(TokenRevoked, token)

        self._record(update, by)
        return self._find(token_id)

    def _find(self, token_id: str) -> Token:
        for token in self._select("WHERE id = ?", token_id):
            return token
        raise NotFoundError(f"There is no token {token_id}; `skilltrail token list` shows the ids.")

    def _select(self, clause: str, *arguments: str) -> list[Token]:
        return [
            Token(*row) for row in self._database.rows(f"SELECT {_TOKEN} FROM tokens {clause}", arguments)
        ]

    def list(self) -> list[Token]:
        return self._select("ORDER BY created_at")


def _event(kind: type[TokenCreated | TokenRevoked], token: Token) -> AnyEvent:
    return kind(
        token_id=token.id,
        bearer=token.actor,
        role=token.role,
        issuer=token.created_by,
        channel=token.channel,
        expires_at=token.expires_at,
    )


class StoredRequests:
    """The Requests in a store's `requests` table, committed with their events so that a retry is safe."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def recall(self, actor: Actor, request: Request) -> Receipt | None:
        query = "SELECT fingerprint, receipt FROM requests WHERE actor = ? AND id = ?"
        for fingerprint, receipt in self._database.rows(query, (actor.name, request.id)):
            if fingerprint != request.fingerprint:
                raise ConflictError("That request id was used for other commands; give each request its own.")
            return decode_receipt(orjson.loads(receipt))
        return None

    def remember(self, actor: Actor, request: Request, receipt: Receipt) -> None:
        fields = encode_receipt(receipt)
        # A refusal can quote a skill, and a note a reviewer. A kept receipt is out of an erasure's reach.
        for result in fields["results"]:
            result |= {"message": _REFUSED_EARLIER} if "error" in result else {"note": None}
        kept = orjson.dumps(fields).decode()
        self._database.run("INSERT INTO requests VALUES (?,?,?,?,?)", (actor.name, *request, kept, now()))
        if any(position % _POSITIONS_BETWEEN_SWEEPS == 0 for position in receipt.positions):
            oldest = timestamp(datetime.now(UTC) - KEPT_FOR)
            self._database.run("DELETE FROM requests WHERE time < ?", (oldest,))
