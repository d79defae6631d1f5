"""Commits from before a skill came here are facts to read, and never approvals."""

import pytest

from skilltrail import SkillError, SkillRepository
from skilltrail.domain import commands
from skilltrail.domain.tree import File
from tests.support import skill_text

TEXTS = ["One.\n", "One.\nTwo.\n", "One.\nTwo.\nThree.\n"]


def files(text):
    return {"SKILL.md": File(skill_text("deploy", text).encode())}


def commit(repository, number, text=None):
    command = commands.ImportCommit(
        name="deploy",
        files=files(text or TEXTS[number]),
        source="up",
        commit=str(number) * 40,
        author=f"Author {number}",
        committed_at=f"2020-01-0{number + 1}T00:00:00Z",
        reason=f"Subject {number}",
    )
    return repository._library.run(command)


@pytest.fixture
def past(repository):
    for number in range(3):
        commit(repository, number)
    return repository._library.run(commands.Import(name="deploy", files=files(TEXTS[2]), source="up"))


def test_commits_make_nothing_live_and_the_approved_tip_keeps_its_number(repository, past):
    assert repository.active() == []
    assert repository.approve(past.id).revision == 3
    assert repository.patch("deploy", "Three", "3", approve=True).revision == 4


def test_blame_log_and_diff_show_commits_without_approvers(repository, past, cli):
    repository.approve(past.id)
    lines = {line["text"]: line for line in cli("blame", "deploy", "--json").json}
    assert [lines[text]["commit"][0] for text in ("One.", "Two.", "Three.")] == ["0", "1", "2"]
    assert (lines["Two."]["commit_author"], lines["Two."]["timestamp"][:10]) == ("Author 1", "2020-01-02")
    assert (lines["Two."]["approved_by"], lines["Two."]["proposed_by"]) == ([], None)
    assert "git 1111111 Author 1" in cli("blame", "deploy").out
    assert "(1111111 by Author 1, 2020-01-02)" in cli("log", "deploy").out
    assert "\n One.\n+Two.\n" in cli("log", "deploy", "-p").out
    assert "\n One.\n+Two.\n" in cli("diff", "deploy@1", "deploy@2").out
    assert cli("verify").status == 0


def test_only_a_person_can_go_back_to_a_commit_and_only_through_the_gate(repository, past):
    repository.approve(past.id)
    with pytest.raises(SkillError, match="no earlier step"):
        repository.rollback("deploy")
    with SkillRepository(actor="agent:bot") as bot:
        for attempt in (lambda: bot.rollback("deploy", to=1), lambda: bot.files("deploy", 1)):
            with pytest.raises(SkillError, match="deploy@1 is a commit from git"):
                attempt()
        assert {bot.diff_of(entry) for entry in bot.history(event="commit_imported")} == {"[withheld]\n"}
    assert repository.rollback("deploy", to=1).status == "pending"


def test_a_commit_counts_once_and_cannot_be_slipped_in_later(repository, past):
    assert [commit(repository, 0).status, commit(repository, 3, TEXTS[2]).status] == ["unchanged"] * 2
    repository.approve(past.id)
    with pytest.raises(SkillError, match="has a history here already"):
        commit(repository, 4, "Forged.")


def test_a_namesake_from_another_source_inherits_no_blame(repository, past):
    other = repository._library.run(commands.Import(name="deploy", files=files("One.\n"), source="other"))
    repository.approve(other.id)
    assert {line.entry.event for line in repository.blame("deploy")} == {"imported"}
