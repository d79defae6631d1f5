"""What a later release stored is told apart from damage."""

import json
import sqlite3
from contextlib import closing
from hashlib import sha256

import orjson
import pytest

from skilltrail.domain.chain import FORMAT, chain_hash, split_hash, with_hash
from tests.support import write_skill

NOVELTIES = {
    "type": lambda record: {"event": {"type": "teleported"}},
    "field": lambda record: {"event": record["event"] | {"colour": "red"}},
    "action": lambda record: {"event": record["event"] | {"action": "teleport"}},
    "envelope": lambda record: {"signature": "abc"},
    "format": lambda record: {"format": FORMAT + 1},
}


@pytest.fixture(params=NOVELTIES)
def later_event(request, cli, home, tmp_path):
    """An event that follows the store's last one, rightly chained, with something that is not known yet."""
    assert cli("import", write_skill(tmp_path, "deploy"), "--approve").status == 0
    assert cli("patch", "deploy", "30", "60", "--approve").status == 0
    with closing(sqlite3.connect(home / "history.db")) as database:
        [last] = database.execute("SELECT state FROM events ORDER BY rowid DESC LIMIT 1").fetchone()
    previous, body = split_hash(last)
    record = json.loads(body)
    record |= {"format": FORMAT, "position": record["position"] + 1, "version": record["version"] + 1}
    body = orjson.dumps(record | NOVELTIES[request.param](record))
    return with_hash(chain_hash(previous, body), body)


def append(home, state):
    record = json.loads(state)
    with closing(sqlite3.connect(home / "history.db")) as database, database:
        database.execute(
            "INSERT INTO events (originator_id, originator_version, topic, state) VALUES (?, ?, ?, ?)",
            ("user/deploy", record["version"], f"skill:{record['event']['type']}", state),
        )


def assert_asks_for_an_upgrade(ran):
    said = ran.out + ran.err
    assert ran.status != 0
    assert "upgrade Skilltrail" in said
    assert not any(word in said.lower() for word in ("damage", "altered", "load a backup"))


@pytest.mark.parametrize("command", ["log", "verify", "archive deploy", "rebuild"])
def test_a_later_event_asks_for_an_upgrade(cli, home, later_event, command):
    append(home, later_event)
    assert_asks_for_an_upgrade(cli(*command.split()))


def test_a_backup_with_a_later_event_asks_for_an_upgrade(cli, later_event, tmp_path, monkeypatch):
    path = tmp_path / "backup.jsonl"
    assert cli("backup", path).status == 0
    *lines, end = path.read_bytes().splitlines(keepends=True)
    lines.insert(json.loads(later_event)["position"], later_event + b"\n")
    content = b"".join(lines)
    path.write_bytes(content + orjson.dumps(json.loads(end) | {"sha256": sha256(content).hexdigest()}))
    monkeypatch.setenv("SKILLTRAIL_HOME", str(tmp_path / "new"))
    assert_asks_for_an_upgrade(cli("load", path))


@pytest.mark.parametrize(
    ("old", "new"),
    [('"imported"', '"importee"'), ('"approved_by"', '"approved_bz"'), ('"format":1', '"format":9')],
)
def test_an_altered_byte_that_looks_like_a_later_event_is_damage(cli, home, tmp_path, old, new):
    assert cli("import", write_skill(tmp_path, "deploy"), "--approve").status == 0
    with closing(sqlite3.connect(home / "history.db")) as database, database:
        altered = "CAST(replace(CAST(state AS TEXT), ?, ?) AS BLOB)"
        database.execute(f"UPDATE events SET state = {altered} WHERE rowid = 3", (old, new))
    ran = cli("verify")
    assert ran.status != 0
    assert "Event 3 was altered" in ran.out + ran.err
    assert "upgrade" not in ran.out + ran.err
