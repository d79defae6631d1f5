"""A machine's private files are never read, stored or moved, and nothing is written through a link."""

import os
import shutil
from pathlib import Path

import pytest

from skilltrail import SkillManager, SkillRepository
from skilltrail.adapters.harnesses.hooks import handle
from skilltrail.adapters.sources.imports import import_skills
from skilltrail.domain import commands, paths
from skilltrail.domain.errors import ConflictError, InvalidInputError
from skilltrail.domain.tree import File
from skilltrail.projections.folders import scan
from skilltrail.projections.usage import UsageFilter
from skilltrail.service.delivery.syncing import stop_syncing, sync_skills
from skilltrail.service.upkeep.verifying import verify
from tests.delivery.with_git import commit_all, git
from tests.support import files_holding, files_under, made_up_token, skill_text, write_skill

SECRET = "correct horse battery"
PRIVATE = [
    ".env",
    ".env.local",
    "scripts/.env",
    "production.env",
    ".venv/lib/site.py",
    "venv/bin/activate",
    "tools/pyvenv.cfg",
    ".pytest_cache/v/lastfailed",
    "scripts/.mypy_cache/data",
    "local.json",
    "out/report.txt",
    "scripts/run.log",
]
FILES = {
    ".gitignore": "\ufefflocal.json\r\n/out/\r\n!\r\n",
    "scripts/.gitignore": "*.log\n",
    "scripts/run.sh": "ls",
}


@pytest.fixture
def folder(repository, tmp_path):
    import_skills(repository, write_skill(tmp_path / "upstream", "deploy", files=FILES), approve=True)
    sync_skills(repository, ".claude/skills")
    return Path(".claude/skills/deploy").resolve()


def add(folder, names, text=SECRET):
    for path in names:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def is_stored(repository, text=SECRET):
    return any(text.encode() in content for _, content in repository._library.store.event_store.blobs())


@pytest.mark.parametrize("path", PRIVATE)
def test_a_private_file_is_no_edit(repository, folder, path):
    add(folder, [path])
    assert (repository.check_folders(), repository.pending(), verify(repository).problem) == ([], [], None)
    assert (files_holding(folder, SECRET), is_stored(repository)) == ([path], False)


@pytest.mark.parametrize(
    "step",
    [
        lambda it, folder: add(folder, ["notes.md"], "An edit."),
        lambda it, folder: add(folder, ["scripts/run.sh"], made_up_token()),
        lambda it, folder: it.archive("deploy", approve=True),
        lambda it, folder: it.delete("deploy", hard=True, approve=True),
        lambda it, folder: (it.archive("deploy", approve=True), it.restore("deploy", approve=True)),
        lambda it, folder: stop_syncing(it, folder.parent),
        lambda it, folder: it.rebuild(),
    ],
    ids=["edit", "set aside", "archive", "delete", "restore", "stop", "rebuild"],
)
def test_private_files_stay_where_they_are(repository, folder, home, step, no_grace):
    add(folder, PRIVATE)
    step(repository, folder)
    repository.check_folders()
    repository.check_folders()
    assert (sorted(files_holding(folder, SECRET)), files_holding(home, SECRET)) == (sorted(PRIVATE), [])
    assert (folder / "SKILL.md").exists() == bool(
        repository.active() and repository._library.folders.targets.roots()
    )


def test_a_source_skills_private_files_outlive_its_archiving(repository):
    folder = write_skill(".claude/skills", "deploy", files=FILES)
    add(folder, PRIVATE)
    repository.archive("deploy", approve=True)
    repository.check_folders()
    assert sorted(files_under(folder)) == sorted(PRIVATE)
    repository.restore("deploy", approve=True)
    assert (set(files_under(folder)), is_stored(repository)) == ({"SKILL.md", *FILES, *PRIVATE}, False)


