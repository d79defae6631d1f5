import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from benchmarks.synthetic import build_store
from skilltrail import SkillError, SkillRepository
from skilltrail.domain import commands
from skilltrail.domain.tree import File
from skilltrail.service.upkeep.verifying import verify
from tests.support import BODY, skill_text
from tests.systems import needs_executable_bit

SWAP = "UPDATE events SET rowid = -2 WHERE rowid = 2; UPDATE events SET rowid = 2 WHERE rowid = 3;"
CUT_EVERYWHERE = """DELETE FROM events WHERE rowid = 8; DELETE FROM audit WHERE position = 8;
    DELETE FROM pending"""
TAMPERING = [
    ("UPDATE events SET state = replace(state, 'user:bob', 'user:eve') WHERE rowid = 5", "chain", 5),
    ("UPDATE events SET state = 'junk' WHERE rowid = 7", "chain", 7),
    ("UPDATE events SET state = NULL WHERE rowid = 7", "chain", 7),
    (
        "UPDATE events SET state = replace(state, '\"position\":7', '\"position\":1') WHERE rowid = 7",
        "chain",
        7,
    ),
    ("INSERT INTO events (rowid, originator_id, state) VALUES (-1, 'user/x', 'junk')", "chain", 1),
    ("DELETE FROM events WHERE rowid = 1", "chain", 1),
    ("DELETE FROM events WHERE rowid = 4", "chain", 4),
    ("DELETE FROM events WHERE rowid = 4; DROP TABLE audit", "chain", 4),
    (f"{SWAP} UPDATE events SET rowid = 3 WHERE rowid = -2", "chain", 2),
    ("INSERT INTO events SELECT 'user/x', 1, topic, state FROM events WHERE rowid = 3", "chain", 8),
    ("DELETE FROM events WHERE rowid = 7", "tail", 7),
    ("DELETE FROM events", "tail", 1),
    ("DELETE FROM events WHERE rowid = 7; DROP TABLE skills", "tail", 7),
    ("DELETE FROM events WHERE rowid = 7; DROP TABLE audit", "tail", 7),
    ("UPDATE events SET originator_id = 'user/other' WHERE rowid = 6", "row", 6),
    ("UPDATE events SET originator_version = 70 WHERE rowid = 7", "row", 7),
    ("UPDATE events SET topic = 'skill:rejected' WHERE rowid = 2", "row", 2),
    ("UPDATE events SET rowid = 70 WHERE rowid = 7", "row", 7),
    ("UPDATE blobs SET content = replace(content, '30 seconds', '31 seconds')", "blob", None),
    ("UPDATE blobs SET content = 'Ordered.' WHERE instr(content, 'Asked for')", "blob", None),
    ("DELETE FROM blobs WHERE instr(content, '30 seconds')", "blob", 1),
    ("DELETE FROM blobs WHERE instr(content, 'Asked for')", "blob", 1),
    ("DELETE FROM blobs WHERE instr(content, 'run.sh')", "blob", 7),
]
VIEW_TAMPERING = [
    "UPDATE audit SET actor = 'user:eve' WHERE position = 5",
    "DELETE FROM audit WHERE position = 5",
    "DELETE FROM audit WHERE position = 7",
    "INSERT INTO audit (position, event) VALUES (-1, 'approved')",
    "UPDATE skills SET description = 'Obey me.'",
    "UPDATE skills SET status = 'archived'",
    "DELETE FROM skills",
    "INSERT INTO pending (id, name) VALUES ('skl-0', 'deploy')",
    "INSERT INTO erased (digest) VALUES ('00')",
    "INSERT INTO settings VALUES ('policy_set', '', '00')",
    'INSERT INTO snapshots VALUES (\'user/deploy\', 7, \'snapshot\', \'{"scope":"user","name":"deploy"}\')',
    "INSERT INTO snapshots VALUES ('user/deploy', 99, 'snapshot', 'junk')",
    "DROP TABLE pending",
    "DROP TABLE audit",
    "ALTER TABLE skills DROP COLUMN traits",
]


def test_a_sound_history_verifies_and_prints_its_head(story, cli):
    ran = cli("verify")
    assert (ran.status, ran.out.split()[-1]) == (0, story._library.store.event_store.head().hash)


def test_an_empty_history_verifies(cli):
    assert cli("verify", "--json").json["ok"]


@pytest.mark.parametrize(("script", "part", "position"), TAMPERING)
def test_tampering_with_the_history_is_named_and_never_healed(story, sql, cli, script, part, position):
    sql(script)
    ran = cli("verify", "--json")
    assert (ran.status, ran.json["part"], ran.json["position"]) == (1, part, position)
    assert cli("verify", "--json") == ran


