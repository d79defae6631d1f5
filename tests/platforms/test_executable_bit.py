"""A machine whose disk has no executable bit keeps the one that the rest of the team has."""

import shutil
import zipfile
from pathlib import Path

import pytest

from skilltrail import SkillManager
from tests.delivery.with_git import commit_all, git
from tests.support import BODY, skill_text, write_skill

SCRIPT = "scripts/run.sh"
FILES = {SCRIPT: "echo 1\n", "references/notes.md": "Notes.\n"}


@pytest.fixture(autouse=True)
def without_the_bit(as_on_windows):
    as_on_windows()


@pytest.fixture
def deploy(repository):
    repository.create("deploy", BODY, approve=True)
    repository.write_file("deploy", SCRIPT, "echo 1\n", executable=True, approve=True)


def executables(repository):
    paths = repository.read_file("deploy").paths
    return [path for path in paths if repository.read_file("deploy", path).file.executable]


def packed(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, (text, mode) in {"SKILL.md": (skill_text("deploy"), 0o644), **files}.items():
            entry = zipfile.ZipInfo(f"deploy/{name}")
            entry.create_system, entry.external_attr = 3, (0o100000 | mode) << 16
            archive.writestr(entry, text)
    return path


@pytest.mark.parametrize("options", [[], ["--pin"]])
def test_a_use_of_a_synced_folder_names_its_approver(repository, deploy, cli, options):
    assert cli("sync", "--to", "skills", *options).status == 0
    folder = str(Path("skills/deploy").resolve())

    repository.record_folder_use(folder, repository.digest_of_folder(folder), None)

    (use,) = cli("uses", "--json").json
    assert (use["revision"], use["approved_by"]) == (2, ["user:ada"])


def test_an_edit_on_disk_keeps_the_bit(repository, deploy, cli):
    cli("sync", "--to", "skills")
    Path("skills/deploy", SCRIPT).write_bytes(b"echo 2\n")
    cli("sync")

    assert cli("approve", "deploy").status == 0
    assert repository.read_file("deploy", SCRIPT).file == (b"echo 2\n", True)


def test_an_export_that_is_there_already_is_no_conflict(deploy, cli):
    assert [cli("export", "deploy", "--to", "copy").status for _ in range(2)] == [0, 0]


def test_a_copy_of_an_archived_skill_is_not_served(repository, deploy, cli):
    cli("sync", "--to", "kept")
    shutil.copytree("kept/deploy", ".claude/skills/deploy")
    repository.archive("deploy", approve=True)

    with SkillManager() as manager:
        manager.discover()
        assert manager.skill_names == []


def test_an_archive_says_which_files_are_executable(repository):
    for mode, expected in ((0o755, [SCRIPT]), (0o644, [])):
        source = packed("deploy.zip", {SCRIPT: ("echo 1\n", mode), "references/a.md": ("A.\n", 0o644)})
        repository.import_skills(source, approve=True)
        assert executables(repository) == expected


@pytest.mark.parametrize("source", ["{}", "{}#v1"], ids=["checkout", "tag"])
def test_git_says_which_files_are_executable(repository, tmp_path, source):
    write_skill(tmp_path / "repo/skills", "deploy", files=FILES)
    commit_all(tmp_path / "repo")
    git(tmp_path / "repo", "update-index", "--chmod=+x", f"skills/deploy/{SCRIPT}")
    git(tmp_path / "repo", "commit", "--message=Make it executable")
    git(tmp_path / "repo", "tag", "v1")

    repository.import_skills(source.format(tmp_path / "repo"), approve=True)

    assert executables(repository) == [SCRIPT]


def test_a_plain_folder_takes_no_bit_away(repository, deploy):
    repository.import_skills(write_skill("upstream", "deploy", files=FILES), approve=True)
    repository.approve("deploy")

    assert repository.read_file("deploy", "references/notes.md").file.content == b"Notes.\n"
    assert executables(repository) == [SCRIPT]
