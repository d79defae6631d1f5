"""Cursor. Its model reads a SKILL.md as any other file, or a person types `/name`."""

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

_HOOKS_FILE = ".cursor/hooks.json"
_EVENTS = (
    "sessionStart",
    "beforeSubmitPrompt",
    "beforeReadFile",
    "beforeShellExecution",
    "afterShellExecution",
    "stop",
)


def _files(launcher: Launcher) -> list[SettingsFile]:
    server = {"type": "stdio", **launcher.server("${env:NAME}", WORKSPACE)}
    hook = {"command": launcher.hook(), "timeout": HOOK_SECONDS}
    hooks = (ListItem(("hooks", event), hook, launcher.is_hook) for event in _EVENTS)
    return [
        SettingsFile(".cursor/mcp.json", "json with comments", [McpServer(("mcpServers", SERVER), server)]),
        SettingsFile(_HOOKS_FILE, "json with comments", [Default(("version",), 1, is_required=True), *hooks]),
    ]


def _read(payload: Payload) -> HookEvent:
    match payload:
        case {"hook_event_name": "beforeShellExecution", "command": str(command)}:
            return HookEvent(about_to_run=command)
        case {"hook_event_name": "afterShellExecution", "command": str(command)}:
            return HookEvent(ran=command)
        case {"hook_event_name": "beforeReadFile", "file_path": str(path)}:
            return HookEvent(files=[path])
        case {"hook_event_name": "beforeSubmitPrompt", "prompt": str(prompt)}:
            return HookEvent(names=re.findall(r"(?<!\S)/([a-z0-9][\w-]*)(?!\S)", prompt))
    return HookEvent(syncs=payload.get("hook_event_name") in ("sessionStart", "stop"))


def _refusal(reason: str) -> object:
    return {"permission": "deny", "user_message": reason, "agent_message": reason}


HARNESS = Harness(
    SHARED_FOLDER,
    _files,
    "Open this folder in Cursor, and enable the server.",
    unseen="a SKILL.md that is open in the editor, and the run of a skill read through the MCP server",
    hooks=Hooks(_HOOKS_FILE, _read, "conversation_id", _refusal, has_transcript=False),
    search_path=lambda: (SHARED_FOLDER, ".cursor/skills", f"~/{SHARED_FOLDER}", "~/.cursor/skills"),
    lists_namesakes=True,
    mcp_clients=("cursor-vscode",),
)
