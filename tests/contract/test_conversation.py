"""Comments, revisions and checks, on every kind of store."""

import pytest

from skilltrail.domain.errors import ConflictError, InvalidInputError, NotAllowedError, StaleError
from tests.support import BODY

SCRIPT = "scripts/run.sh"


def text(files):
    return files["SKILL.md"].content.decode()


def test_an_author_builds_a_new_skill_in_steps(ada, bot):
    proposal = bot.create("deploy", BODY).id
    assert bot.write_file("deploy", SCRIPT, "echo 30\n", revises=proposal).id == proposal
    bot.patch("deploy", "30", "60", file_path=SCRIPT, revises=proposal)
    bot.create("deploy", "Anew.", revises=proposal)
    assert ada.proposed_files(proposal)[SCRIPT].content == b"echo 60\n"
    outcome = ada.approve(proposal, expect=ada.preview(proposal).proposal.digest)
    assert (outcome.action, outcome.revision, text(ada.files("deploy")).strip()[-5:]) == (
        "create",
        1,
        "Anew.",
    )
    events = [entry.event for entry in bot.thread(proposal)]
    assert events == ["proposed", "revised", "revised", "revised", "approved", "created"]


def test_the_author_reads_the_answer_and_the_reviewer_sees_what_changed(deploy, ada, bot):
    proposal = bot.patch("deploy", "30", "10").id
    ada.comment(proposal, "Why?", path="./SKILL.md", line=6)
    ada.request_changes(proposal, reason="Health checks need 20 s, try 25.")
    said = [(it.event, it.reason, (it.details or {}).get("path")) for it in bot.thread(proposal)[1:]]
    assert said == [
        ("commented", "Why?", "SKILL.md"),
        ("changes_requested", "Health checks need 20 s, try 25.", None),
    ]
    assert (bot.review_state(proposal).changes_requested_by, ada.interdiff(proposal)) == (("user:ada",), None)
    bot.patch("deploy", "10", "25", revises=proposal)
    for _ in range(2):
        ada.preview(proposal)
        since = ada.interdiff(proposal)
        assert ("Wait 10" in text(since.before), "Wait 25" in text(since.after)) == (True, True)
    assert ada.approve(proposal).revision == 2


@pytest.mark.parametrize("was_shown", [True, False])
def test_a_bare_approval_does_not_land_a_revision_that_nobody_has_seen(deploy, ada, bot, was_shown):
    proposal = bot.patch("deploy", "30", "10").id
    if was_shown:
        ada.preview(proposal)
    bot.patch("deploy", "10", "0", revises=proposal)
    with pytest.raises(ConflictError, match="skilltrail diff"):
        ada.approve(proposal)
    ada.preview(proposal)
    assert ada.approve(proposal).status == "applied"


def test_an_archiving_that_became_a_deletion_is_not_what_was_shown(deploy, ada, bot):
    proposal = bot.archive("deploy").id
    digest = ada.preview(proposal).proposal.digest
    bot.delete("deploy", hard=True, revises=proposal)
    with pytest.raises(ConflictError):
        ada.approve(proposal, expect=digest)
    assert ada.pending()[0].permanent


def test_a_whole_new_text_undoes_neither_a_later_revision_nor_a_reviewers_edit(deploy, ada, bob, bot, land):
    proposal = bot.edit("deploy", BODY.replace("30", "10")).id
    ada.amend(proposal, {"SKILL.md": ada.proposed_files(proposal)["SKILL.md"].content + b"Edited.\n"})
    land(bob.write_file("deploy", SCRIPT, "Later."))
    bot.edit("deploy", BODY.replace("30", "25"), revises=proposal)
    files = bob.proposed_files(proposal)
    assert ("Wait 25" in text(files), text(files).endswith("Edited.\n"), SCRIPT in files) == (
        True,
        True,
        True,
    )


