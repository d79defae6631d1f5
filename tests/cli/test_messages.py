"""Output that must lead its reader to the next step."""

from pathlib import Path

import pytest

from tests.delivery.with_git import commit_all, git
from tests.support import write_skill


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
