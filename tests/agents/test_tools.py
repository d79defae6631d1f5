"""The four tools, as a model calls them."""

import inspect

import pytest

from skilltrail import SkillManager, skill_tools
from skilltrail.adapters.agents.tool_backend import FILE_PART
from skilltrail.domain import commands
from tests.agents.conftest import PDF, call, write_with
from tests.support import BODY, made_up_token, write_skill

HIDDEN = "---\ndescription: For people.\ndisable-model-invocation: true\n---\nThe vault opens at midnight."
CHANGES = {
    "edit": {"content": "New."},
    "patch": {"old_string": "30 seconds", "new_string": ""},
    "write_file": {"file_path": "references/b.md", "file_content": ""},
    "remove_file": {"file_path": "scripts/a.py"},
    "delete": {},
    "archive": {},
    "rollback": {},
}


@pytest.fixture
def tools(manager):
    return skill_tools(manager, agent="bot")


@pytest.fixture
def deploy(person):
    person.create_skill("deploy", BODY)
    person.write_skill_file("deploy", "scripts/a.py", "a")


def test_the_tools_unpack_in_order_and_explain_every_argument(tools):
    skill_manage, skills_list, skill_view, skill_search = tools
    assert [tool.__name__ for tool in tools] == ["skill_manage", "skills_list", "skill_view", "skill_search"]
    assert (tools.skill_manage, tools.skills_list) == (skill_manage, skills_list)
    assert (tools.skill_view, tools.skill_search) == (skill_view, skill_search)
    for tool in tools:
        assert all(f" {name}: " in tool.__doc__ for name in inspect.signature(tool).parameters)


def test_an_agent_proposes_cannot_approve_and_uses_the_skill_once_a_person_has(manager, tools):
    proposal = call(tools.skill_manage, "create", "deploy", BODY, reason="It worked.")
    assert (proposal["status"], manager.list_pending()[0]["actor"]) == ("pending", "agent:bot")
    for action in ("approve", "reject", " Approve"):
        assert "Only a person" in call(tools.skill_manage, action, proposal["id"])["error"]
    assert not call(tools.skill_view, "deploy")["success"]

    manager.approve(proposal["id"])

    assert call(tools.skill_view, "deploy")["instructions"] == BODY.strip()


@pytest.mark.parametrize("action", CHANGES)
def test_every_change_waits_for_a_person(tools, person, deploy, action):
    answer = call(tools.skill_manage, action=action, name="deploy", **CHANGES[action])
    assert (answer["status"], answer["action"]) == ("pending", action)
    assert [it["id"] for it in call(tools.skill_manage, "pending", "deploy")["pending"]] == [answer["id"]]
    assert person.approve(answer["id"])["success"]


def test_an_archived_skill_is_listed_and_its_return_proposed(tools, person, deploy):
    person.archive_skill("deploy")
    assert call(tools.skill_manage, "list_archived")["archived"] == ["deploy"]
    assert call(tools.skill_manage, "restore", "deploy")["status"] == "pending"


def test_a_model_cannot_skip_the_gate_pick_a_folder_or_keep_a_secret(manager, tools, person, deploy, home):
    person.archive_skill("deploy")
    before = manager.history()
    refusals = [
        call(tools.skill_manage, "create", "new", BODY, propose=False),
        call(tools.skill_manage, "create", "new", BODY, propose="false"),
        call(tools.skill_manage, "restore", "deploy", skill_dir=str(home / "skills")),
        call(tools.skill_manage, "create", "new", f"Use {made_up_token()}."),
    ]
    assert ([it["success"] for it in refusals], manager.history()) == ([False] * 4, before)
    assert made_up_token() not in str(refusals)
    assert "allow_secrets" not in inspect.signature(tools.skill_manage).parameters


def test_where_the_operator_turned_approval_off_an_agent_writes_directly(person):
    tools = skill_tools(person)
    assert "status" not in call(tools.skill_manage, "create", "deploy", BODY)
    assert (person.history()[-1]["actor"], person.skill_names) == ("agent:assistant", ["deploy"])


def test_an_operators_console_can_decide_but_an_agents_cannot(manager, agent):
    first, second = (agent.create_skill(name, BODY)["id"] for name in ("one", "two"))
    assert not call(skill_tools(agent, operator=True).skill_manage, "approve", first)["success"]
    console = skill_tools(manager, operator=True).skill_manage
    assert (len(call(console, "pending")["pending"]), "approve, reject" in console.__doc__) == (2, True)
    assert call(console, "approve", first)["success"]
    assert call(console, "reject", second)["status"] == "rejected"


def test_another_actors_pending_text_never_reaches_a_model(manager, tools, deploy):
    manager.create_skill("bluebird", "bluebird", reason="bluebird")
    theirs = manager.patch_skill("deploy", "30 seconds", "30 bluebird seconds", reason="bluebird")
    answers = [
        tools.skill_manage("pending"),
        tools.skill_manage("pending", "deploy"),
        tools.skill_manage("approve", "deploy"),
        tools.skill_manage("patch", "deploy", old_string="Wait 30 blue seconds.", new_string="x"),
        tools.skills_list(),
        tools.skill_view("deploy"),
        tools.skill_view("bluebir"),
        tools.skill_view(theirs["id"]),
        tools.skill_search("bluebird"),
    ]
    assert [answer for answer in answers if "bluebird" in answer] == []


