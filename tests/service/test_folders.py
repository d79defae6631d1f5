"""The skill folders follow the history, and lose nothing that people put there."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from skilltrail import SkillManager, SkillRepository
from skilltrail.domain.errors import NotAllowedError, StaleError
from skilltrail.projections.entries import Selection
from skilltrail.projections.folders import atomic
from skilltrail.projections.views import TABLES
from skilltrail.service.folder_sync import FolderSync
from tests.support import BODY, files_holding, files_under, made_up_token, write_skill
from tests.systems import needs_permissions


@pytest.fixture
def document(repository, home):
    repository.create("deploy", BODY, approve=True)
    return home / "skills/deploy/SKILL.md"


def rewrite(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def project(tmp_path, name):
    (tmp_path / name / ".skilltrail/skills").mkdir(parents=True)
    return tmp_path / name


def test_an_edit_on_disk_becomes_a_proposal_and_the_approved_bytes_come_back(repository, document, caplog):
    approved = document.read_bytes()
    rewrite(document, "30", "60")
    repository.check_folders()

    (proposal,) = repository.pending()
    assert (proposal.actor, document.read_bytes()) == ("disk", approved)
    assert f"skilltrail diff {proposal.id}" in caplog.text
    repository.approve(proposal.id)
    assert "60" in document.read_text()


def test_an_edit_is_seen_with_its_modification_time_put_back(repository, document):
    repository.check_folders()
    status = document.stat()
    rewrite(document, "30", "60")
    os.utime(document, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert [notice.kind for notice in repository.check_folders()] == ["edited"]


def test_an_edit_that_holds_an_older_supersedes_it_and_neither_counts_against_the_cap(monkeypatch, document):
    monkeypatch.setenv("SKILL_MAX_PENDING", "0")
    with SkillRepository() as repository:
        for added in ("Or 60.", "Or 60.\nOr 90."):
            rewrite(document, "the team.\n", f"the team.\n{added}\n")
            repository.check_folders()
        assert b"90" in repository.preview("deploy").after["SKILL.md"].content


def test_added_and_removed_files_are_edits_too(repository, document):
    repository.write_file("deploy", "scripts/old.sh", "old", approve=True)
    atomic.remove_tree(repository._library.workspace.home + "/" + atomic.WORK_FOLDER)
    (document.parent / "scripts/old.sh").unlink()
    (document.parent / "notes.md").write_text("new")
    (document.parent / ".SKILL.md.swp").write_text("an editor's")
    repository.check_folders()

    assert set(files_under(document.parent)) == {"SKILL.md", "scripts/old.sh", ".SKILL.md.swp"}
    repository.approve("deploy")
    assert set(repository.files("deploy")) == {"SKILL.md", "notes.md"}


def test_with_approval_off_an_edit_becomes_a_revision(document):
    rewrite(document, "30", "60")
    with SkillRepository(False) as repository:
        repository.check_folders()
        assert (repository.find("deploy").revision, repository.pending()) == (2, [])
    assert "60" in document.read_text()


def test_an_approval_saves_an_edit_that_nobody_has_noticed(repository, document):
    proposal = repository.patch("deploy", "team", "owner")
    rewrite(document, "30", "60")
    repository.approve(proposal.id)
    repository.approve("deploy")
    assert "Wait 60 seconds.\nCheck the logs.\nTell the owner." in document.read_text()


@pytest.mark.parametrize(
    "addition", [made_up_token().encode(), b"x" * 200_000, b"x" * 2_000_000, b"\xff"], ids=len
)
def test_an_edit_that_cannot_be_a_proposal_is_set_aside(repository, document, home, addition):
    approved = document.read_bytes()
    document.write_bytes(approved + addition)

    (notice,) = repository.check_folders()

    (place,) = (home / "set-aside").iterdir()
    assert str(place) in notice.message
    assert (place / "SKILL.md").read_bytes() == approved + addition
    assert (document.read_bytes(), repository.pending()) == (approved, [])


def test_a_write_through_a_file_that_was_still_open_is_not_lost(repository, document, monkeypatch):
    with document.open("a") as editor:
        repository.patch("deploy", "30", "60", approve=True)
        editor.write("A late line.\n")
    monkeypatch.setattr(atomic, "GRACE_SECONDS", 0)
    repository.check_folders()
    repository.approve("deploy")
    assert "Wait 60 seconds." in document.read_text()
    assert document.read_text().endswith("A late line.\n")


def test_a_deleted_folder_is_written_again(repository, document):
    shutil.rmtree(document.parent)
    repository.check_folders()
    assert (document.exists(), repository.pending()) == (True, [])


def test_nothing_is_written_through_a_link_that_leaves_the_skill(repository, document, tmp_path):
    (tmp_path / "outside").mkdir()
    (document.parent / "scripts").symlink_to(tmp_path / "outside")
    repository.write_file("deploy", "scripts/run.sh", "text", approve=True)
    assert files_under(tmp_path / "outside") == {}


def test_the_next_open_finishes_what_a_crash_left(repository, document, monkeypatch):
    with monkeypatch.context() as crash:
        crash.setattr(FolderSync, "catch_up", lambda _: [])
        repository.patch("deploy", "30", "60", approve=True)
    assert "30" in document.read_text()
    SkillRepository().close()
    assert "60" in document.read_text()


def test_rebuild_gives_the_same_bytes_once_views_and_folders_are_deleted(repository, document, home):
    repository.write_file("deploy", "scripts/run.sh", b"\0\xff", executable=True, approve=True)
    repository.create("gone", BODY, approve=True)
    repository.archive("gone", approve=True)
    repository.patch("deploy", "30", "60")

    def state(it):
        return (
            files_under(home / "skills"),
            it.active(),
            it.archived(),
            it.pending(),
            it.trail.entries(Selection()),
        )

    before = state(repository)
    shutil.rmtree(home / "skills")
    with closing(sqlite3.connect(home / "history.db")) as database:
        database.executescript("".join(f"DROP TABLE {table};" for table in TABLES))

    with SkillRepository() as reopened:
        reopened.rebuild()
        assert state(reopened) == before


def test_a_proposal_lands_in_the_project_that_it_came_from(tmp_path, monkeypatch, repository):
    one, other = project(tmp_path, "one"), project(tmp_path, "other")
    for place in (other, one):
        monkeypatch.chdir(place)
        repository.create("deploy", BODY, approve=True)
    proposal = repository.patch("deploy", "30", "60")

    monkeypatch.chdir(other)
    with SkillRepository() as elsewhere:
        elsewhere.approve(proposal.id)

    assert files_holding(one, "Wait 60") == [".skilltrail/skills/deploy/SKILL.md"]
    assert files_holding(other, "Wait 60") == []


def test_a_project_survives_a_move(tmp_path, monkeypatch, repository):
    monkeypatch.chdir(project(tmp_path, "old"))
    repository.create("deploy", BODY, approve=True)
    monkeypatch.chdir(tmp_path)  # Windows renames no folder that a process is in.
    monkeypatch.chdir((tmp_path / "old").rename(tmp_path / "new"))

    repository.patch("deploy", "30", "60", approve=True)

    assert files_holding(tmp_path / "new", "Wait 60")
    assert not (tmp_path / "old").exists()


def test_a_projects_skills_are_in_reach_below_it_but_new_ones_are_not_written_there(
    tmp_path, monkeypatch, repository
):
    monkeypatch.chdir(project(tmp_path, "one"))
    repository.create("deploy", BODY, approve=True)
    Path("src").mkdir()
    monkeypatch.chdir("src")
    assert repository.create("mine", BODY, approve=True).scope == "user"
    assert [skill.name for skill in repository.active()] == ["deploy", "mine"]


def test_a_second_store_gets_a_folder_of_its_own(tmp_path, monkeypatch, repository):
    monkeypatch.chdir(project(tmp_path, "one"))
    first = repository.create("deploy", BODY, approve=True)
    with SkillRepository(home=tmp_path / "second") as second:
        second.create("other", BODY, approve=True)
    assert sorted(os.listdir(Path(repository.folder_of(first.key)).parent)) == [".gitignore", "deploy"]


def test_a_store_in_memory_touches_neither_the_home_nor_the_project(tmp_path, monkeypatch, home):
    monkeypatch.chdir(project(tmp_path, "one"))
    with SkillRepository(store=":memory:") as repository:
        created = repository.create("deploy", BODY, approve=True)
        assert Path(repository.folder_of(created.key), "SKILL.md").exists()
    assert (home.exists(), files_under(tmp_path / "one")) == (False, {})


def test_a_copied_home_writes_only_to_itself(repository, document, home, tmp_path):
    repository.close()
    shutil.copytree(home, tmp_path / "copy")
    with SkillRepository(home=tmp_path / "copy") as copy:
        copy.patch("deploy", "30", "60", approve=True)
    assert "30" in document.read_text()
    assert "60" in (tmp_path / "copy/skills/deploy/SKILL.md").read_text()


@needs_permissions
def test_a_source_skill_gets_a_baseline_and_is_changed_in_place(repository):
    document = write_skill(".claude/skills", "deploy") / "SKILL.md"
    document.chmod(0o600)
    proposal = repository.patch("deploy", "30", "60")
    assert "30" in document.read_text()

    repository.approve(proposal.id)

    assert ("60" in document.read_text(), document.stat().st_mode & 0o777) == (True, 0o600)
    assert [(e.event, e.actor) for e in repository.trail.entries(Selection())][:2] == [
        ("imported", "disk"),
        ("proposed", "user:ada"),
    ]


def test_an_edit_to_a_source_skill_stays_and_outranks_an_older_proposal(repository):
    document = write_skill(".claude/skills", "deploy") / "SKILL.md"
    proposal = repository.patch("deploy", "30", "60")
    rewrite(document, "30", "45")
    with pytest.raises(StaleError):
        repository.approve(proposal.id)
    assert "45" in document.read_text()


@pytest.mark.parametrize("linked", ["deploy", "deploy/SKILL.md"])
def test_a_link_to_a_source_skill_is_never_replaced(repository, tmp_path, linked):
    real = write_skill(tmp_path / "real", "deploy")
    link = Path(".claude/skills", linked)
    link.parent.mkdir(parents=True)
    link.symlink_to(tmp_path / "real" / linked)
    repository.patch("deploy", "30", "60", approve=True)
    assert (link.is_symlink(), files_holding(real, "Wait 60")) == (True, ["SKILL.md"])


def test_an_archived_source_skill_is_restored_where_it_was():
    folder = write_skill(".claude/skills", "deploy", files={"docs/more.md": "More."})
    before = files_under(folder)
    with SkillManager(write_approval=False) as manager:
        manager.discover()
        manager.archive_skill("deploy")
        assert (folder.exists(), "deploy" in manager, manager.list_archived_skills()) == (
            False,
            False,
            ["deploy"],
        )
        manager.restore_skill("deploy")
        assert (files_under(folder), "deploy" in manager) == (before, True)


def test_an_ancestors_folder_is_read_only(repository, tmp_path):
    write_skill(tmp_path / ".claude/skills", "deploy")
    with pytest.raises(NotAllowedError, match="read-only"):
        repository.patch("deploy", "30", "60")


def test_a_skill_put_in_a_write_path_names_who_saw_it(repository, home):
    write_skill(home / "skills", "dropped")
    repository.check_folders()
    (proposal,) = repository.pending()
    assert (proposal.actor, proposal.action, proposal.seen_by) == ("disk", "import", repository.actor.name)
