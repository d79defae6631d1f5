"""Where each harness reads a project's skills and settings, and how it spells them."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from skilltrail.adapters.harnesses.claude_code import AGENT, HOOKED_EVENTS, SKILLS_FOLDER
from skilltrail.adapters.harnesses.settings_files import Item, Server, SettingsFile

SERVER = "skilltrail"
_SHARED_FOLDER = ".agents/skills"
_HOOK_SECONDS = 10
# The spellings that a model would use. They stop a slip, not an agent that is set on getting round them.
_DENIED = (
    "skilltrail *",
    "*/bin/skilltrail *",
    "* -m skilltrail *",
    "uvx skilltrail *",
    "* run skilltrail *",
)


class Launch(NamedTuple):
    """How a harness starts this installation of Skilltrail, on this store."""

    command: tuple[str, ...]
    # What holds credentials is passed on by name, and never written into a file.
    variables: tuple[str, ...] = ()

    def server(self, agent: str, reference: str = "") -> dict[str, Any]:
        """`reference` is how the harness spells the value of the variable NAME."""
        program, *arguments = self.command
        passed = {name: reference.replace("NAME", name) for name in self.variables if reference}
        server = {"command": program, "args": [*arguments, "mcp", "--agent", agent]}
        return server | ({"env": passed} if passed else {})


class Harness(NamedTuple):
    folder: str
    files: Callable[[Launch], list[SettingsFile]]
    next_step: str
    # What the harness's own agent has learned goes into a folder that it has to itself.
    has_own_folder: bool = False


def _claude_code(launch: Launch) -> list[SettingsFile]:
    # An exit status of 2 would block the agent, even where Skilltrail has been uninstalled.
    command = f"{shlex.join((*launch.command, 'hook', AGENT))} 2>/dev/null || true"
    hook = {"hooks": [{"type": "command", "command": command, "timeout": _HOOK_SECONDS}]}
    hooks = (
        Item(("hooks", event), {"matcher": tool, **hook} if tool else hook, _is_our_hook)
        for event, tool in HOOKED_EVENTS.items()
    )
    local = [
        Item(("enabledMcpjsonServers",), SERVER, vouches=True),
        *(Item(("permissions", "deny"), f"Bash({pattern})") for pattern in _DENIED),
        *hooks,
    ]
    return [
        SettingsFile(".mcp.json", "json", [Server(("mcpServers", SERVER), launch.server(AGENT))]),
        SettingsFile(".claude/settings.local.json", "json", local),
    ]


def _is_our_hook(group: object) -> bool:
    """A group to which the user has added a hook of their own is theirs."""
    match group:
        case {"hooks": [{"command": str(command)}]}:
            return " -m skilltrail " in command and f" hook {AGENT}" in command
    return False


def _codex(launch: Launch) -> list[SettingsFile]:
    server = launch.server("codex") | ({"env_vars": list(launch.variables)} if launch.variables else {})
    return [SettingsFile(".codex/config.toml", "toml", [Server(("mcp_servers", SERVER), server)])]


def _cursor(launch: Launch) -> list[SettingsFile]:
    server = {"type": "stdio", **launch.server("cursor", "${env:NAME}")}
    return [SettingsFile(".cursor/mcp.json", "json with comments", [Server(("mcpServers", SERVER), server)])]


def _gemini(launch: Launch) -> list[SettingsFile]:
    server = Server(("mcpServers", SERVER), launch.server("gemini", "${NAME}"))
    return [SettingsFile(".gemini/settings.json", "json with comments", [server])]


def _copilot(launch: Launch) -> list[SettingsFile]:
    in_terminal = {"type": "stdio", **launch.server("copilot", "${NAME}"), "tools": ["*"]}
    in_editor = {"type": "stdio", **launch.server("copilot", "${env:NAME}")}
    return [
        SettingsFile(".github/mcp.json", "json", [Server(("mcpServers", SERVER), in_terminal)]),
        SettingsFile(".vscode/mcp.json", "json with comments", [Server(("servers", SERVER), in_editor)]),
    ]


HARNESSES = {
    AGENT: Harness(SKILLS_FOLDER, _claude_code, "Start Claude Code in this folder.", has_own_folder=True),
    "codex": Harness(_SHARED_FOLDER, _codex, "Start Codex in this folder, and trust the project."),
    "cursor": Harness(_SHARED_FOLDER, _cursor, "Open this folder in Cursor, and enable the server."),
    "gemini": Harness(_SHARED_FOLDER, _gemini, "Start Gemini CLI in this folder, and trust it."),
    "copilot": Harness(_SHARED_FOLDER, _copilot, "Start Copilot in this folder, and trust it."),
}
