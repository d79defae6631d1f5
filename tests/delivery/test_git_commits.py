"""What git says happened in a source between two commits, and repositories of both hash formats."""

import shutil
from pathlib import Path

import pytest

from skilltrail.adapters.sources.source import open_source
from skilltrail.adapters.sources.source_history import SourceChanges
from tests.delivery.test_git import commit, git
from tests.support import write_skill
from tests.systems import remove_repository

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed.")


@pytest.fixture
def origin(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    folder = tmp_path / "origin"
    write_skill(folder / "skills", "deploy")
    git(folder, "init", "-b", "main")
    return folder


@pytest.mark.parametrize("default", ["sha1", "sha256"])
@pytest.mark.parametrize("hash_format", ["sha1", "sha256"])
def test_either_hash_format_imports_whatever_the_default(
    repository, origin, monkeypatch, hash_format, default
):
    remove_repository(origin / ".git")
    git(origin, "init", f"--object-format={hash_format}")
    first = commit(origin)
    write_skill(origin / "skills", "later")
    second = commit(origin)
    monkeypatch.setenv("GIT_DEFAULT_HASH", default)
    for ref, version in (("", second), (f"#{first}", first), (f"#{first[:9]}", first)):
        assert repository.import_skills(origin.as_uri() + ref, dry_run=True).source.version == version


@pytest.mark.parametrize("kind", ["url", "bare", "checkout"])
def test_subjects_and_renames_follow_a_folder_through_its_moves(origin, kind):
    first = commit(origin)
    git(origin, "mv", "skills/deploy", "skills/ship")
    commit(origin, "Rename \x1b[2J it")
    write_skill(origin / "skills", "other", "Something else entirely.\n")
    commit(origin, "Add another")
    write_skill(origin / "skills", "ship", "All new.\n" * 30)
    commit(origin, "Rewrite it")
    git(origin, "mv", "skills/ship", "launch")
    commit(origin, "Move it")
    git(origin, "clone", "--bare", ".", "../bare.git")
    source = {"url": origin.as_uri(), "bare": origin.parent / "bare.git", "checkout": origin}[kind]
    with open_source(source) as opened:
        changes = SourceChanges(opened, first)
        assert changes.renames() == {str(Path(opened.top, "skills/deploy")): str(Path(opened.top, "launch"))}
        assert changes.subjects(f"{opened.top}/launch") == ["Move it", "Rewrite it", "Rename <U+001B>[2J it"]
        assert changes.subjects(opened.top, 2) == ["Move it", "Rewrite it"]


def test_a_shared_licence_makes_no_rename(origin):
    write_skill(origin / "skills", "deploy", files={"LICENSE": "Free for all.\n"})
    first = commit(origin)
    shutil.rmtree(origin / "skills/deploy")
    write_skill(origin / "skills", "paint", "Mix the colours.\n" * 30, files={"LICENSE": "Free for all.\n"})
    commit(origin)
    with open_source(origin.as_uri()) as opened:
        assert SourceChanges(opened, first).renames() == {}


@pytest.mark.parametrize("earlier", ["0123456789" * 4, "--all", "sha256:ab", None])
def test_a_commit_that_is_gone_tells_nothing(origin, earlier):
    commit(origin)
    with open_source(origin.as_uri()) as opened:
        changes = SourceChanges(opened, earlier)
        assert (changes.subjects(opened.top), changes.renames()) == ([], {})
