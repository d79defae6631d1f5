"""What every integration does, tried with each real framework."""

import asyncio
import json
import sqlite3
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest
from mcp import Client
from mcp.extensions.skills.client import SkillsClientExtension
from pydantic_ai import Agent
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from skilltrail import SkillManager
from skilltrail.adapters.agents.mcp_server import build_server
from skilltrail.adapters.agents.pydantic_ai import Skills
from skilltrail.adapters.otel import instrument
from skilltrail.domain.errors import InvalidInputError, NotAllowedError
from tests.agents.frameworks import SCRIPT, Script
from tests.audit.test_tracing import tracing
from tests.support import BODY
from tests.team.conftest import server

__all__ = ["server"]

VIEW = ("skill_view", {"name": "deploy"})
PENDING = ("skill_manage", {"action": "pending"})


@pytest.fixture(
    params=["frameworks:PydanticAi", "openai_driver:OpenAiAgents", "deepagents_driver:DeepAgents"]
)
def framework(request, person):
    """A framework takes seconds to import, so only the worker that runs these tests does that."""
    person.create_skill("deploy", BODY)
    return resolve_name(f"tests.agents.{request.param}")


@pytest.fixture
def outcomes(manager):
    seen = []
    manager.bus.subscribe(
        "skill:completed", lambda it: seen.append((it["run_id"], it["revision"], it["outcome"]))
    )
    return seen


def run(driver, *steps, **options):
    return asyncio.run(driver.run(*steps, **options))


def crash():
    raise RuntimeError("The model is down.")


def patch(reason="Checks are slow."):
    change = {"old_string": "30", "new_string": "60", "reason": reason}
    return ("skill_manage", {"action": "patch", "name": "deploy", **change})


def read(path):
    return ("read_file", {"file_path": str(path)})


def location(manager):
    manager.reload()
    return Path(manager.get_skill("deploy").metadata.location)


def test_a_use_has_its_run_and_one_outcome_however_often_it_is_read(framework, manager, outcomes, cli):
    done = run(framework(manager), VIEW, VIEW, read(location(manager)))
    assert "<name>deploy</name>" in done.instructions
    assert outcomes == [(done.run_id, 1, "succeeded")]
    listed = cli("uses", "--run", done.run_id)
    assert (listed.status, "deploy" in listed.out, "agent:bot" in listed.out) == (0, True, True)


def test_curate_takes_back_a_revision_whose_runs_raise(framework, manager, person):
    driver = framework(manager)
    for _ in range(10):
        run(driver, VIEW)
    person.patch_skill("deploy", "30", "3")
    for _ in range(10):
        with pytest.raises(RuntimeError):
            run(driver, VIEW, crash)
    assert [(it["action"], it["name"]) for it in manager.curate()] == [("rollback", "deploy")]


def test_runs_side_by_side_keep_their_own_uses(framework, manager, outcomes):
    async def both():
        driver = framework(manager)
        return await asyncio.gather(driver.run(VIEW, VIEW), driver.run(VIEW, crash), return_exceptions=True)

    good, _ = asyncio.run(both())
    assert sorted((it[2], it[0] == good.run_id) for it in outcomes) == [
        ("failed", False),
        ("succeeded", True),
    ]


def test_reading_the_file_is_a_use_of_the_revision_that_is_there(
    framework, manager, person, outcomes, tmp_path
):
    manager.repository.sync(pinned := tmp_path / "my skills", pin=True)
    person.patch_skill("deploy", "30", "60")
    driver, missing = framework(manager), tmp_path / "deploy" / "SKILL.md"
    for path in (location(manager), pinned / "deploy" / "SKILL.md", missing):
        run(driver, read(path))
    assert [it[1:] for it in outcomes] == [(2, "succeeded"), (1, "succeeded")]


def test_an_agent_is_told_once_and_again_if_that_run_fails(framework, manager, person):
    driver = framework(manager)
    run(driver, patch())
    person.reject("deploy", reason="Sixty is too long.")
    with pytest.raises(RuntimeError):
        run(driver, crash)
    assert ["Sixty is too long." in run(driver).instructions for _ in range(2)] == [True, False]