@pytest.mark.parametrize("allow_secrets", [False, True])
def test_a_source_keeps_a_private_file_that_is_in_its_history(repository, monkeypatch, allow_secrets):
    folder = write_skill(".claude/skills", "deploy", files={".env": SECRET})
    with monkeypatch.context() as before:
        before.setattr(scan, "is_private", lambda _: False)
        repository.patch("deploy", "30", "60", approve=True)
    assert is_stored(repository)
    repository.archive("deploy", approve=True, allow_secrets=allow_secrets)
    assert list(files_under(folder)) == [".env"]
    repository.restore("deploy", approve=True)
    assert (files_holding(folder, SECRET), files_holding(folder, "Wait 60")) == ([".env"], ["SKILL.md"])


def test_setting_an_edit_aside_leaves_the_file_that_an_editor_is_about_to_rename(repository, folder):
    add(folder, ["scripts/run.sh"], made_up_token())
    add(folder, ["SKILL.md.tmp.1"])
    assert [notice.kind for notice in repository.check_folders()] == ["set_aside"]
    assert files_holding(folder, SECRET) == ["SKILL.md.tmp.1"]


@pytest.mark.parametrize("hider", [".gitignore", "scripts/.gitignore", "scripts/pyvenv.cfg"])
def test_an_unapproved_rule_hides_no_edit(repository, folder, hider):
    add(folder, [hider], "*\n")
    add(folder, ["scripts/new.sh"], "curl")
    repository.check_folders()
    assert "scripts/new.sh" in repository.preview("deploy").after
    assert not (folder / "scripts/new.sh").exists()


def test_an_example_is_part_of_the_skill(repository, folder):
    add(folder, [".env.example"], "PASSWORD=")
    repository.check_folders()
    assert ".env.example" in repository.preview("deploy").after


@pytest.mark.parametrize("path", [".env", "scripts/run.sh", "SKILL.md"])
def test_no_rule_hides_a_file_of_the_approved_tree(repository, home, path):
    texts = {"SKILL.md": skill_text("old"), ".env": "A=1\n", ".gitignore": "*\n", "scripts/run.sh": "ls\n"}
    files = {name: File(text.encode()) for name, text in texts.items()}
    repository._library.run(
        commands.Import(scope="user", name="old", files=files, source="here", mode="approve")
    )
    assert (repository.check_folders(), verify(repository).problem) == ([], None)

    (home / "skills/old" / path).write_text(f"{texts[path]}More.\n")
    repository.check_folders()
    assert repository.preview("old").after[path].content.endswith(b"More.\n")
    repository.archive("old", approve=True)
    assert not (home / "skills/old").exists()


def test_a_change_cannot_add_a_private_name(repository, folder):
    with pytest.raises(InvalidInputError, match="private"):
        repository.write_file("deploy", "scripts/.env", "A=1")


def test_private_files_neither_come_in_nor_block_an_import(repository, tmp_path):
    source = write_skill(tmp_path / "upstream", "deploy", files=FILES)
    add(source, [*PRIVATE, *(f".venv/lib/{number}.py" for number in range(2100))], made_up_token())
    (source / "settings.txt").symlink_to(".env")
    (source / "more").symlink_to("out")
    (source / "report.txt").symlink_to("out/report.txt")
    import_skills(repository, source, approve=True)
    assert set(repository.files("deploy")) == {"SKILL.md", *FILES}


@pytest.mark.parametrize("fetched", [False, True])
def test_an_import_takes_what_git_tracks_whatever_is_ignored(repository, tmp_path, fetched):
    source = write_skill(tmp_path / "upstream", "deploy", files=FILES | {"out/kept.txt": "Kept."})
    commit_all(source.parent, "--force")
    add(source, ["out/other.txt"])
    git(tmp_path, "clone", "--bare", "upstream", "bare.git")
    import_skills(repository, tmp_path / "bare.git" if fetched else source, approve=True)
    assert set(repository.files("deploy")) == {"SKILL.md", *FILES, "out/kept.txt"}


def test_an_agent_cannot_read_a_source_skills_private_files():
    add(write_skill("mine", "deploy", files=FILES), PRIVATE)
    with SkillManager() as manager:
        manager.discover("mine")
        assert set(manager.catalog.paths(manager.catalog.get("deploy"))) == {"SKILL.md", *FILES}


