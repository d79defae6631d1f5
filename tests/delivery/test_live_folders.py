"""Live folders in projects that are committed, moved, copied, cloned and stashed."""

import shutil
import subprocess
from pathlib import Path

import pytest

from skilltrail import SkillManager, SkillsManager
from skilltrail.adapters.sources.imports import import_skills
from skilltrail.domain.leaks import Leak
from skilltrail.projections.folders.git import _tracked_paths
from skilltrail.service.delivery.syncing import stop_syncing, sync_skills
from skilltrail.service.upkeep.purging import purge
from skilltrail.service.upkeep.verifying import verify
from tests.delivery.with_git import commit_all, git
from tests.support import BODY, files_holding, files_under, write_skill

SKILLS = Path(".claude/skills")


@pytest.fixture
def project(repository):
    for name in ("deploy", "review"):
        repository.create(name, BODY.replace("team", f"{name} team"), approve=True)
    commit_all(".")
    sync_skills(repository, SKILLS)
    return Path.cwd()


def served(*folders, **options):
    with SkillManager(**options) as manager:
        manager.discover(folders)
        return {skill.name: skill.revision for skill in manager}


def untracked(folder="."):
    return git(folder, "ls-files", "--others", "--exclude-standard").split()


def test_a_merged_edit_to_a_tracked_skill_stays_and_is_named(cli, repository, project):
    commit_all(".", "--force", SKILLS / "deploy")
    git(".", "switch", "--create", "faster")
    write_skill(SKILLS, "deploy", "Just ship it.\n")
    commit_all(".")
    git(".", "switch", "main")
    git(".", "merge", "faster")

    assert cli("pending", "--json").out.count("skl-") == 0
    for name in ("deploy", "review"):
        repository.patch(name, "30", "60", approve=True)
    assert files_holding(SKILLS, "Wait 60") == ["review/SKILL.md"]
    assert "deploy is tracked by git" in cli("sync").err
    assert [it["name"] for it in cli("status", "--json").json["tracked"]] == ["deploy"]
    assert (verify(repository).problem, "/deploy/" in (SKILLS / ".gitignore").read_text()) == (None, False)

    repository.archive("deploy", approve=True)
    assert served() == {"review": 2}
    assert stop_syncing(repository, SKILLS).skills == ["deploy"]
    assert git(".", "status", "--porcelain", "--ignored") == ""


def test_a_tracked_skill_that_was_imported_is_not_taken_over(repository, project):
    import_skills(repository, write_skill(SKILLS, "mine"), approve=True)
    commit_all(".")
    repository.patch("mine", "30", "60", approve=True)
    assert git(".", "status", "--porcelain") == ""
    git(".", "rm", "-r", "--cached", SKILLS / "mine")
    sync_skills(repository)
    assert files_holding(SKILLS, "Wait 60") == ["mine/SKILL.md"]


def test_a_skill_that_git_no_longer_tracks_is_live_again(repository, project):
    commit_all(".", "--force", SKILLS / "deploy")
    repository.patch("deploy", "30", "60", approve=True)
    sync_skills(repository)
    git(".", "rm", "-r", "--cached", SKILLS / "deploy")
    sync_skills(repository)
    assert (files_holding(SKILLS, "Wait 60"), untracked()) == (["deploy/SKILL.md"], [])


def test_tracked_skills_are_known_in_a_linked_work_tree(repository, project, tmp_path):
    commit_all(".", "--force", SKILLS / "deploy")
    git(".", "worktree", "add", tmp_path / "linked")
    (synced,) = sync_skills(repository, tmp_path / "linked" / SKILLS)
    repository.archive("deploy", approve=True)
    assert (synced.pinned, git(tmp_path / "linked", "diff")) == (True, "")


@pytest.mark.parametrize("own_rules", [None, "untracked", "tracked"])
def test_git_ignores_what_was_written_and_nothing_else(repository, own_rules):
    skills = write_skill("odd [place]/skills", "mine").parent
    if own_rules:
        (skills / ".gitignore").write_text("*.log")
    commit_all(".", *([skills / ".gitignore"] if own_rules == "tracked" else ["--dry-run"]))
    before = git(".", "status", "--porcelain", "--untracked-files=all"), files_under(skills)
    sync_skills(repository, skills)
    for name in ("deploy", "gone"):
        repository.create(name, BODY, approve=True)
    repository.archive("gone", approve=True)
    assert git(".", "status", "--porcelain", "--untracked-files=all") == before[0]

    write_skill(skills, "gone", "Mine now.\n")
    assert "gone/SKILL.md" in git(".", "status", "--porcelain", "--untracked-files=all")
    shutil.rmtree(skills / "gone")
    stop_syncing(repository, skills)
    assert (files_under(skills), files_holding(".git/info", "Skilltrail")) == (before[1], [])