def test_a_suspension_holds_within_a_run_and_for_the_file(framework, manager, person, outcomes):
    driver, path = framework(manager), location(manager)
    done = run(driver, lambda: person.repository.suspend("deploy"), VIEW, read(path))
    assert ("suspended" in done.results[0], "Build the image" in str(done.results)) == (True, False)
    assert ("deploy" in run(driver).instructions, outcomes) == (False, [])


def test_a_channel_is_served_by_the_tool_and_the_file(framework, person):
    person.repository.promote("deploy", to="production")
    person.patch_skill("deploy", "30", "60")
    with SkillManager(channel="production") as manager:
        uses = []
        manager.bus.subscribe("skill:invoked", uses.append)
        driver = framework(manager)
        results = [run(driver, step).results[0] for step in (VIEW, read(location(manager)))]
    assert ["30" in it and "60 sec" not in it for it in results] == [True, True]
    assert [(it["revision"], it["channel"]) for it in uses] == [(1, "production")] * 2


def test_an_end_user_sees_nothing_of_the_proposals_of_another(framework, manager, person):
    driver = framework(manager)
    proposal = json.loads(run(driver, patch("Ann's outage"), user="ann").results[0])["id"]
    person.comment(proposal, "Which outage, Ann?")
    prying = (
        PENDING,
        ("skill_view", {"name": proposal}),
        ("skill_manage", {"action": "withdraw", "name": proposal}),
    )
    other = run(driver, *prying, patch("Bob's idea"), PENDING, user="bob")
    assert "Ann" not in other.instructions + str(other.results)
    own = run(driver, PENDING, user="ann")
    assert ("Which outage" in own.instructions, "Ann's outage" in own.results[0]) == (True, True)
    person.reject(proposal, reason="Ann's account is closed.")
    other = run(driver, ("skill_manage", {"action": "decisions"}), patch("Cy's idea"), user="cy")
    assert "Ann" not in other.instructions + str(other.results)
    assert "which user:grace rejected." in other.results[1]
    with pytest.raises(InvalidInputError, match="empty"):
        run(driver, user="")


def test_one_token_cannot_propose_for_several_end_users_but_can_read_for_them(framework, server):
    with server.manager("agent:bot") as manager:
        with pytest.raises(NotAllowedError, match="cannot be kept apart"):
            run(framework(manager), user="ann")
        manager.create_skill("notes", BODY, reason="Ann's notes")
        done = run(framework(manager, propose=False), ("skills_list", {}), user="bob")
    assert json.loads(done.results[0])["success"]


def test_without_propose_there_is_no_tool_for_it_and_no_feedback(person, agent):
    from skilltrail.adapters.agents import openai_agents

    person.create_skill("deploy", BODY)
    person.comment(agent.patch_skill("deploy", "30", "60")["id"], "Why?")
    skills = openai_agents.OpenAISkills(agent, propose=False)
    with skills.run() as reading:
        assert ("skill_manage" in [it.__name__ for it in skills.functions], reading.feedback) == (False, "")


@pytest.fixture
def on_the_loop():
    """The functions that called SQLite on the event loop. Every kind of store is read through it."""
    callers = []

    def watch(frame, event, called):
        is_sqlite = event == "c_call" and isinstance(called.__self__, sqlite3.Connection | sqlite3.Cursor)
        if is_sqlite and asyncio._get_running_loop():
            callers.append(frame.f_code.co_qualname)

    sys.setprofile(watch)
    yield callers
    sys.setprofile(None)


def test_the_watch_notices_a_call_that_blocks(manager, on_the_loop):
    async def block():
        manager.reload()

    manager.reload()
    assert on_the_loop == []
    asyncio.run(block())
    assert on_the_loop


def test_no_run_waits_for_the_store_on_the_event_loop(framework, on_the_loop):
    with SkillManager(learning=True) as manager:
        driver, path = framework(manager), location(manager)
        run(driver, read(path), VIEW, ("skill_search", {"query": "deploy"}), patch(), user="ann")
        with pytest.raises(RuntimeError):
            run(driver, VIEW, crash)
    assert on_the_loop == []


