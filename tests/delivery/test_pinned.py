"""Pinned folders, with real git."""

import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from skilltrail import SkillManager, SkillRepository
from skilltrail.adapters.harnesses.hooks import handle
from skilltrail.domain.leaks import Leak
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import File, digest_of_files, tree_of
from skilltrail.projections.folders.lock import Pin, read_lock, write_lock
from tests.delivery.with_git import commit_all, git
from tests.support import BODY, files_holding, files_under, made_up_token, skilltrail, write_skill
from tests.systems import needs_posix_shell, remove_repository
from tests.team.places import environment, place_of

SKILLS = Path(".claude/skills")
LOCK = SKILLS / "skilltrail.lock"
DEPLOY = SKILLS / "deploy/SKILL.md"


@pytest.fixture
def project(repository):
    for name in ("deploy", "review"):
        repository.create(name, BODY.replace("team", f"{name} team"), approve=True)
    commit_all(".")
    repository.sync(SKILLS, pin=True)
    commit_all(".")
    return Path.cwd()


@pytest.fixture
def stranger(tmp_path, monkeypatch):
    """Moves into a new clone, on a machine with no Skilltrail home."""

    def clone(*options):
        git(tmp_path, "clone", *options, Path.cwd(), "clone")
        monkeypatch.chdir(tmp_path / "clone")
        monkeypatch.setenv("SKILLTRAIL_HOME", str(tmp_path / "no-home"))
        return tmp_path / "no-home"

    return clone


