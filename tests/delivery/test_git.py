"""Importing through git. Every repository is a local one, and git may use no other transport."""

import shutil
import subprocess

import pytest

from skilltrail.adapters.sources.git_address import parse_git_address
from skilltrail.adapters.sources.imports import import_skills
from skilltrail.projections.entries import Selection
from tests.support import BODY, files_holding, files_under, skill_text, write_skill
from tests.systems import needs_any_file_name

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed.")


def git(folder, *arguments):
    command = ["git", "-C", folder, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, subject="Change"):
    git(folder, "add", "-A")
    git(folder, "-c", "user.name=Ada", "-c", "user.email=ada@example.com", "commit", "-m", subject)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def origin(tmp_path, monkeypatch):
    """What `acme/skills` stands for."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    folder = tmp_path / "hub/acme/skills.git"
    write_skill(folder / "skills", "deploy")
    git(folder, "init", "-b", "main")
    git(folder, "config", "--global", f"url.{(tmp_path / 'hub').as_uri()}/.insteadOf", "https://github.com/")
    commit(folder)
    return folder


def test_the_history_names_the_repository_and_the_commit(repository, origin):
    import_skills(repository, "acme/skills", approve=True)
    (entry,) = repository.trail.entries(Selection(event="imported"))
    assert entry.details["source"] == "https://github.com/acme/skills"
    assert entry.details["source_version"] == git(origin, "rev-parse", "HEAD")


def test_a_branch_a_tag_and_a_commit_can_each_be_asked_for(repository, origin):
    first = git(origin, "rev-parse", "HEAD")
    git(origin, "branch", "release/1")
    git(origin, "-c", "user.name=Ada", "-c", "user.email=ada@example.com", "tag", "-a", "v1", "-m", "One")
    write_skill(origin / "skills", "later")
    commit(origin)
    for source in (*(f"acme/skills#{ref}" for ref in ("release/1", "v1", first, first[:8])), f"{origin}#v1"):
        report = import_skills(repository, source, dry_run=True)
        assert (report.source.version, [result.name for result in report.results]) == (first, ["deploy"])


def test_the_path_of_a_bare_repository_gives_its_latest_commit(repository, origin, tmp_path):
    git(tmp_path, "clone", "--bare", origin, "bare.git")
    report = import_skills(repository, tmp_path / "bare.git")
    assert (report.source.version, report.counts()) == (git(origin, "rev-parse", "HEAD"), {"pending": 1})


def test_a_path_narrows_the_import_and_leaves_the_other_skills_be(repository, origin):
    write_skill(origin / ".claude/skills", "review")
    commit(origin)
    import_skills(repository, "acme/skills", approve=True)
    (result,) = import_skills(repository, "acme/skills/.claude/skills", approve=True).results
    assert result.place == "https://github.com/acme/skills/.claude/skills/review"
    assert len(repository.active()) == 2


def test_a_new_commit_is_proposed_and_merges_with_local_changes(repository, origin):
    import_skills(repository, "acme/skills", approve=True)
    repository.patch("deploy", "30", "60", approve=True)
    write_skill(origin / "skills", "deploy", BODY.replace("team", "owner"))
    commit(origin)
    (result,) = import_skills(repository, "https://github.com/acme/skills.git").results
    repository.approve(result.id)
    assert (
        b"Wait 60 seconds.\nCheck the logs.\nTell the owner."
        in repository.files("deploy")["SKILL.md"].content
    )


def test_bytes_and_modes_are_gits_own_and_nothing_runs(repository, origin, tmp_path, home):
    files = {"run.sh": "echo $Id$\n", "win.txt": "a\r\nb\n", "font.bin": b"\0\xff"}
    folder = write_skill(origin / "skills", "deploy", files=files)
    (folder / "run.sh").chmod(0o755)
    commit(origin)
    (origin / ".gitattributes").write_text("* text eol=crlf ident filter=trap export-ignore\n")
    git(origin, "add", ".gitattributes")
    git(origin, "-c", "user.name=Ada", "-c", "user.email=ada@example.com", "commit", "-m", "Attributes")
    trap = tmp_path / "hooks/reference-transaction"
    trap.parent.mkdir()
    trap.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    trap.chmod(0o755)
    for setting in (("core.autocrlf", "true"), ("core.hooksPath", trap.parent), ("filter.trap.smudge", trap)):
        git(origin, "config", "--global", *setting)

    import_skills(repository, f"acme/skills#{git(origin, 'rev-parse', '--short', 'HEAD')}", approve=True)

    assert files_under(home / "skills/deploy") == files_under(folder)
    assert not (tmp_path / "ran").exists()


def test_links_are_followed_inside_the_repository_only_and_submodules_never(repository, origin, tmp_path):
    (tmp_path / "private.md").write_text(skill_text("thief", "Private."))
    (origin / "shared.md").write_text(skill_text("linked"))
    for name, target in (("thief", tmp_path / "private.md"), ("linked", "../../shared.md")):
        (origin / "skills" / name).mkdir()
        (origin / "skills" / name / "SKILL.md").symlink_to(target)
    (origin / "skills/deploy/vendor").mkdir()
    module = f"160000,{git(origin, 'rev-parse', 'HEAD')},skills/deploy/vendor"
    git(origin, "update-index", "--add", "--cacheinfo", module)
    commit(origin)

    report = import_skills(repository, "acme/skills", approve=True)

    assert [skill.name for skill in repository.active()] == ["deploy", "linked"]
    assert [remark.path.partition("skills/skills/")[2] for remark in report.remarks] == [
        "deploy/vendor",
        "thief/SKILL.md",
    ]


@needs_any_file_name
def test_a_file_name_that_no_skill_may_have_stops_only_its_own_skill(repository, origin):
    write_skill(origin / "skills", "odd", files={"c:\\notes.md": "Text."})
    commit(origin)
    assert import_skills(repository, "acme/skills").counts() == {"pending": 1, "failed": 1}


def test_a_skill_at_the_top_is_named_after_the_repository(repository, origin):
    (origin / "SKILL.md").write_text("---\ndescription: Has no name.\n---\nText.\n")
    commit(origin)
    results = import_skills(repository, origin.as_uri()).results
    assert [result.name for result in results] == ["skills", "deploy"]


@pytest.mark.parametrize("login", ["ada:{}", "{}"])
def test_credentials_in_a_url_are_neither_stored_nor_shown(cli, origin, home, login):
    secret = "open" + "sesame"
    host = f"https://{login.format(secret)}@example.invalid/"
    git(origin, "config", "--global", "--add", f"url.{origin.parent.as_uri()}/.insteadOf", host)
    runs = [cli("import", host + rest, "--approve") for rest in ("skills.git", "no.git", "skills.git#no")]
    runs += [cli("import", host.replace("@", "/#@") + " x"), cli("log", "--json")]
    assert [ran.status for ran in runs] == [0, 1, 1, 1, 0]
    assert [ran for ran in runs if secret in ran.out + ran.err] == []
    assert files_holding(home, secret) == []


@pytest.mark.parametrize(
    "source", ["--upload-pack=touch {}", "ext::sh -c touch% {}", "acme/skills#--upload-pack=touch {}"]
)
def test_a_source_is_never_an_option_or_a_command(cli, origin, tmp_path, source):
    assert cli("import", "--", source.format(tmp_path / "ran")).status == 1
    assert not (tmp_path / "ran").exists()


def test_the_repository_of_a_git_hook_that_runs_the_import_is_left_alone(repository, origin, monkeypatch):
    before = files_under(origin)
    monkeypatch.setenv("GIT_DIR", str(origin / ".git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(origin))
    assert import_skills(repository, "acme/skills").counts() == {"pending": 1}
    assert files_under(origin) == before


@pytest.mark.parametrize(
    ("typed", "repository", "folder", "ref"),
    [
        ("acme/skills/a/b#v1", "https://github.com/acme/skills.git", "a/b", "v1"),
        ("github.com/acme/skills", "https://github.com/acme/skills.git", "", None),
        ("https://github.com/acme/skills/", "https://github.com/acme/skills.git", "", None),
        ("https://github.com/acme/x/blob/main/a/SKILL.md", "https://github.com/acme/x.git", "a", "main"),
        ("git@example.com:acme/x.git/a#v1", "git@example.com:acme/x.git", "a", "v1"),
        ("ssh://git@example.com:22/group/sub/x//a", "ssh://git@example.com:22/group/sub/x", "a", None),
    ],
)
def test_a_repository_can_be_named_as_people_copy_it(typed, repository, folder, ref):
    assert parse_git_address(typed)[1:4] == (repository, folder, ref)


def test_a_misspelt_local_path_is_not_looked_for_on_github():
    write_skill("skills", "deploy")
    assert [parse_git_address(path) for path in ("skills/deplyo", "./a/b", "/a/b", "C:/a")] == [None] * 4
