"""A change starts from what its author saw, and a decision is about what the decider saw."""

import json

import pytest

from skilltrail import skill_tools
from skilltrail.domain.errors import ConflictError, StaleError
from tests.support import BODY

pytestmark = pytest.mark.usefixtures("deploy")
ADDED = "Never on Fridays."


def text(repository, path="SKILL.md"):
    return repository.files("deploy", repository.find("deploy").revision)[path].content.decode()


@pytest.fixture
def add_line(ada, bob):
    return lambda **where: ada.approve(bob.patch("deploy", "the team.", f"the team.\n{ADDED}", **where).id)


def test_an_edit_from_an_old_read_keeps_what_landed_since(ada, bot, land, add_line):
    bot.files("deploy")
    add_line()
    land(bot.edit("deploy", BODY.replace("the image", "it")))
    assert text(ada).endswith(f"Build it.\nWait 30 seconds.\nCheck the logs.\nTell the team.\n{ADDED}\n")


def test_an_edit_that_overlaps_what_landed_since_is_stale_and_says_so(ada, bot, land, add_line):
    bot.files("deploy")
    add_line()
    edit = bot.edit("deploy", "Ship it.")
    assert (edit.digest, "stale" in edit.note) == (None, True)
    with pytest.raises(StaleError):
        land(edit)


@pytest.mark.parametrize("content", ["Notes.", "Other notes."])
def test_a_file_can_be_written_again_by_someone_who_has_seen_that_it_is_gone(ada, bob, bot, land, content):
    land(bob.write_file("deploy", "assets/a.md", "Notes."))
    bot.files("deploy")
    land(bob.remove_file("deploy", "assets/a.md"))
    assert bot.write_file("deploy", "assets/a.md", "Unaware.").digest is None
    bot.files("deploy")
    land(bot.write_file("deploy", "assets/a.md", content))
    assert text(ada, "assets/a.md") == content


def test_a_line_that_the_author_has_read_can_be_removed(ada, bot, land, add_line):
    bot.files("deploy")
    add_line()
    bot.files("deploy")
    land(bot.edit("deploy", BODY))
    assert ADDED not in text(ada)


def test_an_agent_that_read_nothing_starts_from_what_it_last_wrote(ada, bot, land, add_line):
    add_line()
    land(bot.edit("deploy", BODY.replace("the image", "it")))
    assert ADDED in text(ada)


def test_an_author_knows_their_own_changes(ada, bot, land):
    bot.files("deploy")
    for seconds in ("60", "90", "30"):
        land(bot.edit("deploy", BODY.replace("30", seconds)))
        assert f"Wait {seconds} seconds.\n" in text(ada)


def test_a_named_base_wins(ada, bot, land, add_line):
    bot.files("deploy")
    land(bot.edit("deploy", BODY, base=add_line().revision))
    assert ADDED not in text(ada)


def test_a_support_file_is_replaced_or_removed_as_it_was_read(ada, bot, land, add_line):
    land(bot.write_file("deploy", "references/a.md", BODY))
    bot.files("deploy")
    add_line(file_path="references/a.md")
    assert bot.remove_file("deploy", "references/a.md").digest is None
    land(bot.write_file("deploy", "references/a.md", BODY.replace("the image", "it")))
    assert ("Build it." in text(ada, "references/a.md"), ADDED in text(ada, "references/a.md")) == (
        True,
        True,
    )


def test_each_session_of_an_agent_starts_from_its_own_read(shared_place):
    ada = shared_place.open("user:ada")
    ada.approve(shared_place.open("user:bob").create("notes", BODY).id)
    one, other = (skill_tools(shared_place.manager("agent:bot")) for _ in range(2))
    for tools in (one, other):
        tools.skill_view("notes")
    ada.approve(json.loads(other.skill_manage("edit", "notes", f"{BODY}{ADDED}\n"))["id"])
    other.skill_view("notes")
    ada.approve(json.loads(one.skill_manage("edit", "notes", BODY.replace("the image", "it")))["id"])
    assert ADDED.encode() in ada.files("notes")["SKILL.md"].content


@pytest.mark.parametrize("decide", ["approve", "reject"])
def test_a_decision_does_not_carry_over_to_a_reviewers_later_edit(ada, bob, bot, decide):
    proposal = bot.patch("deploy", "30", "60").id
    proposed = ada.preview(proposal).after["SKILL.md"].content
    bob.amend(proposal, {"SKILL.md": proposed.replace(b"60", b"99")})
    for called in (proposal, "deploy"):
        with pytest.raises(ConflictError, match="not been shown"):
            getattr(ada, decide)(called)
    ada.preview(proposal)
    assert getattr(ada, decide)(proposal).status != "pending"


def test_a_name_does_not_stand_for_another_proposal_than_the_one_shown(ada, bob, bot):
    bot.patch("deploy", "30", "60")
    bob.reject(ada.preview("deploy").proposal.id)
    unseen = bot.patch("deploy", "30", "99")
    with pytest.raises(ConflictError, match=f"skilltrail diff {unseen.id}"):
        ada.approve("deploy")
    assert ada.approve(unseen.id).status == "applied"


def test_a_name_is_free_again_once_the_one_shown_is_decided(ada, bot):
    bot.patch("deploy", "30", "60")
    ada.approve(ada.preview("deploy").proposal.id)
    bot.patch("deploy", "60", "90")
    assert ada.approve("deploy").status == "applied"


def test_proposals_that_were_read_together_still_merge(ada, bot):
    ids = [bot.patch("deploy", *change).id for change in (("30", "60"), ("the logs", "all logs"))]
    for proposal in ids:
        ada.preview(proposal)
    assert [ada.approve(proposal).status for proposal in ids] == ["applied"] * 2
    assert 'description: "Deploy: Build the image. Wait 60 seconds. Check all logs.' in text(ada)


def test_two_edits_from_one_read_are_both_kept(ada, bot, land):
    bot.files("deploy")
    land(bot.edit("deploy", BODY.replace("30", "60")))
    land(bot.edit("deploy", BODY.replace("the image", "it")))
    assert "Build it.\nWait 60 seconds.\n" in text(ada)


def test_an_agent_that_was_told_where_a_skill_is_may_have_read_it_there(shared_place):
    ada, bob = shared_place.open("user:ada"), shared_place.open("user:bob")
    ada.approve(bob.create("notes", BODY).id)
    agent = shared_place.manager("agent:bot")
    agent.to_prompt()
    ada.approve(bob.patch("notes", "the team.", f"the team.\n{ADDED}").id)
    agent.reload()
    ada.approve(agent.edit_skill("notes", BODY.replace("the image", "it"))["id"])
    assert ADDED.encode() in ada.files("notes")["SKILL.md"].content
