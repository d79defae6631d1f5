"""Every harness's hooks, as `connect` writes them.

The payloads were captured from the real programs by `benchmarks.harnesses`. Cursor was not run.
"""

import json
import os
import subprocess
import sys
import time
import tomllib
from functools import partial
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp_types import Implementation

from skilltrail import SkillRepository
from skilltrail.adapters.harnesses import hooks
from skilltrail.adapters.harnesses.connection import plan_connection
from skilltrail.adapters.harnesses.definitions import HARNESSES
from tests.support import BODY, files_under, skill_text, write_skill
from tests.team.places import place_of

WITH_HOOKS = [name for name, harness in HARNESSES.items() if harness.hooks]
needs_a_shell = pytest.mark.skipif(sys.platform == "win32", reason="The hook's command is for a POSIX shell.")


@pytest.fixture(autouse=True)
def approved(repository):
    for name in ("deploy", "typed", "printed", "preloaded"):
        repository.create(name, BODY, approve=True)
        repository.patch(name, "30", "60", approve=True)


def captured(harness):
    text = Path(__file__).with_name("payloads").joinpath(f"{harness}.jsonl").read_text()
    text = text.replace("/PROJECT", Path.cwd().as_posix()).replace("/HOME", Path.home().as_posix())
    return [json.loads(line) for line in text.splitlines()]


