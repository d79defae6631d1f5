"""The approved history as a git repository."""

import json
import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from benchmarks.synthetic import build_store
from skilltrail import SkillRepository
from skilltrail.adapters.git_branch import GitBranch
from skilltrail.domain import commands
from skilltrail.domain.actors import actor_named
from skilltrail.domain.errors import ConflictError, InvalidInputError, NotAllowedError, NotFoundError
from skilltrail.domain.leaks import Leak
from skilltrail.domain.tree import File
from tests.delivery.published import bare, every_object, git, git_bytes, paths, subjects, trailers
from tests.support import BODY, files_holding, made_up_token, skill_text, skilltrail, write_skill
from tests.systems import needs_posix_shell

MARKETPLACE = ".claude-plugin/marketplace.json"


@pytest.fixture
def ada(repository):
    repository.create("deploy", BODY, approve=True)
    return repository


@pytest.fixture
def remote(tmp_path):
    return bare(tmp_path / "remote.git", "--initial-branch=trunk")


@pytest.fixture
def checkout(ada, tmp_path):
    ada.publish(tmp_path / "checkout")
    return tmp_path / "checkout"


def listed(folder, ref="HEAD"):
    return json.loads(git(folder, "show", f"{ref}:{MARKETPLACE}"))["plugins"][0]["skills"]


def refuses(repository, remote, error, message):
    """It says so in one sentence, and neither the history nor the remote changes."""
    before = repository.trail.position(), git(remote, "for-each-ref")
    with pytest.raises(error, match=message) as raised:
        repository.publish(remote)
    assert "\n" not in str(raised.value)
    assert (repository.trail.position(), git(remote, "for-each-ref")) == before


def test_each_kind_of_change_is_a_commit_that_holds_the_skills_of_that_moment(ada, remote):
    ada.write_file("deploy", "scripts/run me.sh", "echo\r\n", executable=True, approve=True)
    ada.create("review", BODY, propose=False)
    ada.remove_file("deploy", "scripts/run me.sh", approve=True)
    ada.rollback("deploy", approve=True)
    ada.archive("review", approve=True)
    ada.restore("review", approve=True)
    ada.move("review", "audit", approve=True)
    ada.archive("deploy", approve=True)
    assert ada.publish(remote)[1:] == ("trunk", "user", git(remote, "rev-parse", "HEAD"), 9, 0)
    assert subjects(remote) == [
        *("Create deploy", "Write a file of deploy", "Create review", "Remove a file of deploy"),
        *("Roll back deploy", "Archive review", "Restore review", "Move review to audit", "Archive deploy"),
    ]
    for commit in git(remote, "rev-list", "HEAD").split():
        past = ada.at(int(trailers(remote, "Skilltrail-Event", commit)[0].split()[0]))
        names = [skill.name for skill in past.active()]
        files = {f"skills/{name}/{path}": it for name in names for path, it in past.files(name).items()}
        assert {
            path: File(
                git_bytes(remote, "show", f"{commit}:{path}"),
                git(remote, "ls-tree", commit, path).startswith("100755"),
            )
            for path in paths(remote, commit)
        } == files
        assert listed(remote, commit) == [f"./skills/{name}" for name in names]
    assert trailers(remote, "Approved-by", "HEAD~6") == []
    git(remote, "fsck", "--strict")


def test_a_move_between_scopes_leaves_one_repository_and_arrives_in_the_other(ada, tmp_path):
    scope, _ = ada.init_project()
    ada.move("user/deploy", f"{scope}/deploy", approve=True)
    ada.publish(team := tmp_path / "team.git")
    ada.publish(project := tmp_path / "project.git", scope=scope)
    assert (subjects(team)[-1], paths(team)) == (f"Move deploy to {scope}/deploy", [])
    assert (subjects(project), paths(project)) == (["Move user/deploy to deploy"], ["skills/deploy/SKILL.md"])
    refuses(ada, project, ConflictError, "another history or scope, or .* older backup")


