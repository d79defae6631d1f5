"""What a rollback and a step back do to channels."""

import pytest

from skilltrail.domain.errors import ConflictError, NotFoundError
from skilltrail.domain.leaks import Leak


def served(repository, name="deploy"):
    return {channel: pointer.revision for channel, pointer in repository.find(name).pointers.items()}


def test_a_rollback_gives_a_channel_no_text_that_was_never_promoted_to_it(staged, production, cli):
    staged.patch("deploy", "60", "90", approve=True)
    for channel in ("production", "canary"):
        staged.promote("deploy", channel, approve=True)
    proposal = staged.rollback("deploy").id
    said = cli("diff", proposal).out
    assert "Also moves production back to revision 1." in said
    assert "Also moves canary to this text, which it has never served." in said
    assert staged.approve(proposal).note == "production now serves revision 1. canary now serves revision 4."
    production.reload()
    assert "Wait 30" in production.get_instructions("deploy")
    staged.rollback("deploy", channel="production", approve=True)
    assert (served(staged), cli("verify").status) == ({"canary": 4}, 0)


def test_a_channel_does_not_return_to_a_purged_revision(staged):
    staged.patch("deploy", "60", "90", approve=True)
    staged.promote("deploy", "production", approve=True)
    staged.purge(Leak("Wait 30 seconds"))
    staged.rollback("deploy", approve=True)
    assert served(staged) == {"production": 4}


def test_a_step_back_does_not_take_a_moved_skill_out_of_its_channel(staged):
    staged.promote("deploy", "production", approve=True)
    staged.move("deploy", "ship", approve=True)
    staged.patch("ship", "60", "90", approve=True)
    staged.promote("ship", "production", approve=True)
    assert (
        staged.rollback("ship", channel="production", approve=True).note
        == "production now serves revision 3."
    )
    with pytest.raises(ConflictError, match="by a move"):
        staged.rollback("ship", channel="production")


@pytest.mark.parametrize("approve", [False, True])
def test_a_skill_that_was_deleted_for_good_has_no_promotion_to_take_back(staged, approve):
    staged.delete("deploy", hard=True, approve=True)
    with pytest.raises(NotFoundError, match="not found"):
        staged.rollback("deploy", channel="production", approve=approve)
    assert (staged.pending(), staged.verify().problem) == ([], None)


def test_a_deletion_for_good_ends_a_step_back_that_was_waiting(staged):
    staged.rollback("deploy", channel="production")
    staged.delete("deploy", hard=True, approve=True)
    assert (staged.pending(), staged.verify().problem) == ([], None)


def test_a_pin_may_lag_behind_its_channel_but_not_hold_what_was_taken_back(staged, tmp_path):
    staged.sync(tmp_path / "pinned", pin=True, channel="production")
    staged.promote("deploy", "production", approve=True)
    assert staged.check_pins(tmp_path / "pinned")[0].differences == []
    staged.sync(tmp_path / "pinned", update=True)
    staged.rollback("deploy", channel="production", approve=True)
    [difference] = staged.check_pins(tmp_path / "pinned")[0].differences
    assert difference.problem == "is pinned at revision 2, which production does not serve"


def test_a_person_finds_an_edit_in_a_channels_folder(staged, production, cli, home):
    production.reload()
    with (home / "channels/production/user/deploy/SKILL.md").open("a") as file:
        file.write("Edited.\n")
    assert "Edited on disk" in cli("status").out
    assert cli("verify").status == 0


def test_a_required_check_holds_up_no_resumption_and_a_purge_names_it(staged):
    staged.change_policy(lambda policy: policy.requiring_check("*", "tests"))
    staged.suspend("notes")
    assert staged.resume("notes", approve=True).status == "applied"
    with pytest.raises(ConflictError, match="The required check 'tests' has not run"):
        staged.purge(Leak("Write it down"))
