"""What prompts and commands do about the folders that a new machine has put off."""

import re

import pytest

from skilltrail.service import folder_backlog
from tests.team.conftest import land
from tests.team.places import environment


@pytest.fixture
def skills(server, monkeypatch, tmp_path):
    """The write path of a new machine, on which the commands run. One of five folders is written."""
    for name in ("bake", "deploy", "paint", "sail", "weld"):
        land(server, name)
    monkeypatch.setattr(folder_backlog, "FEW", 1)
    monkeypatch.setattr(folder_backlog, "START_SECONDS", 600)
    server.manager("user:ada", "new").to_prompt(["bake"])
    for variable, value in environment(server.settings("user:ada", "new")).items():
        monkeypatch.setenv(variable, value)
    return tmp_path / "new/skills"


@pytest.mark.parametrize("command", [["reload"], ["sync", "--to", "synced", "--skill", "bake"]])
def test_a_command_finishes_them(skills, cli, command):
    cli(*command)
    assert len(list(skills.glob("*/SKILL.md"))) == 5


def test_a_crowded_prompt_writes_only_those_that_it_lists(skills, server):
    prompt = server.open("agent:bot", "other").catalog().prompt(None, 700)
    locations = re.findall("<location>(.*?)<", prompt)
    assert 0 < len(locations) < 5
    assert locations == sorted(map(str, skills.parents[1].glob("other/skills/*/SKILL.md")))


def test_verify_says_how_many_are_not_written(skills, cli):
    assert "the views and 1 folder.\nNot written yet: 4 folders." in cli("verify").out
    cli("reload")
    assert "the views and 5 folders.\nHead" in cli("verify").out