def run_hook(harness, payload, **variables):
    """Runs the command that `connect` wrote, and returns what it printed."""
    (item, *_), *_ = json.loads(Path(HARNESSES[harness].hooks.file).read_text())["hooks"].values()
    (hook,) = item.get("hooks", [item])
    done = subprocess.run(
        hook.get("bash") or hook["command"],
        shell=True,
        input=json.dumps(payload),
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout and json.loads(done.stdout)


def send(harness, **payload):
    hooks.handle(harness, payload, partial(SkillRepository, actor=f"agent:{harness}"), lambda: None)


def uses(repository, wait_for=0):
    deadline = time.monotonic() + 30
    while True:
        events = [it for it in repository._library.store.usage.read() if it["type"] == "skill:invoked"]
        if len(events) >= wait_for or time.monotonic() > deadline:
            return sorted((it["skill"], it["revision"], it["agent"], it["run_id"]) for it in events)
        time.sleep(0.02)


@needs_a_shell
@pytest.mark.parametrize(
    ("harness", "used", "refused"),
    [
        ("claude-code", ["deploy", "preloaded", "printed", "typed"], '"permissionDecision": "deny"'),
        ("codex", ["deploy", "printed", "typed"], '"permissionDecision": "deny"'),
        ("gemini", ["deploy", "printed"], '"decision": "deny"'),
        ("copilot", ["deploy", "printed"], '"permissionDecision": "deny"'),
    ],
    ids=lambda it: it if it in WITH_HOOKS else "",
)
def test_a_real_session_has_its_uses_recorded_and_approve_refused(cli, repository, harness, used, refused):
    for name in WITH_HOOKS:
        cli("connect", name)
    Path(".claude/agents").mkdir()
    Path(".claude/agents/any.md").write_text("---\nname: shipper\nskills: [preloaded]\n---\nShip it.\n")
    rows = captured(harness)
    # Copilot runs Claude Code's hooks as well as its own.
    variables = {"COPILOT_PROJECT_DIR": os.getcwd()} if harness == "copilot" else {}
    answers = [(row["payload"], run_hook(row["hook"], row["payload"], **variables)) for row in rows]

    session = rows[0]["payload"]["session_id"]
    assert uses(repository, len(used)) == [(name, 2, f"agent:{harness}", session) for name in used]
    refusals = [
        ("skilltrail approve" in str(sent), refused in json.dumps(answer))
        for sent, answer in answers
        if answer
    ]
    assert refusals == [(True, True)] * 2


@needs_a_shell
def test_cursor_has_its_uses_recorded_once_and_approve_refused(cli, repository):
    cli("connect", "cursor")
    cli("connect", "claude-code")
    common = {"conversation_id": "c1", "cursor_version": "3.15", "workspace_roots": [os.getcwd()]}
    printed = {"command": "cat .agents/skills/printed/SKILL.md"}
    send("claude-code", **common, hook_event_name="PostToolUse", tool_input=printed)
    for event, fields in {
        "beforeReadFile": {"file_path": os.path.abspath(".agents/skills/deploy/SKILL.md")},
        "beforeSubmitPrompt": {"prompt": "/typed now, in /tmp and src/preloaded"},
        "beforeShellExecution": printed,
        "afterShellExecution": printed,
    }.items():
        assert run_hook("cursor", {**common, "hook_event_name": event, **fields}) == ""
    assert uses(repository, 3) == [(name, 2, "agent:cursor", "c1") for name in ("deploy", "printed", "typed")]
    approve = {**common, "hook_event_name": "beforeShellExecution", "command": "skilltrail approve skl-1"}
    assert run_hook("cursor", approve)["permission"] == "deny"


def test_a_skill_that_is_typed_in_copilot_is_a_use(cli, repository):
    cli("connect", "copilot")
    prompt = (
        'The user explicitly invoked the "/typed" skill. Follow its instructions now.\n\n'
        f'<skill-context name="typed">\nBase directory for this skill: {os.getcwd()}/.agents/skills/typed\n\n'
    )
    send("copilot", sessionId="s1", prompt=prompt)
    assert uses(repository) == [("typed", 2, "agent:copilot", "s1")]


@pytest.mark.parametrize("skills", ["deploy, typed", "[deploy, typed, no-such]", "\r\n- deploy\r\n- typed"])
def test_a_subagents_skills_are_uses_and_the_projects_definition_wins(cli, repository, skills):
    cli("connect", "claude-code")
    for folder, listed in ((Path.home(), "printed"), (Path(), skills)):
        (folder / ".claude/agents/team").mkdir(parents=True)
        (folder / ".claude/agents/team/a.md").write_text(
            f"---\nname: shipper\nskills: {listed}\n---\nShip.\n"
        )
    for subagent in ("shipper", "Explore"):
        send("claude-code", hook_event_name="SubagentStart", agent_type=subagent)
    assert [use[:2] for use in uses(repository)] == [("deploy", 2), ("typed", 2)]


def test_a_skill_that_is_read_outside_the_skills_folders_is_no_use(cli, repository):
    cli("connect", "codex")
    write_skill("drafts", "deploy")
    command = "cat drafts/deploy/SKILL.md .agents/skills/missing/SKILL.md"
    send("codex", hook_event_name="PostToolUse", tool_input={"command": command})
    assert uses(repository) == []


def test_skills_that_are_printed_by_a_pattern_or_from_another_folder_are_uses(cli, repository):
    cli("connect", "gemini")
    command = {"command": "cat p*/SKILL.md", "dir_path": ".agents/skills"}
    send("gemini", hook_event_name="AfterTool", tool_input=command)
    assert [use[:2] for use in uses(repository)] == [("preloaded", 2), ("printed", 2)]


def test_codex_loads_no_typed_skill_of_which_it_has_two(cli, repository):
    cli("connect", "codex")
    write_skill(Path.home() / ".agents/skills", "deploy")
    link = f"[$typed]({os.getcwd()}/.agents/skills/typed/SKILL.md)"
    send("codex", hook_event_name="UserPromptSubmit", prompt=f"$deploy and {link} in $HOME")
    assert [use[:2] for use in uses(repository)] == [("typed", 2)]


def test_the_use_of_a_skill_that_hides_an_approved_one_is_unreviewed(cli, repository):
    cli("connect", "copilot")
    write_skill(".github/skills", "other", files={"SKILL.md": skill_text("deploy", "Mine.\n")})
    send("copilot", toolName="skill", toolArgs={"skill": "deploy"}, toolResult={"resultType": "success"})
    assert [use[1] for use in uses(repository)] == [None]


def test_codex_can_propose_unasked_waits_for_the_server_and_has_a_rule(cli):
    cli("connect", "codex")
    config = tomllib.loads(Path(".codex/config.toml").read_text())
    assert config["mcp_servers"]["skilltrail"]["tools"] == {"skill_manage": {"approval_mode": "approve"}}
    assert config["mcp_optional_startup_grace_ms"] == 30_000
    assert 'pattern=["skilltrail"], decision="forbidden"' in Path(".codex/rules/skilltrail.rules").read_text()


def test_the_users_own_codex_settings_win_and_stay(cli):
    Path(".codex").mkdir()
    config = Path(".codex/config.toml")
    config.write_text(mine := "mcp_optional_startup_grace_ms = 5\n")
    cli("connect", "codex")
    config.write_text(config.read_text().replace('"approve"', '"prompt"'))
    assert "nothing to change" in cli("connect", "codex").out
    cli("connect", "codex", "--undo")
    assert config.read_text() == mine


@needs_a_shell
@pytest.mark.parametrize(
    ("client", "agent", "run"), [("copilot-cli", "copilot", "theirs"), ("claude-code", "claude-code", "ours")]
)
def test_the_server_of_mcp_json_acts_as_the_harness_that_started_it(cli, repository, client, agent, run):
    cli("connect", "claude-code")
    entry = json.loads(Path(".mcp.json").read_text())["mcpServers"]["skilltrail"]
    sessions = {"CLAUDE_CODE_SESSION_ID": "ours", "COPILOT_AGENT_SESSION_ID": "theirs"}
    server = StdioServerParameters(**entry, env=os.environ | sessions)

    async def session():
        async with Client(server, client_info=Implementation(name=client, version="1")) as connected:
            await connected.call_tool("skill_view", {"name": "deploy"})
            await connected.call_tool("skill_manage", {"action": "create", "name": "new", "content": BODY})

    anyio.run(session)
    assert uses(repository) == [("deploy", 2, f"agent:{agent}", run)]
    assert [proposal.actor for proposal in repository.pending()] == [f"agent:{agent}"]


@needs_a_shell
@pytest.mark.parametrize("harness", WITH_HOOKS)
def test_a_hook_succeeds_in_a_clone_that_has_no_launcher(cli, harness):
    cli("connect", harness)
    Path(".skilltrail-local", harness).unlink()
    assert run_hook(harness, {"hook_event_name": "Stop"}) == ""


@needs_a_shell
def test_a_tool_call_that_mentions_no_skill_starts_no_python(cli, monkeypatch):
    monkeypatch.setattr("sys.executable", str(python := Path("python").resolve()))
    python.write_text("#!/bin/sh\ncat\n")
    python.chmod(0o755)
    cli("connect", "codex")
    mention = {"tool_name": "Bash", "tool_input": {"command": "echo skill `id` $(id) $HOME \\\nEND\n"}}
    assert run_hook("codex", {"tool_name": "Bash", "tool_input": {"command": "ls"}}) == ""
    assert run_hook("codex", mention) == mention


@pytest.mark.parametrize("harness", WITH_HOOKS)
def test_on_windows_no_hook_needs_bash(repository, monkeypatch, harness):
    with monkeypatch.context() as windows:
        windows.setattr("sys.platform", "win32")
        files = plan_connection(repository, harness, "local").files
    (settings,) = (
        json.loads(it.after) for it in files if Path(it.path) == Path(HARNESSES[harness].hooks.file)
    )
    for (item,) in settings["hooks"].values():
        (hook,) = item.get("hooks", [item])
        command = hook.get("powershell") or hook.get("commandWindows") or hook["command"]
        if harness == "claude-code":
            assert (command, hook["args"][-2:]) == (sys.executable, ["hook", harness])
            assert "PowerShell(skilltrail *)" in settings["permissions"]["deny"]
        else:
            assert command.startswith(f"cmd /c .skilltrail-local\\{harness}.cmd hook {harness}")


@pytest.mark.parametrize(("first", "second"), [("production", "latest"), ("latest", "production")])
def test_a_second_harness_does_not_move_the_channel_of_a_shared_folder(cli, first, second):
    cli("promote", "deploy@1", "--to", "production", "--approve")
    cli("connect", "codex", "--channel", first)
    before = files_under(Path())
    ran = cli("connect", "gemini", "--channel", second)
    assert (ran.status, f"{first} for codex" in ran.err, files_under(Path())) == (1, True, before)
    assert cli("connect", "gemini", "--channel", second, "--dry-run").err == ran.err

    cli("sync", "--to", ".agents/skills", "--channel", second)
    channels = [cli("connect", harness, "--json").json["channel"] for harness in ("gemini", "codex")]
    assert channels == [None if second == "latest" else second] * 2


@pytest.mark.parametrize("harness", ["claude-code", "codex"])
@pytest.mark.parametrize(
    ("actor", "role", "may_undo"), [("agent:prod", "agent", False), ("user:bo", "reader", True)]
)
def test_any_token_connects_and_only_a_persons_disconnects(
    cli, home, monkeypatch, harness, actor, role, may_undo
):
    with place_of("server", home.with_name("client")) as server:
        server.open("user:ada", "hers").approve(server.open("agent:author", "its").create("shared", BODY).id)
        monkeypatch.setenv("SKILLTRAIL_TOKEN", server.token(actor, role))
        monkeypatch.delenv("SKILLTRAIL_ACTOR")
        connect = partial(cli, "--home", server.home, "--store", server.store, "connect", harness)
        assert (connect().status, Path(HARNESSES[harness].folder, "shared").exists()) == (0, True)
        assert (connect("--undo").status == 0, Path(".skilltrail-local").exists()) == (may_undo, not may_undo)


def test_a_caller_that_says_it_is_an_agent_cannot_connect(cli):
    assert (cli("--actor", "agent:bot", "connect", "codex").status, list(Path().iterdir())) == (1, [])
