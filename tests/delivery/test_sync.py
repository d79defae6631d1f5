import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from skilltrail import SkillManager, SkillRepository
from skilltrail.adapters.sources.imports import import_skills
from skilltrail.domain.errors import ConflictError
from skilltrail.service.delivery.syncing import stop_syncing, sync_skills
from tests.support import BODY, files_holding, files_under, write_skill


@pytest.fixture
def target(repository):
    for name in ("deploy", "review"):
        repository.create(name, BODY, approve=True)
    return Path(".claude/skills").resolve()


def skills_in(folder):
    return sorted(path.parent.name for path in folder.glob("*/SKILL.md"))


def write_bundle(home, *names):
    (home / "skills/bundles").mkdir(exist_ok=True)
    (home / "skills/bundles/ops.yaml").write_text(f"skills: [{', '.join(names)}]\n")


def test_a_folder_gets_what_is_approved_and_nothing_that_is_pending(cli, repository, target):
    repository.create("draft", BODY)
    repository.patch("deploy", "30", "60")
    cli("sync", "--to", target)
    assert (skills_in(target), files_holding(target, "Wait 60")) == (["deploy", "review"], [])


def test_a_decision_made_anywhere_reaches_the_folder_at_once(cli, repository, target, monkeypatch, tmp_path):
    sync_skills(repository, target)
    monkeypatch.chdir(tmp_path)
    cli("patch", "deploy", "30", "60", "--approve")
    cli("archive", "review", "--approve")
    assert (skills_in(target), files_holding(target, "Wait 60")) == (["deploy"], ["deploy/SKILL.md"])


def test_someone_elses_folders_are_reported_and_never_touched(cli, target):
    write_skill(target, "deploy", "Mine.\n")
    write_skill(target, "other")
    (target / "review").write_text("A file.")
    before = files_under(target)
    ran = cli("sync", "--to", target)
    cli("archive", "deploy", "--approve")
    cli("sync", "--remove", "--to", target)
    assert (ran.status, ran.err.count("someone else's"), files_under(target)) == (0, 2, before)


def test_a_linked_folder_is_never_written_through_though_its_bytes_are_equal(repository, target, tmp_path):
    original = write_skill(tmp_path / "theirs", "linked")
    import_skills(repository, original, approve=True)
    target.mkdir(parents=True)
    (target / "linked").symlink_to(original)
    sync_skills(repository, target)
    repository.patch("linked", "30", "60", approve=True)
    assert files_holding(original, "Wait 60") == []


def test_a_folder_equal_to_a_revision_is_taken_over_and_outlives_the_syncing(repository, target):
    import_skills(repository, write_skill(target, "mine"), approve=True)
    sync_skills(repository, target)
    repository.patch("mine", "30", "60", approve=True)
    stop_syncing(repository, target)
    assert list(files_under(target)) == files_holding(target, "Wait 60") == ["mine/SKILL.md"]


def test_an_edit_there_becomes_a_proposal_whose_approval_reaches_every_copy(cli, repository, target, home):
    sync_skills(repository, target)
    document = target / "deploy/SKILL.md"
    document.write_text(document.read_text().replace("30", "60"))
    assert "it waits for review" in cli("sync").err
    assert files_holding(target, "Wait 60") == []
    repository.approve("deploy")
    assert (
        files_holding(target, "Wait 60") == files_holding(home / "skills", "Wait 60") == ["deploy/SKILL.md"]
    )


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems allow no such name.")
def test_a_file_whose_name_is_not_unicode_is_set_aside(repository, target):
    sync_skills(repository, target)
    (target / "deploy/caf\udce9.txt").write_text("Text.")
    assert [notice.kind for notice in sync_skills(repository)[0].notices] == ["set_aside"]


def test_stopping_saves_an_edit_first_and_leaves_nothing_behind(repository, target, anywhere, no_grace):
    sync_skills(repository, anywhere)
    (anywhere / "deploy/notes.md").write_text("Keep me.")
    stop_syncing(repository, anywhere)
    repository.approve("deploy")
    assert (anywhere.exists(), "notes.md" in repository.files("deploy")) == (False, True)


