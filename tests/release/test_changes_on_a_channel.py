"""Whoever is served a channel starts from the revision that they had, and undoes nothing newer."""

from pathlib import Path

import pytest

from skilltrail import SkillManager, SkillRepository
from tests.support import BODY
from tests.team.places import place_of

THANKS = BODY.replace("Tell", "Thank")


def approved_text(repository):
    repository.approve("deploy")
    return repository.files("deploy")["SKILL.md"].content.decode()


@pytest.mark.parametrize("has_read", [False, True])
def test_an_edit_is_merged_with_what_is_not_promoted_yet(staged, production, has_read):
    if has_read:
        production.get_instructions("deploy")
    production.edit_skill("deploy", THANKS)
    assert THANKS.replace("30", "60") in approved_text(staged)


def test_what_its_namesake_read_on_another_channel_is_no_base(staged, production):
    with SkillManager(actor="agent:bot") as earlier:
        earlier.get_instructions("deploy")
    production.edit_skill("deploy", THANKS)
    assert THANKS.replace("30", "60") in approved_text(staged)


@pytest.mark.parametrize("read", [SkillManager.to_prompt, lambda it: it.get_instructions("deploy")])
def test_a_promotion_since_it_read_is_not_undone(staged, production, read):
    read(production)
    staged.promote("deploy", "production", approve=True)
    production.edit_skill("deploy", THANKS)
    assert THANKS.replace("30", "60") in approved_text(staged)


def test_a_patch_matches_the_text_that_is_served(staged, production):
    assert "60" not in production.patch_skill("deploy", "Wait 31 seconds.", "Go.")["error"]
    assert "stale" in production.patch_skill("deploy", "Wait 30", "Wait 45")["note"]
    staged.reject("deploy")
    production.patch_skill(
        "deploy", "30 seconds.\nCheck the logs.\nTell", "30 seconds.\nCheck the logs.\nThank"
    )
    assert THANKS.replace("30", "60") in approved_text(staged)


def test_an_agent_takes_back_nothing_that_it_was_not_served(staged, production):
    for change in (production.rollback_skill, production.archive_skill, production.delete_skill):
        assert "does not serve" in change("deploy")["error"]
    assert "not in the channel" in production.edit_skill("notes", "Forget it.")["error"]
    staged.promote("deploy", "production", approve=True)
    assert production.rollback_skill("deploy")["status"] == "pending"


@pytest.mark.parametrize("folder", ["live", "pinned", "the manager's"])
def test_an_edit_on_disk_is_merged_too(staged, production, folder):
    file = Path(production.get_available_skills()[0].location)
    if folder in ("live", "pinned"):
        staged.sync(folder, channel="production", pin=folder == "pinned")
        file = Path(folder, "deploy", "SKILL.md")
    file.write_text(file.read_text().replace("Tell", "Thank"))
    staged.sync()
    production.reload()
    assert THANKS.replace("30", "60") in approved_text(staged)
    if folder == "pinned":
        staged.sync(update=True)
    assert BODY in file.read_text()


def test_curating_proposes_no_rollback_past_a_later_revision(staged, production):
    for outcome in ("succeed", "fail"):
        for _ in range(20):
            with production.use("deploy") as use:
                if outcome == "fail":
                    use.fail()
        staged.promote("deploy", "production", approve=True)
        production.reload()
    staged.patch("deploy", "60", "90", approve=True)
    assert production.curate() == []


@pytest.mark.parametrize("kind", ["sqlite", "server"])
def test_curating_passes_over_what_the_channel_has_not_served(kind, home, caplog):
    with place_of(kind, home) as place:
        ada, author = place.open("user:ada"), place.open("agent:author")
        for name in ("deploy", "other"):
            ada.approve(author.create(name, BODY).id)
            ada.approve(author.promote(name, "beta").id)
        ada.approve(author.patch("deploy", "30", "60").id)
        with SkillRepository(**place.settings("agent:bot"), channel="beta") as bot:
            suggestions = bot.learning.curate(unused_days=0)
        assert [it.outcome.name for it in suggestions] == ["other"]
        assert "Could not propose to archive deploy. That would take back revision 2" in caplog.text