@pytest.mark.parametrize("name", ["vault", "user/vault", "on-disk"])
def test_a_hidden_skill_is_not_read_through_any_tool_or_error(tools, person, here, name):
    person.create_skill("vault", HIDDEN)
    write_skill(here / ".claude/skills", "on-disk", files={"SKILL.md": HIDDEN})
    answers = [
        tools.skill_view(name),
        tools.skill_view(name, "SKILL.md"),
        tools.skill_manage("patch", name, old_string="The vault opens at noon.", new_string="x"),
        tools.skill_manage("edit", name, "---\ndescription: Now for all.\n---\nOpen."),
    ]
    assert ["not found" in answer for answer in answers] == [True] * 4
    assert (call(tools.skills_list)["skills"], call(tools.skill_search, "vault midnight")["skills"]) == (
        [],
        [],
    )


def test_a_gated_skill_says_what_it_lacks(manager, tools, tmp_path):
    manager.add_skill(write_with(tmp_path, "browse", "requires_tools: browser"))
    assert call(tools.skill_view, "browse")["success"]
    manager.set_capabilities(enforcement="strict")
    assert "needs the tool browser" in call(tools.skill_view, "browse")["error"]
    near_miss = call(tools.skill_manage, "patch", "browse", old_string="Do the walk.", new_string="x")
    assert "needs the tool browser" in near_miss["error"]


@pytest.mark.parametrize("path", [".env", "./.env"])
def test_a_failed_patch_does_not_quote_a_dotfile(manager, tools, tmp_path, path):
    manager.add_skill(write_skill(tmp_path, "deploy", files={".env": "HOST=db.zanzibar.internal"}))
    answer = tools.skill_manage(
        "patch", "deploy", file_path=path, old_string="HOST=db.z.internal", new_string=""
    )
    assert ("dotfile" in answer, "zanzibar" in answer) == (True, False)


def test_an_agent_sees_its_own_scope_and_no_other_agents(manager, tools, person):
    person.repository._library.run(
        commands.Create(scope="agent:bot", name="habit", content=BODY, mode="direct")
    )
    other = skill_tools(manager, agent="other")
    assert call(tools.skill_view, "habit")["success"]
    assert not call(other.skill_view, "habit")["success"]
    assert "not found" in other.skill_manage("patch", "agent:bot/habit", old_string="Wait 9", new_string="x")


def test_viewing_records_a_use_with_its_revision_and_a_support_file_does_not(manager, tools, deploy):
    seen = []
    manager.bus.subscribe("skill:invoked", seen.append)
    assert call(tools.skill_view, "deploy")["files"] == ["scripts/a.py"]
    assert call(tools.skill_view, "deploy", "./scripts/a.py")["content"] == "a"
    assert [(it["skill"], it["revision"], it["agent"]) for it in seen] == [("deploy", 2, "agent:bot")]


def test_tools_follow_the_history_without_moving_the_prompt(manager, tools, person, deploy):
    assert call(tools.skills_list)["total"] == 1
    person.archive_skill("deploy")
    assert (call(tools.skills_list)["total"], manager.reload()["added"]) == (0, [])


@pytest.mark.parametrize("path", ["../valuation/SKILL.md", "/etc/hostname", ".env", "outside.md", "scripts"])
def test_only_a_skills_own_visible_files_can_be_read(manager, tools, skills, path):
    (skills / "pdf/.env").write_text("KEY=1")
    (skills / "pdf/outside.md").symlink_to(skills / "valuation/SKILL.md")
    manager.discover(skills)
    assert call(tools.skill_view, "pdf", path)["error"].endswith("it has scripts/fill.py.")


def test_a_long_file_comes_in_parts_and_a_binary_one_as_its_size(manager, tools, tmp_path):
    files = {"long.md": "é" * FILE_PART + "end", "logo.png": b"\x89PNG\0\xff"}
    manager.add_skill(write_skill(tmp_path, "big", files=files))
    first = call(tools.skill_view, "big", "long.md")
    assert call(tools.skill_view, "big", "long.md", first["next_offset"])["content"] == "end"
    assert call(tools.skill_view, "big", "logo.png").items() >= {"binary": True, "bytes": 6}.items()


def test_the_list_comes_in_pages_and_search_ranks(found, tools):
    first = call(tools.skills_list, limit=1)
    assert (first["skills"][0]["description"], first["total"]) == (PDF, 2)
    assert "next_offset" not in call(tools.skills_list, first["next_offset"])
    assert call(tools.skill_search, "merge two PDFs")["skills"][0]["name"] == "pdf"


def test_an_error_says_how_to_retry(tools, deploy):
    assert "did you mean deploy?" in call(tools.skill_view, "Deploys")["error"]
    assert "did you mean deploy?" in call(tools.skill_manage, "archive", "deplo")["error"]
    assert "needs `new_string`" in call(tools.skill_manage, "patch", "deploy", old_string="30")["error"]
    assert "use one of create, edit" in call(tools.skill_manage, "update", "deploy")["error"]
    near = call(tools.skill_manage, "patch", "deploy", old_string="Wait 90 seconds.", new_string="x")
    assert "Wait 30 seconds." in near["error"]


@pytest.mark.parametrize("bad", [None, -7, 10**30, ["x"], {"a": 1}, "\ud800", "a\0b"], ids=range(7))
def test_a_tool_answers_whatever_a_model_sends(tools, deploy, bad):
    for tool in tools:
        good = {"action": "patch", "name": "deploy", "old_string": "30", "new_string": "6", "query": "x"}
        parameters = inspect.signature(tool).parameters
        good = {name: value for name, value in good.items() if name in parameters}
        for name in parameters:
            assert "success" in call(tool, **good | {name: bad})
    for action in ("pending", "create", "restore", *CHANGES):
        assert "success" in call(tools.skill_manage, action, bad, "x")


def test_an_agents_own_manager_keeps_its_name():
    with SkillManager(actor="agent:scout") as manager:
        skill_tools(manager).skill_manage("create", "deploy", BODY)
        assert manager.list_pending()[0]["actor"] == "agent:scout"
