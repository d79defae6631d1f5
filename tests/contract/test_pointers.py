"""How suspending and promoting pass the gate, on every kind of store."""

import pytest

from skilltrail.domain.errors import (
    ConflictError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
    StaleError,
)


@pytest.fixture
def revisions(deploy, bot, land):
    """The skill has revisions 1 to 3."""
    land(bot.patch("deploy", "30", "60"))
    land(bot.patch("deploy", "60", "90"))


def served(repository, name="deploy"):
    return {channel: pointer.revision for channel, pointer in repository.find(name).pointers.items()}


def test_one_reviewer_suspends_whatever_the_policy_and_resuming_passes_the_gate(deploy, ada, bob, bot):
    ada.change_policy(lambda policy: policy.requiring("*", 2).owned_by("*", ["user:bob"]))
    with pytest.raises(NotAllowedError):
        bot.suspend("deploy")
    assert [ada.suspend("deploy").status for _ in range(2)] == ["applied", "unchanged"]
    proposal = bot.resume("deploy").id
    ada.approve(proposal)
    assert bot.find("deploy").suspended
    assert (bob.approve(proposal).revision, bot.find("deploy").suspended) == (1, False)
    with pytest.raises(ConflictError, match="not suspended"):
        bot.resume("deploy")


def test_a_suspension_outlasts_changes_and_is_not_left_behind_by_a_move(deploy, ada, bot, land):
    ada.suspend("deploy")
    land(bot.patch("deploy", "30", "60"))
    land(bot.rollback("deploy"))
    with pytest.raises(StaleError, match="suspended"):
        land(bot.move("deploy", "ship"))
    assert ada.find("deploy").suspended


def test_promotions_are_taken_back_one_by_one(revisions, ada, bot, land):
    for name in ("deploy@1", "deploy"):
        assert land(bot.promote(name, "production")).status == "applied"
    assert (served(ada), bot.promote("deploy", "production").status) == ({"production": 3}, "unchanged")
    for expected in ({"production": 1}, {}):
        land(bot.rollback("deploy", channel="production"))
        assert (served(ada), ada.find("deploy").revision) == (expected, 3)
    with pytest.raises(NotFoundError, match="not promoted"):
        bot.rollback("deploy", channel="production")


def test_a_promotion_shows_what_the_channel_would_get_and_outlasts_later_revisions(revisions, ada, bot, land):
    land(bot.promote("deploy@1", "production"))
    second, third = (bot.promote(name, "production") for name in ("deploy@2", "deploy@3"))
    land(bot.patch("deploy", "90", "120"))
    preview = ada.preview(third.id)
    assert (b"30" in preview.before["SKILL.md"].content, b"90" in preview.after["SKILL.md"].content) == (
        True,
        True,
    )
    assert land(third).revision == 3
    with pytest.raises(StaleError, match="production serves another revision"):
        land(second)
    assert ada.trail.verdict(third.id).event == "approved"


def test_a_rollback_moves_what_it_takes_back_and_nothing_leads_there_again(revisions, ada, bot, land):
    for name, channel in [("deploy@1", "slow"), *((f"deploy@{n}", "production") for n in (1, 2, 3))]:
        land(bot.promote(name, channel))
    bot.promote("deploy@3", "slow")
    land(bot.rollback("deploy", to=1))
    assert (served(ada), ada.pending()) == ({"slow": 1, "production": 4}, [])
    land(bot.rollback("deploy", channel="production"))
    assert served(ada) == {"slow": 1}


def test_a_new_skill_of_an_old_name_is_in_no_channel_and_a_restored_one_is(deploy, ada, bot, land):
    land(bot.promote("deploy", "production"))
    land(bot.archive("deploy"))
    land(bot.restore("deploy"))
    assert served(ada) == {"production": 1}
    land(bot.archive("deploy"))
    land(bot.create("deploy", "Another."))
    assert served(ada) == {}


def test_a_move_takes_its_channels_along_and_waits_for_those_that_lag(revisions, ada, bot, land):
    land(bot.promote("deploy@1", "production"))
    move = bot.move("deploy", "ship")
    with pytest.raises(StaleError, match="production serves an older revision"):
        land(move)
    land(bot.promote("deploy", "production"))
    land(move)
    assert served(ada, "ship") == {"production": 4}
    with pytest.raises(InvalidInputError, match="old name"):
        bot.promote("ship@1", "production")


@pytest.mark.parametrize("channel", ["", "Production", "a b", "x" * 25])
def test_a_channel_has_a_plain_name(deploy, bot, channel):
    with pytest.raises(InvalidInputError, match="A channel is named"):
        bot.promote("deploy", channel)