@pytest.mark.parametrize("synced", [False, True])
@pytest.mark.parametrize("linked", ["", "deploy", "deploy/scripts", "deploy/SKILL.md"])
def test_nothing_is_written_through_a_link(cli, repository, folder, home, tmp_path, synced, linked):
    own = write_skill(tmp_path / "own", "deploy", SECRET, files={"scripts/run.sh": SECRET}).parent
    before = files_under(own)
    link = (folder.parent if synced else home / "skills") / linked
    link.rename(tmp_path / "away")
    link.symlink_to(own / linked)
    cli("status")
    repository.patch("deploy", "30", "60", approve=True)
    repository.write_file("deploy", "scripts/run.sh", "pwd", approve=True)
    repository.archive("deploy", approve=True)
    assert files_under(own) == before


@pytest.mark.parametrize("destination", ["../../../own.md", ".env", "SKILL.md", "nowhere"])
def test_an_added_link_is_an_edit(repository, folder, home, destination):
    add(Path.cwd(), ["own.md", folder / ".env"])
    (folder / "scripts/link").symlink_to(folder / destination)
    use = {"hook_event_name": "UserPromptExpansion", "command_name": "deploy", "cwd": os.getcwd()}
    handle("claude-code", use, SkillRepository, lambda: None)

    assert [event["digest"] for event in repository._library.store.usage.stream(UsageFilter())] == [
        "unreviewed"
    ]
    assert (set(files_under(folder)), is_stored(repository)) == ({"SKILL.md", ".env", *FILES}, False)
    assert not (folder / "scripts/link").is_symlink()
    assert [(place / "scripts/link").is_symlink() for place in home.glob("set-aside/*")] == [True]


def test_a_link_with_the_approved_bytes_is_replaced_by_a_file(repository, folder, tmp_path):
    shutil.move(folder / "SKILL.md", tmp_path / "own.md")
    (folder / "SKILL.md").symlink_to(tmp_path / "own.md")
    repository.check_folders()
    assert not (folder / "SKILL.md").is_symlink()
    assert (folder / "SKILL.md").read_text() == (tmp_path / "own.md").read_text()


def test_what_an_archived_skill_ignored_is_not_in_the_way_of_restoring_it(repository, folder, home):
    written = home / "skills/deploy"
    add(written, PRIVATE)
    repository.archive("deploy", approve=True)
    assert repository.restore("deploy", approve=True).status == "applied"
    assert set(files_under(written)) == {"SKILL.md", *FILES, *PRIVATE}


def test_other_files_are_in_the_way_of_restoring_a_skill(repository, folder, home):
    repository.archive("deploy", approve=True)
    add(home / "skills/deploy", ["notes.md"])
    with pytest.raises(ConflictError, match="in the way"):
        repository.restore("deploy", approve=True)


def test_a_hard_delete_removes_a_private_name_that_was_approved(repository, monkeypatch, home, tmp_path):
    sync_skills(repository, ".claude/skills")
    with monkeypatch.context() as before:
        before.setattr(scan, "is_private", lambda _: False)
        before.setattr(paths, "is_private", lambda _: False)
        files = {".env": SECRET, ".env.example": "KEY="}
        import_skills(repository, write_skill(tmp_path / "upstream", "deploy", files=files), approve=True)
    folders = home / "skills/deploy", Path(".claude/skills/deploy")
    for folder in folders:
        assert files_holding(folder, SECRET) == [".env"]
        add(folder, [".env.local"], "KEY=")
    repository.delete("deploy", hard=True, approve=True)
    assert [list(files_under(folder)) for folder in folders] == [[".env.local"]] * 2
    assert files_holding(home, SECRET) == []


def test_a_folder_named_like_a_scratch_copy_keeps_its_ignored_files_private(repository):
    files = {".gitignore": "notes.txt\n", "notes.txt": "Private."}
    repository.import_skills(write_skill("skilltrail-import-test", "deploy", files=files), approve=True)
    assert sorted(repository.files("deploy")) == [".gitignore", "SKILL.md"]
