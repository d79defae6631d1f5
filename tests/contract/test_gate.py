from pathlib import Path

import pytest

from skilltrail.domain import errors
from skilltrail.projections.entries import Selection
from tests.support import BODY, made_up_token


def text_of(repository, name="deploy"):
    return repository.files(name)["SKILL.md"].content.decode()


def story(repository):
    return [(entry.event, entry.actor) for entry in repository.trail.entries(Selection(name="deploy"))]


def test_a_proposal_reaches_no_folder_until_it_is_approved(bot, ada):
    proposal = bot.create("deploy", BODY, reason="Asked twice.")
    document = Path(ada.folder_of(proposal.key), "SKILL.md")
    assert (ada.active(), document.exists()) == ([], False)

    ada.approve(proposal.id)

    assert document.read_text().endswith(BODY)
    assert story(ada) == [("proposed", "agent:bot"), ("approved", "user:ada"), ("created", "agent:bot")]
    created = ada.trail.revision_entry(proposal.key, 1)
    assert (created.approved_by, created.reason) == (("user:ada",), "Asked twice.")


@pytest.mark.parametrize("verdict", ["approve", "reject"])
def test_an_agent_never_decides(bot, verdict):
    proposal = bot.create("deploy", BODY)
    with pytest.raises(errors.NotAllowedError):
        getattr(bot, verdict)(proposal.id)
    assert [pending.id for pending in bot.pending()] == [proposal.id]


@pytest.mark.parametrize("shortcut", [{"propose": False}, {"approve": True}])
def test_an_agent_cannot_skip_the_gate(bot, shortcut):
    with pytest.raises(errors.NotAllowedError):
        bot.create("deploy", BODY, **shortcut)
    assert story(bot) == []


def test_deciding_again_fails_and_says_who_decided(bot, ada, bob):
    proposal = bot.create("deploy", BODY)
    ada.reject(proposal.id)
    with pytest.raises(errors.AlreadyDecidedError, match="rejected by user:ada"):
        bob.approve(proposal.id)


def test_the_same_proposal_300_times_is_one_entry(bot, deploy):
    ids = {bot.patch("deploy", "30", "60").id for _ in range(300)}
    assert [pending.id for pending in bot.pending()] == list(ids)


def test_the_101st_proposal_is_refused(bot, ada):
    first, *_ = [bot.create(f"skill-{number}", BODY) for number in range(100)]
    with pytest.raises(errors.QueueFullError, match="max pending"):
        bot.create("one-more", BODY)
    ada.reject(first.id)
    assert bot.create("one-more", BODY).status == "pending"


def test_a_name_decides_only_when_it_has_one_proposal(bot, ada, deploy):
    one, other = bot.patch("deploy", "30", "60"), bot.patch("deploy", "team", "owner")
    with pytest.raises(errors.ConflictError, match=rf"{one.id} \(patch, by agent:bot\), {other.id} "):
        ada.approve("deploy")
    ada.reject(one.id)
    assert ada.approve("deploy").id == other.id


def test_changes_that_do_not_overlap_are_merged(bot, ada, land, deploy):
    one, other = bot.patch("deploy", "30", "60"), bot.patch("deploy", "logs", "metrics")
    land(one)
    digest = ada.preview(other.id).proposal.digest

    assert ada.approve(other.id, expect=digest).digest == digest
    assert "Wait 60 seconds.\nCheck the metrics." in text_of(ada)


def test_of_two_patches_of_one_line_the_other_shows_as_stale(bot, ada, land, deploy):
    one, other = bot.patch("deploy", "30", "60"), bot.patch("deploy", "30", "90")
    land(one)
    assert [pending.stale for pending in ada.pending()] == [True]

    with pytest.raises(errors.StaleError):
        land(other)

    assert story(ada)[-1] == ("approval_failed", "user:ada")
    assert [pending.id for pending in ada.pending()] == [other.id]


def test_an_approval_counts_for_the_reviewed_digest_alone(bot, ada, land, deploy):
    reviewed = bot.patch("deploy", "30", "60")
    land(bot.patch("deploy", "team", "owner"))
    with pytest.raises(errors.ConflictError, match="no longer"):
        ada.approve(reviewed.id, expect=reviewed.digest)
    assert "30" in text_of(ada)


@pytest.mark.parametrize(
    "older",
    [
        lambda bot: bot.edit("deploy", "Something else entirely."),
        lambda bot: bot.write_file("deploy", "scripts/run.sh", "agent"),
        lambda bot: bot.remove_file("deploy", "scripts/run.sh"),
        lambda bot: bot.delete("deploy"),
        lambda bot: bot.delete("deploy", hard=True),
        lambda bot: bot.rollback("deploy"),
    ],
)
def test_a_persons_change_is_never_lost_to_an_older_proposal(bot, bob, land, deploy, older):
    land(bot.write_file("deploy", "scripts/run.sh", "first"))
    proposal = older(bot)
    land(bob.patch("deploy", "30", "45"))
    land(bob.write_file("deploy", "scripts/run.sh", "person"))

    with pytest.raises(errors.StaleError):
        land(proposal)

    assert "45" in text_of(bob)
    assert bob.files("deploy")["scripts/run.sh"].content == b"person"


