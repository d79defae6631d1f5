"""What a program written for PraisonAI or Swarms relies on, once its import is changed."""

import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from enum import Enum
from importlib.util import find_spec
from pathlib import Path

import pytest

from skilltrail import SkillsManager, import_skills
from skilltrail.domain.bundles import Bundle
from tests.agents.test_examples import NO_TELEMETRY, model  # noqa: F401
from tests.support import BODY, write_skill
from tests.test_docs import blocks


def write_with(folder, frontmatter, body="Steps."):
    write_skill("skills", folder, files={"SKILL.md": f"---\n{frontmatter}\n---\n{body}\n"})


def discovered(manager):
    manager.discover("skills", include_defaults=False)
    return manager


def names(skills):
    return [skill.name for skill in skills]


def test_a_created_skill_knows_its_origin_without_stating_it(manager):
    manager.create_skill("deploy", BODY, propose=False)
    manager.create_skill("mine", BODY, agent_created=False, propose=False)
    manager.patch_skill("deploy", "30", "60", propose=False)
    write_skill("skills", "imported")
    import_skills(manager.repository, "skills", approve=True)
    manager.reload()

    assert {it.name: it.properties.agent_created for it in manager} == {
        "deploy": True,
        "imported": False,
        "mine": False,
    }
    properties = manager.get_skill("deploy").properties
    assert properties.created_at == manager.history("deploy", event="created")[0]["timestamp"]
    assert 0 <= properties.idle_days < 1
    assert "created" not in (properties.path / "SKILL.md").read_text()


def test_a_skill_that_praisonai_wrote_keeps_its_origin_and_idleness(manager):
    used = (datetime.now(UTC) - timedelta(days=10)).isoformat()
    write_with("old", f'agent-created: true\ncreated-at: "2020-01-01T00:00:00"\nlast-used: "{used}"')
    import_skills(manager.repository, "skills", approve=True)
    manager.reload()
    properties = manager.get_skill("old").properties

    assert (properties.agent_created, properties.created_at) == (True, "2020-01-01T00:00:00")
    assert round(properties.idle_days) == 10
    manager.get_instructions("old")
    assert round(properties.idle_days) == 0


@pytest.mark.parametrize("frontmatter", ["name: plain", "created-at: last week", "created-at: [2020]"])
def test_a_source_skill_with_no_date_has_no_idle_days(manager, frontmatter):
    write_with("plain", frontmatter)
    properties = discovered(manager).get_skill("plain").properties
    assert (properties.agent_created, properties.idle_days) == (False, None)


def test_to_dict_has_what_is_set(manager):
    write_with("pdf", "description: PDFs.\nallowed-tools: Read\nuser-invocable: false\nmetadata:\n  team: a")
    properties = discovered(manager).get_skill("pdf").properties
    properties.to_dict()["metadata"].clear()

    assert properties.to_dict() == {
        "name": "pdf",
        "description": "PDFs.",
        "allowed-tools": "Read",
        "user-invocable": False,
        "metadata": {"team": "a"},
    }


def test_requirements_and_states(manager, monkeypatch):
    write_with("needy", "requires_tools: [shell, web]\nrequires-servers: db\nrequires_env: DB_URL")
    write_skill("skills", "plain")
    needs, none = (skill.properties.requirements for skill in discovered(manager))
    assert (needs.tools, needs.servers, needs.env_vars) == (["shell", "web"], ["db"], ["DB_URL"])
    assert (bool(needs), bool(none), none.is_empty()) == (True, False, True)

    def states():
        state = Enum("SkillState", {it.upper(): it for it in ("active", "degraded", "unavailable")})
        return [names(manager.get_available_skills_by_state(it)) for it in state]

    monkeypatch.setenv("DB_URL", "db")
    manager.set_capabilities(tools=["shell"], servers=["db"])
    assert states() == [["plain"], ["needy"], []]
    manager.set_capabilities(enforcement="strict")
    assert states() == [["plain"], [], ["needy"]]
    manager.set_capabilities(tools=["shell", "web"])
    assert names(manager.get_available_skills_by_state("active")) == ["needy", "plain"]


def test_a_bundle_has_the_path_of_its_own_file(manager):
    (folder := Path("skills/bundles")).mkdir(parents=True)
    for name in ("backend", "added"):
        (folder / f"{name}.yaml").write_text("skills: [deploy]")
    manager.add_bundle(Bundle("added", skills=("other",)))
    bundle = discovered(manager).get_bundle("@backend")

    assert (bundle.skills, bundle.path) == (["deploy"], folder.absolute() / "backend.yaml")
    assert manager.get_bundle("added").path is None


@pytest.mark.parametrize("decide", ["approve", "reject"])
def test_a_decision_takes_an_identifier_and_answers_with_the_id(manager, agent, decide):
    proposal = agent.create_skill("deploy", BODY)["id"]

    assert not getattr(agent, decide)(identifier=proposal)["success"]
    assert not getattr(manager, decide)()["success"]
    assert not getattr(manager, decide)(proposal, identifier="other")["success"]
    answer = getattr(manager, decide)(identifier="deploy")
    assert (answer["success"], answer["id"]) == (True, proposal)


