import pytest

from skilltrail.domain.actors import Actor
from skilltrail.domain.commands import Import, SetPolicy
from skilltrail.domain.policy import Policy
from skilltrail.domain.tree import File
from skilltrail.projections.entries import Selection
from tests.learning.reviews import TOOLS, observe_reviews
from tests.support import made_up_token, skill_text
from tests.web.visitor import words


@pytest.fixture
def self_approval(repository):
    repository._library.run(SetPolicy(policy=Policy(self_approval=True)))


def live(repository, name="deploy"):
    return repository.files(name)["SKILL.md"].content


def test_the_page_approves_as_whoever_signed_in(reviewer, repository, proposal):
    answer = reviewer.post(f"/proposals/{proposal}/approve", reviewer.form(f"/proposals/{proposal}"))
    [approval] = repository.trail.entries(Selection(id=proposal, event="approved"))
    assert (approval.actor, approval.authenticated) == ("user:grace", True)
    assert "Approved: patch deploy." in words(answer)


def test_a_proposal_that_changed_meanwhile_is_shown_again(reviewer, repository, proposal):
    form = reviewer.form(f"/proposals/{proposal}")
    repository.patch("deploy", "Tell the team.", "Tell nobody.", approve=True)
    page = words(reviewer.post(f"/proposals/{proposal}/approve", form))
    assert "Not approved." in page
    assert "Tell nobody." in page
    assert b"30 seconds" in live(repository)


def test_an_approval_without_a_digest_is_refused(reviewer, repository, proposal):
    assert reviewer.post(f"/proposals/{proposal}/approve", reviewer.form("/")).status_code == 400
    assert len(repository.pending()) == 1


@pytest.mark.parametrize("action", ["approve", "reject"])
def test_deciding_twice_says_who_was_first(reviewer, repository, proposal, action):
    form = reviewer.form(f"/proposals/{proposal}")
    repository.reject(proposal)
    assert "already rejected by user:ada" in words(reviewer.post(f"/proposals/{proposal}/{action}", form))


def test_an_edit_that_its_author_may_not_approve_waits_for_someone_else(
    visitor_of, reviewer, repository, proposal
):
    assert "Your edit is saved." in words(reviewer.edit(proposal, "60 seconds", "45 seconds"))
    other = visitor_of().sign_in("user:lin", "reviewer")
    other.post(f"/proposals/{proposal}/approve", other.form(f"/proposals/{proposal}"))
    assert b"45 seconds" in live(repository)
    assert "edited by user:grace, approved by user:lin" in other.read("/skills/deploy/timeline")


@pytest.mark.usefixtures("self_approval")
def test_both_versions_of_an_edited_approval_are_shown(reviewer, proposal):
    reviewer.edit(proposal, "60 seconds", "45 seconds")
    proposed, edited = reviewer.read(f"/proposals/{proposal}").split("As edited by user:grace")
    assert "Wait 60 seconds." in proposed
    assert "Wait 45 seconds." in edited


@pytest.mark.usefixtures("self_approval")
@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_an_edit_keeps_the_encoding_and_line_ends(reviewer, repository, bot, encoding, line_end):
    text = line_end + skill_text("café").replace("café", "cafe").replace("\n", line_end) + "Café."
    proposed = bot._library.run(
        Import(name="cafe", files={"SKILL.md": File(text.encode(encoding))}, source="a test")
    )
    reviewer.edit(proposed.id, "30 seconds", "45 seconds")
    assert live(repository, "cafe") == text.replace("30", "45").encode(encoding)


def test_the_editor_does_not_open_on_a_change_that_was_not_seen(reviewer, repository, proposal):
    seen = repository.preview(proposal).seen
    repository.patch("deploy", "Tell the team.", "Tell nobody.", approve=True)
    assert reviewer.get(f"/proposals/{proposal}/edit?seen={seen}").url.path == f"/proposals/{proposal}"


def test_refused_text_is_still_in_the_box(reviewer, repository, proposal):
    answer = reviewer.edit(proposal, "Wait 60 seconds.", f"My long edit. {made_up_token()}")
    assert answer.status_code == 400
    assert "My long edit." in words(answer)
    assert b"60 seconds" in repository.preview(proposal).after["SKILL.md"].content