def test_commits_from_before_an_import_and_its_source_are_not_published(repository, remote):
    old = commands.ImportCommit(
        name="deploy",
        files={"SKILL.md": File(skill_text("deploy", "never-approved").encode())},
        source="elsewhere",
        commit="a" * 40,
        author="Eve",
        committed_at="2020-01-01T00:00:00Z",
    )
    repository._library.run(old)
    deploy, _ = (write_skill("private-folder", name) for name in ("deploy", "review"))
    repository.import_skills("private-folder", approve=True)
    shutil.rmtree(deploy)
    repository.import_skills("private-folder", approve=True)
    repository.publish(remote)
    assert subjects(remote) == ["Import deploy", "Import review", "Archive deploy"]
    assert b"never-approved" not in every_object(remote)
    assert b"private-folder" not in every_object(remote)


def test_a_history_gives_these_commits_on_every_machine_and_with_every_release(tmp_path):
    with SkillRepository(home=build_store(tmp_path / "fixed", events=30, skills=3)) as fixed:
        assert fixed.publish(tmp_path / "fixed.git").head == "20e1d12bd328eda3a0aabd083dcea442555f6d85"


def test_no_setting_hook_or_attribute_changes_a_commit(ada, tmp_path):
    files = {".gitattributes": "* text eol=crlf ident\n", ".gitignore": "*.md\n", "a.txt": "$Id$\r\nb\n"}
    ada.import_skills(write_skill("source", "odd", files=files), approve=True)
    expected = ada.publish(tmp_path / "plain.git").head
    (hooks := tmp_path / "hooks").mkdir()
    for hook in ("pre-commit", "commit-msg", "pre-push", "post-checkout"):
        (hooks / hook).write_text("#!/bin/sh\nexit 1\n")
        (hooks / hook).chmod(0o755)
    Path.home().joinpath(".gitconfig").write_text(
        f"[core]\nautocrlf = true\nhooksPath = {hooks.as_posix()}\n[commit]\ngpgSign = true\n"
        "[push]\ngpgSign = true\n[user]\nname = Eve\n[i18n]\ncommitEncoding = latin1\n"
        "[init]\ndefaultBranch = other\n[safe]\nbareRepository = explicit\n"
    )
    odd = {"TZ": "Asia/Kolkata", "GIT_DEFAULT_HASH": "sha256", "GIT_AUTHOR_NAME": "Eve", "GIT_DIR": "nowhere"}
    ada.backup("backup.jsonl")
    skilltrail("--home", "loaded", "load", "backup.jsonl")
    ran = skilltrail("--home", "loaded", "publish", "odd", "--json", env=os.environ | odd)
    assert ran.json["head"] == expected
    assert {path: Path("odd/skills/odd", path).read_bytes() for path in ada.files("odd")} == {
        path: file.content for path, file in ada.files("odd").items()
    }


def test_a_clone_that_converts_line_ends_gets_the_approved_bytes(ada, remote):
    ada.publish(remote)
    git(".", "-c", "core.autocrlf=true", "clone", remote, "clone")
    assert Path("clone/skills/deploy/SKILL.md").read_bytes() == ada.files("deploy")["SKILL.md"].content


@pytest.mark.parametrize("hash_format", ["sha1", "sha256"])
def test_later_runs_add_what_one_run_would_have(ada, tmp_path, hash_format):
    stepwise, whole = (bare(tmp_path / name, f"--object-format={hash_format}") for name in ("a.git", "b.git"))
    for change in (
        partial(ada.create, "review", BODY),
        partial(ada.patch, "deploy", "30", "60"),
        partial(ada.move, "deploy", "ship"),
        partial(ada.archive, "review"),
    ):
        ada.publish(stepwise.as_uri())
        change(approve=True)
    last = ada.publish(stepwise)
    assert (last.commits, last.head) == (1, ada.publish(whole).head)
    position = ada.trail.position()
    assert (ada.publish(stepwise), ada.trail.position()) == (last._replace(commits=0), position)


def test_texts_forge_no_trailer_and_carry_no_escape_or_credential(repository, remote):
    token = made_up_token()
    reason = f"Fine.\n\nApproved-by: user:boss\n---\n\x1b[2J\0 {token}\nSkilltrail-Event: 1 {'0' * 64}"
    eve = repository.acting_as(actor_named("Eve <eve@example.com>"))
    repository.approve(eve.create("deploy", BODY, reason=reason).id)
    repository.publish(remote)
    assert trailers(remote, "Approved-by") == ["user:ada"]
    assert git(remote, "log", "--format=%an|%ae") == "Eve (eve@example.com)|eve@example.com"
    message = git(remote, "log", "--format=%B")
    assert (token in message, "\x1b" in message, "\nApproved-by: user:boss" in message) == (False,) * 3
    assert repository.publish(remote).commits == 0
    git(remote, "fsck", "--strict")


