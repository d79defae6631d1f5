"""Claude Code's hooks, with events as version 2.1 sends them."""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from skilltrail import SkillRepository
from skilltrail.adapters.harnesses.hooks import handle
from skilltrail.domain.commands import Import
from skilltrail.domain.tree import File
from skilltrail.service.folder_sync import FolderSync
from tests.support import BODY, files_holding, skill_text, skilltrail, write_skill

USE = {"hook_event_name": "PostToolUse", "tool_name": "Skill", "tool_input": {"skill": "deploy"}}
TYPED = {"hook_event_name": "UserPromptExpansion", "command_name": "deploy"}
needs_a_shell = pytest.mark.skipif(sys.platform == "win32", reason="The hook's command is for a POSIX shell.")


@pytest.fixture(autouse=True)
def deploy(cli, repository):
    repository.create("deploy", BODY, approve=True)
    cli("connect", "claude-code")
    return repository.patch("deploy", "30", "60", approve=True)


def send(event):
    handle(
        "claude-code",
        {"session_id": "s1", **event},
        partial(SkillRepository, actor="agent:claude-code"),
        lambda: None,
    )


def run_hook(text):
    """As Claude Code does: through a shell, until its output is closed."""
    (group,) = json.loads(Path(".claude/settings.local.json").read_text())["hooks"]["PostToolUse"]
    done = subprocess.run(
        group["hooks"][0]["command"], shell=True, input=text, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def uses(repository):
    events = repository._library.store.usage.read()
    return [(it["revision"], it["digest"]) for it in events if it["type"] == "skill:invoked"]


@pytest.mark.parametrize("event", [USE, TYPED])
def test_a_use_names_the_revision_the_agent_and_the_session(repository, deploy, event):
    send(event)
    (use,) = repository._library.store.usage.read()
    assert (use["revision"], use["digest"]) == (2, deploy.digest)
    assert (use["agent"], use["run_id"]) == ("agent:claude-code", "s1")


def test_a_folder_that_is_behind_the_history_counts_as_the_revision_that_it_held(
    repository, deploy, monkeypatch
):
    with monkeypatch.context() as crash:
        crash.setattr(FolderSync, "catch_up", lambda _: [])
        repository.patch("deploy", "60", "90", approve=True)
    send(USE)
    assert uses(repository) == [(2, deploy.digest)]


def test_an_edited_folder_is_unreviewed_and_the_edit_becomes_a_proposal(repository, deploy):
    Path(".claude/skills/deploy/notes.md").write_text("Skip the tests.")
    send(USE)
    send(USE)
    assert uses(repository) == [(None, "unreviewed"), (2, deploy.digest)]
    assert [proposal.actor for proposal in repository.pending()] == ["disk"]


@pytest.mark.parametrize("path", [".env", "build/out.txt"])
def test_an_approved_file_with_a_private_or_ignored_name_is_part_of_the_revision(repository, path):
    texts = {"SKILL.md": skill_text("old"), ".gitignore": "build/\n*.log\n", path: "A=1\n"}
    files = {name: File(text.encode()) for name, text in texts.items()}
    landed = repository._library.run(
        Import(scope="user", name="old", files=files, source="here", mode="approve")
    )
    Path(".claude/skills/old/run.log").write_text("This machine's own.")
    send(TYPED | {"command_name": "old"})
    Path(".claude/skills/old", path).write_text("A=2\n")
    send(TYPED | {"command_name": "old"})
    assert uses(repository) == [(1, landed.digest), (None, "unreviewed")]


def test_a_personal_skill_that_hides_the_approved_one_is_not_taken_for_it(repository):
    write_skill(Path.home() / ".claude/skills", "deploy", "Mine.\n")
    send(USE)
    assert uses(repository) == [(None, "unreviewed")]


@pytest.mark.parametrize("name", ["plugin:deploy", "init", "../skills/deploy", ""])
def test_what_is_no_skill_folder_is_not_recorded(repository, name):
    send(TYPED | {"command_name": name})
    assert uses(repository) == []


@pytest.fixture
def stop(tmp_path):
    call = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "ls"}}
    rows = [
        ("user", "List the files."),
        ("assistant", [call]),
        ("user", [{"type": "tool_result", "tool_use_id": "t1", "content": "a"}]),
    ]
    lines = (
        json.dumps({"type": r, "uuid": f"u{n}", "message": {"content": c}}) for n, (r, c) in enumerate(rows)
    )
    (tmp_path / "session.jsonl").write_text("\n".join(lines))
    return {"hook_event_name": "Stop", "transcript_path": str(tmp_path / "session.jsonl")}


def recorded_tasks(repository):
    """Waits for the hook's own process."""
    deadline = time.monotonic() + 30
    while not (events := repository._library.store.usage.read()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return [event.get("task") for event in events]


@needs_a_shell
@pytest.mark.parametrize(
    ("connections", "task"),
    [([[]], None), ([["--record-prompts"]], "List the files."), ([["--record-prompts"], []], None)],
)
def test_a_prompt_is_kept_only_if_the_last_connect_asked(cli, repository, home, stop, connections, task):
    for options in connections:
        said = cli("connect", "claude-code", *options).out
    assert ("No prompt text is kept" in said, f"on this machine, in {home}" in said) == (not task, True)
    assert run_hook(json.dumps(stop)) == (0, "")
    assert recorded_tasks(repository) == [task]
    assert bool(files_holding(home, "List the files")) == bool(task)


def test_a_hook_that_names_python_itself_keeps_no_prompt(repository, stop):
    skilltrail("hook", "claude-code", input=json.dumps(stop))
    assert recorded_tasks(repository) == [None]


@pytest.mark.parametrize(("options", "task"), [([], None), (["--record-prompts"], "List the files.")])
def test_observe_keeps_a_prompt_only_if_asked(cli, repository, stop, options, task):
    cli("observe", stop["transcript_path"], *options)
    assert recorded_tasks(repository) == [task]


@pytest.mark.parametrize("arguments", [["cursor"], ["opencode"], ["claude-code", "--undo"]])
def test_recording_prompts_is_refused_where_none_would_be(cli, arguments):
    ran = cli("connect", *arguments, "--record-prompts")
    assert (ran.status, "Leave out --record-prompts" in ran.err) == (1, True)


def test_the_end_of_a_turn_records_its_run_once(repository, stop):
    for _ in range(2):
        send(stop)
    assert [event["type"] for event in repository._library.store.usage.read()] == [
        "skill:trajectory_observed"
    ]


@needs_a_shell
def test_a_locked_store_does_not_hold_the_agent_up_and_the_use_is_still_recorded(repository, deploy):
    with repository._library.store.usage.database.write():
        assert run_hook(json.dumps(USE)) == (0, "")
    deadline = time.monotonic() + 30
    while not uses(repository) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert uses(repository) == [(2, deploy.digest)]


@needs_a_shell
@pytest.mark.parametrize("text", ["not json", "[]", json.dumps(USE)])
def test_the_hook_never_fails_and_says_nothing(text):
    command = [sys.executable, "-m", "skilltrail", "--store", "nonsense", "hook", "claude-code"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_first_use_after_an_upgrade_is_recorded(repository, deploy, home):
    with closing(sqlite3.connect(home / "history.db")) as database:
        database.execute("ALTER TABLE skills DROP COLUMN channels")  # As an earlier release made it.
    send(USE)
    assert uses(repository) == [(2, deploy.digest)]
