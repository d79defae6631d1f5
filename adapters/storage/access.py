"""The receipts of named requests, committed with their events so that a retry is applied once."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

import orjson

from skilltrail.adapters.wire import decode_receipt, encode_receipt, for_keeping
from skilltrail.domain.actors import Actor
from skilltrail.domain.clock import now, timestamp
from skilltrail.domain.errors import ConflictError
from skilltrail.projections.database import Database
from skilltrail.service.ports import Receipt, Request

KEPT_FOR = timedelta(days=7)
_POSITIONS_BETWEEN_SWEEPS = 10_000


class StoredRequests:
    """The `requests` table of a store."""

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
        kept = orjson.dumps(encode_receipt(for_keeping(receipt))).decode()
        self._database.run("INSERT INTO requests VALUES (?,?,?,?,?)", (actor.name, *request, kept, now()))
        if any(position % _POSITIONS_BETWEEN_SWEEPS == 0 for position in receipt.positions):
            oldest = timestamp(datetime.now(UTC) - KEPT_FOR)
            self._database.run("DELETE FROM requests WHERE time < ?", (oldest,))