@pytest.mark.parametrize("initialised", [False, True])
def test_nothing_that_can_be_committed_holds_a_path(cli, initialised):
    cli("init") if initialised else Path(".skilltrail/skills").mkdir(parents=True)
    cli("create", "deploy", "--content", BODY, "--approve")
    cli("sync", "--to", SKILLS)
    commit_all(".")
    assert git(".", "ls-files").split() == [".skilltrail/.gitignore"] * initialised + [
        ".skilltrail/project-id"
    ]


def test_a_clone_with_committed_owner_files_can_connect(cli, project, home, tmp_path, monkeypatch):
    cli("init")
    (SKILLS / ".skilltrail-owner").write_text(f"{home}\n")
    commit_all(".", "--force")
    git(tmp_path, "clone", project, "clone")
    monkeypatch.chdir(tmp_path / "clone")
    monkeypatch.setenv("SKILLTRAIL_HOME", str(tmp_path / "colleague"))

    assert cli("connect", "claude-code", "--yes").status == 0
    cli("create", "new", "--content", BODY, "--approve")

    assert (SKILLS / "new/SKILL.md").exists()
    assert git(".", "status", "--porcelain", SKILLS, ".skilltrail") == ""


def test_git_is_not_run_while_its_index_is_unchanged(repository, project, monkeypatch):
    write_skill(SKILLS, "mine")
    commit_all(".")
    repository.check_folders()
    _tracked_paths.cache_clear()
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("git was run"))
    with SkillManager() as manager:
        manager.reload()
        manager.repository.patch("deploy", "30", "60", approve=True)
    assert files_holding(SKILLS, "Wait 60") == ["deploy/SKILL.md"]


def test_nothing_is_written_while_git_cannot_say_what_it_tracks(cli, repository, project):
    Path(".git/index").write_bytes(b"Damaged.")
    repository.patch("deploy", "30", "60", approve=True)
    assert ("git cannot say" in cli("sync").err, files_holding(SKILLS, "Wait 60")) == (True, [])


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
@pytest.mark.parametrize("folder", [SKILLS, Path("tools/agent/skills")], ids=str)
@pytest.mark.parametrize("released", [False, True])
def test_a_moved_or_copied_project_is_followed(
    cli, project, home, tmp_path, monkeypatch, relocate, folder, released
):
    cli("sync", "--to", folder)
    if released:
        (folder / ".skilltrail-owner").write_text(f"{home}\n")
        (folder / ".gitignore").unlink()
    monkeypatch.chdir(tmp_path)
    relocate(project, tmp_path / "new")
    cli("archive", "review", "--approve")

    monkeypatch.chdir(tmp_path / "new")
    cli("patch", "deploy", "30", "60", "--approve")

    assert files_holding(folder, "Wait") == files_holding(folder, "Wait 60") == ["deploy/SKILL.md"]
    assert (served(folder), untracked(), cli("status", "--json").json["pending"]) == ({"deploy": 2}, [], [])
    assert project.exists() == (relocate is shutil.copytree) == bool(files_holding(project, "Wait 60"))


def test_a_copied_projects_own_skills_follow_the_history(cli, tmp_path, monkeypatch):
    cli("init")
    cli("create", "deploy", "--content", BODY, "--approve")
    copy = shutil.copytree(Path.cwd(), tmp_path / "copy")
    cli("archive", "deploy", "--approve")
    monkeypatch.chdir(copy)
    assert (served(write_approval=False), files_holding(copy, "Wait")) == ({}, [])


def test_an_edit_in_a_copy_becomes_a_proposal(repository, project, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(project, tmp_path / "copy"))
    (SKILLS / "deploy/notes.md").write_text("Keep me.")
    repository.check_folders()
    assert "notes.md" in repository.preview("deploy").after
    assert files_holding(SKILLS, "Keep me") == []


