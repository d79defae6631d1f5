"""The table of harnesses. One with hooks has a module of its own; one without is a row."""

from collections.abc import Callable

from skilltrail.adapters.harnesses import claude_code, codex, copilot, cursor, gemini
from skilltrail.adapters.harnesses.harness import SERVER, SHARED_FOLDER, Harness, Payload
from skilltrail.adapters.harnesses.launcher import Launcher
from skilltrail.adapters.harnesses.settings_files import McpServer, SettingsFile


def _usual_entry(launcher: Launcher) -> dict[str, object]:
    return launcher.server("${NAME}")


def _opencode_entry(launcher: Launcher) -> dict[str, object]:
    """A server inherits its whole environment."""
    return {"type": "local", "command": launcher.server_command()}


def _without_hooks(
    title: str,
    folder: str,
    file: str,
    key: str,
    entry: Callable[[Launcher], dict[str, object]] = _usual_entry,
) -> Harness:
    """A harness that gets a folder, and an MCP server's entry under `key` in a JSON file."""
    return Harness(
        folder,
        lambda launcher: [
            SettingsFile(file, "json with comments", [McpServer((key, SERVER), entry(launcher))])
        ],
        f"Start {title} in this folder, and allow the server if it asks.",
        unseen="any use from its folder, as it gets no hooks",
    )


HARNESSES = {
    claude_code.NAME: claude_code.HARNESS,
    "codex": codex.HARNESS,
    "copilot": copilot.HARNESS,
    "cursor": cursor.HARNESS,
    "gemini": gemini.HARNESS,
    "amp": _without_hooks("Amp", SHARED_FOLDER, ".amp/settings.json", "amp.mcpServers"),
    "kiro": _without_hooks("Kiro", ".kiro/skills", ".kiro/settings/mcp.json", "mcpServers"),
    "opencode": _without_hooks("opencode", SHARED_FOLDER, "opencode.json", "mcp", _opencode_entry),
}


def mcp_caller(agent: str, client: str, meta: Payload) -> tuple[str, str | None]:
    """The agent and the run behind a request to the MCP server that was started for `agent`.

    Harnesses start each other's servers, as Copilot does those of `.mcp.json`, so the client's name decides.
    """
    if agent not in HARNESSES:
        return agent, None
    name = next((name for name, it in HARNESSES.items() if client.startswith(it.mcp_clients)), agent)
    session = HARNESSES[name].mcp_session(meta)
    return name, session if isinstance(session, str) else None
