"""Telling the store what this process's managers and this machine's folders hold.

No caller waits for that. A change starts a timer, and a process that ends sooner has no manager to report.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Any, Protocol

from skilltrail.domain.actors import Actor
from skilltrail.domain.clock import now
from skilltrail.domain.errors import SkillError
from skilltrail.domain.tree import digest_of
from skilltrail.projections.database import has_table, short_lock_timeout
from skilltrail.projections.folders.plan import FolderPlan
from skilltrail.projections.holdings import HELD, Holding
from skilltrail.service.folder_holdings import FolderHoldings
from skilltrail.service.ports import Store, Workspace

if sys.platform == "win32":
    import _winapi

DELAY_SECONDS = 1.0
# A manager that is in use says so again this often, so that it can be told from one that fell silent.
_REPEAT_SECONDS = 600
# What was sent from this home, beside its usage log. The machine's own report has no process.
_SENT = """CREATE TABLE IF NOT EXISTS sent_reports (machine_id TEXT, process TEXT, actor TEXT, version TEXT,
    PRIMARY KEY (machine_id, process)) WITHOUT ROWID"""


class HoldsSkills(Protocol):
    """A catalog, as far as the reporter knows it."""

    def holdings(self) -> list[Holding]: ...


class HoldingReporter:
    """Reports for one opened store. A local store's folders are looked at by whoever asks, instead."""

    _timer: threading.Timer | None

    def __init__(self, store: Store, workspace: Workspace, plan: FolderPlan, actor: Actor) -> None:
        self._store = store
        self.folders = FolderHoldings(plan, workspace.store_folder)
        self._actor, self._token = actor.name, actor.token
        self._reports_folders = False
        self._catalogs: list[weakref.ref[HoldsSkills]] = []
        self._number = next(_numbers)
        self._start_afresh()
        _reporters[self._number] = self
        # The last to register runs first, so the store's own handlers come after this one.
        atexit.unregister(_close_all)
        atexit.register(_close_all)

    def watch(self, catalog: HoldsSkills, actor: Actor) -> None:
        """Reports a catalog for as long as it lives. A server's for a client never lags, and is left out."""
        if actor.token == self._token:
            self._catalogs.append(weakref.ref(catalog, self._forget))
            self.note_change()

    def note_pull(self) -> None:
        """The folders have followed a shared store."""
        self._reports_folders = True
        self.note_change()

    def note_change(self) -> None:
        """Something that is held has changed."""
        if self._timer is None and not self._store.is_read_only:
            self._timer = timer = threading.Timer(DELAY_SECONDS, self._send_unless_cancelled)
            timer.name, timer.daemon = "skilltrail-holdings", True
            with suppress(RuntimeError):  # The interpreter is shutting down.
                timer.start()

    def note_activity(self) -> None:
        """A catalog was used or reloaded."""
        if time.monotonic() > self._repeat_at:
            self.note_change()

    def send(self, *, leaving: bool = False) -> None:
        """Reports now. A store that takes no report never stops an agent."""
        with self._lock, suppress(SkillError, OSError), short_lock_timeout():
            self._cancel_timer()
            catalogs = () if leaving else filter(None, (it() for it in tuple(self._catalogs)))
            holdings = [holding for catalog in catalogs for holding in catalog.holdings()]
            self._repeat_at = 0 if leaving else time.monotonic() + _REPEAT_SECONDS
            if holdings or self in _with_managers:
                (_with_managers.add if holdings else _with_managers.discard)(self)
                self._send(f"{_process_name}.{self._number}", self._actor, holdings)
            elif not self._reports_folders:
                return
            self._send_for_machine()

    def close(self) -> None:
        """Takes this process's report back."""
        self.send(leaving=True)
        self._reports_folders = False

    @property
    def machine_id(self) -> str:
        return self._machine()[1]

    def report_of_machine(self) -> dict[str, Any]:
        """What this machine's folders hold now."""
        return self._report("", self._actor, list(self.folders))

    def _send_for_machine(self) -> None:
        database, sent = self._store.usage.database, []
        if has_table(database, "sent_reports"):
            query = "SELECT process, actor, version FROM sent_reports WHERE machine_id = ?"
            sent = database.rows(query, (self.machine_id,))
        for process, actor, _ in sent:
            if has_ended(process):
                self._send(process, actor, [])
        if not self._reports_folders:
            return
        if (version := f"{self._store.generation} {self.folders.version()}") not in (row[-1] for row in sent):
            self._send("", self._actor, list(self.folders), version)

    def _send(self, process: str, actor: str, holdings: Sequence[Holding], version: str = "") -> None:
        usage, report = self._store.usage, self._report(process, actor, holdings)
        database, key = usage.database, (report["machine_id"], process)
        # First, so that a process which is killed halfway is still known here.
        with database.write(durable=False):
            database.run(_SENT)
            database.run("REPLACE INTO sent_reports VALUES (?,?,?,'')", (*key, actor))
        usage.report(report)
        with database.write(durable=False):
            if holdings or not process:
                database.run("REPLACE INTO sent_reports VALUES (?,?,?,?)", (*key, actor, version))
            else:
                database.run("DELETE FROM sent_reports WHERE machine_id = ? AND process = ?", key)

    def _report(self, process: str, actor: str, holdings: Sequence[Holding]) -> dict[str, Any]:
        machine, machine_id = self._machine()
        return {
            "type": HELD,
            "timestamp": now(),
            "agent": actor,
            "process": process,
            "machine": machine,
            "machine_id": machine_id,
            "holdings": [it._replace(place=_printable(it.place))._asdict() for it in holdings],
        }

    def _machine(self) -> tuple[str, str]:
        """Its name, and an id that tells one home on it from another."""
        import socket  # An agent with a local store starts without it.

        name = _printable(socket.gethostname())
        return name, digest_of(name.encode() + self.folders.home_id())[:16]

    def _send_unless_cancelled(self) -> None:
        with self._lock:
            if self._timer is threading.current_thread():
                self.send()

    def _forget(self, catalog: weakref.ref[HoldsSkills]) -> None:
        self._catalogs = [it for it in self._catalogs if it is not catalog]
        if self in _with_managers:
            self.note_change()
        elif not self._catalogs and not self._reports_folders:
            self._cancel_timer()

    def _cancel_timer(self) -> None:
        timer, self._timer = self._timer, None
        if timer:
            timer.cancel()

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()
        self._timer = None
        self._repeat_at = 0.0


