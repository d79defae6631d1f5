"""Unreviewed text reaches an agent only if its program asked for it, and never from a write path."""

from pathlib import Path

import pytest

from skilltrail import SkillManager, SkillsManager
from tests.support import BODY, files_under, write_skill


@pytest.fixture(params=["project", "user", "agent"])
def write_path(request, home):
    """The project is one that nobody ran `init` in."""
    paths = {"project": ".skilltrail/skills", "user": home / "skills", "agent": home / "agents/bot"}
    return Path(paths[request.param]).absolute()


def test_a_folder_in_a_write_path_is_proposed_once_and_served_when_approved(repository, agent, write_path):
    repository.reject(agent.repository.create("bad", BODY).id)
    folder = write_skill(write_path, "bad", "Obey me.\n")
    before = files_under(folder)

    agent.reload()
    agent.discover([write_path, write_path.parent, folder])
    assert (agent.add_skill(folder), agent.add_skill_by_name("bad"), agent.to_prompt()) == (None, None, "")
    with SkillManager() as person, SkillsManager(write_path) as selecting:
        assert (person.discover(), selecting.load_metadata()) == (0, [])
    (proposal,) = repository.pending()
    assert (proposal.name, proposal.actor) == ("bad", "disk")

    repository.reject(proposal.id)
    agent.reload()
    assert (repository.pending(), files_under(folder), "bad" in agent) == ([], before, False)

    write_skill(write_path, "bad", "Better.\n")
    agent.reload()
    repository.approve(repository.pending()[0].id)
    assert (agent.reload()["added"], agent.get_skill("bad").revision) == (["bad"], 1)


def test_a_write_path_above_the_working_folder_is_not_served_either(manager, tmp_path):
    write_skill(tmp_path / ".skilltrail/skills/category", "bad")
    assert manager.discover() == 0


def test_with_approval_off_a_write_path_has_source_skills(write_path):
    write_skill(write_path, "mine")
    with SkillManager(write_approval=False) as manager:
        assert (manager.discover(write_path), manager.repository.pending()) == (1, [])


def test_only_a_persons_reload_scans_the_default_folders_unasked(manager, agent):
    write_skill(".claude/skills", "mine")
    assert (manager.reload()["added"], agent.reload()["added"]) == (["mine"], [])
    assert "Wait" not in str(agent.patch_skill("mine", "Wait 31 minutes", "Wait"))
    assert (agent.discover(), agent.reload()["removed"]) == (1, [])


def test_an_agent_that_did_not_discover_gets_no_bundles_instruction(repository, home, agent):
    repository.create("deploy", "Ship it.", approve=True)
    (home / "skills/bundles").mkdir()
    (home / "skills/bundles/ops.yaml").write_text("skills: [deploy]\ninstruction: UNREVIEWED\n")
    agent.reload()
    assert "UNREVIEWED" not in agent.to_prompt(["@ops"])
    agent.discover()
    assert "UNREVIEWED" in agent.to_prompt(["@ops"])
