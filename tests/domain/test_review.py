"""Owners, requested changes, revisions and checks, with no store."""

import pytest

from skilltrail.domain.errors import (
    ConflictError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
    QueueFullError,
)
from skilltrail.domain.limits import MAX_THREAD_LENGTH
from skilltrail.domain.policy import Policy
from tests.domain.history import ADA, BOB, BOT, EVE, History, with_token
from tests.support import BODY

SLOWER, FASTER = BODY.replace("30", "60"), BODY.replace("30", "10")
ID = "skl-1"


@pytest.fixture
def waiting():
    """A skill at revision 1, and an agent's proposal for it."""
    history = History()
    history.submit(ADA, history.change("create", BODY), "direct")
    assert history.submit(BOT, history.change("edit", SLOWER)).id == ID
    return history


# Owners


def test_an_owner_must_be_among_the_approvers(waiting):
    waiting.policy = Policy().owned_by("dep*", [ADA.name, EVE.name])
    assert waiting.approve(BOB, ID).note == f"{ID} needs the approval of an owner (user:ada or user:eve)."
    assert waiting.approve(EVE, ID).status == "applied"
    assert waiting.last[-1].event.approved_by == (BOB.name, EVE.name)


def test_every_pattern_that_matches_needs_one_of_its_owners(waiting):
    waiting.policy = Policy().owned_by("*", [ADA.name]).owned_by("deploy", [BOB.name]).owned_by("x", ["u"])
    assert [waiting.approve(actor, ID).status for actor in (ADA, BOB)] == ["pending", "applied"]


def test_only_an_owner_writes_directly(waiting):
    waiting.policy = Policy().owned_by("*", [ADA.name])
    change = waiting.change("edit", FASTER)
    assert [waiting.submit(actor, change, "direct").status for actor in (BOB, ADA)] == ["pending", "applied"]


def test_an_agent_owns_nothing_and_no_actors_ends_an_ownership():
    with pytest.raises(InvalidInputError, match="agents never approve"):
        Policy().owned_by("*", [BOT.name])
    assert Policy().owned_by("*", [ADA.name]).owned_by("*", []) == Policy()


# Requested changes


def test_requested_changes_hold_a_proposal_until_it_is_revised(waiting):
    waiting.request_changes(ADA, ID)
    assert "user:ada asked for changes" in str(waiting.approve(BOB, ID))
    assert waiting.happened == ["approval_failed"]
    waiting.revise(BOT, ID, waiting.change("edit", FASTER))
    assert waiting.approve(BOB, ID).digest == waiting.tree(FASTER)


def test_neither_the_same_text_again_nor_a_detour_ends_the_request(waiting):
    waiting.request_changes(ADA, ID)
    again = waiting.submit(BOT, waiting.change("edit", SLOWER))
    assert (again.id, again.note) == (ID, f"user:ada asked for changes to {ID}.")
    assert waiting.revise(BOT, ID, waiting.change("edit", SLOWER)).status == "unchanged"
    for body in (FASTER, SLOWER):
        waiting.revise(BOT, ID, waiting.change("edit", body))
    assert isinstance(waiting.approve(BOB, ID), ConflictError)


def test_a_later_change_to_the_skill_does_not_end_the_request(waiting):
    waiting.request_changes(ADA, ID)
    waiting.submit(ADA, waiting.change("edit", BODY + "Go home.\n"), "direct")
    assert "asked for changes" in str(waiting.approve(BOB, ID))


def test_each_who_asked_for_changes_ends_their_request_by_approving(waiting):
    waiting.request_changes(ADA, ID)
    waiting.request_changes(BOB, ID)
    assert waiting.approve(ADA, ID).note == f"{ID} needs the changes that user:bob asked for."
    assert waiting.approve(BOB, ID).status == "applied"


def test_asking_for_changes_takes_ones_approval_back(waiting):
    waiting.policy = Policy(approvals={"*": 2})
    waiting.approve(ADA, ID)
    waiting.request_changes(ADA, ID)
    assert waiting.approve(ADA, ID).note == f"{ID} needs 1 more approval."


def test_a_request_is_about_what_was_seen_and_is_a_reviewers(waiting):
    with pytest.raises(ConflictError, match="look at its diff again"):
        waiting.request_changes(ADA, ID, expect=waiting.tree(FASTER))
    with pytest.raises(NotAllowedError, match="role reviewer"):
        waiting.request_changes(with_token(ADA, "contributor"), ID)


# Revising


def test_a_revision_voids_approvals_even_of_a_text_that_comes_back(waiting):
    waiting.policy = Policy(approvals={"*": 2})
    waiting.approve(ADA, ID)
    for body in (FASTER, SLOWER):
        assert waiting.revise(BOT, ID, waiting.change("edit", body)).id == ID
    assert waiting.approve(BOB, ID).status == "pending"


