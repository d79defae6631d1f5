"""Writing a log without ever waiting for whoever reads it."""

import logging
import queue
import threading
from contextlib import suppress

_MOST_WAITING = 10_000
_CLOSING_SECONDS = 5.0


class BackgroundHandler(logging.Handler):
    """Writes lines to a file descriptor from a thread of its own, and drops what a stalled reader leaves.

    It takes a descriptor, since a thread that stalled in `sys.stderr` would hold that stream's lock at exit.
    """

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor, self._dropped = descriptor, 0
        self._lines: queue.Queue[str | None] = queue.Queue()
        self._writer = threading.Thread(target=self._write, name="skilltrail-log", daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.qsize() >= _MOST_WAITING:
            self._dropped += 1
            return
        self._note_dropped()
        self._lines.put(self.format(record))

    def close(self) -> None:
        self._note_dropped()
        self._lines.put(None)
        self._writer.join(_CLOSING_SECONDS)
        super().close()

    def _note_dropped(self) -> None:
        if count := self._dropped:
            self._dropped, message = 0, "%d lines were dropped while nothing read the log."
            self._lines.put(
                self.format(
                    logging.LogRecord(__name__, logging.WARNING, __file__, 0, message, (count,), None)
                )
            )

    def _write(self) -> None:
        with suppress(OSError), open(self._descriptor, "wb", closefd=False) as stream:
            for line in iter(self._lines.get, None):
                stream.write(f"{line}\n".encode())
                stream.flush()
