"""Committing commands from this process, for the library and for its folders alike."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import StoreError
from skilltrail.logs import log
from skilltrail.projections.entries import Selection
from skilltrail.service.bus import Bus
from skilltrail.service.ports import Receipt, Request, Store

if TYPE_CHECKING:
    from skilltrail.domain.commands import AnyCommand

_WARN_AGAIN_SECONDS = 60


class Committer:
    """Commits commands, and queues their events for the bus in the order of the history."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.bus = Bus()
        self._lock = threading.RLock()
        self._warned: dict[str, float] = {}

    def commit(self, batch: Sequence[AnyCommand], actor: Actor, request: Request | None = None) -> Receipt:
        """One commit. It writes no folder, and publishes nothing yet."""
        self.store.repair()
        with self._lock:
            receipt = self.store.execute(batch, actor, request)
            if receipt.positions and self.bus.has_subscribers:
                own = Selection(after=receipt.positions.start - 1, before=receipt.positions.stop)
                self.bus.queue(entry.as_message() for entry in self.store.views.audit.entries(own))
        return receipt

    @contextmanager
    def log_folder_errors(self) -> Iterator[None]:
        """Folder work that can wait for the next open must not fail a read, nor an acknowledged write."""
        try:
            yield
        except (StoreError, OSError) as error:
            self.warn(f"The skill folders may be behind the history. {error}")
        finally:
            self.bus.flush()

    def warn(self, message: str) -> None:
        """A fault that lasts is met by every read, and is logged only now and then."""
        if (now := time.monotonic()) >= self._warned.get(message, now):
            self._warned[message] = now + _WARN_AGAIN_SECONDS
            log.warning("%s", message)
