"""A hook as `connect` wrote it, in this system's own shell."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support import BODY
from tests.systems import IS_WINDOWS
from tests.team.places import eventually


def hook_for(harness):
    file = ".codex/hooks.json" if harness == "codex" else ".claude/settings.local.json"
    (hook,) = json.loads(Path(file).read_text())["hooks"]["PreToolUse"][0]["hooks"]
    if "args" in hook:
        return [hook["command"], *hook["args"]]
    return hook["commandWindows" if IS_WINDOWS else "command"]


def send(command, event, line):
    payload = {"hook_event_name": event, "session_id": "one", "tool_input": {"command": line}}
    options = {"shell": isinstance(command, str), "capture_output": True, "check": True}
    return subprocess.run(command, input=json.dumps(payload).encode(), **options).stdout


@pytest.mark.parametrize(("harness", "folder"), [("codex", ".agents"), ("claude-code", ".claude")])
def test_a_hook_refuses_an_approval_and_records_a_use_with_its_approver(repository, cli, harness, folder):
    repository.create("deploy", BODY, approve=True)
    repository.write_file("deploy", "scripts/run.sh", "echo\n", executable=True, approve=True)
    assert cli("connect", harness, "--yes").status == 0
    hook = hook_for(harness)

    answer = json.loads(send(hook, "PreToolUse", r".venv\Scripts\skilltrail.exe approve deploy"))
    send(hook, "PostToolUse", f"Get-Content {Path(folder, 'skills/deploy/SKILL.md')}")

    assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"
    (use,) = eventually(lambda: cli("uses", "--json").json)
    assert (use["revision"], use["approved_by"]) == (2, ["user:ada"])
