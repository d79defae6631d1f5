"""An approval goes by what the person was really shown."""

import pytest

from skilltrail.domain.actors import Actor
from tests.support import BODY

SCRIPT = "scripts/run.sh"


@pytest.fixture
def bot(repository):
    return repository.acting_as(Actor("agent:bot"))


@pytest.fixture
def proposal(repository, bot):
    repository.create("deploy", BODY, approve=True)
    return bot.patch("deploy", "30", "10").id


@pytest.mark.parametrize("was_read", [True, False])
def test_approving_many_leaves_out_a_revision_that_was_not_read(cli, repository, bot, proposal, was_read):
    if was_read:
        cli("diff", proposal)
    bot.patch("deploy", "10", "0", revises=proposal)
    bot.create("notes", "Write it down.")
    ran = cli("approve", "--by", "bot", "--yes")
    assert (ran.status, f"not been shown {proposal} (deploy)" in ran.err) == (1, True)
    assert (repository.pending_ids(), list(repository.history(event="approval_failed"))) == ([proposal], [])
    cli("diff", proposal)
    assert cli("approve", "--all", "--yes").status == 0


def test_approving_many_does_not_lift_ones_own_request(cli, proposal):
    cli("request-changes", proposal, "--reason", "Never.")
    assert f"You asked for changes to {proposal}" in cli("approve", "--all", "--yes").err
    assert cli("approve", proposal).status == 0


def test_reading_a_revision_ends_the_news_and_a_comment_does_not(cli, bot, proposal):
    cli("diff", proposal)
    bot.patch("deploy", "10", "0", revises=proposal)
    cli("comment", proposal, "Any news?")
    assert "changed since you looked" in cli("pending").out
    assert "> +Wait 0 seconds." in cli("diff", proposal).out
    assert "changed since you looked" not in cli("pending").out


@pytest.mark.parametrize("was_read", [True, False])
@pytest.mark.parametrize("options", ["--stat", "--path SKILL.md", "--path SKILL.md --json"])
def test_a_diff_that_leaves_out_a_revised_file_does_not_count(cli, bot, proposal, options, was_read):
    if was_read:
        cli("diff", proposal)
    bot.write_file("deploy", SCRIPT, "echo unseen\n", revises=proposal)
    assert f"read a diff with {SCRIPT}" in cli("diff", proposal, *options.split()).err
    assert cli("approve", proposal).status == 1
    assert cli("diff", proposal, "--path", "scripts").err == ""
    assert cli("approve", proposal).status == 0


def test_a_summary_still_binds_a_decision_to_its_version(cli, repository, proposal):
    cli("diff", proposal, "--stat")
    repository.acting_as(Actor("user:bob")).amend(proposal, {SCRIPT: b"echo\n"})
    assert cli("approve", proposal).status == 1