def change(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def status():
    return git(".", "status", "--porcelain", "--untracked-files=all").splitlines()


def revisions(folder=SKILLS):
    return {name: pin.revision for name, pin in read_lock(str(folder)).pins.items()}


def problems(cli):
    ran = cli("sync", "--check", "--json")
    found = {it["path"]: it["problem"] for check in ran.json for it in check["differences"]}
    assert ran.status == bool(found)
    return found


def use(name):
    event = {"hook_event_name": "PostToolUse", "tool_name": "Skill", "tool_input": {"skill": name}}
    handle("claude-code", event, partial(SkillRepository, actor="agent:claude-code"), lambda: None)


def test_a_pull_request_fails_the_check_until_its_edit_is_approved(home, tmp_path):
    origin, ada, bob = (tmp_path / name for name in ("origin", "ada", "bob"))
    with place_of("server", home) as server:

        def run(actor, folder, *arguments, machine=None):
            settings = server.settings(actor, machine or f"{actor[5:]}-home")
            return skilltrail(*arguments, cwd=folder, env=os.environ | environment(settings))

        def in_ci():
            if (tmp_path / "job").exists():
                remove_repository(tmp_path / "job")
            git(tmp_path, "clone", "--branch=faster", origin, "job")
            return run("user:ci", tmp_path / "job", "sync", "--check")

        server.token("user:ci", "reader")
        server.open("user:ada", "ada-home").approve(server.open("agent:bot").create("deploy", BODY).id)
        git(tmp_path, "init", "--bare", "--initial-branch=main", origin)
        git(tmp_path, "clone", origin, ada)
        assert run("user:ada", ada, "sync", "--to", SKILLS, "--pin").status == 0
        commit_all(ada)
        git(ada, "push", "origin", "HEAD:main")

        git(tmp_path, "clone", origin, bob)
        change(bob / DEPLOY, "30", "5")
        commit_all(bob)
        git(bob, "push", "origin", "HEAD:faster")
        red = in_ci()
        assert (red.status, f"{DEPLOY} differs from the lock." in red.out) == (1, True)

        proposed = run("user:bob", bob, "sync")
        (proposal,) = server.open("user:ada", "ada-home").pending()
        assert proposal.id in proposed.err
        assert (
            proposal.reason
            == f"Edited in a pinned folder, in commit {git(bob, 'rev-parse', 'HEAD').strip()} "
            "by Ada <ada@example.com>."
        )
        assert run("user:ada", ada, "approve", proposal.id).status == 0
        assert (git(ada, "status", "--porcelain"), git(bob, "status", "--porcelain")) == ("", "")

        assert run("user:bob", bob, "sync", "--update").status == 0
        assert git(bob, "status", "--porcelain") == f" M {LOCK.as_posix()}\n"
        commit_all(bob)
        git(bob, "push", "origin", "HEAD:faster")
        assert in_ci() == (0, f"{SKILLS}: 1 skill as in the lock, and approved.\n", "")
        assert read_lock(str(bob / SKILLS)).pins["deploy"].approved_by == ("user:ada",)
        assert not (tmp_path / "ci-home").exists()

        server.stop()
        before = files_under(bob / SKILLS)
        for command in ("--check", "--update"):
            ran = run("user:bob", bob, "sync", command)
            assert (ran.status, ran.out, ran.err.count("Error:")) == (1, "", 1)
        assert files_under(bob / SKILLS) == before
        server.start()


def test_only_an_update_moves_a_pinned_folder(cli, repository, project, tmp_path):
    assert git(".", "ls-files").split() == [
        f"{SKILLS.as_posix()}/{path}"
        for path in (".gitattributes", "deploy/SKILL.md", "review/SKILL.md", LOCK.name)
    ]
    repository.patch("deploy", "30", "60", approve=True)
    repository.create("audit", BODY, approve=True)
    for command in (["status"], ["rebuild"], ["verify"], ["sync", "--to", SKILLS], ["sync", "--check"]):
        assert (cli(*command).status, status()) == (0, [])
    assert cli("sync", "--json").json[0]["behind"] == ["audit", "deploy"]
    cli("sync", "--update")
    assert (revisions(), problems(cli)) == ({"audit": 1, "deploy": 2, "review": 1}, {})
    assert files_holding(SKILLS, "Wait 60") == ["deploy/SKILL.md"]
    cli("sync", "--to", tmp_path / "elsewhere", "--pin")
    assert (tmp_path / "elsewhere" / LOCK.name).read_bytes() == LOCK.read_bytes()


def test_a_live_folder_can_be_pinned(cli, repository):
    repository.create("deploy", BODY, approve=True)
    commit_all(".")
    cli("sync", "--to", SKILLS)
    cli("sync", "--to", SKILLS, "--pin")
    repository.patch("deploy", "30", "60", approve=True)
    assert status() == [
        f"?? {SKILLS.as_posix()}/.gitattributes",
        f"?? {DEPLOY.as_posix()}",
        f"?? {LOCK.as_posix()}",
    ]
    assert (files_holding(SKILLS, "Wait 60"), problems(cli)) == ([], {})


def test_a_live_folder_that_a_pull_pins_keeps_only_what_the_lock_names(cli, repository, tmp_path):
    for name in ("deploy", "review"):
        repository.create(name, BODY, approve=True)
    commit_all(".")
    cli("sync", "--to", SKILLS)
    git(tmp_path, "clone", Path.cwd(), "clone")
    cli("sync", "--to", tmp_path / "clone" / SKILLS, "--pin", "--skill", "deploy")
    commit_all(tmp_path / "clone")
    git(".", "pull", tmp_path / "clone")
    repository.patch("deploy", "30", "60", approve=True)
    assert (cli("sync").err, status(), problems(cli), repository.pending()) == ("", [], {}, [])
    assert files_holding(SKILLS, "Wait") == files_holding(SKILLS, "Wait 30") == ["deploy/SKILL.md"]


@needs_posix_shell
def test_the_documented_pre_commit_hook_stops_an_edit(project, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/how-to/pin.md").read_text("utf-8")
    scripts = {
        project / ".git/hooks/pre-commit": re.findall(r"```sh\n(#!.*?)```", page, re.DOTALL)[0],
        tmp_path / "skilltrail": f'#!/bin/sh\nexec "{sys.executable}" -m skilltrail "$@"\n',
    }
    for path, text in scripts.items():
        path.write_text(text)
        path.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    change(DEPLOY, "30", "5")
    git(".", "commit", "--allow-empty", "--message=Something else")
    with pytest.raises(subprocess.CalledProcessError) as refused:
        commit_all(".")
    assert f"{DEPLOY} differs from the lock" in refused.value.stderr


def test_a_branch_from_before_the_lock_is_left_alone(cli, repository, project):
    git(".", "switch", "--detach", "HEAD~")
    repository.patch("deploy", "30", "60", approve=True)
    assert ("is missing" in cli("sync").err, status()) == (True, [])


def test_a_hold_is_in_the_lock_and_lasts_until_it_is_let_go(cli, repository, project, tmp_path, monkeypatch):
    for name in ("deploy", "review"):
        repository.patch(name, "30", "60", approve=True)
    cli("sync", "--to", SKILLS, "--skill", "deploy@1")
    assert revisions() == {"deploy": 1, "review": 1}
    commit_all(".")
    git(tmp_path, "clone", project, "clone")
    monkeypatch.chdir(tmp_path / "clone")
    cli("sync", "--update")
    assert (revisions(), revisions(project / SKILLS)["review"]) == ({"deploy": 1, "review": 2}, 1)
    cli("sync", "--to", SKILLS, "--skill", "deploy@latest")
    assert (revisions(), problems(cli)) == ({"deploy": 2, "review": 2}, {})
    cli("sync", "--to", "fresh", "--skill", "deploy@1")
    assert (revisions("fresh"), files_holding("fresh", "Wait 30")) == ({"deploy": 1}, ["deploy/SKILL.md"])


@pytest.mark.parametrize("selector", ["deploy@9", "deploy@0", "deploy@x", "absent@1", "../deploy@1"])
def test_a_hold_that_cannot_be_changes_nothing(cli, project, selector):
    for folder in (SKILLS, "fresh"):
        assert cli("sync", "--to", folder, "--skill", selector).status == 1
    assert (status(), Path("fresh").exists()) == ([], False)


@pytest.mark.parametrize(
    "steps",
    [
        ("deploy", "review"),
        ("edit", "fetch"),
        ("fetch", "edit"),
        ("edit", "review"),
        ("deploy", "edit"),
        ("x", "y"),
    ],
    ids="-".join,
)
def test_two_branches_that_change_different_skills_merge(cli, repository, project, steps):
    for name in steps:
        if name in revisions():
            repository.patch(name, "30", "60", approve=True)
        else:
            repository.create(name, BODY, approve=True)
    for name in steps:
        git(".", "switch", "--create", name, "main")
        cli("sync", "--to", SKILLS, "--skill", f"{name}@latest")
        commit_all(".")
    git(".", "merge", "--no-edit", steps[0])
    assert (revisions(), problems(cli)) == ({it.name: it.revision for it in repository.active()}, {})


def test_updates_of_neighbours_merge_where_attributes_are_not_honoured(cli, repository, project):
    Path(".git/info/attributes").write_text("* merge=text\n")
    for name in ("deploy", "review"):
        repository.patch(name, "30", "60", approve=True)
        git(".", "switch", "--create", name, "main")
        cli("sync", "--to", SKILLS, "--skill", f"{name}@latest")
        commit_all(".")
    git(".", "merge", "--no-edit", "deploy")
    assert (revisions(), problems(cli)) == ({"deploy": 2, "review": 2}, {})


@pytest.mark.parametrize("has_attributes", [True, False])
def test_a_checkout_that_converts_line_endings_is_no_edit(
    cli, repository, project, stranger, home, monkeypatch, no_grace, has_attributes
):
    if not has_attributes:
        (SKILLS / ".gitattributes").unlink()
        commit_all(".")
    stranger("--config=core.autocrlf=true")
    assert (b"\r\n" in DEPLOY.read_bytes(), problems(cli)) == (not has_attributes, {})
    monkeypatch.setenv("SKILLTRAIL_HOME", str(home))
    use("deploy")
    repository.patch("deploy", "30", "60", approve=True)
    assert (cli("sync", "--update").err, cli("sync").err, problems(cli)) == ("", "", {})
    assert (repository.pending(), [it.revision for it in repository.uses()]) == ([], [1])
    assert not (home / "set-aside").exists()


def test_the_check_names_each_file_and_needs_no_store(cli, project, stranger):
    no_home = stranger()
    ran = cli("sync", "--check")
    assert (ran.status, "Approval was not checked" in ran.out) == (0, True)
    change(DEPLOY, "30", "5")
    (SKILLS / "review/SKILL.md").unlink()
    write_skill(SKILLS, "new")
    for path in ("deploy/extra.sh", "deploy/.env", "review/.env", "notes.md"):
        (SKILLS / path).write_text("Text.")
    git(".", "add", SKILLS / "review/.env")
    (SKILLS / "linked").symlink_to(project / SKILLS / "deploy")
    before = files_under(".")
    assert problems(cli) == {
        "deploy/SKILL.md": "differs from the lock",
        "review/SKILL.md": "is missing",
        **dict.fromkeys(
            ("deploy/extra.sh", "new/SKILL.md", "notes.md", "review/.env", "linked"), "is not in the lock"
        ),
    }
    assert (files_under("."), no_home.exists()) == (before, False)


def test_an_approved_ignore_file_hides_only_what_git_does_not_track(cli, repository):
    repository.import_skills(write_skill("source", "deploy", files={".gitignore": "*.log\n"}), approve=True)
    repository.sync(SKILLS, pin=True)
    commit_all(".")
    (SKILLS / "deploy/run.log").write_text("Ran.")
    assert problems(cli) == {}
    git(".", "add", "--force", SKILLS / "deploy/run.log")
    assert problems(cli) == {"deploy/run.log": "is not in the lock"}


def test_a_lock_that_was_changed_to_match_an_edit_fails_and_loses_nothing(cli, repository, project):
    change(DEPLOY, "30", "5")
    lock, files = read_lock(str(SKILLS)), {"SKILL.md": File(DEPLOY.read_bytes())}
    forged = {
        "deploy": lock.pins["deploy"]._replace(digest=digest_of_files(files), files=tree_of(files)),
        "review": lock.pins["review"]._replace(approved_by=("user:grace",)),
    }
    write_lock(str(SKILLS), lock._replace(pins=forged))
    assert problems(cli) == {
        "deploy": "is pinned at revision 1, which the store does not know as approved",
        "review": "has other approvers in the lock than in the history",
    }
    assert (cli("sync", "--update").status, files_holding(SKILLS, "Wait 5")) == (1, ["deploy/SKILL.md"])
    assert [it.name for it in repository.pending()] == ["deploy"]


@pytest.mark.parametrize("command", [["--check"], ["--update"], ["--to", SKILLS, "--pin"], []], ids=str)
@pytest.mark.parametrize("damage", ["conflict", "empty", "cut", "binary", "name", "path", "link"])
def test_a_damaged_lock_gets_one_sentence(cli, repository, project, tmp_path, command, damage):
    repository.patch("deploy", "30", "60", approve=True)
    text, lock = LOCK.read_bytes(), read_lock(str(SKILLS))
    if damage in ("name", "path"):
        name, path = ("../../outside", "SKILL.md") if damage == "name" else ("deploy", "../../../outside")
        files = {path: File(b"Mine.")}
        pin = Pin(SkillKey("user", name), 1, digest_of_files(files), (), tree_of(files))
        write_lock(str(SKILLS), lock._replace(pins={name: pin}))
    elif damage == "link":
        LOCK.symlink_to(LOCK.rename(tmp_path / "elsewhere"))
    else:
        conflict = b"<<<<<<< HEAD\n%s=======\n>>>>>>> other\n" % text
        LOCK.write_bytes({"conflict": conflict, "empty": b"", "cut": text[:-20], "binary": b"\xff\0"}[damage])
    before = files_under(".")
    ran = cli("sync", *command)
    assert (ran.status, ran.err.count("\n"), "skilltrail.lock is damaged" in ran.err) == (1, 1, True)
    assert (files_under("."), cli("status").status, cli("list").status) == (before, 0, 0)
    assert [it["name"] for it in cli("status", "--json").json["failures"]] == [LOCK.name]


def test_an_edit_stays_until_it_is_decided_and_is_proposed_once(cli, repository, project):
    change(DEPLOY, "30", "5")
    repository.patch("review", "30", "60", approve=True)
    assert (cli("sync", "--update").status, cli("sync").status) == (1, 0)
    (proposal,) = repository.pending()
    assert "not committed" in proposal.reason
    assert (revisions(), files_holding(SKILLS, "Wait 5")) == ({"deploy": 1, "review": 2}, ["deploy/SKILL.md"])
    assert [it["name"] for it in cli("status", "--json").json["unreviewed"]] == ["deploy"]
    repository.reject(proposal.id)
    cli("sync")
    assert (repository.pending(), list(problems(cli))) == ([], ["deploy/SKILL.md"])
    assert (cli("sync", "--update").status, files_holding(SKILLS, "Wait 5"), problems(cli)) == (0, [], {})


def test_an_edit_of_an_old_pin_is_merged_with_what_landed_since(cli, repository, project):
    repository.patch("deploy", "logs", "metrics", approve=True)
    change(DEPLOY, "Build", "Bake")
    cli("sync")
    repository.approve("deploy")
    cli("sync", "--update")
    assert files_holding(SKILLS, "Bake the image.\nWait 30 seconds.\nCheck the metrics") == [
        "deploy/SKILL.md"
    ]


def test_going_back_to_an_old_revision_is_an_edit(cli, repository, project):
    repository.patch("deploy", "30", "60", approve=True)
    cli("sync", "--update")
    git(".", "checkout", DEPLOY)
    cli("sync")
    assert b"Wait 30" in repository.preview("deploy").after["SKILL.md"].content


def test_a_new_skill_is_proposed_even_while_approval_is_off(cli, repository, project, monkeypatch):
    monkeypatch.setenv("SKILL_WRITE_APPROVAL", "0")
    write_skill(SKILLS, "new")
    cli("sync")
    repository.approve("new")
    cli("sync", "--update")
    assert (revisions()["new"], problems(cli)) == (1, {})


@pytest.mark.parametrize("edit", ["credential", "link", "linked folder"])
def test_an_update_leaves_what_cannot_be_proposed(cli, repository, project, tmp_path, edit):
    if edit == "credential":
        change(DEPLOY, "30", made_up_token())
    else:
        place = DEPLOY if edit == "link" else DEPLOY.parent
        place.symlink_to(place.rename(tmp_path / "outside"))
    before = DEPLOY.read_bytes()
    repository.patch("deploy", "Build", "Bake", approve=True)
    ran = cli("sync", "--update")
    assert (ran.status, "cannot be proposed" in ran.err) == (1, True)
    assert (DEPLOY.read_bytes(), revisions()["deploy"], repository.pending()) == (before, 1, [])


def test_an_archived_skill_fails_the_check_and_an_update_takes_it_out(cli, repository, project):
    (SKILLS / "review/.env").write_text("Mine.")
    cli("sync", "--to", SKILLS, "--skill", "review@1")
    repository.archive("review", approve=True)
    assert problems(cli) == {"review": "is archived"}
    cli("sync", "--update")
    assert (list(files_under(SKILLS / "review")), problems(cli)) == ([".env"], {})


def test_a_selected_skill_that_was_moved_is_followed(cli, repository, project):
    cli("sync", "--to", SKILLS, "--skill", "deploy")
    repository.move("deploy", "ship", approve=True)
    assert problems(cli) == {"deploy": "is moved to 'user/ship'"}
    cli("sync", "--update")
    assert (revisions().keys(), DEPLOY.parent.exists(), problems(cli)) == ({"ship"}, False, {})


def test_a_purge_names_a_pinned_copy_and_an_update_replaces_it(cli, repository, project, home, no_grace):
    cli("sync", "--to", SKILLS, "--skill", "deploy@1")
    (kept,) = repository.purge(Leak("the deploy team")).kept
    assert kept.startswith(f"{project / DEPLOY} has it")
    assert problems(cli) == {"deploy": "is pinned at revision 1, which was purged"}
    assert (cli("sync").status, repository.pending()) == (0, [])
    assert (cli("sync", "--update").status, problems(cli)) == (0, {})
    assert files_holding(SKILLS, "deploy team") == files_holding(home, "deploy team") == []


def test_a_use_is_recorded_with_the_pinned_revision(repository, project):
    repository.patch("deploy", "30", "60", approve=True)
    repository.rollback("deploy", approve=True)
    change(SKILLS / "review/SKILL.md", "30", "5")
    for name in ("deploy", "review"):
        use(name)
    assert {it.key.name: it.revision for it in repository.uses()} == {"deploy": 1, "review": None}


def test_a_manager_serves_a_named_folder_at_its_pins_from_the_history(repository, project, stranger, home):
    repository.patch("deploy", "30", "60", approve=True)
    no_home = stranger()
    change(DEPLOY, "30", "5")
    with SkillManager(home=home) as manager, SkillManager(home=no_home) as storeless:
        manager.discover([SKILLS])
        assert {skill.name: skill.revision for skill in manager} == {"deploy": 1, "review": 1}
        assert "Wait 30" in manager.get_instructions("deploy")
        repository.archive("review", approve=True)
        manager.reload()
        assert [skill.name for skill in manager] == ["deploy"]
        storeless.discover([SKILLS])
        assert {skill.name: skill.revision for skill in storeless} == {"deploy": None, "review": None}


def test_a_repository_that_commits_its_skills_is_adopted_in_two_commands(cli, repository, stranger):
    for name in ("deploy", "review"):
        write_skill(SKILLS, name, files={"scripts/run.sh": "true\n"})
    (SKILLS / "README.md").write_text("Our skills.")
    commit_all(".")
    cli("import", SKILLS, "--approve")
    assert cli("connect", "claude-code").err == ""
    assert status() == [f"?? {SKILLS.as_posix()}/.gitattributes", f"?? {LOCK.as_posix()}", "?? .mcp.json"]
    assert (problems(cli), repository.pending()) == ({}, [])
    commit_all(".")

    stranger()
    assert (cli("connect", "claude-code").status, status(), problems(cli)) == (0, [], {})
    refused = cli("sync", "--update")
    assert (refused.status, "another store" in refused.err, cli("pending", "--json").json) == (1, True, [])
    assert (cli("connect", "claude-code", "--undo").status, (SKILLS / "deploy").exists()) == (0, True)
    assert status() == [" D .mcp.json"]


def test_an_adopted_folder_is_no_longer_the_source_of_its_skills(cli, repository):
    for name in ("deploy", "review", "audit"):
        write_skill(SKILLS, name)
    commit_all(".")
    cli("import", SKILLS, "--approve")
    repository.patch("review", "30", "60", approve=True)
    cli("sync", "--to", SKILLS, "--pin", "--skill", "deploy", "--skill", "review")
    cli("sync", "--to", SKILLS, "--pin", "--all")
    cli("sync", "--to", SKILLS, "--skill", "deploy", "--skill", "review")
    change(DEPLOY, "30", "5")
    assert (cli("outdated", "--json").json, cli("update", "--approve").status) == ([], 0)
    assert cli("import", SKILLS, "--approve").status == 0
    assert {it.name: it.revision for it in repository.active()} == {"audit": 1, "deploy": 1, "review": 2}
    assert repository.pending() == []


def test_a_pinned_bundle_follows_its_file_at_each_update(cli, repository, project):
    (bundle := SKILLS / "bundles/ops.yaml").parent.mkdir()
    bundle.write_text("skills: [deploy]")
    cli("sync", "--to", SKILLS, "--pin", "--bundle", "ops")
    assert (revisions(), problems(cli)) == ({"deploy": 1}, {})
    bundle.write_text("skills: [review]")
    cli("sync", "--update")
    assert (revisions(), problems(cli)) == ({"review": 1}, {})
    write_skill(SKILLS / "bundles", "hidden")
    assert problems(cli) == {"bundles/hidden/SKILL.md": "is not in the lock"}


def test_adopting_changes_no_tracked_file(cli, repository):
    write_skill(SKILLS, "deploy")
    commit_all(".")
    cli("import", SKILLS, "--approve")
    repository.patch("deploy", "30", "60", approve=True)
    cli("sync", "--to", SKILLS)
    assert (revisions(), git(".", "diff"), problems(cli)) == ({"deploy": 1}, "", {})


@pytest.fixture
def installed(cli):
    """What `npx skills add` leaves, beside a skill of the project's own."""
    shared = Path(".agents/skills")
    write_skill(SKILLS, "own")
    for name in ("deploy", "review"):
        write_skill(shared, name)
        (SKILLS / name).symlink_to(f"../../{shared}/{name}")
    return shared


def test_links_that_an_installer_left_are_pinned_where_they_lead(cli, repository, installed):
    commit_all(".")
    cli("import", ".", "--approve")
    assert cli("connect", "claude-code").err == ""
    assert (revisions(installed), revisions(), problems(cli)) == ({"deploy": 1, "review": 1}, {"own": 1}, {})
    assert git(".", "diff") == ""
    use("deploy")
    assert [it.revision for it in repository.uses()] == [1]

    change(DEPLOY, "30", "5")
    assert cli("sync", "--check", "--to", SKILLS).status == 1
    cli("sync")
    repository.approve("deploy")
    repository.archive("review", approve=True)
    assert cli("sync", "--update", "--to", SKILLS).status == 0
    assert (revisions(installed), problems(cli)) == ({"deploy": 2}, {})
    assert (DEPLOY.parent.is_symlink(), (SKILLS / "review").is_symlink()) == (True, False)


def test_links_that_are_not_in_git_follow_each_approval(cli, repository, installed):
    cli("import", ".", "--approve")
    assert cli("connect", "claude-code").err == ""
    repository.patch("deploy", "30", "60", approve=True)
    assert (b"Wait 60" in DEPLOY.read_bytes(), DEPLOY.parent.is_symlink(), cli("sync").err) == (
        True,
        True,
        "",
    )
    cli("connect", "claude-code", "--undo")
    assert (cli("status", "--json").json["synced"], DEPLOY.exists()) == ([], True)


KILLED_BEFORE_REPLACING = """
import os, sys
from skilltrail import SkillRepository

sys.addaudithook(lambda event, args: event == "os.rename" and args[1].endswith(".lock") and os._exit(9))
SkillRepository().sync(sys.argv[1], update=True)
"""


def test_a_process_killed_while_it_writes_the_lock_leaves_nothing_that_fails_the_check(
    cli, repository, project
):
    repository.patch("deploy", "30", "5", approve=True)
    assert subprocess.run([sys.executable, "-c", KILLED_BEFORE_REPLACING, SKILLS]).returncode == 9
    repository.sync(SKILLS, update=True)
    assert (problems(cli), revisions()) == ({}, {"deploy": 2, "review": 1})
    assert sorted(status()) == [f" M {path.as_posix()}" for path in (DEPLOY, LOCK)]
