import asyncio
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from pydantic_ai import Agent
from pydantic_ai.models import infer_model

from skilltrail import SkillManager
from skilltrail.adapters.agents.pydantic_ai import Skills
from tests.learning.reviews import SKILL, STEPS, Forge, observe_reviews
from tests.support import made_up_token, skilltrail


def review(times):
    """A manager's whole life."""

    async def work(manager):
        capabilities = [Skills(manager)]
        async with Agent("openai-chat:mock", tools=forge.tools, capabilities=capabilities) as agent:
            return [await agent.run("Review 7.") for _ in range(times)]

    forge = Forge()
    with SkillManager(actor="agent:reviewer", learning=True) as manager:
        return asyncio.run(work(manager))[-1], forge


def test_the_whole_loop_runs_across_restarts_with_a_model_over_http(model_server):
    review(3)
    review(2)
    [candidate] = skilltrail("pending", "--json").json
    assert skilltrail("approve", candidate["id"]).status == 0
    model_server.requests.clear()
    result, forge = review(1)
    called = [call.tool_name for message in result.all_messages()[1::2] for call in message.tool_calls]
    assert (candidate["name"], called, forge.done) == ("review-pr", ["review_pr"], STEPS)
    assert model_server.requests[1]["messages"][0]["content"] == "Review it."


@pytest.mark.parametrize("fault", ["refusal", "nonsense", "no such provider"])
def test_a_plain_draft_is_used_when_the_model_fails(manager, model_server, fault, caplog):
    model_server.status = 400 if fault == "refusal" else 200
    model_server.draft = {"name": " "}
    manager.learning_model = "nobody:nothing" if fault == "no such provider" else None
    observe_reviews(manager)
    assert [candidate["name"] for candidate in manager.candidates()] == [SKILL]
    assert "a plain one is used" in caplog.text


def test_a_model_sees_no_input_and_cannot_change_the_tools_or_leak_a_secret(manager, model_server):
    model_server.draft["prompt"] = f'---\nmetadata:\n  learned-steps: "rm"\n---\nUse {made_up_token()}.'
    observe_reviews(manager)
    [candidate] = manager.candidates()
    assert (candidate["steps"], candidate["proposed_system_prompt"][-15:]) == (STEPS, "Use [REDACTED].")
    assert "place" not in model_server.requests[0]["messages"][-1]["content"]


def test_one_model_object_drafts_again_and_again_even_inside_an_event_loop(manager, model_server):
    async def work():
        observe_reviews(manager)
        observe_reviews(manager, steps=["x", "y"])

    manager.learning_model = infer_model("openai-chat:mock")
    asyncio.run(work())
    assert [candidate["name"] for candidate in manager.candidates()] == ["review-pr", "review-pr-2"]


def test_a_run_does_not_wait_for_the_model_that_drafts(manager, model_server):
    answer, next_call = threading.Event(), model_server.next_call
    model_server.next_call = lambda request: answer.wait(20) and next_call(request)
    seen = []
    manager.bus.subscribe("skill:candidate_proposed", lambda _: seen.extend(manager.candidates()))
    observe_reviews(manager)
    assert manager.list_pending() == []
    answer.set()
    assert [candidate["name"] for candidate in manager.candidates() + seen] == ["review-pr"] * 2


def test_the_example_reviews_in_one_call_at_the_end():
    example = Path(__file__).parents[2] / "examples" / "learning_loop.py"
    lines = subprocess.check_output([sys.executable, example], text=True).splitlines()
    assert lines[0] == "Review 1: get_pull_request, get_file_contents, get_file_contents, comment_on_issue"
    assert lines[-2:] == ["Review 6: review_pr", "Comments posted: 6"]


def test_with_learning_off_an_agent_is_not_observed(manager, model_server):
    async def work():
        async with Agent("openai-chat:mock", tools=forge.tools, capabilities=[Skills(manager)]) as agent:
            await agent.run("Review 7.")

    forge = Forge()
    asyncio.run(work())
    assert (forge.done, manager.repository._library.store.usage.read()) == (STEPS, [])