def test_a_revised_proposal_keeps_its_earlier_authors(waiting):
    waiting.amend(with_token(ADA), ID, waiting.change("edit", FASTER))
    waiting.revise(BOT, ID, waiting.change("edit", FASTER + "Go home.\n"))
    assert isinstance(waiting.approve(with_token(ADA), ID), NotAllowedError)
    waiting.approve(with_token(BOB), ID)
    assert (waiting.last[-1].actor, waiting.last[-1].event.edited_by) == (BOT.name, (ADA.name,))


def test_only_its_author_revises_and_not_past_a_lock(waiting):
    change = waiting.change("edit", FASTER)
    with pytest.raises(NotAllowedError, match="Only agent:bot"):
        waiting.revise(ADA, ID, change)
    waiting.policy = Policy().locking("*")
    with pytest.raises(NotAllowedError, match="locked"):
        waiting.revise(BOT, ID, change)


def test_revising_never_writes_directly_nor_leaves_an_empty_proposal(waiting):
    assert waiting.revise(BOT, ID, waiting.change("edit", FASTER), "direct").status == "pending"
    with pytest.raises(ConflictError, match="withdraw it instead"):
        waiting.revise(BOT, ID, waiting.change("edit", BODY))


# Comments


@pytest.mark.parametrize(
    ("place", "error"),
    [
        ({"path": "nowhere.md"}, NotFoundError),
        ({"path": "SKILL.md", "line": 99}, InvalidInputError),
        ({"path": "SKILL.md", "line": 0}, InvalidInputError),
        ({"line": 1}, InvalidInputError),
    ],
)
def test_a_comment_is_on_a_line_that_is_there(waiting, place, error):
    with pytest.raises(error):
        waiting.comment(ADA, ID, **place)


def test_an_agent_that_loops_cannot_fill_a_thread_for_reviewers(waiting):
    for _ in range(MAX_THREAD_LENGTH):
        waiting.comment(BOT, ID)
    with pytest.raises(QueueFullError):
        waiting.comment(BOT, ID)
    with pytest.raises(QueueFullError):
        waiting.revise(BOT, ID, waiting.change("edit", FASTER))
    assert waiting.comment(ADA, ID).status == "pending"


# Checks


@pytest.fixture
def tested(waiting):
    waiting.policy = Policy().requiring_check("dep*", "tests")
    return waiting


def test_a_required_check_must_have_passed_and_the_latest_result_counts(tested):
    assert "has not run" in str(tested.approve(ADA, ID))
    for verdict in ("passed", "failed"):
        tested.check(EVE, ID, verdict)
    assert "'tests' failed" in str(tested.approve(ADA, ID))
    tested.check(EVE, ID, "passed")
    tested.check(EVE, ID, "failed", "style")
    assert tested.approve(ADA, ID).status == "applied"
    assert (tested.last[0].event.evidence, tested.last[0].format) == (
        {"tests": "passed", "style": "failed"},
        2,
    )


@pytest.mark.parametrize("by", ["revision", "merge"])
def test_a_result_does_not_carry_over_to_other_content(tested, by):
    tested.check(EVE, ID, "passed")
    if by == "revision":
        tested.revise(BOT, ID, tested.change("edit", FASTER))
    else:
        other = tested.submit(BOB, tested.change("edit", BODY + "Go home.\n")).id
        tested.check(EVE, other, "passed")
        tested.approve(ADA, other)
    assert "has not run" in str(tested.approve(ADA, ID))
    with pytest.raises(ConflictError):
        tested.check(EVE, ID, "passed", digest=tested.tree(SLOWER))


def test_an_authors_own_check_counts_only_where_self_approval_is_allowed(tested):
    own = tested.submit(BOB, tested.change("edit", FASTER)).id
    tested.check(BOB, own, "passed")
    assert "except by its author" in str(tested.approve(with_token(ADA), own))
    assert tested.approve(ADA, own).status == "applied"


def test_no_agent_records_a_check_and_evals_is_evals_alone(tested):
    with pytest.raises(NotAllowedError):
        tested.check(BOT, ID, "passed")
    with pytest.raises(InvalidInputError, match="skilltrail eval"):
        tested.check(ADA, ID, "passed", "evals")


def test_a_required_check_stops_a_direct_write_and_no_removal(tested):
    assert tested.submit(ADA, tested.change("edit", FASTER), "direct").status == "pending"
    assert tested.submit(ADA, tested.change("archive"), "approve").status == "applied"
