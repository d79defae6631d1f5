import stat
from hashlib import sha256
from pathlib import Path

import orjson
import pytest

from skilltrail import SkillError, SkillManager, SkillRepository
from skilltrail.adapters.backups import backup, load
from skilltrail.domain.events import Created
from skilltrail.domain.records import Head, NewEvent, stored_record
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import File
from skilltrail.service.audit.statistics import prune
from skilltrail.service.upkeep.verifying import verify
from tests.support import BODY, files_under
from tests.systems import needs_permissions


def everything_in(repository):
    store = repository._library.store
    usage = store.usage.state(), store.usage.read()
    return (
        list(store.event_store.rows()),
        dict(store.event_store.blobs()),
        usage,
        repository.active(),
        repository.pending(),
    )


def resealed(content):
    """With the checksum that a forger would work out."""
    body = b"".join(content.splitlines(keepends=True)[:-1])
    return body + b'{"end":"skilltrail-backup","sha256":"%s"}\n' % sha256(body).hexdigest().encode()


def without(text):
    return lambda content: resealed(b"".join(line for line in content.splitlines(True) if text not in line))


@pytest.fixture
def saved(story, agent):
    story.write_file("deploy", "assets/a.bin", bytes(range(256)), approve=True)
    story.create("gone", "Once.", approve=True)
    story.delete("gone", hard=True, approve=True)
    story.create("gone", "Once.", approve=True)
    story.patch("deploy", "90", "5", reason="Zu lang \u2028 \U0001f600.")
    agent.reload()
    agent.get_instructions("deploy")
    prune(story, "tomorrow")
    with agent.use("deploy"):
        backup(story, "early.jsonl")
    backup(story, "saved.jsonl")
    return Path("saved.jsonl")


def test_a_backup_restores_the_same_history_usage_and_folders(saved, story, home, tmp_path):
    with SkillRepository(home=tmp_path / "new") as new:
        assert load(new, saved).head == verify(story).head
        assert (everything_in(new), verify(new).problem) == (everything_in(story), None)
    assert files_under(tmp_path / "new/skills") == files_under(home / "skills")


def test_a_loaded_store_carries_on_from_the_same_positions(saved, cli):
    cli("--home", "new", "load", saved)
    with SkillManager(home="new") as manager:
        assert manager.approve("deploy")["success"]
        manager.get_instructions("deploy")
        assert (manager.repository._library.store.usage.position(), manager.usage("deploy")["use_count"]) == (
            4,
            3,
        )


@needs_permissions
def test_only_its_owner_can_read_a_backup(saved):
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


def test_load_never_overwrites_a_history(saved, story, cli):
    before = everything_in(story)
    assert ("overwritten" in cli("load", saved).err, everything_in(story)) == (True, before)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[: len(content) // 2], "cut short|altered"),
        (lambda content: content[: content.rindex(b'{"end"')], "cut short"),
        (lambda content: content.replace(b'"uses":2', b'"uses":9'), "checksum"),
        (lambda content: content + content, "goes on"),
        (lambda content: b"", "not a backup"),
        (lambda content: content.decode().encode("utf-16"), "UTF-8"),
        (lambda content: resealed(content.replace(b'"format":2,"usage', b'"format":3,"usage')), "upgrade"),
        (lambda content: resealed(content.replace(b"user:bob", b"user:eve")), "Event 5 was altered"),
        (lambda content: resealed(content.replace(b"echo hi", b"echo ho")), "blob"),
        (lambda content: resealed(content.replace(b'"uses":2', b'"uses":[]')), "damaged"),
        (without(b'"position":4,'), "Event 4 was removed"),
        (without(b"echo hi"), "missing"),
    ],
)
def test_a_damaged_backup_loads_nothing(saved, damage, cause):
    saved.write_bytes(damage(saved.read_bytes()))
    with SkillRepository(home="new") as new:
        with pytest.raises(SkillError, match=cause):
            load(new, saved)
        assert (
            list(new._library.store.event_store.blobs()),
            new._library.views.position(),
            new._library.store.usage.position(),
        ) == (
            [],
            0,
            0,
        )


def test_a_backup_survives_other_line_ends_and_a_byte_order_mark(saved, cli):
    saved.write_bytes(b"\xef\xbb\xbf" + saved.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert (cli("--home", "new", "load", saved).status, cli("--home", "new", "verify").status) == (0, 0)


@pytest.mark.parametrize(
    "script", ["DELETE FROM blobs WHERE instr(content, 'echo hi')", "DELETE FROM events WHERE rowid > 7"]
)
def test_a_damaged_history_does_not_replace_a_good_backup(saved, sql, cli, script):
    before = files_under(".")
    sql(script)
    assert (cli("backup", saved).status, files_under(".")) == (1, before)


def test_a_backup_replaces_no_other_kind_of_file(story, cli, home):
    Path("notes.txt").write_text(BODY)
    assert [cli("backup", path).status for path in ("notes.txt", ".", home / "history.db")] == [1, 1, 1]
    assert Path("notes.txt").read_text() == BODY


@pytest.mark.parametrize("command", ["load saved.jsonl", "prune --before now", "purge deploy --yes"])
def test_an_agent_cannot_load_prune_or_purge(saved, cli, command):
    assert "only a person" in cli("--home", "new", "--actor", "agent:bot", *command.split()).err


@pytest.mark.parametrize(("name", "path"), [("../x", "SKILL.md"), ("", "SKILL.md"), ("x", "../../SKILL.md")])
def test_a_well_hashed_backup_cannot_write_outside_a_skills_folder(repository, cli, name, path):
    contents = repository.contents()
    created = Created(action="create", revision=1, tree=contents.add_files({path: File(b"Text.")}))
    event = stored_record(NewEvent(created, repository.actor), SkillKey("user", name), 1, Head(), "2026")
    lines = [
        b'{"kind":"skilltrail-backup","format":1,"usage_position":0,"hash_key":"00"}',
        event.state,
        *(orjson.dumps({"blob": digest, "text": blob.decode()}) for digest, blob in contents.added.items()),
    ]
    Path("forged").write_bytes(resealed(b"\n".join([*lines, b"end"])))
    assert ("forged:" in cli("load", "forged").err, repository._library.views.position()) == (True, 0)
