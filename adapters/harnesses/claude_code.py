"""What Claude Code's hooks report: a skill was used, a turn has ended, a session has begun."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from skilltrail.domain.actors import agent_named
from skilltrail.domain.errors import SkillError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import digest_of_files, find_document
from skilltrail.projections.folders.sources import source_key
from skilltrail.projections.folders.survey import survey
from skilltrail.service.library import Library
from skilltrail.service.tracing import record_use

AGENT = "claude-code"
SKILLS_FOLDER = ".claude/skills"
# Each with the tool that it is limited to. A typed /name does not go through the Skill tool.
HOOKED_EVENTS = {"SessionStart": "", "PostToolUse": "Skill", "UserPromptExpansion": "", "Stop": ""}


class Held(NamedTuple):
    """A skill's folder, and the digest of what was in it. None where that is too much to be a skill."""

    folder: str
    tree: str | None


def personal_folder() -> str:
    """Its skills win over a project's."""
    settings = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    return os.path.realpath(os.path.join(os.path.expanduser(settings), "skills"))


def handle(
    event: Mapping[str, object],
    open_library: Callable[[], Library],
    recorded: Callable[[], None],
    *,
    record_prompts: bool = False,
) -> None:
    """`recorded` is called once nothing is left to do that the agent should wait for."""
    kind = event.get("hook_event_name")
    # Opening the library may write the folder, so it is looked at first.
    held = _held(name, event.get("cwd")) if (name := _skill_used(event)) else None
    if not held:
        recorded()
        if kind not in ("SessionStart", "Stop"):
            return
    with open_library() as library:
        if held:
            session = event.get("session_id")
            record_use(
                library, *_identify(library, held), run_id=session if isinstance(session, str) else None
            )
            recorded()
        _sync(library)
        if kind == "Stop" and isinstance(transcript := event.get("transcript_path"), str):
            _observe(library, transcript, record_prompts)


def _skill_used(event: Mapping[str, object]) -> str | None:
    match event:
        case {"hook_event_name": "PostToolUse", "tool_name": "Skill", "tool_input": {"skill": str(name)}}:
            pass
        case {"hook_event_name": "UserPromptExpansion", "command_name": str(name)}:
            pass
        case _:
            return None
    name = name.strip().removeprefix("/")
    return name if name == os.path.basename(name) and not name.startswith(".") else None


def _held(name: str, working_folder: object) -> Held | None:
    """None for what is built in, or comes from a plugin."""
    for parent in _skill_folders(working_folder):
        folder = os.path.join(parent, name)
        if os.path.isdir(folder) and find_document((found := survey(folder)).files):
            with suppress(SkillError, OSError):
                return Held(os.path.realpath(folder), digest_of_files(found.read()))
            return Held(os.path.realpath(folder), None)
    return None


def _skill_folders(working_folder: object) -> Iterator[str]:
    yield personal_folder()
    folder = os.path.abspath(os.environ.get("CLAUDE_PROJECT_DIR") or str(working_folder or "."))
    while True:
        yield os.path.join(folder, SKILLS_FOLDER)
        if folder == (folder := os.path.dirname(folder)):
            return


def _identify(library: Library, held: Held) -> tuple[SkillKey, int | None, str | None]:
    """The revision with exactly those bytes. An edit that nobody approved is no revision."""
    parent, name = os.path.split(held.folder)
    root = library.folders.manifest.root_at(parent)
    placed = root and library.folders.manifest.placed(root, name)
    key = SkillKey(placed.scope, name) if placed else source_key(held.folder, name)
    for scope in (key.scope, *(root.scopes if root else ())):
        if held.tree and (entry := library.trail.revision_with(SkillKey(scope, name), held.tree)):
            return entry.key, entry.revision, entry.digest
    return key, None, None


def _sync(library: Library) -> None:
    from skilltrail.service.delivery.syncing import sync_skills

    sync_skills(library)


def _observe(library: Library, transcript: str, record_prompts: bool) -> None:
    from pathlib import Path

    from skilltrail.adapters.learning.log_files import observe_logs

    # On a server the actor is the token's, which may be a person's.
    agent = library.actor if library.actor.is_agent else agent_named(AGENT)
    observe_logs(library, agent, [Path(transcript).expanduser()], record_prompts=record_prompts)
