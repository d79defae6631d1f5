"""A suspended skill is served by nothing, and nothing takes its place."""

import json
import shutil
from pathlib import Path

import pytest

from skilltrail import SkillManager, SkillRepository, SkillsManager, skill_tools
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.leaks import Leak
from tests.delivery.published import paths, subjects
from tests.learning.reviews import SKILL, TOOLS, Forge, observe_reviews
from tests.learning.scripted_model import Script
from tests.support import BODY, files_holding, write_skill
from tests.systems import native

WAYS_TO_GET_IT = {
    "instructions": lambda manager: manager.get_instructions("deploy"),
    "invoke": lambda manager: manager.invoke("deploy"),
    "object": lambda manager: manager.get_skill("deploy"),
    "contains": lambda manager: "deploy" in manager,
    "length": lambda manager: len(manager) == 2,
    "names": lambda manager: "deploy" in manager.skill_names,
    "objects": lambda manager: "deploy" in [skill.name for skill in manager],
    "offer": lambda manager: "deploy" in [skill.name for skill in manager.get_available_skills()],
    "prompt": lambda manager: "deploy" in manager.to_prompt(),
    "search": lambda manager: manager.search("build the image"),
}


@pytest.mark.parametrize("way", WAYS_TO_GET_IT)
def test_a_manager_that_has_not_reloaded_stops_handing_it_out(staged, agent, way):
    assert WAYS_TO_GET_IT[way](agent)
    staged.suspend("deploy")
    assert not WAYS_TO_GET_IT[way](agent)


def test_only_the_suspension_overtakes_the_reload_which_still_reports_it(staged, agent):
    loaded = agent.get_skill("deploy")
    assert loaded.activate()
    staged.patch("notes", "down", "up", approve=True)
    staged.suspend("deploy")
    assert (loaded.activate(), loaded.instructions) == (False, None)
    assert agent.get_instructions("notes") == "Write it down."
    assert agent.reload() == {"added": [], "changed": ["notes"], "removed": ["deploy"]}
    assert agent.discovery_report()["withheld"] == [{"name": "deploy", "reason": "it is suspended"}]


def test_a_manager_that_missed_the_whole_suspension_gets_the_mended_text(staged, agent):
    assert "60" in agent.get_instructions("deploy")
    staged.suspend("deploy")
    staged.patch("deploy", "60", "90", approve=True)
    staged.resume("deploy", approve=True)
    assert "90" in agent.get_instructions("deploy")
    assert agent.reload()["changed"] == ["deploy"]


def test_it_holds_in_every_channel_and_live_folder_until_it_is_resumed(staged, production, home):
    staged.sync("latest")
    staged.sync("released", channel="production")
    staged.suspend("deploy")
    staged.patch("deploy", "60", "90", approve=True)
    staged.promote("deploy", "canary", approve=True)
    staged.rebuild()
    assert production.get_instructions("deploy") is None
    for folder in (".", home / "skills", home / "channels"):
        assert files_holding(folder, "Build the image") == []
    assert staged.verify().ok
    staged.resume("deploy", approve=True)
    assert "30" in production.get_instructions("deploy")
    assert (files_holding(".", "Wait 30"), files_holding(".", "Wait 90")) == (
        ["released/deploy/SKILL.md"],
        ["latest/deploy/SKILL.md"],
    )


def test_no_namesake_takes_its_place(staged, tmp_path, monkeypatch):
    scope, _ = staged.init_project()
    staged.create("deploy", "The project's own.", approve=True)
    staged.sync("live")
    write_skill(".claude/skills", "deploy", "In a default folder.")
    write_skill("named", "deploy", "In a named folder.")
    with SkillManager() as manager, SkillsManager("named") as whole:
        manager.discover("named")
        assert whole.load_full_skill("deploy")
        staged.suspend(f"{scope}/deploy")
        assert (manager.get_instructions("deploy"), whole.load_full_skill("deploy")) == (None, None)
        manager.reload()
        assert ("deploy" in manager, whole.prompt_for_task(), whole.load_metadata()) == (False, "", [])
    assert ([skill.name for skill in staged.active()], Path("live/deploy").exists()) == (["notes"], False)
    monkeypatch.chdir(tmp_path)
    assert [skill.name for skill in staged.active()] == ["deploy", "notes"]


def test_an_edit_on_disk_is_kept_as_a_proposal_and_not_served(staged, agent):
    staged.sync("live")
    write_skill("live", "deploy", BODY.replace("30", "5"))
    staged.suspend("deploy")
    agent.discover("live")
    assert ("deploy" in agent, Path("live/deploy").exists()) == (False, False)
    assert [proposal.actor for proposal in staged.pending()] == ["disk"]


def test_a_source_skill_is_withheld_and_its_folder_is_left_alone(repository, agent, cli):
    folder = write_skill(".claude/skills", "deploy")
    agent.discover()
    assert cli("suspend", "deploy", "--json").json["unreached"][0]["place"] == str(folder.resolve())
    assert agent.get_instructions("deploy") is None
    agent.reload()
    assert ("deploy" in agent, cli("--actor", "agent:bot", "show", "deploy").status) == (False, 1)
    assert "Build the image" in (folder / "SKILL.md").read_text()
    cli("resume", "deploy", "--approve")
    assert agent.get_instructions("deploy")


