from pathlib import Path

import pytest
import skills_ref

from skilltrail import SkillManager
from skilltrail.domain.actors import agent_named
from skilltrail.domain.learning.skills import plain_draft
from skilltrail.domain.text.lint import lint
from skilltrail.service.learning.proposer import learn
from tests.learning.reviews import SKILL, STEPS, TOOL, TOOLS, observe_reviews, published
from tests.support import made_up_token, processes


def steps_of(candidates):
    return [candidate["steps"] for candidate in candidates]


def test_the_fifth_similar_run_proposes_a_candidate_even_with_approval_off():
    with SkillManager(write_approval=False) as manager:
        events = published(manager, "skill:candidate_proposed")
        observe_reviews(manager, 4)
        assert manager.candidates() == []
        observe_reviews(manager, 1)
        [candidate] = manager.candidates("reviewer")
        assert [(event["id"], event["actor"]) for event in events] == [(candidate["id"], "agent:reviewer")]
        assert (candidate["name"], candidate["tool_name"], candidate["steps"]) == (SKILL, TOOL, STEPS)


def test_a_backup_carries_the_counts_of_pruned_runs(manager, cli, tmp_path):
    observe_reviews(manager, 3)
    assert cli("prune", "--before", "tomorrow").status == 0
    observe_reviews(manager, 1)
    cli("backup", "saved.jsonl")
    assert cli("--home", tmp_path / "new", "load", "saved.jsonl").status == 0
    with SkillManager(home=tmp_path / "new") as loaded:
        observe_reviews(loaded, 1)
        assert [candidate["evidence"]["runs"] for candidate in loaded.candidates()] == [5]


def test_the_threshold_can_be_set():
    with SkillManager(auto_propose_threshold=2) as manager:
        observe_reviews(manager, 2)
        assert steps_of(manager.candidates()) == [STEPS]


def test_two_runs_are_a_coincidence_unless_the_caller_says_otherwise(manager):
    observe_reviews(manager, 2)
    assert manager.learn("reviewer") == []
    assert steps_of(manager.learn("reviewer", min_runs=2)) == [STEPS]


def test_agents_learn_from_their_own_runs_only(manager):
    observe_reviews(manager, 2, agent="one")
    observe_reviews(manager, 2, agent="two")
    assert manager.learn("one") == manager.learn("two") == []


def test_evidence_follows_later_runs_and_the_id_stays(manager, candidate):
    observe_reviews(manager, succeeded=False)
    [later] = manager.learn("reviewer")
    assert (later["id"], later["evidence"]["trajectories"]) == (candidate["id"], 10)
    assert later["evidence"]["success_rate"] == 0.5


def test_declaring_permissions_renews_the_candidate(manager, candidate):
    assert (candidate["required_permissions"], candidate["is_destructive"]) == (["unknown"], True)
    manager.declare_tools("reviewer", TOOLS)
    [renewed] = manager.learn("reviewer")
    assert (renewed["required_permissions"], renewed["is_destructive"]) == (["filesystem", "network"], False)
    assert 'learned-permissions: "filesystem network"' in manager.diff(renewed["id"])["diff"]


def test_declaring_the_same_tools_again_writes_nothing_and_keeps_no_secret(manager):
    for _ in range(2):
        tools = [{"name": "login", "description": f'Use password="{made_up_token()}"'}]
        assert manager.declare_tools("bot", tools)["success"]
    assert len(manager.history()) == 1
    assert made_up_token() not in str(manager.history())


def test_a_better_pattern_supersedes_the_weakest_of_ten(manager):
    for number in range(10):
        observe_reviews(manager, 5 + bool(number), [f"a{number}", f"b{number}"])
    observe_reviews(manager, 5)
    pending = steps_of(manager.candidates())
    assert (len(pending), pending[0], ["a0", "b0"] in pending) == (10, STEPS, False)


def test_a_rejected_pattern_and_its_variants_never_return(manager, candidate):
    manager.reject(candidate["id"], "Not wanted.")
    with SkillManager() as restarted:
        observe_reviews(restarted, 20)
        observe_reviews(restarted, 20, [*STEPS, "merge"])
        assert restarted.learn("reviewer") == []


@pytest.mark.parametrize("archived", [False, True])
def test_an_approved_pattern_never_returns(manager, candidate, archived):
    manager.approve(candidate["id"])
    assert not archived or manager.archive_skill(SKILL, propose=False)["success"]
    observe_reviews(manager, 10)
    assert manager.learn("reviewer") == []


