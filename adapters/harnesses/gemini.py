"""Gemini CLI. A typed `/name` goes through its tool for skills too."""

import re
import shlex

from skilltrail.adapters.harnesses.claude_code import hook_groups
from skilltrail.adapters.harnesses.harness import (
    HOOK_SECONDS,
    SERVER,
    SHARED_FOLDER,
    Harness,
    HookEvent,
    Hooks,
    Payload,
)
from skilltrail.adapters.harnesses.launcher import Launcher
from skilltrail.adapters.harnesses.settings_files import McpServer, SettingsFile
from skilltrail.domain.tree import DOCUMENT

_SETTINGS = ".gemini/settings.json"
_EVENTS = {
    "SessionStart": "",
    "BeforeTool": "^run_shell_command$",
    "AfterTool": "^(activate_skill|read_file|run_shell_command)$",
    "AfterAgent": "",
}


def _files(launcher: Launcher) -> list[SettingsFile]:
    server = McpServer(("mcpServers", SERVER), launcher.server("${NAME}"))
    hook = {"name": SERVER, "command": launcher.hook(), "timeout": HOOK_SECONDS * 1000}
    return [SettingsFile(_SETTINGS, "json with comments", [server, *hook_groups(launcher, _EVENTS, hook)])]


def _read(payload: Payload) -> HookEvent:
    match payload:
        case {"hook_event_name": "BeforeTool", "tool_input": {"command": str(command)}}:
            return HookEvent(about_to_run=command)
        case {"tool_response": {"error": error}} if error:
            pass
        case {"tool_name": "activate_skill", "tool_input": {"name": str(name)}, "tool_response": response}:
            folder = re.search("Resources loaded from `(.+?)`:", str(response.get("returnDisplay")))
            return HookEvent(files=[f"{folder[1]}/{DOCUMENT}"]) if folder else HookEvent(names=[name])
        case {"hook_event_name": "AfterTool", "tool_input": {"command": str(command)}}:
            start = payload["tool_input"].get("dir_path") or "."
            return HookEvent(ran=f"cd {shlex.quote(start)}; {command}")
        case {"hook_event_name": "AfterTool", "tool_input": {"file_path": str(path)}}:
            return HookEvent(files=[path])
        case {"hook_event_name": "SessionStart"}:
            return HookEvent(syncs=True)
        case {"hook_event_name": "AfterAgent"}:
            return HookEvent(syncs=True, transcript=payload.get("transcript_path"))
    return HookEvent()


HARNESS = Harness(
    SHARED_FOLDER,
    _files,
    "Start Gemini CLI in this folder, and trust it.",
    unseen="extensions' skills, and the run of a skill that is read through the MCP server",
    hooks=Hooks(_SETTINGS, _read, "session_id", lambda reason: {"decision": "deny", "reason": reason}),
    search_path=lambda: (SHARED_FOLDER, ".gemini/skills", f"~/{SHARED_FOLDER}", "~/.gemini/skills"),
)
