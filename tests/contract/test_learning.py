"""The learning loop holds on every shared store."""

from tests.learning.reviews import SKILL, STEPS, TOOLS, Forge, observe_reviews
from tests.learning.scripted_model import Script


def test_runs_from_an_agent_and_from_a_person_become_one_skill_that_runs(shared_place):
    bot, ada, forge = shared_place.manager("agent:reviewer"), shared_place.manager("user:ada"), Forge()
    observe_reviews(ada, 3)
    observe_reviews(bot, 2)
    [candidate] = ada.candidates()
    assert candidate["evidence"]["runs"] == 5
    bot.declare_tools("reviewer", TOOLS[:2])
    assert "needs comment" in ada.approve(candidate["id"])["error"]
    bot.declare_tools("reviewer", TOOLS)
    assert ada.approve(candidate["id"])["success"]
    [tool] = bot.learned_tools("reviewer", forge.tools, model=Script().model)
    assert (tool("Review 7."), forge.done) == ("Reviewed.", STEPS)
    assert [proposal["name"] for proposal in ada.curate(unused_days=0)] == [SKILL]


def test_an_edited_prompt_lands_at_once_or_on_a_server_with_another_persons_approval(shared_place):
    ada, bob = shared_place.manager("user:ada"), shared_place.manager("user:bob")
    observe_reviews(ada)
    answer = ada.approve_candidate(ada.candidates()[0]["id"], prompt="Be brief.")
    if shared_place.store and shared_place.store.startswith("http"):
        assert (answer["status"], "someone else" in answer["note"]) == ("pending", True)
        assert bob.approve(answer["id"])["success"]
    assert shared_place.manager("agent:reviewer").get_instructions(SKILL) == "Be brief."
