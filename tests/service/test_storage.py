import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from skilltrail import SkillRepository
from skilltrail.domain.chain import GENESIS, chain_hash, split_hash
from skilltrail.domain.errors import StoreError
from skilltrail.projections.entries import Selection
from tests.support import BODY
from tests.systems import needs_fork


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_each_event_is_chained_to_all_before_it(repository):
    repository.create("deploy", BODY, approve=True)
    previous, states = GENESIS, list(repository._library.store.event_store.states())
    for state in states:
        claimed, body = split_hash(state)
        assert claimed == chain_hash(previous, body)
        previous = claimed
    assert [record.format for record in repository._library.store.event_store.records()] == [1, 1, 1]


@pytest.mark.parametrize("store", ["local", ":memory:"])
def test_threads_share_one_repository_and_hear_events_in_order(store):
    with SkillRepository(store=store) as repository, ThreadPoolExecutor(8) as pool:
        positions = []
        repository.bus.subscribe("skill:*", lambda event: positions.append(event["position"]))
        list(pool.map(lambda number: repository.create(f"skill-{number}", BODY, approve=True), range(40)))
        assert (len(repository.active()), positions) == (40, list(range(1, 121)))


@needs_fork
def test_writes_on_both_sides_of_a_fork_are_kept(repository):
    python("""
import os
from skilltrail import SkillRepository
repository = SkillRepository(False)
repository.create("before", "Text.")
reader, writer = os.pipe()
if child := os.fork():
    repository.create("parent", "Text.")
    repository.close()
    os.write(writer, b"!")
    assert os.waitpid(child, 0)[1] == 0
else:
    os.read(reader, 1)
    for number in range(10):
        repository.create(f"child-{number}", "Text.")
    os._exit(0)
""")
    assert len(repository.active()) == 12


def test_a_decision_is_synced_to_disk(repository):
    repository.create("first", BODY, approve=True)
    with repository._library.store.event_store.transaction():
        assert repository._library.views.database.value("PRAGMA synchronous") == 2


def test_the_hosts_eventsourcing_settings_do_not_move_the_history(monkeypatch):
    monkeypatch.setenv("PERSISTENCE_MODULE", "eventsourcing.popo")
    with SkillRepository() as repository:
        repository.create("deploy", BODY)
    with SkillRepository() as reopened:
        assert len(reopened.pending()) == 1


def test_a_store_from_a_newer_version_is_refused(repository, home):
    with closing(sqlite3.connect(home / "history.db")) as database:
        database.execute("PRAGMA user_version=3")
    with pytest.raises(StoreError, match=r"format version 3.*upgrade"):
        SkillRepository()


def test_a_clock_that_steps_back_does_not_reorder_the_history(repository, monkeypatch):
    repository.create("first", BODY)
    monkeypatch.setattr("skilltrail.service.command_bus.now", lambda: "2001-01-01T00:00:00.000000Z")
    repository.create("second", BODY)
    first, second = repository.trail.entries(Selection())
    assert first.timestamp == second.timestamp


def test_a_reader_loads_neither_pydantic_nor_any_extra(repository):
    repository.create("deploy", BODY, approve=True)
    loaded = python("""
import sys
from skilltrail import SkillManager
manager = SkillManager()
manager.discover()
assert manager.to_prompt()
assert manager.get_instructions("deploy")
print(*sys.modules)
""").split()
    assert not {"pydantic", "eventsourcing", "yaml", "click", "mcp", "starlette", "psycopg"} & set(loaded)


def test_a_start_on_unchanged_folders_does_not_load_orjson(repository):
    repository.create("deploy", BODY, approve=True)
    manifest = repository._library.folders.manifest
    # A folder's times are trusted only once the clock has moved past them.
    while manifest.placed(manifest.roots()[0], "deploy").fingerprint.stamp is None:
        repository.check_folders()
    loaded = python("""
import sys
from skilltrail import SkillManager
manager = SkillManager()
manager.discover()
assert manager.to_prompt()
print(*sys.modules)
""").split()
    assert "orjson" not in loaded
