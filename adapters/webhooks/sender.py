"""Sending each webhook its events: in order, at least once, and from one process of several."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Protocol

from skilltrail.adapters.webhooks.messages import event_message, slack_message, without_texts
from skilltrail.adapters.webhooks.post import post
from skilltrail.adapters.webhooks.table import WebhookRow, WebhookTable
from skilltrail.domain.clock import now, timestamp
from skilltrail.domain.errors import SkillError
from skilltrail.domain.event_types import OFFERING
from skilltrail.domain.tree import digest_of
from skilltrail.domain.webhooks import SendResult, wanted_topics
from skilltrail.logs import log
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.service.ports import Store

# How soon a new webhook, a retry that is due, or a lock that is free is noticed.
POLL_SECONDS = 0.25
FIRST_RETRY_SECONDS = 0.5
LAST_RETRY_SECONDS = 60.0
LONGEST_RETRY_AFTER_SECONDS = 3_600
# A Slack message waits for the history to be quiet for so long, or else for the longer time.
QUIET_SECONDS = 1.0
GATHER_SECONDS = 10.0
_STOP_SECONDS = 2.0
_GONE = 410
# The columns of a webhook whose receiver has just taken a message.
HEALTHY = {"failures": 0, "error": None, "retry_at": None, "ended_at": None}


class SenderLock(Protocol):
    """Says which of a store's servers sends. It is free again as soon as its holder dies."""

    def hold(self) -> bool:
        """Takes the lock if it is free. Returns whether this object has it."""

    def release(self) -> None: ...


class Sender:
    """Watches the history, and starts a thread for each webhook that is behind, so none waits for another."""

    def __init__(
        self, store: Store, table: WebhookTable, lock: SenderLock, page: str, is_public: bool
    ) -> None:
        self._store, self._table, self._lock = store, table, lock
        self._page, self._is_public = page, is_public
        self._has_lock = False
        self._stopped = threading.Event()
        self._threads: dict[str, threading.Thread] = {}
        self._last_warning = ""

    @contextmanager
    def running(self) -> Iterator[None]:
        """Sends until the block ends. A request that is still unanswered then is made again later."""
        watcher = threading.Thread(target=self._watch, name="skilltrail-notify", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            self._stopped.set()
            watcher.join(2 * _STOP_SECONDS)

    def _watch(self) -> None:
        while not self._stopped.is_set():
            with self._surviving():
                self._start_due()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads.values():
            thread.join(max(0, deadline - time.monotonic()))
        self._lock.release()

    def _start_due(self) -> None:
        rows = self._table.all()
        self._has_lock = bool(rows) and self._lock.hold()
        for row in rows:
            if self._is_public and row.page != self._page and (self._has_lock or not row.page):
                self._table.update(row, page=self._page)
        if not self._has_lock:
            self._stopped.wait(POLL_SECONDS)
            return
        self._store.sync_or_raise()
        end = self._store.views.position()
        self._threads = {key: thread for key, thread in self._threads.items() if thread.is_alive()}
        for row in rows:
            if row.position != end and _is_due(row) and row.id not in self._threads:
                thread = threading.Thread(target=self._catch_up, args=(row.id,), name=row.id, daemon=True)
                self._threads[row.id] = thread
                thread.start()
        self._store.wait(end, POLL_SECONDS)

    def _catch_up(self, webhook_id: str) -> None:
        with self._surviving():
            # The row is read for each message, so that a webhook that was removed gets no more.
            while self._may_send() and (row := self._table.get(webhook_id)) and _is_due(row):
                if row.position == self._store.views.position():
                    return
                (self._send_summary if row.slack else self._send_event)(row)

    def _send_event(self, row: WebhookRow) -> None:
        end = self._store.views.position()
        if entry := next(self._wanted(row, end), None):
            self._send(row, entry.position, event_message(entry, row.page or self._page))
        else:
            self._table.update(row, position=end)

    def _send_summary(self, row: WebhookRow) -> None:
        """All that has happened in one message, so that an import does not flood a channel."""
        deadline, end = time.monotonic() + GATHER_SECONDS, -1
        while end != (end := self._store.views.position()) and time.monotonic() < deadline:
            self._stopped.wait(QUIET_SECONDS)
        entries = (entry for entry in self._wanted(row, end) if row.events or not self._never_waited(entry))
        if not (message := slack_message(entries, row.page or self._page)):
            self._table.update(row, position=end)
        elif self._may_send() and self._table.get(row.id):
            self._send(row, end, message)

    def _wanted(self, row: WebhookRow, end: int) -> Iterator[HistoryEntry]:
        topics, audit = wanted_topics(row.events, slack=row.slack), without_texts(self._store.views.audit)
        # Most calls take only the first, so the pages start small.
        selection, limit = Selection(after=row.position, before=end + 1), 1
        while page := audit.entries(selection, limit=limit):
            yield from (entry for entry in page if f"skill:{entry.own_event}" in topics)
            selection, limit = selection._replace(after=page[-1].position), min(10 * limit, 1_000)

    def _never_waited(self, entry: HistoryEntry) -> bool:
        """Whether it is a proposal that its own author has approved, as with `import --approve`."""
        verdict = self._store.views.audit.verdict(entry.id) if entry.id and entry.event in OFFERING else None
        return bool(verdict and (verdict.event, verdict.actor) == ("approved", entry.actor))

    def _send(self, row: WebhookRow, through: int, message: object) -> None:
        """The cursor moves only after the receiver has answered, so a crash repeats and never loses."""
        # The id comes from the content, as a position is used again after a restore from a backup.
        [last] = self._store.views.audit.entries(Selection(after=through - 1), limit=1)
        message_id = f"msg_{digest_of(f'{row.id} {through} {last.timestamp}'.encode())[:32]}"
        result = post(row.url, row.secret, message_id, message)
        if result.error is None:
            self._table.update(row, position=through, **HEALTHY)
            return
        if result.error != row.error:
            log.warning("The notifications of %s are held up. %s", row.id, result.error)
        then = {"ended_at": now()} if result.http_status == _GONE else {"retry_at": _retry_at(row, result)}
        self._table.update(row, failures=row.failures + 1, error=result.error, **then)

    def _may_send(self) -> bool:
        return self._has_lock and not self._stopped.is_set()

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """Whatever goes wrong, sending must start again once it can."""
        try:
            yield
        except Exception as error:
            self._has_lock = False  # It may have gone with a connection. The next look finds out.
            if str(error) != self._last_warning:
                self._last_warning = str(error)
                log.warning(
                    "Notifications are held up. %s", error, exc_info=not isinstance(error, SkillError)
                )
            self._stopped.wait(4 * POLL_SECONDS)


def _is_due(row: WebhookRow) -> bool:
    return not row.ended_at and (row.retry_at or "") <= now()


def _retry_at(row: WebhookRow, result: SendResult) -> str:
    doubled = min(FIRST_RETRY_SECONDS * 2 ** min(row.failures, 32), LAST_RETRY_SECONDS)
    seconds = max(doubled, min(result.retry_after, LONGEST_RETRY_AFTER_SECONDS))
    return timestamp(datetime.now(UTC) + timedelta(seconds=seconds))
