"""Each machine's copy follows the shared store."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from skilltrail.adapters.backups import backup, load
from skilltrail.adapters.storage.postgres.store import _PAGE
from skilltrail.domain.errors import ConflictError, StoreError
from skilltrail.service.audit.follower import Follower
from skilltrail.service.upkeep.verifying import verify
from tests.support import BODY, files_holding, files_under
from tests.systems import needs_fork
from tests.team.conftest import land
from tests.team.places import Place, cluster, empty_database, environment, place_of

DOOMED = "Only this skill says this."


def names(repository):
    return [skill.name for skill in repository.active()]


def python(code, settings):
    command = [sys.executable, "-c", f"from skilltrail import SkillManager, SkillRepository\n{code}"]
    return subprocess.run(
        command,
        env=os.environ | environment(settings),
        capture_output=True,
        text=True,
        timeout=60,
        check=True,
    )


def test_an_approval_elsewhere_is_at_once_in_this_machines_reads_folders_and_search(remote):
    agent, bot = remote.manager("agent:bot", "here"), remote.open("agent:bot", "here")
    assert agent.search("image") == []

    key = land(remote).key

    assert names(bot) == ["deploy"]
    assert Path(bot.folder_of(key), "SKILL.md").read_text().endswith(BODY)
    agent.reload()
    assert [found["name"] for found in agent.search("deploy the image")] == ["deploy"]


def test_a_waiting_follower_is_woken_by_the_store(remote):
    bot = remote.open("agent:bot", "here")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(bot._library.store.wait, 0, 600)
        land(remote)
        waiting.result(timeout=20)
    assert [event["type"] for event in Follower(bot._library, 0).poll()][-1] == "skill:created"


def test_a_new_machine_gets_a_history_of_many_pages_with_what_was_erased_and_came_back(remote, monkeypatch):
    monkeypatch.setattr("skilltrail.service.team.hosting.PAGE_RECORDS", 2)
    monkeypatch.setattr("skilltrail.adapters.storage.postgres.store._PAGE", _PAGE.replace("500", "2"))
    bot, ada = remote.open("agent:bot"), remote.open("user:ada")
    land(remote)
    ada.approve(bot.delete("deploy", hard=True).id)
    land(remote)
    ada.approve(bot.write_file("deploy", "assets/logo", b"\xff\x00").id)

    assert remote.open("agent:new", "new").files("deploy") == ada.files("deploy")
    assert verify(remote.open("user:new", "newer")).problem is None


def test_an_erasure_elsewhere_leaves_no_trace_on_this_machine(remote, tmp_path):
    land(remote, body=DOOMED)
    agent, author = remote.manager("agent:bot", "here"), remote.open("agent:author", "authors")
    assert agent.search("skill says")
    remote.open("user:ada", "authors").approve(author.delete("deploy", hard=True).id)

    agent.reload()

    assert files_holding(tmp_path, DOOMED) == []


def test_an_erasure_leaves_no_trace_in_postgresqls_tables(postgres):
    land(postgres, body=DOOMED)
    postgres.open("user:ada").delete("deploy", hard=True, approve=True)
    cluster().run("CHECKPOINT")
    [(path,)] = cluster().run("SELECT pg_relation_filepath('skilltrail.blobs')")
    assert DOOMED.encode() not in Path(cluster().folder, "data", path).read_bytes()


def test_a_store_restored_from_a_backup_is_noticed_and_the_old_copy_kept(postgres, tmp_path, caplog):
    land(postgres, "kept")
    backup(postgres.open("user:ada", "admins"), tmp_path / "backup")
    lost = land(postgres, "lost", DOOMED).key
    bot, agent = postgres.open("agent:bot", "here"), postgres.manager("agent:bot", "here")
    assert names(bot) == agent.skill_names == ["kept", "lost"]

    empty_database()
    load(postgres.open("user:ada", "restorers"), tmp_path / "backup")
    land(postgres, "later")
    agent.reload()

    assert names(bot) == sorted(agent.skill_names) == ["kept", "later"]
    assert not Path(bot.folder_of(lost), "SKILL.md").exists()
    assert [path for path in files_holding(tmp_path / "here", DOOMED) if "replaced-" in path]
    assert "replaced or restored" in caplog.text
    assert bot.create("lost", BODY).status == "pending"


def test_a_server_whose_history_was_cut_back_is_noticed(server, tmp_path):
    land(server, "kept")
    bot = server.open("agent:bot", "here")
    server.stop()
    saved = files_under(tmp_path / "server")["history.db"][0]
    server.start()
    land(server, "lost")
    assert names(bot) == ["kept", "lost"]
    server.stop()
    (tmp_path / "server/history.db").write_bytes(saved)
    server.start()

    assert names(bot) == ["kept"]


def test_a_forged_record_is_not_copied_and_verify_finds_it(postgres, caplog):
    bot = postgres.open("agent:bot", "here")
    land(postgres)
    cluster().run(
        """UPDATE skilltrail.history SET state = convert_to(
        replace(convert_from(state, 'UTF8'), 'user:approver', 'user:innocent'), 'UTF8')"""
    )

    assert (names(bot), "damaged at position 2" in caplog.text) == ([], True)
    with pytest.raises(StoreError, match="damaged"):
        bot.create("other", BODY)
    assert verify(postgres.open("user:ada", "authors", as_found=True)).position == 2


def test_verify_passes_on_a_machine_that_is_behind_or_new(remote):
    remote.open("user:ada", "behind").close()
    land(remote)
    for machine in ("behind", "new"):
        assert verify(remote.open("user:ada", machine, as_found=True)).problem is None


def test_a_backup_moves_a_store_from_sqlite_to_postgresql_and_out_through_a_server(home, tmp_path):
    local = Place(home, "local")
    land(local)
    local.manager("agent:bot", "authors").get_instructions("deploy")
    backup(local.open("user:ada", "authors"), tmp_path / "first")
    local.close()

    with place_of("server-on-postgres", home) as server:
        load(server.behind.open("user:ada", "admins"), tmp_path / "first")
        with pytest.raises(ConflictError, match="has a history"):
            load(server.open("user:ada"), tmp_path / "first")
        backup(server.open("user:ada"), tmp_path / "second")
        assert names(server.open("agent:bot", "new")) == ["deploy"]

    first, second = ((tmp_path / name).read_text().splitlines() for name in ("first", "second"))
    assert sorted(first[1:-1]) == sorted(line for line in second[1:-1] if "token_created" not in line)


def test_a_machines_paths_stay_out_of_the_shared_store(postgres, tmp_path):
    (tmp_path / "work/.skilltrail/skills").mkdir(parents=True)
    land(postgres)
    stored = cluster().run(
        "SELECT state FROM skilltrail.history UNION ALL SELECT content FROM skilltrail.blobs"
    )
    assert stored
    assert not [content for (content,) in stored if os.fsencode(tmp_path) in content]


@needs_fork
def test_writes_on_both_sides_of_a_fork_are_kept(remote):
    python(
        """
import os
repository = SkillRepository()
repository.create("before", "Text.")
child = os.fork()
for number in range(10):
    repository.create(f"skill-{bool(child)}-{number}".lower(), "Text.")
repository.close()
assert os.waitpid(child, 0)[1] == 0 if child else os._exit(0)
""",
        remote.settings("agent:bot"),
    )
    assert len(remote.open("user:ada", "other").pending()) == 21


def test_a_client_that_is_up_to_date_reads_without_pydantic_or_any_extra(server):
    land(server)
    server.open("agent:bot")
    code = "import sys\nassert SkillManager().get_instructions('deploy')\nprint(*sys.modules)"
    loaded = python(code, server.settings("agent:bot")).stdout.split()
    assert not {"pydantic", "eventsourcing", "starlette", "psycopg", "anyio"} & set(loaded)
    assert server.repository._library.store.usage.uses_by_name() == {
        "deploy": 1
    }  # Sent at exit, with no close.
