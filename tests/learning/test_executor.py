import asyncio

import jsonschema
import pytest
from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, Tool
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from skilltrail.adapters.learning.executor import MAX_MODEL_REQUESTS
from tests.learning.reviews import REVIEW, SKILL, STEPS, TOOL, TOOLS, Forge, observe_reviews, published
from tests.learning.scripted_model import Script, results_in

USE = [(TOOL, {"request": "Review 7."})]


@pytest.fixture
def forge():
    return Forge()


@pytest.fixture
def approved(manager):
    manager.declare_tools("reviewer", [*TOOLS, "merge"])
    observe_reviews(manager)
    assert manager.approve(manager.candidates()[0]["id"])["success"]
    return published(manager, "skill:completed")


def reviewer(manager, script, tools, *capabilities):
    return Agent(
        script.model,
        name="reviewer",
        tools=tools,
        capabilities=[manager.learning_capability(), *capabilities],
        output_type=[str, DeferredToolRequests],
    )


def run(agent, prompt="Review 7.", **options):
    return asyncio.run(agent.run(prompt, **options))


def asking(forge):
    return [forge.get_pr, forge.read_file, Tool(forge.comment, requires_approval=True)]


def test_a_learned_tool_has_a_schema_and_reaches_only_its_constituents(manager, approved, forge):
    script, invoked = Script(inner=[("merge", {}), *REVIEW]), published(manager, "skill:invoked")
    [tool] = manager.learned_tools("reviewer", forge.tools, model=script.model)
    jsonschema.validate({"request": "Review 7."}, tool.parameters)
    assert (tool.name, tool.parameters["required"], tool("Review 7.")) == (TOOL, ["request"], "Reviewed.")
    assert forge.done == STEPS
    assert [(e["skill"], e["agent"], e["revision"]) for e in invoked] == [(SKILL, "agent:reviewer", 1)]
    assert [event["outcome"] for event in approved] == ["succeeded"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"agent": None}, "named by text"),
        ({"functions": None}, "list of functions"),
        ({"functions": ["get_pr"]}, "list of functions"),
        ({"model": None}, "needs a model"),
    ],
)
def test_bad_arguments_give_no_learned_tools_and_log_why(manager, forge, caplog, bad, cause):
    good = {"agent": "reviewer", "functions": forge.tools, "model": Script().model}
    assert (manager.learned_tools(**good | bad), cause in caplog.text) == ([], True)


def test_a_skill_belongs_to_the_agent_that_earned_it(manager, approved, forge):
    assert manager.learned_tools("other", forge.tools, model=Script().model) == []


@pytest.mark.parametrize(
    "inner",
    [REVIEW[:1] * 100, [], [("get_pr", {"number": "seven"})], [("give_up_on_skill", {"reason": "No id."})]],
    ids=["endless", "idle", "failing", "giving up"],
)
def test_a_loop_that_does_not_get_the_work_done_is_bounded_and_has_failed(manager, approved, forge, inner):
    [tool] = manager.learned_tools("reviewer", forge.tools, model=Script(inner=inner).model)
    assert "did not finish" in tool("Review 7.")
    assert len(forge.done) <= MAX_MODEL_REQUESTS
    assert [event["outcome"] for event in approved] == ["failed"]


def test_the_prompt_follows_revisions_and_rollbacks(manager, approved, forge):
    script = Script(inner=[])
    [tool] = manager.learned_tools("reviewer", forge.tools, model=script.model)
    manager.edit(SKILL, "Be brief.", propose=False)
    tool("Review 7.")
    manager.rollback_skill(SKILL, propose=False)
    tool("Review 7.")
    assert [info.instructions[:9] for info in script.inner_requests] == ["Be brief.", "Carry out"]


@pytest.mark.parametrize(
    "withdraw",
    [
        lambda manager: manager.declare_tools("reviewer", TOOLS, granted=["network"]),
        lambda manager: manager.declare_tools(
            "reviewer", [*TOOLS, {"name": "comment", "permissions": ["x"]}]
        ),
        lambda manager: manager.archive_skill(SKILL, propose=False),
    ],
)
def test_a_skill_that_may_no_longer_run_is_not_offered_and_does_nothing(manager, approved, forge, withdraw):
    [tool] = manager.learned_tools("reviewer", forge.tools, model=Script().model)
    withdraw(manager)
    assert "use its other tools" in tool("Review 7.")
    assert manager.learned_tools("reviewer", forge.tools, model=Script().model) == forge.done == []


@pytest.mark.parametrize(
    ("confirm", "said"),
    [(lambda *_: True, "Reviewed."), (lambda *_: "no", "denied"), (None, "needs confirmation")],
)
def test_a_function_that_needs_confirmation_still_asks(manager, approved, forge, confirm, said):
    manager.declare_tools("reviewer", [*TOOLS[:2], {**TOOLS[2], "needs_confirmation": True}])
    [tool] = manager.learned_tools("reviewer", forge.tools, model=Script().model, confirm=confirm)
    assert said in tool("Review 7.")
    assert ("comment" in forge.done) == (said == "Reviewed.")