@pytest.mark.usefixtures("self_approval")
@pytest.mark.parametrize("line", ["Wait 30 seconds.", "Tell the team."])
def test_an_edit_never_undoes_a_change_made_while_it_was_typed(reviewer, repository, proposal, line):
    form = reviewer.form(f"/proposals/{proposal}/edit")
    repository.patch("deploy", line, "Made meanwhile.", approve=True)
    answer = reviewer.edit(proposal, "60 seconds", "my own time", form)
    current, typed = words(answer).split("What you typed")
    assert answer.status_code == 409
    assert "Made meanwhile." in current
    assert "my own time" in typed
    assert b"Made meanwhile." in live(repository)


def test_an_edit_of_what_was_decided_meanwhile_is_handed_back(reviewer, repository, proposal):
    form = reviewer.form(f"/proposals/{proposal}/edit")
    repository.reject(proposal)
    assert "my own time" in words(reviewer.edit(proposal, "60 seconds", "my own time", form))


@pytest.mark.usefixtures("self_approval")
def test_a_stale_proposal_shows_its_conflicts_and_lands_once_they_are_resolved(
    reviewer, repository, proposal
):
    repository.patch("deploy", "30 seconds", "10 seconds", approve=True)
    conflict = "<<<<<<< current\nWait 10 seconds.\n=======\nWait 60 seconds.\n>>>>>>> proposed"
    assert " ".join(conflict.split()) in reviewer.read(f"/proposals/{proposal}")
    assert "digest" not in reviewer.form(f"/proposals/{proposal}")
    assert "still has conflicts" in words(reviewer.edit(proposal, "10", "20"))
    reviewer.edit(proposal, conflict.replace("\n", "\r\n"), "Wait 20 seconds.")
    assert b"image.\nWait 20 seconds.\nCheck" in live(repository)


def test_a_vote_that_is_not_the_last_says_what_is_missing(reviewer, repository, proposal):
    repository._library.run(SetPolicy(policy=Policy(approvals={"*": 2})))
    page = words(reviewer.post(f"/proposals/{proposal}/approve", reviewer.form(f"/proposals/{proposal}")))
    assert "needs 1 more approval" in page
    assert "Approved by user:grace" in page


@pytest.mark.usefixtures("self_approval")
def test_a_rollback_that_would_undo_an_unseen_change_is_shown_again(reviewer, repository, proposal):
    repository.approve(proposal)
    form = reviewer.form("/skills/deploy/rollback?to=1")
    repository.patch("deploy", "Tell the team.", "Tell nobody.", approve=True)
    assert "Not rolled back" in words(reviewer.post("/skills/deploy/rollback?to=1", form))
    assert repository.find("deploy").revision == 3


@pytest.mark.usefixtures("self_approval", "proposal")
def test_an_archived_skill_can_be_restored(reviewer, repository):
    repository.archive("deploy", approve=True)
    assert "deploy Deploy: Build the image." in reviewer.read("/archive")
    reviewer.post("/skills/deploy/restore", reviewer.form("/skills/deploy"))
    assert repository.find("deploy").status == "active"


def test_reject_does_not_close_a_proposal_that_was_edited_while_on_screen(repository, reviewer, proposal):
    address = f"/proposals/{proposal}"
    form = reviewer.form(address)
    repository.amend(
        proposal, {"SKILL.md": repository.preview(proposal).after["SKILL.md"].content + b"New.\n"}
    )
    reviewer.get(address)  # The open page looks for news.
    assert "Not rejected" in words(reviewer.post(f"{address}/reject", form))
    assert len(repository.pending()) == 1


def test_a_candidate_whose_tool_turned_destructive_must_be_looked_at_again(manager, reviewer):
    manager.declare_tools("reviewer", TOOLS)
    observe_reviews(manager)
    address = f"/proposals/{manager.candidates()[0]['id']}"
    form = reviewer.form(address)
    manager.declare_tools("reviewer", [*TOOLS[:2], TOOLS[2] | {"destructive": True}])
    assert "Not approved" in words(reviewer.post(f"{address}/approve", form))
    assert "Not approved" not in words(reviewer.post(f"{address}/approve", reviewer.form(address)))
    assert manager.candidates() == []


def test_a_person_withdraws_their_own_proposal_only(repository, reviewer, proposal):
    own = repository.acting_as(Actor("user:grace")).patch("deploy", "30", "45").id
    assert ["Withdraw" in reviewer.read(f"/proposals/{it}") for it in (proposal, own)] == [False, True]
    reviewer.post(f"/proposals/{own}/withdraw", reviewer.form(f"/proposals/{own}"))
    assert "Withdrawn by user:grace" in reviewer.read(f"/proposals/{own}")