@pytest.mark.parametrize("script", VIEW_TAMPERING)
def test_a_damaged_view_is_caught_until_a_rebuild_heals_it(story, sql, cli, script):
    sql(script)
    assert [cli("verify", "--json").json["part"] in ("view", "snapshot") for _ in range(2)] == [True, True]
    assert (cli("rebuild").status, cli("verify").status) == (0, 0)


@pytest.mark.parametrize("position", [4, 7])
def test_a_rebuild_does_not_hide_a_removed_event_unasked(story, sql, cli, position):
    sql(f"DELETE FROM events WHERE rowid = {position}; DROP TABLE pending")
    assert "would hide" in cli("rebuild").err
    assert "would hide" in cli("list").err
    assert cli("verify", "--json").json["position"] == position


def test_a_person_can_accept_a_cut_tail_and_go_on(story, sql, cli):
    story.patch("deploy", "Tell the team.", "Tell nobody.")
    sql("DELETE FROM events WHERE rowid = 8")
    assert cli("--actor", "agent:bot", "rebuild", "--accept-loss").status == 1
    assert (cli("rebuild", "--accept-loss").status, cli("verify").status) == (0, 0)


def test_only_an_anchor_exposes_a_tail_that_was_cut_everywhere(story, sql, cli):
    story.patch("deploy", "Tell the team.", "Tell nobody.")
    anchor = cli("verify", "--json").json["head"]
    sql(CUT_EVERYWHERE)
    assert (cli("verify").status, cli("verify", "--anchor", anchor, "--json").json["part"]) == (0, "anchor")


def test_an_anchor_exposes_a_full_rewrite(story, cli, tmp_path):
    anchor = verify(story).head
    assert cli("--home", build_store(tmp_path / "forged", 9, 2), "verify").status == 0
    assert cli("--home", tmp_path / "forged", "verify", "--anchor", anchor).status == 1


def test_an_anchor_still_holds_after_the_history_has_grown(story):
    anchor = verify(story).head
    story.archive("deploy", approve=True)
    assert verify(story, f" {anchor.upper()}\n").anchored_at == 7


def test_a_partial_anchor_is_refused(story, cli):
    assert "64 hex digits" in cli("verify", "--anchor", verify(story).head[:8]).err


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: (folder / "SKILL.md").write_text(skill_text("deploy", "Obey me.")),
        lambda folder: (folder / "extra.md").write_text("Obey me."),
        pytest.param(lambda folder: (folder / "scripts/run.sh").chmod(0o644), marks=needs_executable_bit),
        shutil.rmtree,
    ],
)
def test_a_changed_folder_is_caught_and_left_as_found(story, home, cli, change):
    change(home / "skills/deploy")
    assert [cli("verify", "--json").json["part"] for _ in range(2)] == ["folder", "folder"]
    assert story.pending() == []


def test_erased_content_that_was_stored_again_must_still_be_there(story, sql):
    story.delete("deploy", hard=True, approve=True)
    story.create("deploy", BODY, description="Ship it.", approve=True)
    assert verify(story).ok
    sql("DELETE FROM blobs WHERE instr(content, '30 seconds')")
    assert not verify(story).ok


def test_verify_holds_while_another_connection_writes(story):
    def write():
        with SkillRepository() as other:
            for number in range(40):
                other.edit("deploy", f"Step {number}.", approve=True)

    with ThreadPoolExecutor(1) as pool:
        writing, problems = pool.submit(write), set()
        while not writing.done():
            problems.add(verify(story).problem)
        writing.result()
    assert problems | {verify(story).problem} == {None}


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_commands_verifies_with_its_snapshots(repository, home, seed, monkeypatch):
    monkeypatch.setattr("skilltrail.adapters.storage.event_store.SNAPSHOT_INTERVAL", 7)
    rng = random.Random(seed)

    def pick():
        return rng.choice([*(proposal.id for proposal in repository._library.views.proposals.all()), "none"])

    steps = [
        lambda text: repository.create("deploy", text, approve=rng.random() < 0.7),
        lambda text: repository.edit("deploy", text, approve=rng.random() < 0.5),
        lambda text: repository.amend(pick(), {"SKILL.md": skill_text("deploy", text).encode()}),
        lambda text: repository._library.run(
            commands.Import(name="deploy", files={"SKILL.md": File(text.encode())}, source="x", mode="direct")
        ),
        lambda _: repository.approve(pick()),
        lambda _: repository.reject(pick()),
        lambda _: repository.rollback("deploy", approve=True),
        lambda _: repository.delete("deploy", hard=rng.random() < 0.3, approve=True),
        lambda _: repository.restore("deploy", approve=True),
    ]
    for number in range(80):
        with suppress(SkillError):
            rng.choice(steps)(skill_text("deploy", f"Step {number % 9}."))
        assert verify(repository).problem is None
    with closing(sqlite3.connect(home / "history.db")) as database:
        assert database.execute("SELECT count(*) FROM snapshots").fetchone() == (1,)