def test_nothing_runs_after_a_denied_call_even_if_it_was_asked_for_at_once(manager, approved, forge):
    manager.declare_tools("reviewer", [{**TOOLS[0], "needs_confirmation": True}, *TOOLS[1:]])
    model = FunctionModel(lambda *_: ModelResponse([ToolCallPart(*call) for call in REVIEW]))
    [tool] = manager.learned_tools("reviewer", forge.tools, model=model, confirm=lambda *_: False)
    assert ("denied" in tool("Review 7."), forge.done) == (True, [])


def test_an_agent_declares_its_tools_and_is_observed_by_itself(manager, forge):
    tools = [Tool(tool, metadata={"permissions": ["network"]}) for tool in forge.tools]
    agent, events = reviewer(manager, Script(), tools), published(manager, "skill:trajectory_observed")
    for _ in range(5):
        run(agent)
    [candidate] = manager.candidates("reviewer")
    assert (candidate["steps"], candidate["required_permissions"]) == (STEPS, ["network"])
    assert (events[0]["task"], events[0]["calls"][0]["duration_ms"] > 0) == ("Review 7.", True)


def test_a_tool_that_appears_only_at_a_later_step_is_declared_once(manager, forge):
    late = Tool(forge.comment, prepare=lambda ctx, tool: tool if ctx.run_step > 1 else None)
    agent = reviewer(manager, Script(), [forge.get_pr, forge.read_file, late])
    run(agent)
    declarations = len(manager.history())
    run(agent)
    assert len(manager.history()) == declarations


def test_a_tool_that_comes_back_still_needs_the_confirmation_declared_for_it(manager, approved, forge):
    manager.declare_tools("reviewer", [*TOOLS[:2], {**TOOLS[2], "needs_confirmation": True}])
    run(reviewer(manager, Script(outer=[]), forge.tools[:2]))
    run(reviewer(manager, Script(outer=USE), forge.tools))
    assert forge.done == STEPS[:2]


def test_a_streamed_run_is_observed_too(manager, forge):
    events = published(manager, "skill:trajectory_observed")
    agent = Agent("test", name="reviewer", tools=forge.tools, capabilities=[manager.learning_capability()])

    async def stream():
        async with agent.run_stream("Review 7.") as result:
            await result.get_output()

    asyncio.run(stream())
    assert [len(event["calls"]) for event in events] == [4]


def test_failed_calls_and_crashed_runs_are_observed_as_such(manager, forge):
    def read_file(path: str) -> str:
        raise ModelRetry("No such file.")

    def comment(text: str) -> str:
        raise OSError

    events = published(manager, "skill:trajectory_observed")
    with pytest.raises(OSError):  # noqa: PT011
        run(reviewer(manager, Script(), [forge.get_pr, read_file, comment]))
    assert [call["succeeded"] for call in events[0]["calls"]] == [True, False, False]
    assert events[0]["succeeded"] is False


def test_a_run_that_waited_for_a_person_is_observed_once_and_whole(manager, forge):
    agent, events = (
        reviewer(manager, Script(), asking(forge)),
        published(manager, "skill:trajectory_observed"),
    )
    paused = run(agent)
    answers = paused.output.build_results(approve_all=True)
    run(agent, None, message_history=paused.all_messages(), deferred_tool_results=answers)
    assert [[call["tool"] for call in event["calls"]] for event in events] == [STEPS]


def test_a_broken_store_does_not_break_the_agent(manager, forge, monkeypatch):
    monkeypatch.setattr(manager.repository._library, "store", None)
    assert run(reviewer(manager, Script(), forge.tools)).output == "Reviewed."
    monkeypatch.undo()


def test_an_agent_does_the_work_in_one_call(manager, approved, forge):
    events = published(manager, "skill:trajectory_observed")
    run(reviewer(manager, Script(outer=USE), forge.tools))
    assert (forge.done, [call["tool"] for call in events[0]["calls"]]) == (STEPS, [TOOL])
    assert approved[0]["run_id"] == events[0]["run_id"]


def test_an_agent_that_lost_a_constituent_is_not_offered_the_skill(manager, approved, forge):
    script = Script(outer=[])
    run(reviewer(manager, script, forge.tools[:2]))
    assert script.offered == STEPS[:2]


@pytest.mark.parametrize("answer", [True, False])
def test_the_agents_approval_handler_is_asked_from_inside_a_skill(manager, approved, forge, answer):
    asked = []

    def handler(ctx, requests):
        asked.extend(call.args for call in requests.approvals)
        return requests.build_results(approvals={call.tool_call_id: answer for call in requests.approvals})

    run(reviewer(manager, Script(outer=USE), asking(forge), HandleDeferredToolCalls(handler)))
    assert (asked, "comment" in forge.done) == ([{"text": "Fine."}], answer)


def test_without_a_handler_the_call_is_handed_back_for_the_agent_to_ask(manager, approved, forge):
    result = run(reviewer(manager, Script(outer=[*USE, REVIEW[2]]), asking(forge)))
    assert 'comment with {"text":"Fine."}, needs confirmation' in results_in(result.all_messages())[0].content
    assert (forge.done, result.output.approvals[0].tool_name) == (STEPS[:2], "comment")