def test_the_tools_say_why_and_quote_nothing_of_it(staged, agent):
    tools = skill_tools(agent)
    tools.skill_view("deploy")
    staged.suspend("deploy")
    patch = tools.skill_manage("patch", "deploy", old_string="Wait 61 seconds.", new_string="Go.")
    for answer in (tools.skill_view("deploy"), patch):
        assert "is suspended" in json.loads(answer)["error"]
    assert [it["name"] for it in json.loads(tools.skills_list())["skills"]] == ["notes"]


def test_a_person_can_read_it_to_mend_it_and_an_agent_reads_no_revision(staged, agent, cli):
    staged.suspend("deploy")
    shown = cli("show", "deploy")
    assert ("Wait 60" in shown.out, "is suspended" in shown.err) == (True, True)
    for arguments in (["show", "deploy"], ["show", "deploy@1"], ["export", "deploy"]):
        assert "is suspended" in cli("--actor", "agent:bot", *arguments).err
    for revision in (None, 1):
        with pytest.raises(NotFoundError, match="suspended"):
            agent.repository.files("deploy", revision)


def test_a_learned_tool_stops_working(manager):
    manager.declare_tools("reviewer", TOOLS)
    observe_reviews(manager)
    manager.approve(manager.candidates()[0]["id"])
    (tool,) = manager.learned_tools("reviewer", Forge().tools, model=Script().model)
    manager.repository.suspend(SKILL)
    assert "no longer a learned skill" in tool("Review 7.")
    assert manager.learned_tools("reviewer", Forge().tools, model=Script().model) == []


def test_the_command_lists_what_it_cannot_reach_and_each_can_be_mended(staged, cli, tmp_path):
    staged.sync("pinned", only=["deploy@1", "notes"])
    staged.sync("live")
    staged.sync("drive/skills")
    shutil.move("drive", tmp_path / "unplugged")
    staged.publish(remote := tmp_path / "remote.git")
    unreached = cli("suspend", "deploy", "-m", "It wipes the cache.", "--json").json["unreached"]
    assert {(it["kind"], it["place"]) for it in unreached} == {
        ("pinned", str(Path("pinned/deploy").resolve())),
        ("offline", str(Path("drive/skills/deploy").resolve())),
        ("published", str(remote)),
    }
    assert native("Not reached (pinned): pinned/deploy") in cli("suspend", "deploy").out
    checked = cli("sync", "--check", "--to", "pinned")
    assert (checked.status, native("pinned/deploy is suspended") in checked.out) == (1, True)
    assert "is suspended" in cli("sync", "--to", "pinned", "--skill", "deploy@1").err
    with SkillManager() as manager:
        assert manager.discover("pinned", include_defaults=False) == 1
    cli("sync", "--update", "--to", "pinned")
    assert (cli("sync", "--check", "--to", "pinned").status, Path("pinned/deploy").exists()) == (0, False)


def test_publishing_takes_it_out_and_brings_back_what_was_resumed(staged, tmp_path):
    staged.suspend("deploy")
    staged.patch("deploy", "60", "90", approve=True)
    staged.publish(remote := tmp_path / "remote.git")
    assert (subjects(remote)[-1], paths(remote)) == ("Suspend deploy", ["skills/notes/SKILL.md"])
    staged.resume("deploy", approve=True)
    staged.publish(remote)
    staged.publish(checkout := tmp_path / "checkout")
    assert subjects(remote)[-2:] == ["Suspend deploy", "Resume deploy"]
    assert files_holding(checkout / "skills", "Wait 90") == ["deploy/SKILL.md"]


def test_status_list_log_and_the_past_show_it(staged, cli):
    before = staged.trail.position()
    cli("suspend", "deploy", "-m", "It wipes the cache.")
    listed = cli("list", "--json")
    assert ([it["name"] for it in listed.json], "deploy" in listed.err) == (["notes"], True)
    assert cli("status", "--json").json["suspended"] == ["user/deploy"]
    assert "Suspended (1)" in cli("status").out
    assert "It wipes the cache." in cli("log", "--event", "suspended", "--diff").out
    staged.patch("deploy", "60", "90", approve=True)
    during = staged.trail.position()
    assert cli("resume", "deploy", "--json").json["status"] == "pending"
    staged.approve("deploy")
    with SkillManager() as manager:
        assert ["deploy" in manager.at(it) for it in (before, before + 1, during, "now")] == [1, 0, 0, 1]
    assert list(staged.at(during).checkout("then").written) == ["notes"]


def test_a_purge_reaches_it_and_leaves_it_suspended(staged, home):
    staged.suspend("deploy")
    staged.purge(Leak("Tell the team"))
    assert (files_holding(home, "Tell the team"), [it.name for it in staged.suspended()]) == ([], ["deploy"])
    assert staged.verify().ok


def test_it_reaches_another_machine_and_its_folders_without_a_reload(remote, tmp_path):
    ada = remote.open("user:ada")
    ada.approve(remote.open("agent:author").create("deploy", BODY).id)
    far = remote.manager("agent:bot", "far")
    far.repository.sync(live := tmp_path / "live")
    assert far.get_instructions("deploy")
    ada.suspend("deploy")
    assert (far.get_instructions("deploy"), (live / "deploy").exists()) == (None, False)
    far.close()
    assert ada.unreached_copies("deploy") == []


def test_it_survives_a_backup(staged, tmp_path):
    staged.suspend("notes")
    staged.backup("backup.jsonl")
    with SkillRepository(home=tmp_path / "other") as other:
        other.load("backup.jsonl")
        assert other.releases() == staged.releases()
        assert [skill.name for skill in other.active()] == ["deploy"]
