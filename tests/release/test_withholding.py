"""An agent or a reader gets no text of a skill that is suspended now, by any path."""

from pathlib import Path

import pytest

from skilltrail import SkillManager, SkillRepository
from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import NotFoundError
from tests.support import BODY, files_holding

TEXT = "Check the logs"


@pytest.fixture
def bot(repository):
    return repository.acting_as(Actor("agent:bot"))


@pytest.fixture
def proposal(staged, bot):
    return bot.patch("deploy", "60", "90").id


@pytest.fixture
def before(staged, proposal):
    """The last position before `deploy` was suspended."""
    position = staged.trail.position()
    staged.suspend("deploy", reason="It is dangerous.")
    return position


@pytest.mark.parametrize("is_archived", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        "show deploy",
        "show deploy --at {before}",
        "show {proposal}",
        "diff {proposal}",
        "diff {proposal} --json",
        "log deploy --diff",
        "pending --json",
    ],
)
def test_no_command_prints_it_for_an_agent(staged, cli, before, proposal, command, is_archived):
    if is_archived:
        staged.archive("deploy", approve=True)
    arguments = command.format(before=before, proposal=proposal).split()
    assert TEXT in cli(*arguments).out
    refused = cli("--actor", "agent:bot", *arguments)
    assert TEXT not in refused.out + refused.err


def test_a_refused_patch_quotes_nothing(bot, before, proposal):
    for revises in (None, proposal):
        with pytest.raises(NotFoundError, match=r"^Skill 'deploy' is suspended; go on without it.$"):
            bot.patch("deploy", "Check the logz.", "Go.", revises=revises)


def test_its_author_keeps_the_thread_and_loses_the_files(staged, bot, before, proposal):
    staged.comment(proposal, "Later.")
    bot.patch("deploy", "90", "120", revises=proposal)
    assert bot.thread(proposal)[1].reason == "Later."
    assert (bot.preview(proposal).after, bot.interdiff(proposal)) == ({}, None)


def test_the_past_leaves_it_out_until_it_is_resumed(staged, bot, agent, before):
    for scope in (None, "user"):
        assert list(bot.at(before).checkout(f"then-{scope}", scope).written) == ["notes"]
    assert (agent.at(before).get_instructions("deploy"), agent.at(before).skill_names) == (None, ["notes"])
    assert list(staged.at(before).checkout("for-a-person").written) == ["deploy", "notes"]
    assert files_holding(Path(), TEXT) == ["for-a-person/deploy/SKILL.md"]
    staged.resume("deploy", approve=True)
    assert TEXT in agent.at(before).get_instructions("deploy")


def test_a_past_that_was_opened_earlier_stops_handing_it_out(staged, agent):
    past = agent.at("now")
    staged.suspend("deploy")
    assert past.get_instructions("deploy") is None


def test_it_is_not_read_under_its_old_name(repository, bot):
    repository.create("deploy", BODY, approve=True)
    position = repository.trail.position()
    repository.move("deploy", "ship", approve=True)
    repository.suspend("ship")
    assert bot.at(position).active() == []
    assert not any(TEXT in (bot.diff_of(it) or "") for it in bot.history())


def test_a_search_of_the_library_quotes_nothing(bot, before):
    assert [(it.skill.description, it.excerpt) for it in bot.library_search().search("logs").hits] == [
        ("", None)
    ]


def test_a_reader_gets_nothing_through_a_server(server):
    ada = server.open("user:ada")
    ada.approve(server.open("agent:author").create("deploy", BODY).id)
    position = ada.trail.position()
    ada.suspend("deploy")
    server.token("user:rita", "reader")
    rita = server.open("user:rita", "far")
    assert (rita.at(position).active(), len(ada.at(position).active())) == ([], 1)
    assert not any(TEXT in (rita.diff_of(it) or "") for it in rita.history())


def test_whoever_reviews_its_archiving_or_restoration_is_told(staged, bot, cli, before):
    said = 'user:ada suspended this skill: "It is dangerous."'
    for change, rest in ((bot.archive, "\n"), (bot.restore, " Approving this serves it again.")):
        proposal = change("deploy").id
        assert said + rest in cli("diff", proposal).out
        staged.approve(proposal)
    assert bot.files("deploy")
    staged.archive("deploy", approve=True)
    assert bot.files("deploy")
    assert "suspended" not in cli("diff", bot.restore("deploy").id).out


def test_an_agent_that_writes_directly_cannot_restore_it(staged, before):
    staged.archive("deploy", approve=True)
    with SkillRepository(write_approval=False, actor="agent:bot") as free:
        assert free.restore("deploy").status == "pending"
    with SkillManager(actor="agent:bot") as manager:
        assert "deploy" not in manager


def test_a_move_is_refused_at_once(cli, before):
    assert "resume it before it is moved" in cli("move", "deploy", "ship").err