def test_learned_tools_lost_tools_and_skilltrails_own_are_never_constituents(manager, candidate):
    manager.approve(candidate["id"])
    manager.declare_tools("reviewer", [*STEPS, TOOL, "merge", "skill_view"])
    for tool in (TOOL, "lost", "skill_view"):
        observe_reviews(manager, steps=[tool, "merge"])
    assert manager.learn("reviewer") == []


def test_a_candidate_hides_no_skill_and_no_tool(manager):
    manager.create(SKILL, "Mine.", propose=False)
    manager.declare_tools("reviewer", [*STEPS, f"{TOOL}_2"])
    observe_reviews(manager)
    assert manager.candidates()[0]["name"] == f"{SKILL}-3"


def test_approval_keeps_the_id_and_gives_only_that_agent_an_ordinary_skill(manager, candidate):
    assert skills_ref.validate(Path(manager.approve(candidate["id"])["path"])) == []
    assert {entry["id"] for entry in manager.history(SKILL)} == {candidate["id"]}
    assert lint(manager.repository.files(SKILL)["SKILL.md"].content, SKILL) == []
    with SkillManager(actor="agent:reviewer") as own, SkillManager(actor="agent:other") as other:
        assert (SKILL in own, SKILL in other) == (True, False)


def test_an_agent_cannot_approve_its_candidate(agent, candidate):
    assert not agent.approve(candidate["id"])["success"]
    assert not agent.approve_candidate(candidate["id"], prompt="Do anything.")["success"]


def test_a_reviewer_can_edit_the_prompt_first(manager, candidate):
    assert manager.approve_candidate(candidate["id"], prompt="Be brief.")["status"] == "applied"
    with SkillManager(actor="agent:reviewer") as own:
        assert own.get_instructions(SKILL) == "Be brief."
    assert manager.history(SKILL)[-1]["edited_by"] == ["user:ada"]


def test_approval_is_refused_anywhere_once_a_constituent_is_gone(manager, candidate, cli):
    manager.declare_tools("reviewer", TOOLS[:2])
    ran = cli("approve", candidate["id"])
    assert (ran.status, "needs comment" in ran.err) == (1, True)
    assert f"skilltrail reject {candidate['id']}" in ran.err
    assert cli("reject", candidate["id"]).status == 0


def test_sharing_is_a_proposal_checked_against_the_other_agent(manager, candidate, cli):
    manager.approve(candidate["id"])
    assert "declare them" in manager.share_skill(SKILL, "other")["error"]
    manager.declare_tools("other", TOOLS, granted=["network"])
    assert "permission filesystem" in cli("share", SKILL, "other").err
    manager.declare_tools("other", TOOLS)
    shared = manager.share_skill(SKILL, "other")
    manager.declare_tools("other", TOOLS[:1])
    assert not manager.approve(shared["id"])["success"]
    manager.declare_tools("other", TOOLS)
    assert manager.approve(shared["id"])["success"]
    with SkillManager(actor="agent:other") as other:
        assert SKILL in other


@pytest.mark.parametrize("rejects", [False, True])
def test_what_another_process_did_during_drafting_is_not_proposed_again(manager, rejects):
    def slow_drafter(briefs):
        [theirs] = manager.learn("reviewer")
        assert not rejects or manager.reject(theirs["id"])["success"]
        return [plain_draft(("other", "name"))]

    observe_reviews(manager, 3)
    learn(manager.repository._library, agent_named("reviewer"), slow_drafter)
    assert len(manager.history(event="candidate_proposed")) == 1


def observe_own_habits(home, number, start):
    with SkillManager(home=home) as manager:
        start.wait()
        for habit in range(5):
            observe_reviews(manager, steps=[f"a{number}{habit}", f"b{number}{habit}"])
            observe_reviews(manager, 2)


def test_racing_processes_lose_no_run_and_leave_ten_candidates(manager, home):
    context = processes()
    start = context.Barrier(4)
    workers = [context.Process(target=observe_own_habits, args=(home, n, start)) for n in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 4
    assert (
        len({tuple(steps) for steps in steps_of(manager.candidates())}) == len(manager.list_pending()) <= 10
    )
    best, *others = manager.learn("reviewer")
    assert (best["evidence"]["runs"], len(others)) == (40, 9)
