"""A process that holds the store and does not let go, and a clock that steps back."""

import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from datetime import datetime, timedelta

import pytest

from skilltrail import SkillManager
from skilltrail.adapters.storage import sqlite
from skilltrail.domain import clock
from tests.faults.probes import READING, command, reads_work_and_writes_say, serves
from tests.support import files_holding


@contextmanager
def stuck(file, statement="BEGIN IMMEDIATE"):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.executescript(statement)
        yield


@pytest.fixture
def nobody_may_wait_it_out(monkeypatch):
    """A wait for the lock that is not cut short as a reader's is fails the test."""
    attempts = sqlite.SqliteDatabase._attempts

    def limited(database):
        for number, _ in enumerate(attempts(database)):
            assert number < 3, "It kept waiting for the lock."
            yield

    monkeypatch.setattr(sqlite, "STUCK_SECONDS", 0)
    monkeypatch.setattr(sqlite.SqliteDatabase, "_attempts", limited)


def test_readers_do_not_wait_for_a_stuck_process(stocked, home, sql, tmp_path, nobody_may_wait_it_out):
    # Both give a reader something that it would like to write.
    sql("UPDATE folders_position SET position = 0")
    (tmp_path / "work/.skilltrail/skills").mkdir(parents=True)
    with stuck(home / "history.db"), stuck(home / "usage.db"), SkillManager() as manager:
        assert serves(manager)
        assert [command(line).status for line in [*READING, "diff deploy"]] == [0] * (len(READING) + 1)


def test_a_write_names_the_stuck_process_as_its_cause(stocked, home, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_TIMEOUT_SECONDS", 0.002)
    with stuck(home / "history.db"):
        reads_work_and_writes_say("is locked by a process")


def test_a_thread_that_waits_to_write_does_not_hold_up_one_that_reads(stocked, home, manager, monkeypatch):
    waiting, answers = threading.Event(), []
    monkeypatch.setattr(sqlite, "STUCK_SECONDS", 0)
    monkeypatch.setattr(sqlite.time, "sleep", lambda _, sleep=time.sleep: (waiting.set(), sleep(0.001)))
    writer = threading.Thread(target=lambda: answers.append(manager.reject("deploy")))
    with stuck(home / "history.db"):
        writer.start()
        assert waiting.wait(60)
        assert serves(manager)
    writer.join()
    assert answers[0]["success"]


def test_a_copy_that_a_stuck_reader_keeps_goes_with_the_next_open(
    stocked, home, manager, monkeypatch, caplog
):
    monkeypatch.setattr(sqlite, "LOCK_TIMEOUT_SECONDS", 0.002)
    with stuck(home / "history.db", "BEGIN; SELECT * FROM blobs"):
        assert manager.delete_skill("spare", hard=True, propose=False)["success"]
    assert "long-running reader" in caplog.text
    command("list")
    assert files_holding(home, "Kept in reserve") == []


@pytest.mark.parametrize("step", [timedelta(seconds=1), timedelta(days=400)])
def test_a_clock_that_steps_back_hides_no_change_and_reorders_nothing(
    stocked, home, manager, monkeypatch, step
):
    class Earlier(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) - step

    manager.get_instructions("deploy")
    last_used = manager.usage("deploy")["last_used"]
    monkeypatch.setattr(clock, "datetime", Earlier)
    monkeypatch.setattr(time, "time_ns", lambda now=time.time_ns: now() - int(step.total_seconds() * 1e9))

    manager.approve("deploy")
    with (home / "skills/spare/SKILL.md").open("a") as file:
        file.write("Edited.\n")
    assert [proposal["actor"] for proposal in manager.list_pending()] == ["disk"]
    assert "60 seconds" in manager.get_instructions("deploy")
    times = [entry["timestamp"] for entry in manager.history()]
    assert (times, manager.usage("deploy")["last_used"]) == (sorted(times), last_used)
    assert command("verify").status == 0
