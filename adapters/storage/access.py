"""The tables that a server needs beside the history: tokens, and the receipts of named requests."""

import os
from datetime import UTC, datetime, timedelta

import orjson

from skilltrail.adapters.wire import decode_receipt, encode_receipt
from skilltrail.domain.actors import Actor, Role
from skilltrail.domain.clock import now, timestamp
from skilltrail.domain.errors import ConflictError, NotFoundError
from skilltrail.domain.tokens import PREFIX, Token, token_digest
from skilltrail.projections.database import Database
from skilltrail.service.ports import Receipt, Request

KEPT_FOR = timedelta(days=7)
_POSITIONS_BETWEEN_SWEEPS = 10_000
_TOKEN = ", ".join(Token._fields)


class StoredTokens:
    """The TokenStore in a store's `tokens` table."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def identify(self, secret: str) -> Actor | None:
        found = self._select("WHERE digest = ?", token_digest(secret))
        return next((Actor(it.actor, True, it.role) for it in found if it.status == "active"), None)

    def issue(self, actor: str, role: Role, days: int | None, by: Actor) -> tuple[Token, str]:
        expires_at = timestamp(datetime.now(UTC) + timedelta(days)) if days else None
        token = Token(f"tok-{os.urandom(6).hex()}", actor, role, now(), by.name, expires_at)
        secret = PREFIX + os.urandom(32).hex()
        with self._database.write():
            statement = f"INSERT INTO tokens (digest, {_TOKEN}) VALUES (?,?,?,?,?,?,?,?,?)"
            self._database.run(statement, (token_digest(secret), *token))
        return token, secret

    def revoke(self, token_id: str, by: Actor) -> Token:
        with self._database.write():
            statement = "UPDATE tokens SET revoked_at = ?, revoked_by = ? WHERE id = ? AND revoked_at IS NULL"
            self._database.run(statement, (now(), by.name, token_id))
        for token in self._select("WHERE id = ?", token_id):
            return token
        raise NotFoundError(f"There is no token {token_id}; `skilltrail token list` shows the ids.")

    def _select(self, clause: str, *arguments: str) -> list[Token]:
        return [
            Token(*row) for row in self._database.rows(f"SELECT {_TOKEN} FROM tokens {clause}", arguments)
        ]

    def list(self) -> list[Token]:
        return self._select("ORDER BY created_at")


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
        for refusal in (result for result in fields["results"] if "error" in result):
            # It can quote a skill, and a kept receipt is out of an erasure's reach.
            refusal["message"] = (
                "This command was refused when its request first arrived; send it anew to see why."
            )
        kept = orjson.dumps(fields).decode()
        self._database.run("INSERT INTO requests VALUES (?,?,?,?,?)", (actor.name, *request, kept, now()))
        if any(position % _POSITIONS_BETWEEN_SWEEPS == 0 for position in receipt.positions):
            oldest = timestamp(datetime.now(UTC) - KEPT_FOR)
            self._database.run("DELETE FROM requests WHERE time < ?", (oldest,))
