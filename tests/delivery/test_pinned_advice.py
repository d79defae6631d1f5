"""What `sync` and the documented hook tell someone who works in a pinned folder."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.delivery.with_git import commit_all
from tests.support import BODY, write_skill
from tests.systems import IS_WINDOWS

ROOT = Path(__file__).parents[2]
FOLDER = Path(".claude/skills")
DOCUMENT = FOLDER / "deploy/SKILL.md"


@pytest.fixture(autouse=True)
def pinned(repository):
    repository.create("deploy", BODY, approve=True)
    repository.sync(FOLDER, pin=True)


def edit():
    DOCUMENT.write_text(DOCUMENT.read_text().replace("30", "60"))


def test_the_check_follows_an_edit_to_its_rejection(cli):
    edit()
    assert "`skilltrail sync` proposes the edit of 'deploy'" in cli("sync", "--check").out
    cli("sync")
    assert "once that is decided" in cli("sync", "--check").out
    cli("--actor", "user:bob", "reject", "deploy", "--reason", "Too slow.")
    for said in (cli("sync").err, cli("sync", "--check").out):
        assert 'rejected by user:bob: "Too slow." `skilltrail sync --update` puts' in said
        assert "proposes" not in said
    assert "deploy: back at revision 1; the edited copy is in the history" in cli("sync", "--update").out


def test_an_approved_edit_needs_only_the_lock_and_a_rejected_skill_must_be_deleted(cli):
    edit()
    write_skill(FOLDER, "notes")
    cli("sync")
    cli("approve", "deploy")
    cli("reject", "notes")
    said = cli("sync", "--check").out
    assert "approved by user:ada. Run `skilltrail sync --update`, and commit the folder." in said
    assert "rejected by user:ada. Delete its folder." in said


def test_an_update_lists_what_it_changed_and_a_suspended_pin_is_no_edit(repository, cli):
    repository.create("notes", BODY, approve=True)
    repository.suspend("deploy")
    said = cli("sync", "--check").out
    assert ("sync --update" in said, "propose" in said) == (True, False)
    assert cli("sync", "--update").out.splitlines()[1:] == [
        "  deploy: taken out",
        "  notes: added at revision 1",
    ]
    repository.patch("notes", "30", "60", approve=True)
    [change] = cli("sync", "--update", "--json").json[0]["changes"]
    assert change == {"name": "notes", "before": 1, "after": 2, "replaced_edit": False, "successor": None}
    assert cli("sync", "--update").out.splitlines()[1:] == []


@pytest.mark.skipif(IS_WINDOWS, reason="The hook is started by its first line.")
def test_the_manuals_hook_checks_what_is_staged():
    commit_all(Path.cwd())
    [script] = re.findall(r"(?s)```sh\n(#!/bin/sh\n.*?)```", (ROOT / "docs/how-to/pin.md").read_text())
    hook = Path(".git/hooks/pre-commit")
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(script.replace("skilltrail sync", f"{shlex.quote(sys.executable)} -m skilltrail sync"))
    hook.chmod(0o755)

    def commit(*staged):
        subprocess.run(["git", "add", "-f", *staged], check=True)
        command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", "commit", "-m", "Change"]
        return subprocess.run(command, capture_output=True, text=True)

    approved = DOCUMENT.read_text()
    edit()
    subprocess.run(["git", "add", DOCUMENT], check=True)
    DOCUMENT.write_text(approved)
    (FOLDER / "deploy/.env").write_text("A=1")
    refused = commit(FOLDER / "deploy/.env")
    assert refused.returncode == 1
    assert "SKILL.md differs from the lock" in refused.stderr
    assert ".env is not in the lock" in refused.stderr

    subprocess.run(["git", "reset", "-q"], check=True)
    edit()
    with (FOLDER / "skilltrail.lock").open("a") as lock:
        lock.write("\n")
    assert commit(FOLDER / "skilltrail.lock").returncode == 0