def test_a_deleted_folder_is_written_again_but_a_deleted_project_is_not(repository, target):
    sync_skills(repository, target)
    shutil.rmtree(target)
    assert sync_skills(repository)[0].skills == skills_in(target) == ["deploy", "review"]
    shutil.rmtree(target.parent)
    repository.patch("deploy", "30", "60", approve=True)
    assert (sync_skills(repository)[0].is_kept, target.parent.exists()) == (False, False)


def test_the_folder_of_a_bundle_follows_the_bundle(cli, repository, target, home):
    write_bundle(home, "deploy")
    cli("sync", "--to", target, "--bundle", "ops")
    assert skills_in(target) == ["deploy"]
    write_bundle(home, "deploy", "new")
    repository.create("new", BODY, approve=True)
    assert skills_in(target) == ["deploy", "new"]
    write_bundle(home, "review", "absent")
    assert ("not approved: absent" in cli("sync").err, skills_in(target)) == (True, ["review"])
    (home / "skills/bundles/ops.yaml").unlink()
    cli("sync", "--to", target)
    assert skills_in(target) == ["review"]
    cli("sync", "--to", target, "--all")
    assert skills_in(target) == ["deploy", "new", "review"]


def test_an_unknown_bundle_changes_nothing(cli, target):
    assert (cli("sync", "--to", target, "--bundle", "ops").status, target.exists()) == (1, False)


def test_a_folder_is_bound_to_the_store_that_wrote_it(repository, target, home, tmp_path):
    sync_skills(repository, target)
    repository.close()
    with SkillRepository(home=shutil.copytree(home, tmp_path / "copy")) as copy:
        copy.patch("deploy", "30", "60", approve=True)
        with pytest.raises(ConflictError, match="kept by the store"):
            sync_skills(copy, target)
    assert files_holding(target, "Wait 60") == []


def test_a_folder_stays_with_a_home_that_has_moved(repository, target, home, tmp_path):
    sync_skills(repository, target)
    repository.close()
    with SkillRepository(home=home.rename(tmp_path / "moved")) as moved:
        moved.patch("deploy", "30", "60", approve=True)
    assert files_holding(target, "Wait 60") == ["deploy/SKILL.md"]


def test_one_folder_under_two_names_is_one_target(repository, target):
    sync_skills(repository, target)
    Path("alias").symlink_to(target)
    sync_skills(repository, "alias")
    assert len(sync_skills(repository)) == 1


@pytest.mark.parametrize("inner", ["skills", "skills/deploy", "skills/deploy/more"])
def test_the_library_itself_cannot_be_a_target(cli, target, home, inner):
    before = files_under(home / "skills")
    assert (cli("sync", "--to", home / inner).status, files_under(home / "skills")) == (1, before)


def test_copies_come_back_neither_as_source_skills_nor_as_imports(repository, target):
    sync_skills(repository, target)
    repository.patch("deploy", "30", "60", approve=True)
    assert repository._library.discovery.look_in(str(target)) == {}
    assert import_skills(repository, target, approve=True).counts() == {"unchanged": 2}
    with SkillManager() as manager:
        manager.discover([str(target)])
        manager.archive_skill("deploy", propose=False)
        assert manager.skill_names == ["review"]


def test_a_projects_skills_reach_its_own_folder_and_not_the_personal_one(cli, repository, target):
    personal = Path.home() / ".claude/skills"
    cli("sync", "--to", target)
    cli("init")
    cli("sync", "--to", personal)
    cli("create", "local", "--content", BODY, "--approve")
    assert ("local" in skills_in(target), "local" in skills_in(personal)) == (True, False)


@pytest.mark.skipif(sys.platform == "win32", reason="It is stopped by a signal.")
def test_watching_catches_an_edit_and_ends_quietly(repository, target):
    command = [sys.executable, "-m", "skilltrail", "sync", "--to", target, "--watch"]
    # A test run in the background ignores Ctrl-C, and would hand that down.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    watcher = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, before)
    with watcher:
        try:
            assert "Watching" in watcher.stderr.readline()
            (target / "deploy/notes.md").touch()
            assert "edited on disk" in watcher.stderr.readline()
            watcher.send_signal(signal.SIGINT)
            assert watcher.communicate(timeout=30)[1] == ""
        finally:
            watcher.kill()
    assert [proposal.actor for proposal in repository.pending()] == ["disk"]
