"""What Skilltrail knows of a harness, and what its hooks can report."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from skilltrail.adapters.harnesses.launcher import Launcher
from skilltrail.adapters.harnesses.settings_files import SettingsFile

SERVER = "skilltrail"
SHARED_FOLDER = ".agents/skills"
HOOK_SECONDS = 10
# An editor may start a server in any folder.
WORKSPACE = "${workspaceFolder}"

Payload = Mapping[str, Any]


class HookEvent(NamedTuple):
    """What one call of a hook means. Every harness's payload is read into this."""

    # A shell command that is about to run, and one that has run.
    about_to_run: str = ""
    ran: str = ""
    # Skills that were loaded, by name, and files that were read, which may be a skill's.
    names: Sequence[str] = ()
    files: Sequence[str] = ()
    # A session has begun, or a turn has ended.
    syncs: bool = False
    # The log of a turn that has ended.
    transcript: str | None = None


class Hooks(NamedTuple):
    """How a harness's hooks are understood and answered."""

    # The settings file that holds them.
    file: str
    read: Callable[[Payload], HookEvent]
    # The payload's field that names the session.
    session: str
    # The answer that keeps a command from running, for a reason.
    refusal: Callable[[str], object]
    # Whether a turn's log is given, from which its tool calls and its prompt can be recorded.
    has_transcript: bool = True
    # What the user must still do before they run, given their file and each one's event and index in it.
    awaited_step: Callable[[str, Sequence[tuple[str, int]]], str | None] = lambda *_: None


class Harness(NamedTuple):
    """A program that runs an agent."""

    # Where its approved skills are written.
    folder: str
    files: Callable[[Launcher], list[SettingsFile]]
    next_step: str
    # The uses that cannot be recorded.
    unseen: str
    hooks: Hooks | None = None
    # Every folder that it takes skills from, the winner first: absolute, under ~, or in the project.
    search_path: Callable[[], Sequence[str]] = tuple
    # No folder wins: the model is offered each skill of a name.
    lists_namesakes: bool = False
    # A skill goes by its folder's name, whatever its frontmatter says.
    names_by_folder: bool = False
    # What the harness's own agent has learned goes into a folder that it has to itself.
    has_own_folder: bool = False
    # What it calls itself to an MCP server, and how that server learns its session from a request's `_meta`.
    mcp_clients: tuple[str, ...] = ()
    mcp_session: Callable[[Payload], object] = lambda _: None

    @property
    def sees_turns(self) -> bool:
        """Whether each turn's tool calls, and with consent its prompt, are recorded for learning."""
        return bool(self.hooks and self.hooks.has_transcript)
