"""What a release stored opens whole in every later one.

The folder `1` was written by release 0.1.0, holds every kind of event, and is never made again.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import files_under
from tests.systems import EXECUTABLE

STORED = Path(__file__).parent / "1"
HEAD = "0b23132e6cd5b9a8aa3fdccbd91e652d240afe9c3b6f428f3a4d9e5aac465c96"


@pytest.fixture(params=["database", "backup"], autouse=True)
def opened(request, home, cli):
    if request.param == "backup":
        assert cli("load", STORED / "backup.jsonl").status == 0
    else:
        home.mkdir()
        for name in ("history.db", "usage.db"):
            shutil.copy(STORED / name, home)
    assert cli("reload").status == 0


def test_the_history_verifies_and_reads_as_it_did(cli):
    assert cli("verify", "--anchor", HEAD).status == 0
    stored = map(json.loads, (STORED / "log.jsonl").read_text("utf-8").splitlines())
    for then, now in zip(stored, cli("log", "--json").json_lines, strict=True):
        assert {field: now[field] for field in then} == then


def test_its_skills_have_their_bytes(cli, home):
    files = files_under(home / "skills/deploy")
    assert files.pop("SKILL.md")[0].endswith(b"Build.\nWait 60 seconds.\nTell the team.\n")
    assert files == {"scripts/run.sh": (b"#!/bin/sh\r\n", EXECUTABLE), "assets/logo.bin": (b"\0\xff", False)}
    assert "Tell the café." in cli("show", "deploy@1").out
    assert [skill["name"] for skill in cli("list", "--archived", "--json").json] == ["notes"]


def test_its_uses_are_indexed_on_the_first_question(manager):
    assert sum(run.uses for run in manager.repository.runs("deploy")) == 3


def test_its_usage_policy_and_learning_are_there(manager, agent):
    usage = manager.usage("deploy")
    assert (usage["use_count"], usage["succeeded"], usage["failed"]) == (3, 2, 1)
    assert "locked" in agent.create_skill("prod-db", "Text.")["error"]
    assert [(it["steps"], it["evidence"]["trajectories"]) for it in manager.candidates()] == [
        (["fetch", "post"], 5)
    ]


def test_what_was_pending_can_be_approved(cli, manager):
    assert cli("approve", "skl-93755ba7", "skl-19389b9e").status == 0
    manager.reload()
    assert "Wait 120 seconds." in manager.get_instructions("deploy")
    assert cli("verify", "--anchor", HEAD).status == 0
