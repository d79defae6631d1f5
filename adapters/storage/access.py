"""The tables that a server needs beside the history: tokens, sign-ins, and the receipts of named requests."""

import os
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import orjson

from skilltrail.adapters.wire import decode_receipt, encode_receipt
from skilltrail.domain.actors import Actor, Role
from skilltrail.domain.clock import now, timestamp
from skilltrail.domain.errors import ConflictError, NotAllowedError, NotFoundError
from skilltrail.domain.events import AnyEvent, TokenCreated, TokenRevoked
from skilltrail.domain.people import PROVIDER_PREFIX
from skilltrail.domain.tokens import PREFIX, Token, token_digest
from skilltrail.projections.database import Database
from skilltrail.service.ports import Receipt, Request

KEPT_FOR = timedelta(days=7)
_POSITIONS_BETWEEN_SWEEPS = 10_000
_MOST_SIGN_INS_OF_A_TOKEN = 50
_REFUSED_EARLIER = "This command was refused when its request first arrived; send it anew to see why."
_TOKEN = ", ".join(Token._fields)
Recorder = Callable[[Callable[[], AnyEvent | None], Actor], None]


class StoredTokens:
    """The TokenStore in a store's `tokens` table. `record` commits a change to it with the change's event."""

    def __init__(self, database: Database, record: Recorder) -> None:
        self._database, self._record = database, record

    @property
    def sign_ins(self) -> "StoredSignIns":
        return StoredSignIns(self._database, self._record)

    def identify(self, secret: str) -> Actor | None:
        found = _select(self._database, "WHERE digest = ?", token_digest(secret))
        return next((token.bearer for token in found if token.status == "active"), None)

    def issue(
        self, actor: str, role: Role, days: int | None, channel: str | None, by: Actor
    ) -> tuple[Token, str]:
        expires_at = timestamp(datetime.now(UTC) + timedelta(days)) if days else None
        token, secret = _new_token(actor, role, expires_at, by, channel)
        self._record(lambda: _insert(self._database, token, secret), by)
        return token, secret

    def issuer(self, token_id: str) -> str | None:
        return next((token.created_by for token in _select(self._database, "WHERE id = ?", token_id)), None)

    def revoke(self, token_id: str, by: Actor) -> Token:
        def update() -> AnyEvent | None:
            if (token := _find(self._database, token_id)).revoked_at:
                return None
            # The tokens that were made with it end in the same commit.
            statement = """UPDATE tokens SET revoked_at = ?, revoked_by = ?
                WHERE ? IN (id, parent) AND revoked_at IS NULL"""
            self._database.run(statement, (now(), by.name, token_id))
            return _event(TokenRevoked, token)

        self._record(update, by)
        return _find(self._database, token_id)

    def list(self) -> list[Token]:
        return _select(self._database, "ORDER BY created_at")


class StoredSignIns:
    """The SignInStore in a store's `sign_ins` table, which holds only a hash of each cookie."""

    def __init__(self, database: Database, record: Recorder) -> None:
        self._database, self._record = database, record

    def start(self, token_id: str, ends: str) -> str:
        secret = os.urandom(32).hex()
        # Bounded for each token, so that nobody can fill the table or push out the sign-ins of others.
        sweep = """DELETE FROM sign_ins WHERE ends <= ? OR token = ? AND digest NOT IN (
            SELECT digest FROM sign_ins WHERE token = ? ORDER BY ends DESC LIMIT ?)"""
        with self._database.write():
            self._database.run("INSERT INTO sign_ins VALUES (?,?,?)", (token_digest(secret), token_id, ends))
            self._database.run(sweep, (now(), token_id, token_id, _MOST_SIGN_INS_OF_A_TOKEN))
        return secret

    def find(self, secret: str) -> Token | None:
        clause = "WHERE id = (SELECT token FROM sign_ins WHERE sign_ins.digest = ? AND ends > ?)"
        return next(iter(_select(self._database, clause, token_digest(secret), now())), None)

    def end(self, secret: str) -> None:
        with self._database.write():
            self._database.run("DELETE FROM sign_ins WHERE digest = ?", (token_digest(secret),))

    def register(self, decide: Callable[[], AnyEvent | None], by: Actor) -> None:
        self._record(decide, by)

    def tokens_of(self, actor: str) -> list[Token]:
        return _select(self._database, "WHERE actor = ? ORDER BY created_at", actor)

    def issue(
        self, actor: str, role: Role, expires_at: str, by: Actor, parent: Token | None = None
    ) -> tuple[Token, str]:
        token, secret = _new_token(actor, role, expires_at, by, parent and parent.channel)
        token = token._replace(parent=parent and parent.id)

        def insert() -> AnyEvent:
            if parent and _find(self._database, parent.id).revoked_at:
                raise NotAllowedError("Your sign-in has just been revoked.")
            # Every day brings new ones, and the history keeps their record.
            sweep = "DELETE FROM tokens WHERE expires_at < ? AND (parent IS NOT NULL OR created_by LIKE ?)"
            self._database.run(sweep, (timestamp(datetime.now(UTC) - KEPT_FOR), f"{PROVIDER_PREFIX}%"))
            return _insert(self._database, token, secret)

        self._record(insert, by)
        return token, secret


def _new_token(
    actor: str, role: Role, expires_at: str | None, by: Actor, channel: str | None
) -> tuple[Token, str]:
    token = Token(f"tok-{os.urandom(6).hex()}", actor, role, now(), by.name, expires_at, channel=channel)
    return token, PREFIX + os.urandom(32).hex()


def _insert(database: Database, token: Token, secret: str) -> AnyEvent:
    statement = f"INSERT INTO tokens (digest, {_TOKEN}) VALUES (?{',?' * len(token)})"
    database.run(statement, (token_digest(secret), *token))
    return _event(TokenCreated, token)


def _find(database: Database, token_id: str) -> Token:
    for token in _select(database, "WHERE id = ?", token_id):
        return token
    raise NotFoundError(f"There is no token {token_id}; `skilltrail token list` shows the ids.")


def _select(database: Database, clause: str, *arguments: str) -> list[Token]:
    return [Token(*row) for row in database.rows(f"SELECT {_TOKEN} FROM tokens {clause}", arguments)]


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
