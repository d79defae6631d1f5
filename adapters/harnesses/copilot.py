"""GitHub Copilot, in the terminal and in VS Code. Its payloads do not name their event."""

import os
import re

from skilltrail.adapters.harnesses.harness import (
    HOOK_SECONDS,
    SERVER,
    SHARED_FOLDER,
    WORKSPACE,
    Harness,
    HookEvent,
    Hooks,
    Payload,
)
from skilltrail.adapters.harnesses.launcher import Launcher
from skilltrail.adapters.harnesses.settings_files import Default, ListItem, McpServer, SettingsFile
from skilltrail.domain.tree import DOCUMENT

_HOOKS_FILE = f".github/hooks/{SERVER}.json"
_EVENTS = {
    "sessionStart": "",
    "userPromptSubmitted": "",
    "preToolUse": "bash|powershell",
    "postToolUse": "skill|view|bash|powershell",
    "agentStop": "",
}
# What a typed `/name` is expanded to before a hook sees the prompt.
_EXPANDED = re.compile(r"<skill-context name=.*\nBase directory for this skill: (.+)")


def _files(launcher: Launcher) -> list[SettingsFile]:
    in_terminal = {"type": "stdio", **launcher.server("${NAME}"), "tools": ["*"]}
    in_editor = {"type": "stdio", **launcher.server("${env:NAME}", WORKSPACE)}
    hook = {
        "type": "command",
        "bash": launcher.posix_hook(),
        "powershell": f"{launcher.windows_hook}; exit 0",
        "timeoutSec": HOOK_SECONDS,
    }
    hooks = (
        ListItem(("hooks", event), {"matcher": tools, **hook} if tools else hook, launcher.is_hook)
        for event, tools in _EVENTS.items()
    )
    return [
        SettingsFile(".github/mcp.json", "json", [McpServer(("mcpServers", SERVER), in_terminal)]),
        SettingsFile(".vscode/mcp.json", "json with comments", [McpServer(("servers", SERVER), in_editor)]),
        SettingsFile(_HOOKS_FILE, "json", [Default(("version",), 1, is_required=True), *hooks]),
    ]


def _read(payload: Payload) -> HookEvent:
    match payload:
        case {"toolArgs": {"command": str(command)}}:
            return HookEvent(ran=command) if "toolResult" in payload else HookEvent(about_to_run=command)
        case {"toolName": "skill", "toolArgs": {"skill": str(name)}, "toolResult": {"resultType": "success"}}:
            return HookEvent(names=[name])
        case {"toolName": "view", "toolArgs": {"path": str(path)}, "toolResult": {"resultType": "success"}}:
            return HookEvent(files=[path])
        case {"prompt": str(prompt)}:
            return HookEvent(files=[f"{folder}/{DOCUMENT}" for folder in _EXPANDED.findall(prompt)])
        case {"source": _} | {"stopReason": _}:
            return HookEvent(syncs=True, transcript=payload.get("transcriptPath"))
    return HookEvent()


def _refusal(reason: str) -> object:
    return {"permissionDecision": "deny", "permissionDecisionReason": reason}


def _search_path() -> tuple[str, ...]:
    home = os.environ.get("COPILOT_HOME") or "~/.copilot"
    return ".github/skills", SHARED_FOLDER, ".claude/skills", f"{home}/skills", f"~/{SHARED_FOLDER}"


HARNESS = Harness(
    SHARED_FOLDER,
    _files,
    "Start Copilot in this folder, and trust it.",
    unseen="plugins' skills, and in VS Code those that are not read through the MCP server",
    hooks=Hooks(_HOOKS_FILE, _read, "sessionId", _refusal),
    search_path=_search_path,
    mcp_clients=("copilot-cli", "Visual Studio Code"),
    mcp_session=lambda _: os.environ.get("COPILOT_AGENT_SESSION_ID"),
)
