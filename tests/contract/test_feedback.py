"""An author hears what people said, on every kind of store."""

import pytest

from skilltrail.domain.errors import ConflictError, NotAllowedError
from skilltrail.service.review.resubmissions import SENT_AGAIN
from tests.support import BODY

pytestmark = pytest.mark.usefixtures("deploy")


def slower(author, **options):
    return author.patch("deploy", "30 seconds", "60 seconds", **options)


def told(author):
    with author.unread_feedback() as news:
        return [(it.id, it.status, [remark.reason for remark in it.remarks]) for it in news]


def repeats(reviewer, proposal):
    preview = reviewer.preview(proposal.id)
    whole, listed = reviewer.findings(preview), reviewer.findings_of_each([preview.proposal])[0]
    assert [tuple(it) for it in whole] == [tuple(it) for it in listed]
    return [finding.message for finding in whole if finding.kind == "repeat"]


def test_an_author_is_told_once_of_their_own_proposals_only(place, ada, bot):
    other = place.open("agent:other")
    assert [status for _, status, _ in told(bot)] == ["approved"]
    mine, theirs = slower(bot), other.patch("deploy", "the team", "nobody")
    ada.request_changes(mine.id, reason="Try 25.")
    bot.comment(mine.id, "Will do.")
    ada.reject(theirs.id, reason="No.")

    assert told(bot) == [(mine.id, "pending", ["Try 25."])]
    assert told(place.open("agent:bot")) == []
    assert told(other) == [(theirs.id, "rejected", [])]
    bot.withdraw(mine.id)
    assert told(bot) == []
    assert [(it.id, it.verdict.reason) for it in other.decisions()] == [(theirs.id, "No.")]


def test_a_rollback_is_a_decision_that_its_author_hears_of(ada, bob, bot, land):
    land(proposal := slower(bot))
    told(bot)
    bob.approve(ada.rollback("deploy", reason="Timeouts doubled.").id)
    assert told(bot) == [(proposal.id, "rolled_back", [])]
    assert [it.status for it in bot.decisions()] == ["rolled_back", "approved"]
    again = slower(bot)
    assert 'revision 2, which user:ada rolled back: "Timeouts doubled."' in again.note
    assert repeats(ada, again) == [again.note]


def test_a_rejected_change_is_known_again_on_a_later_revision(ada, bot, land):
    first = slower(bot)
    ada.reject(first.id, reason="Health checks need 20 s.")
    land(bot.patch("deploy", "Wait", "Then: Wait"))
    again, different = slower(bot), bot.patch("deploy", "30 seconds", "25 seconds")
    assert again.note == f'This repeats {first.id}, which user:ada rejected: "Health checks need 20 s."'
    assert (again.status, repeats(ada, again)) == ("pending", [again.note])
    assert (different.note, repeats(ada, different)) == (None, [])


def test_sending_it_again_answers_with_the_request_and_leaves_one_sign(ada, bot):
    first = slower(bot)
    ada.request_changes(first.id, reason="Try 25.")
    for _ in range(3):
        again = slower(bot)
        assert (again.id, "Try 25." in again.note, "`revises`" in again.note) == (first.id, True, True)
    assert [(it.actor, it.reason) for it in ada.thread(first.id)[2:]] == [("agent:bot", SENT_AGAIN)]
    assert repeats(ada, first) == []


def test_withdrawing_does_not_shed_a_request_for_changes(ada, bot):
    bot.withdraw(slower(bot).id)
    first = slower(bot)
    assert first.note is None
    ada.request_changes(first.id, reason="Try 25.")
    bot.withdraw(first.id)
    again = slower(bot)
    assert 'requested changes: "Try 25."' in again.note
    assert repeats(ada, again) == [again.note]


def test_a_reason_goes_only_to_those_who_may_read_it(place, ada, bot):
    ada.reject(slower(bot).id, reason="Kept in the thread.")
    other = place.open("agent:other")
    note = slower(other).note
    assert "user:ada rejected" in note
    assert ("Kept in the thread." in note) is not other.actor.authenticated


def test_many_are_decided_at_once_each_as_it_was_listed(ada, bot):
    patches = slower(bot), bot.patch("deploy", "the team", "everyone"), bot.patch("deploy", "30", "45")
    revised, plain = bot.create("revised", BODY), bot.create("plain", BODY)
    listed = {it.id: it.version for it in ada.pending(by="agent:bot")}
    bot.patch("revised", "the team", "nobody", revises=revised.id)
    with pytest.raises(NotAllowedError):
        bot.approve_each(listed)

    results = ada.approve_each(listed)

    assert list(results) == list(listed)
    assert [results[it.id].status for it in (*patches[:2], plain)] == ["applied"] * 3
    assert all(isinstance(results[it.id], ConflictError) for it in (patches[2], revised))
    assert list(ada.history(event="approval_failed")) == []
    rejected = ada.reject_each({it: listed[it] for it in ada.pending_ids()}, reason="Stale.")
    assert (rejected[patches[2].id].status, ada.pending_ids()) == ("rejected", [revised.id])