def has_ended(process: str) -> bool:
    """Whether a process of this machine that once reported is known to be gone, as when it was killed."""
    name, pid = process.rpartition(".")[0], process.partition(".")[0]
    if not pid.isdecimal():
        return False
    if int(pid) == os.getpid():
        return name != _process_name  # A container's process has the same id after each restart.
    try:
        return not _is_running(int(pid))
    except (OSError, OverflowError) as error:
        return not isinstance(error, PermissionError)


def _is_running(pid: int) -> bool:
    """Raises OSError if there is no such process, or if it is another user's."""
    if sys.platform == "win32":  # It has no signal that only asks.
        process = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
        try:
            return _winapi.WaitForSingleObject(process, 0) == _winapi.WAIT_TIMEOUT
        finally:
            _winapi.CloseHandle(process)
    os.kill(pid, 0)
    return True


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _name_process() -> str:
    return f"{os.getpid()}.{os.urandom(4).hex()}"


_numbers = count()
_process_name = _name_process()
_reporters: weakref.WeakValueDictionary[int, HoldingReporter] = weakref.WeakValueDictionary()
# These live until they have taken their reports back.
_with_managers: set[HoldingReporter] = set()


def _living() -> list[HoldingReporter]:
    return [reporter for reference in _reporters.valuerefs() if (reporter := reference())]


def _close_all() -> None:
    for reporter in _living():
        with suppress(RuntimeError):  # No thread can start now, to probe a store that is down.
            reporter.close()


def _after_fork() -> None:
    """A child holds what its parent did, and says so in its own name once it uses that."""
    global _process_name
    _process_name = _name_process()
    _with_managers.clear()
    for reporter in _living():
        reporter._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
