"""Where each harness reads a project's skills and settings, and how it spells them."""

from collections.abc import Callable
from typing import NamedTuple

from skilltrail.adapters.harnesses.claude_code import AGENT, HOOKED_EVENTS, SKILLS_FOLDER
from skilltrail.adapters.harnesses.launcher import FOLDER, Launcher
from skilltrail.adapters.harnesses.settings_files import ListItem, McpServer, SettingsFile

SERVER = "skilltrail"
_SHARED_FOLDER = ".agents/skills"
_HOOK_SECONDS = 10
# An editor may start a server in any folder.
_WORKSPACE = "${workspaceFolder}"
# The spellings that a model would use. They stop a slip, not an agent that is set on getting round them.
_DENIED = (
    "skilltrail *",
    "*/bin/skilltrail *",
    "* -m skilltrail *",
    "uvx skilltrail *",
    "* run skilltrail *",
    f"*{FOLDER}/*",
)


class Harness(NamedTuple):
    """A program that runs an agent: its skills folder and its settings."""

    folder: str
    files: Callable[[Launcher], list[SettingsFile]]
    next_step: str
    # What the harness's own agent has learned goes into a folder that it has to itself.
    has_own_folder: bool = False
    has_hooks: bool = False


def _claude_code(launcher: Launcher) -> list[SettingsFile]:
    # An exit status of 2 would block the agent, even where Skilltrail has been uninstalled.
    command = (
        f"/bin/sh -c '{launcher.search}' \"${{CLAUDE_PROJECT_DIR:-.}}\" hook {AGENT} 2>/dev/null || true"
    )
    hook = {"hooks": [{"type": "command", "command": command, "timeout": _HOOK_SECONDS}]}
    hooks = (
        ListItem(("hooks", event), {"matcher": tool, **hook} if tool else hook, _is_our_hook)
        for event, tool in HOOKED_EVENTS.items()
    )
    local = [
        ListItem(("enabledMcpjsonServers",), SERVER, vouches=True),
        *(ListItem(("permissions", "deny"), f"Bash({pattern})") for pattern in _DENIED),
        *hooks,
    ]
    return [
        SettingsFile(".mcp.json", "json", [McpServer(("mcpServers", SERVER), launcher.server())]),
        SettingsFile(".claude/settings.local.json", "json", local),
    ]


def _is_our_hook(group: object) -> bool:
    """A group to which the user has added a hook of their own is theirs."""
    match group:
        case {"hooks": [{"command": str(command)}]}:
            # Older settings name Python itself, and no launcher.
            return (FOLDER in command or " -m skilltrail " in command) and f" hook {AGENT}" in command
    return False


def _codex(launcher: Launcher) -> list[SettingsFile]:
    server = launcher.server() | ({"env_vars": list(launcher.variables)} if launcher.variables else {})
    return [SettingsFile(".codex/config.toml", "toml", [McpServer(("mcp_servers", SERVER), server)])]


def _cursor(launcher: Launcher) -> list[SettingsFile]:
    server = {"type": "stdio", **launcher.server("${env:NAME}", _WORKSPACE)}
    return [
        SettingsFile(".cursor/mcp.json", "json with comments", [McpServer(("mcpServers", SERVER), server)])
    ]


def _gemini(launcher: Launcher) -> list[SettingsFile]:
    server = McpServer(("mcpServers", SERVER), launcher.server("${NAME}"))
    return [SettingsFile(".gemini/settings.json", "json with comments", [server])]


def _copilot(launcher: Launcher) -> list[SettingsFile]:
    in_terminal = {"type": "stdio", **launcher.server("${NAME}"), "tools": ["*"]}
    in_editor = {"type": "stdio", **launcher.server("${env:NAME}", _WORKSPACE)}
    return [
        SettingsFile(".github/mcp.json", "json", [McpServer(("mcpServers", SERVER), in_terminal)]),
        SettingsFile(".vscode/mcp.json", "json with comments", [McpServer(("servers", SERVER), in_editor)]),
    ]


HARNESSES = {
    AGENT: Harness(
        SKILLS_FOLDER, _claude_code, "Start Claude Code in this folder.", has_own_folder=True, has_hooks=True
    ),
    "codex": Harness(_SHARED_FOLDER, _codex, "Start Codex in this folder, and trust the project."),
    "cursor": Harness(_SHARED_FOLDER, _cursor, "Open this folder in Cursor, and enable the server."),
    "gemini": Harness(_SHARED_FOLDER, _gemini, "Start Gemini CLI in this folder, and trust it."),
    "copilot": Harness(_SHARED_FOLDER, _copilot, "Start Copilot in this folder, and trust it."),
}
