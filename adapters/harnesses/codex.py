"""Codex. It has no tool for skills: the model prints a SKILL.md with its shell, or a person types `$name`."""

import json
import os
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from skilltrail.adapters.harnesses.claude_code import hook_groups, read_common_event, refusal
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
from skilltrail.adapters.harnesses.settings_files import Default, ListItem, McpServer, SettingsFile
from skilltrail.adapters.harnesses.shell_commands import PROGRAM, REFUSAL

_HOOKS_FILE = ".codex/hooks.json"
_EVENTS = {
    "SessionStart": "",
    "UserPromptSubmit": "",
    "PreToolUse": "Bash",
    "PostToolUse": "Bash",
    "Stop": "",
}
# Left to itself Codex waits one second for a server, and then starts without its tools.
_STARTUP_SECONDS = 30
# Its rules have no wildcards. A program's name also matches its path.
_FORBIDDEN = (
    [PROGRAM],
    [["python", "python3", "py"], "-m", PROGRAM],
    ["uvx", PROGRAM],
    [["uv", "pipx", "poetry"], "run", PROGRAM],
)


def _home() -> str:
    return os.environ.get("CODEX_HOME") or "~/.codex"


def _files(launcher: Launcher) -> list[SettingsFile]:
    server = launcher.server() | ({"env_vars": list(launcher.variables)} if launcher.variables else {})
    # `codex exec` cannot ask, and a proposal changes nothing until a person approves it.
    server |= {
        "startup_timeout_sec": _STARTUP_SECONDS,
        "tools": {"skill_manage": {"approval_mode": "approve"}},
    }
    grace = Default(("mcp_optional_startup_grace_ms",), _STARTUP_SECONDS * 1000)
    hook = {
        "command": launcher.posix_hook(),
        "commandWindows": launcher.windows_hook,
        "timeout": HOOK_SECONDS,
    }
    rule = 'prefix_rule(pattern={}, decision="forbidden", justification={})'
    rules = [ListItem(("rule",), rule.format(json.dumps(it), json.dumps(REFUSAL))) for it in _FORBIDDEN]
    return [
        SettingsFile(".codex/config.toml", "toml", [grace, McpServer(("mcp_servers", SERVER), server)]),
        SettingsFile(_HOOKS_FILE, "json", hook_groups(launcher, _EVENTS, hook)),
        SettingsFile(f".codex/rules/{SERVER}.rules", "lines", rules),
    ]


def _read(payload: Payload) -> HookEvent:
    match payload:
        case {"hook_event_name": "UserPromptSubmit", "prompt": str(prompt)}:
            # A skill that was picked from the menu comes as a link to its file.
            mentions = re.findall(r"\$([a-z0-9][\w-]*)(?:\]\(([^)]+)\))?", prompt)
            return HookEvent(
                names=[name for name, path in mentions if not path],
                files=[path for _, path in mentions if path],
            )
    return read_common_event(payload)


def _awaited_step(hooks_file: str, places: Sequence[tuple[str, int]]) -> str | None:
    """Codex runs no hook that the user has not trusted, and notes that trust in their own settings."""
    trusted = set()
    with suppress(OSError, ValueError, KeyError):
        settings = tomllib.loads(Path(_home(), "config.toml").expanduser().read_text("utf-8-sig"))
        for key, state in settings["hooks"]["state"].items():
            if "trusted_hash" in state and state.get("enabled", True):
                file, event, group, _ = key.rsplit(":", 3)
                trusted.add((os.path.realpath(file), event.title().replace("_", ""), int(group)))
    is_trusted = all((os.path.realpath(hooks_file), *place) in trusted for place in places)
    return None if is_trusted else "trust its hooks with /hooks in Codex"


HARNESS = Harness(
    SHARED_FOLDER,
    _files,
    "Start Codex in this folder, and trust the project.",
    unseen="a SKILL.md that is read by a script or a search, not with cat, sed or the like",
    hooks=Hooks(_HOOKS_FILE, _read, "session_id", refusal, awaited_step=_awaited_step),
    search_path=lambda: (SHARED_FOLDER, ".codex/skills", f"~/{SHARED_FOLDER}", f"{_home()}/skills"),
    lists_namesakes=True,
    mcp_session=lambda meta: meta.get("sessionId"),
)
