from random import Random

import pytest

from skilltrail import SkillManager
from skilltrail.service.tracing import record_outcome, record_use


def use(manager, successes, failures=0, name="deploy"):
    skill = manager.repository.find(name)
    for succeeded in [True] * successes + [False] * failures:
        used = record_use(manager.repository._library, skill.key, skill.revision, skill.tree)
        record_outcome(manager.repository._library, used, succeeded=succeeded, duration_ms=1)


@pytest.fixture
def revised(manager):
    manager.create("deploy", "Good.", propose=False)
    use(manager, 45, 5)
    manager.edit("deploy", "Bad.", propose=False)


@pytest.fixture
def agent_made(manager, agent):
    manager.approve(agent.create("deploy", "Do it.")["id"])
    manager.create("by-hand", "Do it.", propose=False)


def test_a_worse_revision_gets_one_rollback_proposal_with_its_evidence(manager, revised, cli):
    use(manager, 18, 12)
    with SkillManager(write_approval=False) as ungated:
        [proposal] = ungated.curate()
    assert "18 of 30 uses (60%), against 45 of 50 uses (90%)" in manager.list_pending()[0]["reason"]
    assert f"{proposal['id']} is pending: rollback deploy" in cli("curate").out
    assert manager.get_instructions("deploy") == "Bad."
    manager.approve(proposal["id"])
    assert (manager.get_instructions("deploy"), manager.curate()) == ("Good.", [])


def test_a_revision_that_does_as_well_is_left_alone(manager, revised):
    use(manager, 43, 7)
    assert manager.curate() == []


def test_a_rejected_rollback_returns_only_on_evidence_gathered_since(manager, revised):
    use(manager, 18, 12)
    manager.reject(manager.curate()[0]["id"], "The service was down.")
    use(manager, 0, 1)
    assert manager.curate() == []
    use(manager, 18, 11)
    assert "18 of 30 uses" in manager.curate()[0]["reason"]


def test_a_new_skill_is_not_compared_with_an_archived_namesake(manager, revised):
    use(manager, 50)
    manager.archive_skill("deploy", propose=False)
    manager.create("deploy", "Other.", propose=False)
    use(manager, 0, 20)
    assert manager.curate() == []


def test_only_agent_made_skills_are_proposed_for_archiving_once_unused(manager, agent_made, cli):
    assert manager.curate() == []
    assert [(p["action"], p["name"]) for p in cli("curate", "--unused-days", 0, "--json").json] == [
        ("archive", "deploy")
    ]


def test_a_rejected_archiving_returns_only_after_another_use(manager, agent_made):
    manager.reject(manager.curate(unused_days=0)[0]["id"])
    assert manager.curate(unused_days=0) == []
    use(manager, 1)
    assert len(manager.curate(unused_days=0)) == 1


@pytest.mark.parametrize(("success_after", "flagged"), [(0.6, range(45, 51)), (0.9, range(3))])
def test_of_fifty_skills_a_fall_to_60_percent_is_flagged_and_chance_is_not(success_after, flagged):
    def use_all(chance):
        for name in names:
            succeeded = random.random() < chance
            use(manager, succeeded, not succeeded, name)

    random, names = Random(0), [f"skill-{number}" for number in range(50)]
    with SkillManager(store=":memory:") as manager:
        for name in names:
            manager.create(name, "Old.", propose=False)
        for _ in range(100):
            use_all(0.9)
        for name in names:
            manager.edit(name, "New.", propose=False)
        for _ in range(50):
            use_all(success_after)
            manager.curate()
        assert len(manager.list_pending()) in flagged