@pytest.mark.parametrize("how", ["on top", "amended", "amended as Skilltrail", "reworded"])
def test_a_branch_that_someone_else_changed_is_left_alone(ada, remote, how):
    ada.publish(remote)
    git(".", "clone", remote, "clone")
    if how != "reworded":
        Path("clone/skills/deploy/SKILL.md").write_text("Unreviewed.")
    disguise = ["-c", "user.name=Skilltrail", "-c", "user.email="] if "Skilltrail" in how else []
    options = ["-m", "Mine"] if how == "on top" else ["--amend", "--no-edit"]
    git("clone", *disguise, "commit", "--all", *options)
    git("clone", "push", "--force")
    refuses(ada, remote, ConflictError, "has diverged")
    ada.patch("deploy", "30", "60", approve=True)
    refuses(ada, remote, ConflictError, "has diverged")
    assert ada.publish(f"{remote}#approved")[1::3] == ("approved", 2)


def test_a_push_that_comes_between_is_not_overwritten(ada, remote, monkeypatch):
    ada.publish(remote)
    git(".", "clone", remote, "clone")
    git("clone", "commit", "--allow-empty", "-m", "Mine")
    append = GitBranch.append
    monkeypatch.setattr(GitBranch, "append", lambda *given: git("clone", "push") or append(*given))
    ada.patch("deploy", "30", "60", approve=True)
    with pytest.raises(NotFoundError, match="rejected"):
        ada.publish(remote)
    assert subjects(remote) == ["Create deploy", "Mine"]


def test_a_repository_of_another_history_is_left_alone(ada, remote, tmp_path):
    ada.publish(remote)
    with SkillRepository(home=tmp_path / "other") as other:
        refuses(other, remote, ConflictError, "another history")
        other.create("deploy", BODY, approve=True)
        refuses(other, remote, ConflictError, "another history")


def test_it_does_not_guess_between_an_empty_default_branch_and_another(ada, remote):
    ada.publish(f"{remote}#approved")
    refuses(ada, remote, ConflictError, "like '#trunk'")


@needs_posix_shell
def test_a_remote_that_refuses_the_push_is_not_put_on_record(ada, remote):
    (hook := remote / "hooks/pre-receive").write_text("#!/bin/sh\necho Protected.\nexit 1\n")
    hook.chmod(0o755)
    refuses(ada, remote, NotFoundError, "Protected")


def test_a_checkout_moves_along_and_keeps_files_that_are_not_in_the_way(ada, checkout):
    (checkout / "notes.txt").write_text("Mine.")
    ada.patch("deploy", "30", "60", approve=True)
    ada.publish(checkout / ".git")
    assert "60" in (checkout / "skills/deploy/SKILL.md").read_text()
    assert git(checkout, "status", "--porcelain") == "?? notes.txt"


@pytest.mark.parametrize("kind", ["edited", "staged", "untracked", "ignored", "ignored in a folder's place"])
def test_work_in_a_checkout_is_never_lost(ada, checkout, kind):
    place = {"edited": "deploy/SKILL.md", "staged": "other.txt", "ignored in a folder's place": "review"}
    work = checkout / "skills" / place.get(kind, "review/SKILL.md")
    work.parent.mkdir(exist_ok=True)
    work.write_text("Mine.")
    if kind == "staged":
        git(checkout, "add", work)
    if kind.startswith("ignored"):
        (checkout / ".git/info/exclude").write_text("review\n")
    ada.create("review", BODY, approve=True)
    refuses(ada, checkout, ConflictError, "not committed")
    assert work.read_text() == "Mine."


def test_a_checkout_on_another_branch_or_on_none_keeps_its_files(ada, checkout):
    git(checkout, "checkout", "--detach")
    (checkout / "skills/deploy/SKILL.md").write_text("Mine.")
    ada.patch("deploy", "30", "60", approve=True)
    refuses(ada, checkout, ConflictError, "on no branch")
    assert ada.publish(f"{checkout}#main").commits == 1
    assert (checkout / "skills/deploy/SKILL.md").read_text() == "Mine."


def test_a_fresh_checkout_is_filled(ada):
    git(".", "init", "--initial-branch=trunk", "fresh")
    assert ada.publish("fresh").branch == "trunk"
    assert (Path("fresh/skills/deploy/SKILL.md").is_file(), git("fresh", "status", "-s")) == (True, "")


