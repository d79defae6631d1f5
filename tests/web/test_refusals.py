"""What the page refuses, and how it says so."""

import pytest

from tests.web.test_queue import chosen
from tests.web.visitor import words


@pytest.mark.parametrize("deed", ["approve", "reject", "edit", "many"])
def test_a_refusal_names_no_command_and_stays_out_of_the_conversation(reviewer, bot, proposal, deed):
    address = f"/proposals/{proposal}"
    forms = {"edit": reviewer.form(f"{address}/edit"), "many": chosen(reviewer, "/decide")}
    form = forms.get(deed) or reviewer.form(address)
    bot.patch("deploy", "60", "90", revises=proposal)
    answer = reviewer.post(
        "/decide" if deed == "many" else f"{address}/{deed}", form | {"verdict": "approve"}
    )
    assert ("You have not been shown" in words(answer), "`skilltrail" in words(answer)) == (True, False)
    assert "Approval failed" not in reviewer.read(address)


def test_an_unknown_proposal_names_no_command(reviewer, proposal):
    answer = reviewer.post("/proposals/skl-00000000/withdraw", reviewer.form(f"/proposals/{proposal}"))
    assert ("No pending proposal" in words(answer), "`skilltrail" in words(answer)) == (True, False)


@pytest.mark.parametrize("cause", ["You have not been shown", "You asked for changes"])
def test_deciding_many_leaves_out_what_must_be_read(reviewer, repository, bot, proposal, cause):
    address = f"/proposals/{proposal}"
    form = reviewer.form(address)
    if "asked" in cause:
        reviewer.post(address, form | {"text": "Never.", "request_changes": "1"})
    else:
        bot.patch("deploy", "60", "90", revises=proposal)
    assert cause in reviewer.read("/decide")
    answer = reviewer.post("/decide", chosen(reviewer, "/decide") | {"verdict": "approve"})
    assert (f"Not decided: 1. {cause}" in words(answer), repository.pending_ids()) == (True, [proposal])


def test_a_skill_that_was_archived_while_suspended_is_on_no_page(visitor_of, repository, proposal):
    repository.suspend("deploy")
    repository.archive("deploy", approve=True)
    visitor = visitor_of().sign_in("user:rita", "reader")
    for address in ("/", "/skills/deploy", "/skills/deploy/revisions/1", f"/proposals/{proposal}"):
        answer = visitor.get(address)
        assert (answer.status_code, "Check the logs" in words(answer)) == (200, False)


def test_a_restoration_says_who_suspended_the_skill(reviewer, repository, bot, proposal):
    repository.suspend("deploy", reason="It is dangerous.")
    repository.archive("deploy", approve=True)
    page = reviewer.read(f"/proposals/{bot.restore('deploy').id}")
    assert 'user:ada suspended this skill: "It is dangerous."' in page
