"""A circuit breaker that the processes of one home share, so that no read waits for a dead store."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from skilltrail.domain.errors import SkillError, UnreachableError
from skilltrail.logs import log

T = TypeVar("T")

# A store that is back answers a probe within this time, and the read that sent it is then up to date.
PROBE_WAIT_SECONDS = 0.1
PAUSE_BETWEEN_PROBES = 0.1


class CircuitBreaker:
    """Fails calls at once while the store is down, and tries `probe` in the background until it is back.

    The store counts as down while the `marker` file exists.
    """

    def __init__(self, name: str, marker: str, probe: Callable[[], object]) -> None:
        self._name = name
        self._marker = marker
        self._probe = probe
        self._prober: threading.Thread | None = None
        self._next_probe = 0.0
        self._warned = False

    def call(self, work: Callable[[], T]) -> T:
        """Does the work, or fails at once while the store is down."""
        if not self._is_up():
            raise self._warn(UnreachableError(f"{self._name} cannot be reached; check that it is running."))
        try:
            return work()
        except UnreachableError as error:
            with suppress(OSError):
                Path(self._marker).touch()
            self._warn(error)
            raise

    def confirm(self, ask: Callable[[], object]) -> None:
        """Before a write to a store that counts as down: better a quick refusal than a doubtful outcome."""
        if os.path.exists(self._marker):
            try:
                ask()
            except UnreachableError as error:
                raise UnreachableError(f"{error} Nothing was changed.") from error
            self._reset()

    def _reset(self) -> None:
        self._warned = False
        with suppress(OSError):
            os.unlink(self._marker)

    def _is_up(self) -> bool:
        if not os.path.exists(self._marker):
            return True
        if time.monotonic() >= self._next_probe and not (self._prober and self._prober.is_alive()):
            prober = threading.Thread(target=self._run_probe, name="skilltrail-probe", daemon=True)
            prober.start()
            self._prober = prober
            prober.join(PROBE_WAIT_SECONDS)
        return not os.path.exists(self._marker)

    def _run_probe(self) -> None:
        try:
            self._probe()
        except UnreachableError:
            self._next_probe = time.monotonic() + PAUSE_BETWEEN_PROBES
            return
        except SkillError:
            pass  # A refusal is an answer, and the next call will meet it too.
        self._reset()

    def _warn(self, error: UnreachableError) -> UnreachableError:
        if not self._warned:
            self._warned = True
            log.warning("%s Until then, skills are read from this machine's copy.", error)
        return error
