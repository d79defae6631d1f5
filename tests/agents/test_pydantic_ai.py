"""A real pydantic-ai agent, with a scripted model."""

import asyncio
import json

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from skilltrail import SkillManager
from skilltrail.adapters.agents.pydantic_ai import Skills
from skilltrail.domain import commands
from tests.support import BODY


class Script:
    """Makes the calls that it is given, one a step, and keeps what it is shown."""

    def __init__(self):
        self.calls, self.results, self.instructions = [], [], []
        self.before_each_step = lambda: None

    def __call__(self, messages, info):
        self.before_each_step()
        self.instructions.append(info.instructions or "")
        self.results += [
            json.loads(part.content) for part in messages[-1].parts if part.part_kind == "tool-return"
        ]
        return ModelResponse(parts=[ToolCallPart(*self.calls.pop(0)) if self.calls else TextPart("Done.")])


def agent_with(skills, **options):
    script = Script()
    return Agent(FunctionModel(script.__call__), capabilities=[skills], **options), script


def turn(agent):
    asyncio.run(agent.run("Go on."))


def test_an_agent_proposes_cannot_approve_and_uses_the_skill_on_its_next_turn(manager, person):
    agent, script = agent_with(Skills(manager), name="support")
    script.calls = [
        ("skill_manage", {"action": "create", "name": "deploy", "content": BODY}),
        ("skill_manage", {"action": "approve", "name": "deploy"}),
    ]
    turn(agent)
    assert [result["success"] for result in script.results] == [True, False]
    assert (script.instructions[-1], person.list_pending()[0]["actor"]) == ("", "agent:support")

    person.approve("deploy")
    script.calls = [("skill_view", {"name": "deploy"})]
    turn(agent)

    assert "<name>deploy</name>" in script.instructions[-1]
    assert script.results[-1]["instructions"] == BODY.strip()


def test_the_instructions_stay_the_same_within_a_run(manager, person):
    person.create_skill("first", BODY)
    agent, script = agent_with(Skills(manager))
    script.calls = [("skills_list", {})] * 2
    script.before_each_step = lambda: person.create_skill(f"new-{len(script.calls)}", BODY)
    turn(agent)
    assert (len(script.instructions), len(set(script.instructions))) == (3, 1)


def test_the_instructions_list_the_chosen_skills_and_the_agents_own(found, person):
    person.repository._library.run(
        commands.Create(scope="agent:bot", name="habit", content=BODY, mode="direct")
    )
    agent, script = agent_with(Skills(found, "bot", skills=["pdf", "habit"]))
    turn(agent)
    listed = [f"<name>{name}</name>" in script.instructions[0] for name in ("pdf", "habit", "valuation")]
    assert listed == [True, True, False]


def test_runs_are_observed_only_where_learning_is_on():
    for learning in (False, True):
        with SkillManager(learning=learning) as manager:
            seen = []
            manager.bus.subscribe("skill:trajectory_observed", seen.append)
            agent, script = agent_with(Skills(manager, "bot"))
            agent.tool_plain(name="ping")(lambda: "1")
            script.calls = [("ping", {})]
            turn(agent)
            assert [event["agent"] for event in seen] == ["agent:bot"] * learning