def test_the_mcp_server_does_not_either(repository, person, on_the_loop):
    async def use(server):
        async with Client(server, extensions=[SkillsClientExtension()]) as client:
            for call in (VIEW, patch(), ("skills_list", {})):
                assert not (await client.call_tool(*call)).is_error
            skills = client.extension(SkillsClientExtension)
            await skills.list_skills()
            await skills.read_file((await skills.get_skill("skill://deploy/SKILL.md")).skill)
            await client.list_resources()

    person.create_skill("deploy", BODY)
    asyncio.run(use(build_server(repository, "bot", lambda client, meta: ("other", "run-1"))))
    assert on_the_loop == []


def test_a_span_names_the_tool_that_loaded_the_skill_and_the_failure(framework, manager):
    provider, exporter = tracing()
    driver = framework(manager)
    with instrument(manager, provider):
        run(driver, VIEW)
        with pytest.raises(RuntimeError):
            run(driver, read(location(manager)), crash)
    keys = ("gen_ai.operation.name", "gen_ai.tool.name", "gen_ai.skill.name", "error.type")
    assert [(it.name, *map(it.attributes.get, keys)) for it in exporter.get_finished_spans()] == [
        ("execute_tool skill_view deploy", "execute_tool", "skill_view", "deploy", None),
        ("execute_tool read_file deploy", "execute_tool", "read_file", "deploy", "_OTHER"),
    ]


def test_a_streamed_run_of_pydantic_ai_has_its_outcome(manager, person, outcomes):
    async def stream(messages, _):
        yield "Done." if messages[1:] else {0: DeltaToolCall(VIEW[0], json.dumps(VIEW[1]))}

    async def go():
        agent = Agent(FunctionModel(stream_function=stream), capabilities=[Skills(manager)])
        async with agent.run_stream("Go.") as result:
            await result.get_output()
            return result.run_id

    person.create_skill("deploy", BODY)
    assert outcomes == [(asyncio.run(go()), 1, "succeeded")]


def test_a_deep_agents_subagent_reads_by_a_virtual_path_in_a_run_that_is_judged(manager, person, outcomes):
    from tests.agents.deepagents_driver import DeepAgents

    person.create_skill("deploy", BODY)
    driver = DeepAgents(manager, root=location(manager).parents[2])
    task = ("task", {"description": "Deploy.", "subagent_type": "general-purpose"})
    SCRIPT.set(Script([task, read("/skills/deploy/SKILL.md")]))
    with driver.skills.run("ticket-7") as judged:
        driver.agent.invoke({"messages": ["Go."]})
        judged.fail()
    assert outcomes == [("ticket-7", 1, "failed")]
    with pytest.raises(InvalidInputError, match=r"inside `with skills\.run"):
        driver.agent.invoke({"messages": ["Go."]})


def test_an_openai_agent_keeps_its_instructions_and_hooks_and_reads_with_its_shell(manager, person, outcomes):
    import agents.testing

    from skilltrail.adapters.agents import openai_agents

    class Hooks(agents.AgentHooks):
        async def on_start(self, *_):
            heard.append("start")

        async def on_tool_end(self, *_):
            heard.append("tool")

    def shell(_):
        return agents.ShellResult([agents.ShellCommandOutput(stdout=path.read_text(), command=command)])

    async def go():
        async with skills.run("run-1"):
            await agents.Runner.run(skills.add_to(own), "Go.", run_config={"tracing_disabled": True})

    person.create_skill("deploy", BODY)
    heard, skills, path = [], openai_agents.OpenAISkills(manager), location(manager)
    command = f"cat {path}"
    call = {
        "type": "shell_call",
        "id": "s",
        "call_id": "s",
        "status": "completed",
        "action": {"commands": [command]},
    }
    model = agents.testing.ScriptedModel([[call], [agents.testing.assistant_message("Done.")]])
    tools = [agents.ShellTool(executor=shell)]
    own = agents.Agent("Bot", model=model, tools=tools, hooks=Hooks())
    own.instructions = lambda context, agent: f"You are {agent.name}."
    asyncio.run(go())
    assert (heard, outcomes) == (["start", "tool"], [("run-1", 1, "succeeded")])
    assert model.calls[0].system_instructions.startswith("You are Bot.\n\nWhen one of these skills")
