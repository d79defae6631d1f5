"""What an author is told, how they mend a proposal, and how actors are named."""

import json
import sys
from pathlib import Path

import pytest

from skilltrail import skill_tools
from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import InvalidInputError, StaleError
from tests.support import BODY, write_skill

SCRIPT = "scripts/run.sh"


@pytest.fixture
def bot(agent):
    return agent.repository


@pytest.fixture
def proposal(repository, bot):
    repository.create("deploy", BODY, approve=True)
    return bot.patch("deploy", "30", "10").id


@pytest.fixture
def stale(repository, bot, proposal):
    bot.write_file("deploy", SCRIPT, "echo mine\n", revises=proposal)
    repository.patch("deploy", "30", "60", approve=True)
    return proposal


def test_an_agent_mends_a_stale_proposal_from_the_current_text(repository, agent, stale):
    tools = skill_tools(agent)
    assert "read the skill as it is now" in json.loads(tools.skill_manage("pending"))["pending"][0]["note"]
    text = json.loads(tools.skill_view("deploy"))["instructions"]
    tools.skill_manage("edit", "deploy", content=text.replace("60", "70"), revises=stale)
    assert repository.approve(stale, expect=repository.preview(stale).proposal.digest).revision == 3
    files = repository.files("deploy")
    assert (b"Wait 70" in files["SKILL.md"].content, SCRIPT in files) == (True, True)


def test_a_text_from_before_the_later_change_does_not_undo_it(bot, stale):
    outcome = bot.edit("deploy", BODY.replace("30", "25"), revises=stale)
    assert (outcome.digest, "read the skill as it is now" in outcome.note) == (None, True)


def test_a_patch_of_the_current_text_is_told_the_way_out(bot, stale):
    with pytest.raises(StaleError, match="whole new text"):
        bot.patch("deploy", "Wait 60", "Wait 70", revises=stale)


def test_two_conflicts_are_not_mended_by_one_file(repository, bot, stale):
    repository.write_file("deploy", SCRIPT, "echo theirs\n", approve=True)
    bot.files("deploy")
    with pytest.raises(StaleError, match=r"2 files conflict; .*withdraw"):
        bot.edit("deploy", BODY.replace("30", "70"), revises=stale)


def test_mending_does_not_undo_a_reviewers_edit(repository, bot, proposal):
    edited = repository.proposed_files(proposal)["SKILL.md"].content + b"Edited.\n"
    repository.amend(proposal, {"SKILL.md": edited})
    repository.patch("deploy", "30", "60", approve=True)
    bot.files("deploy")
    with pytest.raises(StaleError, match="a reviewer has edited"):
        bot.edit("deploy", BODY.replace("30", "70"), revises=proposal)


def test_the_editor_opens_a_stale_proposal_with_both_sides(repository, cli, stale, monkeypatch):
    Path("resolve.py").write_text(
        "import pathlib, re, sys\nfile = pathlib.Path(sys.argv[1])\n"
        "file.write_text(re.sub(r'(?s)<<<<<<<.*60.*10.*>>>>>>>.*?\\n', 'Wait 70.\\n', file.read_text()))\n"
    )
    monkeypatch.setenv("EDITOR", f'"{sys.executable}" resolve.py')
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    assert cli("--actor", "agent:bot", "edit", "deploy", "--revises", stale).status == 0
    assert b"Wait 70." in repository.preview(stale).after["SKILL.md"].content


def test_an_agent_hears_the_review_of_an_edit_that_it_found_on_disk(repository, agent, bot):
    repository.create("deploy", BODY, approve=True)
    bot.sync("live")
    with Path("live/deploy/SKILL.md").open("a") as file:
        file.write("Edited.\n")
    bot.sync()
    (edit,) = repository.pending(by="bot")
    assert repository.pending(by="disk") == [edit]
    repository.request_changes(edit.id, reason="Say more.")
    with agent.feedback() as news:
        assert "Say more." in news
    assert "Say more." in skill_tools(agent).skill_manage("pending")
    repository.approve(edit.id)
    repository.rollback("deploy", approve=True)
    assert [(it.id, it.status) for it in bot.decisions()] == [(edit.id, "rolled_back")]


def test_an_owner_is_named_with_or_without_the_prefix(repository, cli, proposal):
    cli("policy", "owners", "deploy", "ada", "olga")
    assert repository.policy().owners == {"deploy": ("user:ada", "user:olga")}
    assert "agents never approve" in cli("policy", "owners", "deploy", "bot").err
    assert repository.approve(proposal).status == "applied"


def test_a_name_that_could_be_two_actors_is_refused(repository, proposal):
    repository.acting_as(Actor("user:bot")).create("notes", "Write it down.")
    with pytest.raises(InvalidInputError, match="could be agent:bot or user:bot"):
        repository.pending(by="bot")


def test_a_revision_of_white_space_alone_is_said_to_repeat(repository, bot, cli, proposal):
    repository.request_changes(proposal, reason="Too short.")
    note = bot.patch("deploy", "Tell the team.", "Tell the  team. ", revises=proposal).note
    assert 'repeats the version to which user:ada requested changes: "Too short."' in note
    assert "! repeat" in cli("diff", proposal).out
    assert bot.patch("deploy", "10", "25", revises=proposal).note is None


def test_the_first_step_of_a_rejected_proposal_is_a_repeat(repository, bot, cli):
    proposal = bot.create("deploy", BODY).id
    bot.write_file("deploy", SCRIPT, "echo\n", revises=proposal)
    repository.reject(proposal, reason="We have one.")
    assert "We have one." in cli("thread", "deploy").out
    assert "We have one." in bot.create("deploy", BODY).note


def test_an_import_says_why_it_revises_nothing(repository, cli, proposal):
    ran = cli("import", write_skill("theirs", "notes"), "--revises", proposal)
    assert (ran.status, "An import revises nothing" in ran.out + ran.err) == (1, True)
    assert repository.pending_ids() == [proposal]


def test_an_empty_library_tells_nobody_to_approve(cli):
    assert "`skilltrail import SOURCE`" in cli("--actor", "agent:bot", "list").out
