"""Output that must lead its reader to the next step."""

from pathlib import Path

import pytest

from tests.delivery.with_git import commit_all, git
from tests.support import write_skill
from tests.systems import IS_WINDOWS


def test_the_diff_of_a_stale_proposal_shows_its_conflicts_and_not_the_whole_file(repository, cli):
    repository.create("deploy", "".join(f"Step {number}.\n" for number in range(100)), approve=True)
    stale = repository.patch("deploy", "Step 50.", "Mine.").id
    repository.patch("deploy", "Step 50.", "Theirs.", approve=True)
    conflicts = cli("diff", stale).out.partition("Conflicts in SKILL.md\n")[2].partition("\n\n")[0]
    place, *lines = conflicts.splitlines()
    document = repository.files("deploy")["SKILL.md"].content.decode().splitlines()
    assert place == f"@@ line {document.index('Step 47.') + 1} @@"
    assert lines[2:9] == [
        "Step 49.",
        "<<<<<<< current",
        "Theirs.",
        "=======",
        "Mine.",
        ">>>>>>> proposed",
        "Step 51.",
    ]
    assert len(lines) == 11


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("policy approvals Deploy* 2", "a glob such as 'deploy-*'"),
        ("policy lock user/deploy", "a glob such as 'deploy-*'"),
        ("policy owners ^deploy user:ada", "a glob such as 'deploy-*'"),
        ("policy require * Tests", "like 'unit-tests'"),
    ],
)
def test_a_bad_pattern_or_name_of_a_check_is_refused_in_words(cli, command, said):
    ran = cli(*command.split())
    assert (ran.status, said in ran.err, "[a-z" in ran.err) == (1, True, False)


def test_a_repository_on_this_machine_is_shown_by_its_real_path(cli, tmp_path):
    write_skill(tmp_path / "up", "deploy")
    commit_all(tmp_path / "up")
    git(tmp_path, "clone", "-q", "--bare", "up", "up.git")
    cli("import", tmp_path / "up.git", "--approve")
    write_skill(tmp_path / "up", "deploy", "New.")
    commit_all(tmp_path / "up")
    git(tmp_path / "up", "push", "-q", "../up.git", "HEAD")
    [row] = cli("outdated", "--json").json
    assert (row["status"], row["source"]) == ("changed", Path(tmp_path, "up.git").resolve().as_uri())


def test_a_name_with_two_proposals_is_refused_with_what_each_is(repository, cli):
    repository.create("deploy", "Wait.", approve=True)
    patch, promotion = repository.patch("deploy", "Wait", "Go"), repository.promote("deploy", "production")
    choices = f"{patch.id} (patch, by user:ada), {promotion.id} (promote in production, by user:ada)"
    assert choices in cli("approve", "deploy").err


@pytest.mark.skipif(IS_WINDOWS, reason="No such file can be made there.")
def test_lint_warns_of_names_that_windows_reserves(cli):
    said = cli("lint", write_skill(".", "con", files={"references/aux.md": "", "assets/a:b.txt": ""})).out
    for name in ("folder called 'con'", "file called 'references/aux.md'", "file called 'assets/a:b.txt'"):
        assert f"Windows cannot have a {name}" in said


def test_a_resumption_behind_a_rollback_is_not_ready_and_then_only_stale(repository, cli):
    repository.create("deploy", "Wait.", approve=True)
    repository.patch("deploy", "Wait", "Go", approve=True)
    repository.suspend("deploy")
    rollback, resumption = repository.rollback("deploy").id, repository.resume("deploy").id
    assert f"after {rollback}" in cli("pending").out.splitlines()[2]
    repository.approve(rollback)
    said = cli("diff", resumption).out
    assert ("Stale" in said, "has not changed" in said) == (True, False)
    repository.reject(resumption)
    assert "gets it back with `skilltrail sync --update`" in cli("resume", "deploy", "--approve").out
