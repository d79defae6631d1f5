"""A team's store from release 0.1.0 carries on, with its tokens, policy, queue, uses and connected folders.

That release wrote `1-team`, which is never made again. Only its paths and its tokens' secrets were replaced.
Each store has the skill `deploy`, and a patch of it with one of the two approvals that the policy asks for.
"""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from skilltrail import SkillRepository
from skilltrail.domain.errors import NotAllowedError, SkillError
from tests.team.places import Served, cluster, empty_database

STORED = Path(__file__).parent / "1-team"


def alter(home, statement, *arguments):
    with closing(sqlite3.connect(home / "history.db")) as database, database:
        database.execute(statement, arguments)


def sqlite_store(home):
    """Its connected project is the working folder."""
    home.mkdir()
    for name in ("history.db", "usage.db"):
        shutil.copy(STORED / name, home)
    for path, text in json.loads((STORED / "project.json").read_text()).items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        place = json.dumps(str(home))[1:-1] if path.endswith(".json") else str(home)
        Path(path).write_bytes(text.replace("/skilltrail-home", place).encode())
    for folder in ("synced", ".claude/skills"):
        paths = os.path.realpath(folder), f"/project/{folder}"
        alter(home, "UPDATE roots SET path = ? WHERE path = ?", *map(os.fsencode, paths))
    shutil.copytree("synced/deploy", home / "skills/deploy")
    return "local"


def postgres_store(_):
    url = empty_database()
    cluster().run((STORED / "postgres.sql").read_text())
    return url


@pytest.mark.parametrize("store", [sqlite_store, postgres_store])
def test_verify_passes_as_the_very_first_command(cli, home, store):
    ran = cli("--store", store(home), "verify", "--json")
    assert (ran.json["problem"], ran.json["events"], ran.json["repaired_at"], ran.err) == (None, 7, None, "")


@pytest.mark.parametrize(
    ("damage", "part"),
    [
        ("DELETE FROM events WHERE rowid = 7", "tail"),
        ("UPDATE events SET state = CAST(replace(state, 'ada', 'eve') AS BLOB) WHERE rowid = 2", "chain"),
    ],
)
def test_the_upgrade_hides_no_damage_to_the_history(cli, home, damage, part):
    sqlite_store(home)
    alter(home, damage)
    assert [cli("verify", "--json").json["part"] for _ in range(2)] == [part, part]


def test_connected_folders_follow_the_next_approval(cli, home):
    sqlite_store(home)
    assert cli("approve", "deploy").status == 0
    for folder in ("synced", ".claude/skills"):
        assert "Wait-60-seconds." in Path(folder, "deploy/SKILL.md").read_text()
    assert cli("connect", "claude-code").status == 0
    assert (
        "/venv/bin/python"
        not in Path(".mcp.json").read_text() + Path(".claude/settings.local.json").read_text()
    )
    assert (cli("pending", "--json").json, cli("verify").status) == ([], 0)


@pytest.mark.parametrize("store", [sqlite_store, postgres_store])
def test_a_server_carries_on_with_the_old_tokens(home, store):
    with closing(Served(home, store(home.with_name("server")))) as server:

        def bearer(name):
            token = f"skt_{name.encode().hex().ljust(64, '0')}"
            return SkillRepository(home=home.with_name(name), store=server.store, token=token)

        with bearer("ada") as ada, bearer("bot") as bot:
            (proposal,) = bot.pending()
            assert ada.review_state(proposal.id).needs == ["1 more approval"]
            assert ada.approve(proposal.id).status == "applied"
            assert b"Wait-60-seconds." in bot.files("deploy")["SKILL.md"].content
            assert [(run.agent, run.uses) for run in ada.runs("deploy")] == [("agent:bot", 1)]
            with pytest.raises(NotAllowedError, match="locked"):
                bot.create("prod-db", "Text.")
            ada.tokens.issue("user:ci", "checker", channel="production")
            assert (ada.notifications.list(), ada.verify().problem) == ([], None)
        with pytest.raises(SkillError, match="revoked"), bearer("eve") as eve:
            eve.active()
