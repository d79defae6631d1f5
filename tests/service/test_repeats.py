"""Which proposals count as repeating one that people turned down."""

import pytest

from skilltrail.domain.actors import Actor
from tests.support import BODY, write_skill


@pytest.fixture
def bot(repository):
    repository.create("deploy", BODY, approve=True)
    return repository.acting_as(Actor("agent:bot"))


CHANGES = {
    "create": lambda it: it.create("notes", "Write it down."),
    "patch": lambda it: it.patch("deploy", "Check the logs.\n", ""),
    "reorder": lambda it: it.patch(
        "deploy", "Build the image.\nWait 30 seconds.", "Wait 30 seconds.\nBuild the image."
    ),
    "script": lambda it: it.write_file("deploy", "scripts/go.sh", "rm -r build\n"),
    "binary": lambda it: it.write_file("deploy", "assets/logo.png", b"\x89PNG\0\xff"),
    "archive": lambda it: it.archive("deploy"),
    "move": lambda it: it.move("deploy", "ship"),
    "promote": lambda it: it.promote("deploy", "production"),
}


@pytest.mark.parametrize("rejected", CHANGES)
def test_a_change_of_any_kind_repeats_itself_and_no_other(repository, bot, rejected):
    repository.reject(CHANGES[rejected](bot).id, reason="Not that.")
    assert [kind for kind, change in CHANGES.items() if "Not that." in (change(bot).note or "")] == [rejected]


def test_adding_something_else_does_not_hide_a_rejected_change(repository, bot):
    repository.reject(bot.patch("deploy", "30", "60").id, reason="Too long.")
    assert "Too long." in bot.edit("deploy", BODY.replace("30", "60") + "Go home.\n").note
    assert bot.edit("deploy", BODY + "Wait 60 seconds.\n").note is None


def test_the_authors_version_counts_although_a_reviewer_edited_it(repository, bot):
    proposal = bot.write_file("deploy", "scripts/go.sh", "rm -r /\n")
    repository.amend(proposal.id, {"scripts/go.sh": b"make clean\n"})
    repository.reject(proposal.id, reason="No scripts.")
    assert "No scripts." in bot.write_file("deploy", "scripts/go.sh", "rm -r /\r\n").note


def test_each_step_back_answers_for_the_revision_that_it_undid(repository, bot):
    for old, new in (("30", "60"), ("team", "boss")):
        repository.approve(bot.patch("deploy", old, new).id)
    repository.rollback("deploy", reason="Not the boss.", approve=True)
    repository.rollback("deploy", reason="Too long.", approve=True)
    assert "Not the boss." in bot.patch("deploy", "team", "boss").note
    assert "Too long." in bot.patch("deploy", "30", "60").note
    assert [it.verdict.reason for it in bot.decisions()] == ["Too long.", "Not the boss."]


def test_a_promotion_that_was_taken_back_is_known_again(repository, bot):
    repository.promote("deploy", "production", approve=True)
    repository.rollback("deploy", channel="production", reason="Too early.", approve=True)
    assert "Too early." in bot.promote("deploy", "production").note
    assert bot.promote("deploy", "staging").note is None


def test_a_rejection_follows_the_skill_to_its_new_name(repository, bot):
    repository.reject(bot.patch("deploy", "30", "60").id, reason="Too long.")
    repository.move("deploy", "ship", approve=True)
    assert "Too long." in bot.patch("ship", "30", "60").note


def test_an_edit_on_disk_raises_the_finding_too(repository, bot, home, cli):
    repository.reject(bot.patch("deploy", "30", "60").id, reason="Too long.")
    document = home / "skills/deploy/SKILL.md"
    document.write_text(document.read_text().replace("30", "60"))
    assert "Too long." in cli("pending", "--json").json[0]["findings"][0]["message"]


def test_an_import_that_is_held_back_gives_the_reason(cli, tmp_path):
    source = write_skill(tmp_path, "notes")
    cli("import", source)
    cli("reject", "notes", "-m", "We have one.")
    assert "We have one." in cli("import", source).err


def test_a_change_that_is_approved_at_once_still_gets_the_reason(cli, repository, bot):
    repository.reject(bot.patch("deploy", "30", "60").id, reason="Too long.")
    assert "Too long." in cli("patch", "deploy", "30", "60", "--approve").out


def test_a_description_that_followed_the_text_is_no_part_of_the_change(repository, bot):
    repository.reject(bot.patch("deploy", "30", "60").id, reason="Too long.")
    repository.edit("deploy", description="Ship it.", approve=True)
    assert "Too long." in bot.patch("deploy", "30", "60").note


def test_a_later_rejection_without_a_reason_does_not_hide_the_first(repository, bot):
    for reason in ("Too long.", None):
        repository.reject(bot.patch("deploy", "30", "60").id, reason=reason)
    assert "Too long." in bot.patch("deploy", "30", "60").note