def test_a_whole_new_text_that_overlaps_a_reviewers_edit_is_refused(deploy, ada, bot):
    proposal = bot.edit("deploy", BODY.replace("30", "10")).id
    ada.amend(proposal, {"SKILL.md": text(ada.proposed_files(proposal)).replace("10", "20").encode()})
    with pytest.raises(StaleError, match="patch it"):
        bot.edit("deploy", BODY.replace("30", "25"), revises=proposal)
    assert bot.patch("deploy", "20", "25", revises=proposal).status == "pending"


def test_an_author_resolves_a_conflict_and_a_reviewer_removes_a_file(deploy, ada, bob, bot, land):
    proposal = bot.patch("deploy", "30", "10").id
    bot.write_file("deploy", SCRIPT, "echo", revises=proposal)
    land(bob.patch("deploy", "30", "60"))
    bot.amend(proposal, {"SKILL.md": bot.files("deploy")["SKILL.md"].content.replace(b"60", b"25")})
    ada.amend(proposal, {SCRIPT: None})
    assert [entry.event for entry in ada.thread(proposal)] == ["proposed", "revised", "revised", "amended"]
    assert (list(ada.proposed_files(proposal)), ada.pending()[0].action) == (["SKILL.md"], "edit")
    with pytest.raises(InvalidInputError):
        ada.amend(proposal, {"SKILL.md": None})


def test_a_revision_is_for_ones_own_proposal_and_that_skill(deploy, place, bot):
    proposal = bot.patch("deploy", "30", "10").id
    other = place.open("agent:other")
    with pytest.raises(NotAllowedError):
        other.patch("deploy", "no such text", "x", revises=proposal)
    with pytest.raises(NotAllowedError):
        other.comment(proposal, "Mine is better.")
    with pytest.raises(InvalidInputError, match="another skill"):
        bot.create("notes", BODY, revises=proposal)


def test_a_check_is_bound_to_its_digest_and_its_approval_shows_it(deploy, ada, bob, bot):
    ada.change_policy(lambda policy: policy.requiring_check("*", "tests"))
    first = bot.patch("deploy", "30", "10")
    bob.record_check(first.id, "tests", passed=False, digest=first.digest, summary="2 failed", report="{}")
    [failed] = bot.review_state(first.id).checks
    assert (failed.summary, bot.check_report(failed)) == ("2 failed", "{}")
    bot.withdraw(first.id)
    again = bot.patch("deploy", "30", "10")
    assert "'tests' failed" in ada.approval_refusal(again.id)
    bob.record_check(again.id, "tests", passed=True, digest=again.digest)
    assert [it.verdict for it in ada.review_state(again.id).checks] == ["failed", "passed"]
    assert ada.approval_refusal(again.id) is None
    ada.approve(again.id)
    assert [it.details["evidence"] for it in ada.history(event="approved", proposal=again.id)] == [
        {"tests": "passed"}
    ]
    assert not list(ada.history(event="approval_failed"))


def test_the_state_says_whose_approvals_count(deploy, ada, bob, bot):
    ada.change_policy(lambda policy: policy.requiring("*", 2).owned_by("dep*", ["user:bob"]))
    proposal = bot.patch("deploy", "30", "10").id
    ada.approve(proposal)
    assert bob.review_state(proposal).needs == ["1 more approval", "the approval of an owner (user:bob)"]
    bot.patch("deploy", "10", "25", revises=proposal)
    state = bob.review_state(proposal)
    assert (state.approved_by, state.voided, state.missing_approvals) == ((), ("user:ada",), 2)


def test_the_past_has_the_policy_of_its_time(deploy, ada, bot):
    proposal, positions = bot.patch("deploy", "30", "10").id, []
    for count in (2, 3):
        positions.append(ada.trail.position())
        ada.change_policy(lambda policy, count=count: policy.requiring("*", count))
    assert [ada.at(it).review_state(proposal).rules.approvals for it in positions] == [1, 2]
    assert ada.at(positions[1]).policy().approvals == {"*": 2}