def test_a_copy_named_from_elsewhere_is_served_from_the_history_or_not_at_all(repository, project, tmp_path):
    copy = shutil.copytree(SKILLS, tmp_path / "elsewhere/copy")
    repository.archive("review", approve=True)
    with SkillManager(home=tmp_path / "another") as stranger:
        assert (stranger.discover(copy), stranger.add_skill(copy / "review")) == (0, None)
        assert [it["path"] for it in stranger.discovery_report()["skipped"]] == [str(copy)]
    with SkillsManager(copy) as manager:
        assert [skill["name"] for skill in manager.load_metadata()] == ["deploy"]


def test_a_clone_serves_no_archived_skill_and_purge_names_its_copy(
    repository, project, tmp_path, monkeypatch
):
    commit_all(".", "--force", SKILLS / "review")
    git(tmp_path, "clone", project, "clone")
    repository.archive("review", approve=True)
    monkeypatch.chdir(tmp_path / "clone")
    assert served() == served(SKILLS) == {"deploy": 1}
    kept = purge(repository, Leak("the review team")).kept
    copies = [f"{place / SKILLS}/review/SKILL.md" for place in (project, tmp_path / "clone")]
    assert [Path(line.partition(" has it")[0]) for line in kept] == list(map(Path, copies))


def test_purge_names_a_moved_folder_and_reaches_it_from_there(repository, project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    moved = project.rename(tmp_path / "moved")
    (kept,) = purge(repository, Leak("the review team")).kept
    assert kept.startswith(f"{project / SKILLS} has moved")
    monkeypatch.chdir(moved)
    assert purge(repository, Leak("the deploy team")).kept == []
    assert (files_holding(moved, "team"), repository.pending()) == ([], [])


@pytest.mark.parametrize("command", [("stash", "--include-untracked"), ("clean", "-fd")], ids=" ".join)
def test_a_project_outlives_a_stash_and_a_clean(cli, project, command):
    cli("init")
    cli("create", "local", "--content", BODY, "--approve")
    git(".", *command)
    cli("archive", "review", "--approve")
    assert (served(), untracked()) == ({"deploy": 1, "local": 1}, [])
    if "stash" in command:
        git(".", "stash", "pop")
    assert (served(), cli("status", "--json").json["pending"]) == ({"deploy": 1, "local": 1}, [])


def test_a_folder_that_git_cleaned_away_is_ignored_again_as_it_is_written(repository, project):
    Path(".claude/settings.json").write_text("{}")
    commit_all(".")
    git(".", "clean", "-fdx")
    repository.patch("deploy", "30", "60", approve=True)
    assert (files_holding(SKILLS, "Wait 60"), untracked()) == (["deploy/SKILL.md"], [])


@pytest.mark.parametrize("parent_stays", [False, True])
def test_a_skill_that_was_archived_while_stashed_does_not_come_back(repository, project, parent_stays):
    if parent_stays:
        Path(".claude/settings.json").write_text("{}")
        commit_all(".")
    git(".", "stash", "--all")
    repository.archive("review", approve=True)
    subprocess.run(["git", "stash", "pop"], capture_output=True, check=False)  # It may find files in its way.
    assert (SKILLS / "review/SKILL.md").exists()
    assert (served(), (SKILLS / "review").exists()) == ({"deploy": 1}, False)


def test_the_last_copy_of_a_deleted_skill_is_not_taken_from_whoever_put_it_back(
    repository, project, tmp_path
):
    copy = shutil.copytree(SKILLS / "review", tmp_path / "kept")
    repository.delete("review", hard=True, approve=True)
    shutil.copytree(copy, SKILLS / "review")
    assert (served(), files_under(SKILLS / "review")) == ({"deploy": 1}, files_under(copy))


def test_a_new_skill_is_added_to_the_marker_files_without_rewriting_them(repository, project):
    files = SKILLS / ".gitignore", SKILLS / ".skilltrail-owner"
    before = [(path.stat().st_ino, path.read_text()) for path in files]
    repository.create("audit", BODY, approve=True)
    assert [(path.stat().st_ino, path.read_text()) for path in files] == [
        (inode, text + line) for (inode, text), line in zip(before, ("/audit/\n", "audit\n"), strict=True)
    ]
    assert untracked() == []
