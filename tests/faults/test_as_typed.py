"""Text as people and their programs really write it."""

import json

import pytest

from skilltrail import SkillsManager
from skilltrail.adapters.harnesses.json_text import JsonText
from skilltrail.domain.leaks import Leak
from tests.support import BODY, files_holding, write_skill


@pytest.mark.parametrize("secret", ['Pass"word-9Qzv', "Pässword-9Qzv", "Pass\\word-9Qzv"])
def test_a_purge_finds_text_that_a_runner_printed_as_json(repository, home, secret):
    proposal = repository.create("deploy", BODY)
    report = json.dumps({"answer": json.dumps({"result": secret})})
    repository.record_check(proposal.id, "smoke", passed=True, digest=proposal.digest, report=report)
    assert repository.purge(Leak(secret)).erased == 1
    assert files_holding(home, "9Qzv") == []


def test_a_purge_of_a_sources_address_says_that_updates_stop(cli, repository):
    write_skill("from-tiger-lily-42", "deploy")
    repository.import_skills("from-tiger-lily-42", approve=True)
    assert [key.name for key in repository.plan_purge(Leak("tiger-lily-42")).unfollowed] == ["deploy"]
    repository.purge(Leak("tiger-lily-42"))
    assert (cli("outdated").status, cli("update").status) == (0, 0)


def test_a_no_break_space_does_not_hide_that_a_skill_is_for_people(manager):
    settings = "policy:\n  allow_implicit_invocation:\xa0 false\n"
    write_skill("source", "deploy", files={"agents/openai.yaml": settings})
    manager.discover("source")
    assert (manager.skill_names, manager.get_available_skills()) == (["deploy"], [])


def test_settings_with_comments_may_have_a_comma_after_a_last_item():
    typed = '{\n  "servers": {"x": {"args": [",]",],},}, // Ours.\n}\n'
    added = JsonText(typed, comments=True).with_value(["servers", "y"], 1)
    assert added.value == {"servers": {"x": {"args": [",]"]}, "y": 1}}
    assert added.without(["servers", "y"]).text == typed
    assert JsonText('{"y": 1,}', comments=True).without(["y"]).text == "{}"
    with pytest.raises(json.JSONDecodeError):
        JsonText('{"y": 1,}', comments=False)


def test_a_swarms_program_that_names_no_real_folder_is_told_where_the_approved_skills_are(home, caplog):
    with SkillsManager("~/.skilltrail/skills") as skills:
        assert skills.prompt_for_task("deploy") == ""
    assert f"The approved skills are in {home / 'skills'}." in caplog.text
