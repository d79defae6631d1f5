"""A store of format 2 opens whole in every later release. The folder `2` is never made again."""

import json
import shutil
from pathlib import Path

import pytest

from skilltrail import SkillManager
from skilltrail.domain.event_types import EVENT_TYPES
from tests.team.places import empty_database

STORED = Path(__file__).parent / "2"
HEAD = "222e3461cb1f58f39550cd50cc958e02aafbe12c342114dfa29ac7a73e5ec20f"


def lines_of(name):
    return [json.loads(line) for line in (STORED / name).read_text("utf-8").splitlines()]


@pytest.fixture(params=["database", "backup", "backup on postgres"])
def opened(request, home, cli, monkeypatch):
    if request.param == "database":
        home.mkdir()
        for name in ("history.db", "usage.db"):
            shutil.copy(STORED / name, home)
    else:
        monkeypatch.setenv("SKILLTRAIL_STORE", empty_database() if "postgres" in request.param else "local")
        assert cli("load", STORED / "backup.jsonl").status == 0
    assert cli("rebuild").status == 0


def served(channel):
    with SkillManager(actor="agent:support", channel=channel) as agent:
        return {name: agent.get_instructions(name) for name in agent.skill_names}


def test_it_holds_every_kind_of_event():
    stored = {line["event"]["type"] for line in lines_of("backup.jsonl") if "hash" in line}
    assert stored == {name for name, kind in EVENT_TYPES.items() if kind.format <= 2}


def test_it_verifies_and_reads_as_it_did(opened, cli, repository):
    assert cli("verify", "--anchor", HEAD).status == 0
    for then, now in zip(lines_of("log.jsonl"), cli("log", "--json").json_lines, strict=True):
        assert {field: now[field] for field in then} == then
    assert repository.blame("code-review")[-1].entry.commit.id == f"{2:040x}"
    assert [(run.run_id, run.agent) for run in repository.runs("deploy")] == [("run-1", "agent:support")]
    assert [skill.name for skill in repository.suspended()] == ["notes"]
    text = "Build.\nWait {} seconds.\nTell the café."
    assert served(None) == {"code-review": "Read it twice.", "deploy": text.format(60)}
    assert served("production") == {"code-review": "Read it twice.", "deploy": text.format(30)}


def test_a_review_that_was_under_way_ends_under_its_policy(opened, cli, repository):
    state = repository.review_state("deploy")
    assert (state.approved_by, state.evidence) == (("user:ada",), {"smoke": "passed"})
    assert state.needs == ["1 more approval", "the approval of an owner (user:bob)"]
    assert cli("--actor", "user:bob", "approve", "deploy").status == 0
    assert ("120" in served(None)["deploy"], "30" in served("production")["deploy"]) == (True, True)
    assert cli("verify", "--anchor", HEAD).status == 0