@pytest.mark.parametrize("shell_exec", [False, True])
def test_invoke_takes_shell_exec_and_runs_nothing(manager, caplog, shell_exec):
    write_with("status", "name: status", "!`touch ran` $ARGUMENTS")

    assert discovered(manager).invoke("status", "now", shell_exec=shell_exec) == "!`touch ran` now"
    assert not list(Path().rglob("ran"))
    assert ("shell_exec is ignored" in caplog.text) == shell_exec


@pytest.mark.parametrize("folder", ["my-skill", "helper", "My_Skill"])
@pytest.mark.parametrize("approved", [False, True])
def test_a_skill_is_found_by_the_name_that_it_declares(manager, home, folder, approved):
    write_with(folder, "name: My Skill")
    write_skill("skills", "other")
    if approved:
        import_skills(manager.repository, "skills", approve=True)
    manager.discover(place := home / "skills" if approved else "skills", include_defaults=False)
    served = manager.get_skill("My Skill").name

    assert "My Skill" in manager
    assert "Your Skill" not in manager
    assert manager.get_instructions("My Skill") == manager.invoke("My Skill") == "Steps."
    assert manager.usage("My Skill")["use_count"] == 2
    assert manager.to_prompt(["My Skill"]) == manager.to_prompt([served]) != ""
    with SkillsManager(place) as skills:
        assert skills.load_full_skill("My Skill") == "Steps."


def test_a_name_that_two_skills_declare_finds_neither_and_says_so(manager, caplog):
    for folder in ("one", "two"):
        write_with(folder, "name: My Skill")
    assert discovered(manager).get_skill("My Skill") is None
    assert "ask for one of 'one', 'two'" in caplog.text


def test_a_declared_name_does_not_stand_in_for_a_suspended_skill(manager):
    manager.create_skill("my-skill", BODY, propose=False)
    write_with("helper", "name: My Skill")
    manager.repository.suspend("my-skill")
    assert discovered(manager).get_skill("My Skill") is None


def test_a_star_selects_every_skill_on_offer(manager):
    for name in ("deploy", "pdf"):
        write_skill("skills", name)
    write_with("secret", "disable-model-invocation: true")
    manager.add_bundle(Bundle("careful", skills=("pdf",), instruction="Take care."))
    everything = discovered(manager).to_prompt()

    assert everything.count("<skill>") == 2
    assert manager.to_prompt(["*"]) == manager.to_prompt("*") == everything
    with_bundle = manager.to_prompt(["*", "@careful"])
    assert "Take care." in with_bundle
    assert with_bundle.endswith(everything)
    assert manager.resolve(["pdf", "*"]) == ["pdf", "deploy", "secret"]


def test_a_name_that_selects_nothing_is_logged_once(manager, caplog):
    assert manager.to_prompt(["typo"]) == manager.to_prompt(["typo"]) == ""
    assert caplog.text.count("No skill 'typo'") == 1


def test_a_section_starts_on_a_line_of_its_own_within_its_budget():
    write_skill("skills", "deploy", BODY * 50)
    with SkillsManager("skills", prompt_budget=1_000) as skills:
        sections = skills.prompt_for_task(None), skills.build_prompt(skills.load_metadata())
        assert skills.build_prompt([]) == ""
    for section in sections:
        assert section.startswith("\n\n# Available Skills\n")
        assert len(section) <= 1_000


def test_with_no_task_the_folders_are_read_each_time():
    write_skill("skills", "deploy")
    with SkillsManager("skills") as skills:
        skills.prompt_for_task(None)
        write_skill("skills", "deploy", "Wait for the tests.")
        write_skill("skills", "pdf")
        assert "Wait for the tests." in skills.prompt_for_task(None)
        assert [skill["name"] for skill in skills.metadata] == ["deploy", "pdf"]


@pytest.mark.skipif(find_spec("praisonaiagents") is None, reason="praisonaiagents is not installed")
def test_praisonais_agent_is_connected_as_the_manual_says(manager, model):  # noqa: F811
    manager.create_skill("deploy", BODY, propose=False)
    (code,) = (block for block in blocks("docs/how-to/move.md", "py") if "praisonaiagents" in block)
    api = {"OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1", "OPENAI_API_KEY": "none"}
    environment = {**os.environ, **NO_TELEMETRY, **api, "NO_PROXY": "127.0.0.1"}

    command = [sys.executable, "-c", f"{code}print(agent.chat('/deploy staging'))"]
    done = subprocess.run(command, env=environment, input="", capture_output=True, text=True, timeout=120)

    assert "All done." in done.stdout, done.stderr
    system, user, *rest = (message.get("content") or "" for message in model.requests[-1]["messages"])
    assert "<name>deploy</name>" in system
    assert "Build the image." in user
    assert "ARGUMENTS: staging" in user
    assert "Only a person" in rest[-1]
    assert [(it["actor"], it["action"]) for it in manager.list_pending()] == [("agent:support", "patch")]
