"""Claude Code. Codex and Gemini CLI have taken over the shape of its hooks."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from skilltrail.adapters.harnesses.harness import HOOK_SECONDS, SERVER, Harness, HookEvent, Hooks, Payload
from skilltrail.adapters.harnesses.launcher import FOLDER, Launcher
from skilltrail.adapters.harnesses.settings_files import ListItem, McpServer, SettingsFile
from skilltrail.adapters.harnesses.shell_commands import SPELLINGS
from skilltrail.domain.errors import SkillError
from skilltrail.domain.text.document import read_document

NAME = "claude-code"
_SKILLS_FOLDER = ".claude/skills"
_SETTINGS = ".claude/settings.local.json"
_SHELL_TOOLS = ("Bash", "PowerShell")
# Each with the tools that it is limited to. Neither a typed /name nor a subagent's skills use the Skill tool.
_EVENTS = {
    "SessionStart": "",
    "PreToolUse": "|".join(_SHELL_TOOLS),
    "PostToolUse": "|".join(("Skill", "Read", *_SHELL_TOOLS)),
    "UserPromptExpansion": "",
    "SubagentStart": "",
    "Stop": "",
}


def personal_folder(kind: str = "skills") -> str:
    """The user's own skills folder, whose skills win over a project's."""
    settings = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    return os.path.realpath(os.path.join(os.path.expanduser(settings), kind))


def hook_groups(launcher: Launcher, events: Mapping[str, str], hook: Mapping[str, object]) -> list[ListItem]:
    """The settings that run one hook on each event, for the tools that the event is limited to."""
    group = {"hooks": [{"type": "command", **hook}]}
    return [
        ListItem(("hooks", event), {"matcher": tools, **group} if tools else group, launcher.is_hook)
        for event, tools in events.items()
    ]


def refusal(reason: str) -> object:
    """The answer that keeps a tool from running."""
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def read_common_event(payload: Payload) -> HookEvent:
    """A shell command, a session's start or a turn's end, which Codex reports in the same words."""
    match payload:
        case {"hook_event_name": "PreToolUse", "tool_input": {"command": str(command)}}:
            return HookEvent(about_to_run=command)
        case {"hook_event_name": "PostToolUse", "tool_input": {"command": str(command)}}:
            return HookEvent(ran=command)
        case {"hook_event_name": "SessionStart"}:
            return HookEvent(syncs=True)
        case {"hook_event_name": "Stop"}:
            return HookEvent(syncs=True, transcript=payload.get("transcript_path"))
    return HookEvent()


def _files(launcher: Launcher) -> list[SettingsFile]:
    denied = (*(f"{spelling} *" for spelling in SPELLINGS), f"*{FOLDER}/*")
    local = [
        ListItem(("enabledMcpjsonServers",), SERVER, vouches=True),
        *(ListItem(("permissions", "deny"), f"{tool}({it})") for tool in _SHELL_TOOLS for it in denied),
        *hook_groups(launcher, _EVENTS, {**_hook(launcher), "timeout": HOOK_SECONDS}),
    ]
    return [
        SettingsFile(".mcp.json", "json", [McpServer(("mcpServers", SERVER), launcher.server())]),
        SettingsFile(_SETTINGS, "json", local),
    ]


def _hook(launcher: Launcher) -> dict[str, object]:
    """Windows may have no Bash, so there the hook needs no shell. These settings are not committed.

    It is never a shell with `args`: a harness that borrows the hook and drops those would run the payload.
    """
    if sys.platform != "win32":
        return {"command": launcher.posix_hook('"${CLAUDE_PROJECT_DIR:-.}"')}
    program, *arguments = *launcher.command, "hook", NAME
    return {"command": program, "args": arguments + ["--record-prompts"] * launcher.record_prompts}


def _read(payload: Payload) -> HookEvent:
    # Cursor and Copilot run these hooks too, and have their own.
    if "cursor_version" in payload or "COPILOT_PROJECT_DIR" in os.environ:
        return HookEvent()
    match payload:
        case {"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_input": {"file_path": str(path)}}:
            return HookEvent(files=[path])
        case {"hook_event_name": "PostToolUse", "tool_name": "Skill", "tool_input": {"skill": str(name)}} | {
            "hook_event_name": "UserPromptExpansion",
            "command_name": str(name),
        }:
            return HookEvent(names=[name.strip().removeprefix("/")])
        case {"hook_event_name": "SubagentStart", "agent_type": str(subagent)}:
            return HookEvent(names=_preloaded_skills(subagent))
    return read_common_event(payload)


def _preloaded_skills(subagent: str) -> list[str]:
    """The `skills:` of a subagent's definition, which is a list or one text."""
    for file in _subagent_files():
        with suppress(OSError, SkillError):
            fields = read_document(file.read_bytes(), file.stem).fields
            if fields.get("name") == subagent:
                skills = fields.get("skills") or ""
                return (
                    list(map(str, skills))
                    if isinstance(skills, list)
                    else re.findall(r"[^,\s]+", str(skills))
                )
    return []


def _subagent_files() -> Iterator[Path]:
    """A project's subagent wins over a personal one."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        yield from sorted(folder.glob(".claude/agents/**/*.md"))
    yield from sorted(Path(personal_folder("agents")).glob("**/*.md"))


HARNESS = Harness(
    _SKILLS_FOLDER,
    _files,
    "Start Claude Code in this folder.",
    unseen="plugins' skills, and the `skills:` of a subagent from a plugin or from --agents",
    hooks=Hooks(_SETTINGS, _read, "session_id", refusal),
    search_path=lambda: (personal_folder(), _SKILLS_FOLDER),
    names_by_folder=True,
    has_own_folder=True,
    mcp_session=lambda _: os.environ.get("CLAUDE_CODE_SESSION_ID"),
)