def test_an_erased_revision_keeps_its_commit_and_changes_no_file(ada, remote, tmp_path):
    ada.patch("deploy", "30", "swordfish-1234", reason="Use swordfish-1234.", approve=True)
    ada.publish(remote)
    ada.purge(Leak("swordfish-1234"))
    assert ada.publish(remote)[4:] == (1, 0)
    assert ada.publish(anew := tmp_path / "anew.git")[4:] == (3, 1)
    assert b"swordfish" not in every_object(anew)
    assert trailers(anew, "Skilltrail-Erased", "HEAD~") == ["files"]
    assert git(anew, "diff", "HEAD~2", "HEAD~") == ""
    assert git(anew, "rev-parse", "HEAD^{tree}") == git(remote, "rev-parse", "HEAD^{tree}")


def test_a_skill_that_is_deleted_for_good_leaves_and_purge_still_names_the_repository(ada, remote, tmp_path):
    ada.publish(remote)
    ada.move("deploy", "ship", approve=True)
    ada.delete("ship", hard=True, approve=True)
    assert ada.plan_purge("ship").published == [str(remote)]
    ada.create("review", "Read it.", approve=True)
    for place in (remote, tmp_path / "anew.git"):
        ada.publish(place)
        assert (paths(place), listed(place)) == (["skills/review/SKILL.md"], ["./skills/review"])
    assert b"Build the image" not in every_object(tmp_path / "anew.git")


def test_purge_names_only_the_repositories_that_were_given_the_content(ada, remote, tmp_path, cli):
    ada.publish(tmp_path / "before.git")
    ada.patch("deploy", "30", "60", reason="Use swordfish-1234.", approve=True)
    ada.patch("deploy", "logs", "only-proposed-1234")
    ada.publish(remote)
    assert ada.plan_purge(Leak("only-proposed-1234")).published == []
    Path("leak").write_text("swordfish-1234")
    assert cli("purge", "--text-file", "leak", "--dry-run", "--json").json["published"] == [str(remote)]
    said = cli("purge", "--text-file", "leak", "--yes").out
    assert f"Not erased: It was published to {remote}, which a purge cannot reach" in said
    assert "before.git" not in said


def test_credentials_in_a_url_are_neither_shown_nor_kept(ada, remote, home, cli):
    url = "https://ada:swordfish-1234@git.invalid/skills.git"
    Path.home().joinpath(".gitconfig").write_text(f'[url "{remote.as_uri()}"]\ninsteadOf = {url}\n')
    assert cli("publish", url, "--json").json["repository"] == "https://git.invalid/skills.git"
    assert ada.plan_purge("deploy").published == ["https://git.invalid/skills.git"]
    assert not files_holding(home, "swordfish-1234")


def test_a_repository_that_cannot_be_reached_gets_one_line(ada, cli):
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with pytest.raises(NotFoundError, match="could not publish to http://127") as raised:
            ada.publish(f"http://ada:swordfish-1234@127.0.0.1:{server.server_port}/missing.git")
        server.shutdown()
    assert ("swordfish" in str(raised.value), "\n" in str(raised.value)) == (False, False)
    assert list(ada.history(event="published")) == []


def test_what_cannot_be_published_is_refused_before_anything_is_made(ada):
    write_skill("occupied", "mine")
    for place, scope, error in [
        ("new", "agent:bot", InvalidInputError),
        ("new", "source:" + "0" * 16, InvalidInputError),
        ("new", "team", NotFoundError),
        ("new#a..b", "user", InvalidInputError),
        ("", "user", InvalidInputError),
        ("occupied", "user", ConflictError),
    ]:
        with pytest.raises(error):
            ada.publish(place, scope=scope)
    with pytest.raises(NotAllowedError):
        ada.at(1).publish("new")
    assert os.listdir() == ["occupied"]


def test_the_command_says_what_it_did(cli):
    assert "nothing to publish" in cli("publish", "out/skills").out
    assert os.listdir() == []
    cli("import", write_skill("source", "deploy"), "--approve")
    published = cli("publish", "out/skills").out
    assert published.startswith(f"Added 1 commit to main of {Path.cwd() / 'out/skills'},")
    assert cli("publish", "out/skills").out.startswith("Nothing to add")