def test_a_reviewers_edit_records_both_versions_and_both_actors(bot, ada, bob, deploy):
    proposal = bot.patch("deploy", "30", "600")
    amended = bob.amend(proposal.id, {"SKILL.md": text_of(bob).replace("30", "60").encode()})
    ada.approve(proposal.id, expect=amended.digest)

    entries = ada.trail.entries(Selection(id=proposal.id))
    assert [entry.digest for entry in entries] == [proposal.digest, *[amended.digest] * 3]
    assert (entries[-1].actor, entries[-1].edited_by) == ("agent:bot", ("user:bob",))


def test_a_reviewer_can_resolve_a_conflict(bot, ada, bob, land, deploy):
    stale = bot.patch("deploy", "30", "90")
    land(bot.patch("deploy", "30", "60"))
    marked = bob.preview(stale.id).conflicts["SKILL.md"].content
    with pytest.raises(errors.ConflictError, match="still has conflicts"):
        bob.amend(stale.id, {"SKILL.md": marked})

    bob.amend(stale.id, {"SKILL.md": text_of(bob).replace("60", "75").encode()})
    land(stale)

    assert "Wait 75 seconds." in text_of(ada)


def test_rollback_steps_back_again_and_again(bot, land, deploy):
    land(bot.patch("deploy", "30", "60"))
    land(bot.patch("deploy", "60", "90"))

    assert land(bot.rollback("deploy")).revision == 4
    assert "60" in text_of(bot)
    land(bot.rollback("deploy"))
    assert "30" in text_of(bot)
    with pytest.raises(errors.NotFoundError, match="no earlier"):
        bot.rollback("deploy")
    land(bot.rollback("deploy", to=3))
    assert "90" in text_of(bot)


def test_the_newest_of_two_archived_lives_is_restored(bot, land, deploy):
    land(bot.archive("deploy"))
    land(bot.create("deploy", "The second life."))
    land(bot.archive("deploy"))
    assert [skill.name for skill in bot.archived()] == ["deploy"]

    land(bot.restore("deploy"))

    assert "second life" in text_of(bot)
    assert bot.files("deploy", revision=1)["SKILL.md"].content.endswith(BODY.encode())


def test_a_hard_delete_erases_only_what_nothing_else_uses(bot, land, deploy):
    land(bot.create("other", "Other."))
    for name in ("deploy", "other"):
        land(bot.write_file(name, "assets/shared.txt", "shared"))
    orphan = bot.patch("deploy", "30", "60")

    land(bot.delete("deploy", hard=True))

    with pytest.raises(errors.ErasedError):
        bot.files("deploy", revision=1)
    assert bot.files("other")["assets/shared.txt"].content == b"shared"
    assert (bot.pending(), bot.archived()) == ([], [])
    assert [entry.event for entry in bot.trail.entries(Selection(id=orphan.id))] == ["proposed", "superseded"]


def test_a_credential_is_refused_by_file_and_line_unless_a_person_allows_it(bot, bob, deploy):
    token = made_up_token()
    content = f"#!/bin/sh\nexport TOKEN={token}\n"
    with pytest.raises(errors.CredentialError, match=r"scripts/run\.sh line 2") as refusal:
        bot.write_file("deploy", "scripts/run.sh", content)
    assert token not in str(refusal.value)
    with pytest.raises(errors.NotAllowedError):
        bot.write_file("deploy", "scripts/run.sh", content, allow_secrets=True)
    assert bob.write_file("deploy", "scripts/run.sh", content, allow_secrets=True).status == "pending"


def test_a_reason_is_redacted_before_it_is_stored(bot):
    bot.create("deploy", BODY, reason=f"Tried with {made_up_token()} today.")
    assert bot.pending()[0].reason == "Tried with [REDACTED] today."


def test_the_bus_carries_each_event_in_order_after_the_folder_is_written(bot, ada):
    proposal = bot.create("deploy", BODY)
    folder, seen = Path(ada.folder_of(proposal.key)), []
    ada.bus.subscribe(
        "skill:*", lambda event: seen.append((event["type"], event["position"], folder.exists()))
    )
    start = ada.trail.position()
    ada.approve(proposal.id)
    assert seen == [("skill:approved", start + 1, True), ("skill:created", start + 2, True)]


def test_a_long_history_is_decided_on_as_a_short_one(place, bot, land, deploy):
    waiting = bot.patch("deploy", "team", "owner")
    for seconds in range(30, 75):
        land(bot.patch("deploy", f"Wait {seconds}", f"Wait {seconds + 1}"))

    assert place.open("user:bob").approve(waiting.id).revision == 47
    assert "Wait 75 seconds.\nCheck the logs.\nTell the owner." in text_of(bot)
