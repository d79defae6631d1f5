from pathlib import Path

import pytest

from skilltrail.domain import errors
from skilltrail.domain.commands import SetPolicy
from skilltrail.domain.policy import Policy
from skilltrail.projections.entries import Selection
from skilltrail.service.policy import change_policy, policy_in


@pytest.fixture
def rule(ada, deploy):
    return lambda **rules: ada._library.run(SetPolicy(policy=Policy(**rules)))


def edit_on_disk(repository):
    document = Path(repository.folder_of(repository.find("deploy").key), "SKILL.md")
    document.write_text(document.read_text().replace("30", "45"))
    repository.check_folders()
    return repository.pending()[0].id


def edit_in_review(repository, proposal_id):
    text = repository.files("deploy")["SKILL.md"].content.replace(b"30", b"45")
    return repository.amend(proposal_id, {"SKILL.md": text}).id


def test_nobody_approves_text_that_they_proposed_edited_on_disk_or_edited_in_review(rule, ada, bob, bot):
    rule(self_approval=False)
    written = [edit_on_disk(ada), ada.patch("deploy", "team", "owner", approve=True).id]
    written.append(edit_in_review(ada, bot.patch("deploy", "logs", "metrics").id))
    for proposal_id in written:
        with pytest.raises(errors.NotAllowedError, match="someone else must approve"):
            ada.approve(proposal_id)
    assert [bob.approve(proposal_id).status for proposal_id in written[:2]] == ["applied"] * 2


def test_self_approval_is_refused_by_default_only_through_a_server(ada, deploy):
    expected = "pending" if ada.actor.authenticated else "applied"
    assert ada.patch("deploy", "30", "60", approve=True).status == expected


def test_a_matching_skill_lands_with_the_last_approval_that_it_needs(rule, ada, bob, bot):
    rule(approvals={"dep*": 2, "*": 1})
    proposal = bot.patch("deploy", "30", "60")
    assert ada.approve(proposal.id).note == f"{proposal.id} needs 1 more approval."
    with pytest.raises(errors.ConflictError, match="already approved"):
        ada.approve(proposal.id)

    bob.approve(proposal.id)

    assert bot.trail.revision_entry(proposal.key, 2).approved_by == ("user:ada", "user:bob")
    assert ada.patch("deploy", "60", "90", propose=False).status == "pending"


def test_an_approval_does_not_count_for_text_that_changed_after_it(place, rule, ada, bob, bot):
    rule(approvals={"deploy": 2}, self_approval=False)
    proposal = bot.patch("deploy", "30", "60")
    ada.approve(proposal.id)
    edit_in_review(bob, proposal.id)
    assert place.open("user:cy").approve(proposal.id).status == "pending"
    assert ada.approve(proposal.id).status == "applied"


def test_a_locked_skill_takes_proposals_from_people_alone(rule, bob, bot):
    rule(locked=("deploy",))
    with pytest.raises(errors.NotAllowedError, match="locked"):
        bot.patch("deploy", "30", "60")
    assert bob.patch("deploy", "30", "60").status == "pending"


def test_the_policy_is_history_and_no_change_of_it_is_lost(ada, bob, bot):
    def outrun(policy):
        change_policy(bob._library, lambda policy: policy.locking("first"), reason="Incident.")
        return policy.locking("second")

    with pytest.raises(errors.ConflictError, match="meanwhile"):
        change_policy(ada._library, outrun)
    with pytest.raises(errors.NotAllowedError):
        change_policy(bot._library, lambda policy: policy.unlocking("first"))

    [entry] = bot.trail.entries(Selection(event="policy_set"))
    assert (entry.actor, entry.reason, policy_in(bot._library.views).locked) == (
        "user:bob",
        "Incident.",
        ("first",),
    )
