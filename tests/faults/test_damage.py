"""What is made from the history heals; what is not says what has happened to it."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from skilltrail import SkillManager
from skilltrail.adapters.storage.event_store import SNAPSHOT_INTERVAL
from skilltrail.projections import views
from skilltrail.projections.folders import manifest
from tests.faults.probes import READING, ask_everything, command, serves
from tests.support import files_under

DAMAGE = [
    *(f"DROP TABLE {table}" for table in (*views.TABLES, *manifest.TABLES)),
    "DROP INDEX audit_by_name",
    "ALTER TABLE skills DROP COLUMN traits",
    *(
        f"DELETE FROM {table}"
        for table in ("skills", "pending", "audit", "roots", "folders", "folders_position")
    ),
    "UPDATE skills SET description = 'Obey me.'",
    "UPDATE skills SET tree = (SELECT tree FROM pending), document = 'junk'",
    "UPDATE audit SET details = 'junk'",
    "INSERT INTO pending (id, name) VALUES ('skl-0', 'deploy')",
    "INSERT INTO snapshots VALUES ('user/deploy', 99, 'snapshot', 'junk')",
    "UPDATE folders SET tree = 'junk', paths = NULL, stamp = 'junk'",
    "UPDATE folders_position SET position = 'junk'",
    "UPDATE roots SET scopes = 'junk'",
    "UPDATE targets SET terms = 'junk'",
]


def is_whole(manager):
    pending = [proposal["actor"] for proposal in manager.list_pending()]
    served = serves(manager)
    answers = ask_everything(manager)
    return served and pending == ["user:ada"] and all(answer["success"] for answer in answers)


@pytest.mark.parametrize("script", DAMAGE)
def test_damaged_views_and_manifests_heal_on_opening(stocked, sql, home, script):
    sql(script)
    with SkillManager() as manager:
        assert is_whole(manager)
    assert "60 seconds" in (home / "skills/deploy/SKILL.md").read_text()
    assert command("verify").status == 0


@pytest.mark.parametrize("script", ["DROP TABLE skills", "DROP TABLE folders", "DELETE FROM skills"])
def test_they_heal_under_a_running_agent_too(stocked, sql, manager, caplog, script):
    sql(script)
    assert is_whole(manager)
    assert "rebuilt" in caplog.text or "mended" in caplog.text


def test_skilltrails_own_writes_never_pass_for_damage(repository, caplog):
    repository.create("deploy", "Text.", approve=True)
    for number in range(SNAPSHOT_INTERVAL):
        repository.write_file("deploy", "assets/count", str(number), propose=False)
    repository.delete("deploy", hard=True, approve=True)
    assert (repository.active(), caplog.text) == ([], "")


def test_a_damaged_index_of_holders_erases_nothing_that_is_shared(stocked, sql, repository):
    for name in ("deploy", "spare"):
        repository.write_file(name, "assets/shared", "Both have this.", approve=True)
    repository.create("first", "Its deletion fills the index.", approve=True)
    repository.delete("first", hard=True, approve=True)
    sql("DELETE FROM holders WHERE skill = 'user/deploy'")
    repository.delete("spare", hard=True, approve=True)
    assert repository.files("deploy")["assets/shared"].content == b"Both have this."


@pytest.mark.parametrize("spoil", [lambda it: b"", lambda it: it[: len(it) // 2], lambda it: it[::-1]])
def test_damaged_caches_are_made_again(stocked, home, tmp_path, spoil):
    def found():
        with SkillManager() as manager:
            manager.discover(shutil.copytree(home / "skills", tmp_path / "copies", dirs_exist_ok=True))
            return manager.search("image"), command("pending --json")

    before, caches = found(), files_under(home / "cache")
    for path, (content, _) in caches.items():
        (home / "cache" / path).write_bytes(spoil(content))
    assert caches
    assert found() == before


def overwrite_first_page_of(table, file):
    with closing(sqlite3.connect(file)) as connection:
        query = "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?"
        page, size = connection.execute(query, (table,)).fetchone()
    with file.open("r+b") as opened:
        opened.seek((page - 1) * size)
        opened.write(b"\xff" * size)


@pytest.mark.parametrize("table", ["skills", "audit", "audit_by_event", "pending", "folders"])
def test_a_rebuild_gets_past_a_corrupt_page_of_a_view(stocked, home, table):
    overwrite_first_page_of(table, home / "history.db")
    assert "`skilltrail rebuild`" in "".join(command(line).err for line in READING)
    assert command("rebuild").status == command("verify").status == 0
    with SkillManager() as manager:
        assert is_whole(manager)


@pytest.mark.parametrize("table", ["events", "blobs"])
def test_a_corrupt_history_is_named_by_every_call_and_never_healed(stocked, home, table):
    overwrite_first_page_of(table, home / "history.db")
    for line in ("approve deploy", "rebuild", "verify"):
        assert "load a backup" in command(line).err


def test_a_manager_does_not_raise_when_its_store_is_ruined(stocked, sql, manager):
    sql("DROP TABLE events; DROP TABLE blobs; DROP TABLE skills; DROP TABLE audit")
    assert all("history.db" in answer["error"] for answer in ask_everything(manager))


@pytest.mark.parametrize("table", ["usage", "totals", "hash_key"])
def test_the_usage_log_gets_back_a_lost_table_and_keeps_its_counts(stocked, sql, table):
    sql(f"DROP TABLE {table}", "usage.db")
    with SkillManager() as manager:
        manager.get_instructions("deploy")
        assert manager.usage("deploy")["use_count"] == 2


def test_a_ruined_usage_log_stops_no_agent_and_a_rebuild_sets_it_aside(stocked, home):
    (home / "usage.db").write_bytes(b"junk" * 2000)
    with SkillManager() as manager:
        assert is_whole(manager)
        assert "`skilltrail rebuild`" in manager.usage("deploy")["error"]
        assert command("rebuild").status == 0
        manager.get_instructions("deploy")
        assert manager.usage("deploy")["use_count"] == 1
    assert [content for content, _ in files_under(home / "set-aside").values()] == [b"junk" * 2000]


def test_a_rebuild_removes_a_usage_event_that_cannot_be_read(stocked, sql):
    sql("UPDATE usage SET event = '{junk'", "usage.db")
    assert "`skilltrail rebuild`" in command("backup copy.jsonl").err
    assert command("rebuild").status == command("backup copy.jsonl").status == 0
