"""The figures that an operator watches."""

import threading
from collections import Counter
from typing import NamedTuple

from skilltrail.domain.errors import NotAllowedError
from skilltrail.domain.webhooks import Webhook
from skilltrail.projections.counts import proposal_events, queue_depth
from skilltrail.service.library import Library

_DECISIONS = ("approved", "rejected", "changes_requested", "withdrawn", "superseded")


class Figures(NamedTuple):
    """A store at one moment. Its counts start from the beginning of the history."""

    position: int
    pending: int
    oldest_pending_at: str | None
    decisions: dict[str, int]
    uses: int
    successes: int
    failures: int
    webhooks: list[Webhook]


class Monitor:
    """Follows the history for its counts, so that each reading costs only what has happened since."""

    def __init__(self, library: Library) -> None:
        if library.actor.authenticated:
            raise NotAllowedError("A server monitors its own store; ask it for GET /metrics.")
        self._store = library.store
        self._lock = threading.Lock()
        self._generation, self._position = library.store.generation, 0
        self._events: Counter[str] = Counter()
        self._usage_position = -1
        self._usage = 0, 0, 0

    def read(self) -> Figures:
        """The figures now. It raises if the store does not answer."""
        store = self._store
        with self._lock:
            store.sync_or_raise()
            self._follow_history()
            self._follow_usage()
            decisions = {event: self._events[event] for event in _DECISIONS}
            queue = queue_depth(store.views.database)
            return Figures(self._position, *queue, decisions, *self._usage, store.webhooks.list())

    def _follow_history(self) -> None:
        store = self._store
        position = store.views.position()
        if store.generation != self._generation or position < self._position:
            self._generation, self._position, self._events = store.generation, 0, Counter()
        self._events += proposal_events(store.views.database, self._position, position)
        self._position = position

    def _follow_usage(self) -> None:
        if (position := self._store.usage.position()) != self._usage_position:
            totals = self._store.usage.totals()
            self._usage = (
                sum(it.uses for it in totals),
                sum(it.successes for it in totals),
                sum(it.failures for it in totals),
            )
            self._usage_position = position
