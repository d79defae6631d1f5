"""The dictionaries that SkillManager answers with."""

import logging
import re
from pathlib import Path

import pytest

from skilltrail import SkillError, SkillManager
from tests.support import BODY, write_skill
from tests.systems import not_on_windows

CHANGES = {
    "edit": (lambda m, **o: m.edit_skill("deploy", "New text.", **o), {}),
    "patch": (
        lambda m, **o: m.patch_skill("deploy", old_string="30", new_string="60", **o),
        {"replacements": 1},
    ),
    "write_file": (
        lambda m, **o: m.write_skill_file("deploy", "scripts/b.py", "b", **o),
        {"file": "scripts/b.py"},
    ),
    "remove_file": (
        lambda m, **o: m.remove_skill_file("deploy", "scripts/a.py", **o),
        {"file": "scripts/a.py"},
    ),
    "rollback": (lambda m, **o: m.rollback_skill("deploy", **o), {}),
}


@pytest.fixture
def deploy(manager):
    manager.create("deploy", BODY, None, False)
    manager.write_file("deploy", "scripts/a.py", "a", False)


@pytest.mark.parametrize("action", CHANGES)
def test_a_change_is_pending_by_default(manager, deploy, action):
    answer = CHANGES[action][0](manager)
    assert re.fullmatch("skl-[0-9a-f]{8}", answer.pop("id"))
    assert answer == {"success": True, "status": "pending", "action": action, "skill": "deploy"}


@pytest.mark.parametrize("action", CHANGES)
def test_a_direct_write_says_what_it_did(manager, deploy, action):
    call, particulars = CHANGES[action]
    assert call(manager, propose=False) == {"success": True, "skill": "deploy", **particulars}


def test_create_and_delete_name_the_folder(manager, home, caplog):
    answer = {"success": True, "skill": "deploy", "path": str(home / "skills/deploy")}
    with caplog.at_level(logging.INFO):
        assert manager.create_skill("deploy", BODY, category="ops", propose=False) == answer
    assert f"SKILL.md at {home / 'skills/deploy'}/SKILL.md" in caplog.text
    assert manager.delete("deploy", False) == answer
    assert (manager.list_archived_skills(), len(manager)) == (["deploy"], 0)
    assert manager.restore_skill("deploy", propose=False) == answer
    assert manager.skill_names == ["deploy"]


def test_the_short_forms_take_the_long_forms_arguments_too(manager, deploy):
    assert manager.patch("deploy", old="30", new="60", propose=False)["replacements"] == 1
    assert manager.patch("deploy", old_string="60 ", new_string="", propose=False)["replacements"] == 1
    assert "new text" in manager.patch("deploy", "Wait")["error"]
    assert "Wait seconds." in manager.get_instructions("deploy")
    assert manager.delete("deploy", hard=True, propose=False)["success"]
    assert (manager.list_archived_skills(), len(manager)) == ([], 0)


def test_pending_proposals_have_the_documented_fields(manager, agent):
    proposal = agent.create_skill("deploy", BODY, reason="Needed.")
    (pending,) = manager.list_pending()
    assert pending.items() >= {
        *{"id": proposal["id"], "action": "create", "name": "deploy", "status": "pending"}.items(),
        *{"actor": "agent:bot", "reason": "Needed.", "stale": False}.items(),
    }
    assert pending["created_at"].endswith("Z")
    assert manager.list_pending("other") == []


def test_an_edit_that_replaces_200_lines_with_one_carries_a_finding_and_rolls_back(manager):
    manager.create_skill("long", "".join(f"Step {n}.\n" for n in range(200)), propose=False)
    before = manager.get_instructions("long")
    diff = manager.diff(manager.edit_skill("long", "Do it.")["id"])
    assert ("+Do it." in diff["diff"], len(diff["findings"])) == (True, 1)

    approved = manager.approve(diff["id"], expect=diff["digest"])
    assert approved == {"success": True, "skill": "long", "id": diff["id"]}
    manager.rollback_skill("long", propose=False)

    assert manager.get_instructions("long") == before


def test_a_skill_is_restored_only_into_a_write_path(manager, deploy, tmp_path):
    manager.archive_skill("deploy", propose=False)
    assert not manager.restore_skill("deploy", tmp_path / "anywhere", propose=False)["success"]
    project = tmp_path / "project/.skilltrail/skills"
    project.mkdir(parents=True)
    assert manager.restore_skill("deploy", project, propose=False)["path"] == str(project / "deploy")
    assert (project / "deploy/scripts/a.py").read_text() == "a"


@pytest.mark.parametrize("bad", [None, 7, ["x"], "\udc80", object()], ids=lambda bad: type(bad).__name__)
def test_bad_input_is_answered_and_never_raised(manager, deploy, bad):
    answers = [
        manager.create_skill(bad, BODY),
        manager.create_skill("new", bad),
        manager.edit_skill(bad, BODY),
        manager.edit_skill("deploy", bad),
        manager.patch_skill("deploy", bad, "x"),
        manager.write_skill_file("deploy", bad, "x"),
        manager.write_skill_file("deploy", "scripts/c.py", bad),
        manager.remove_skill_file("deploy", bad),
        manager.delete_skill("deploy", hard=bad),
        manager.restore_skill(bad),
        manager.rollback_skill("deploy", to=bad or 0),
        manager.approve(bad),
        manager.reject(bad),
        manager.diff(bad),
        manager.share_skill(bad, "bot"),
    ]
    assert [answer for answer in answers if set(answer) != {"success", "error"} or answer["success"]] == []


@pytest.mark.parametrize(
    "bad",
    [10**30, b"\0", [], "\0", pytest.param("\ud800", marks=not_on_windows("There it is a path."))],
    ids=range(5),
)
def test_what_is_neither_a_name_nor_a_path_is_answered_too(manager, deploy, bad):
    manager.archive_skill("deploy", propose=False)
    assert not manager.create_skill(bad, BODY)["success"]
    assert "path" in manager.restore_skill("deploy", bad)["error"]
    assert manager.list_pending(bad) == []


def test_a_linked_source_skill_is_back_as_soon_as_it_is_restored(manager, tmp_path):
    (tmp_path / "work/deploy").symlink_to(write_skill(tmp_path / "elsewhere", "deploy"))
    manager.discover(tmp_path / "work")
    manager.archive_skill("deploy", propose=False)
    manager.restore_skill("deploy", propose=False)
    assert manager.skill_names == ["deploy"]


@pytest.mark.parametrize("setting", [{"actor": 7}, {"store": Path("skills.db")}], ids=str)
def test_a_setting_of_the_wrong_kind_is_explained(setting):
    with pytest.raises(SkillError, match=next(iter(setting))):
        SkillManager(**setting)
