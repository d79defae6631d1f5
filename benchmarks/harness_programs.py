"""How to run each harness's real program against a mock model, with telemetry and updates off."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.mock_model import ToolCall


class Program(NamedTuple):
    """A harness's command line, and the names of its tools."""

    # The prompt comes last.
    command: tuple[str, ...]
    # Writes the user's settings under a home, and returns the variables that point it at the model's URL.
    configure: Callable[[Path, str], dict[str, str]]
    shell: Callable[[str], ToolCall]
    use_skill: Callable[[str], ToolCall]
    mcp: Callable[[str, dict[str, str]], ToolCall]
    # Under the home. A log's path has its session's id, or the start of it.
    logs: str


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _claude_code(home: Path, url: str) -> dict[str, str]:
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "mock",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    }


def _codex(home: Path, url: str) -> dict[str, str]:
    settings = f"""model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.mock = {{ name = "mock", base_url = "{url}/v1", wire_api = "responses" }}
"""
    _write(home / ".codex/config.toml", settings)
    return {}


def _gemini(home: Path, url: str) -> dict[str, str]:
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    _write(home / ".gemini/settings.json", json.dumps(settings))
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "mock", "GEMINI_CLI_TRUST_WORKSPACE": "true"}


def _copilot(home: Path, url: str) -> dict[str, str]:
    return {
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_MODEL": "mock",
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
    }


# Each may run any command without asking, so that a refusal can only be Skilltrail's.
PROGRAMS = {
    "claude-code": Program(
        (
            "claude",
            "--allowedTools",
            "Bash,Skill,Agent,Read,mcp__skilltrail",
            "--permission-mode",
            "default",
            "-p",
        ),
        _claude_code,
        lambda command: ToolCall("Bash", {"command": command}),
        lambda name: ToolCall("Skill", {"skill": name}),
        lambda tool, arguments: ToolCall(f"mcp__skilltrail__{tool}", arguments),
        ".claude/projects/*/*.jsonl",
    ),
    "codex": Program(
        ("codex", "exec", "--trust", "--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"),
        _codex,
        lambda command: ToolCall("exec_command", {"cmd": command}),
        lambda name: ToolCall("exec_command", {"cmd": f"sed -n '1,200p' .agents/skills/{name}/SKILL.md"}),
        lambda tool, arguments: ToolCall(tool, arguments, "mcp__skilltrail"),
        ".codex/sessions/**/rollout-*.jsonl",
    ),
    "gemini": Program(
        ("gemini", "--yolo", "--model", "gemini-2.5-pro", "-p"),
        _gemini,
        lambda command: ToolCall("run_shell_command", {"command": command}),
        lambda name: ToolCall("activate_skill", {"name": name}),
        lambda tool, arguments: ToolCall(f"mcp_skilltrail_{tool}", arguments),
        ".gemini/tmp/*/chats/session-*.jsonl",
    ),
    "copilot": Program(
        ("copilot", "--trust-folder", "--allow-all-tools", "-p"),
        _copilot,
        lambda command: ToolCall("bash", {"command": command, "description": "Run it"}),
        lambda name: ToolCall("skill", {"skill": name}),
        lambda tool, arguments: ToolCall(f"skilltrail-{tool}", arguments),
        ".copilot/session-state/*/events.jsonl",
    ),
}
