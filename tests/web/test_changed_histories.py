"""Pages about a skill that was moved, or that changed while a proposal waited."""

from tests.support import BODY


def test_a_comment_stands_at_its_line_when_the_proposal_would_be_merged(repository, reviewer, proposal):
    repository.patch("deploy", "Tell the team.", "Tell everyone.", approve=True)
    line = repository.proposed_files(proposal)["SKILL.md"].content.split(b"\n").index(b"Wait 60 seconds.")
    repository.comment(proposal, "Too long.", path="SKILL.md", line=line + 1)

    assert "Outdated" not in reviewer.read(f"/proposals/{proposal}")
    repository.reject(proposal)
    assert "Wait 60 seconds. Too long." in reviewer.read(f"/proposals/{proposal}")
    assert repository.verify().ok


def test_a_comment_is_taken_at_an_address_that_names_the_skill(reviewer, proposal):
    answer = reviewer.post("/proposals/deploy", reviewer.form(f"/proposals/{proposal}") | {"text": "Why?"})

    assert (answer.status_code, answer.url.path) == (200, f"/proposals/{proposal}")


def test_a_rollback_past_a_move_is_shown_as_it_would_land(repository, reviewer):
    repository.create("deploy", BODY, approve=True)
    repository.patch("deploy", "30 seconds", "60 seconds", approve=True)
    repository.move("deploy", "ship", approve=True)

    page = reviewer.read("/skills/ship/rollback")
    assert "Wait 30 seconds." in page
    assert "name: deploy" not in page
    assert "has that content already" in reviewer.read("/skills/ship/rollback?to=2")
