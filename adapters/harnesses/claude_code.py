"""What Claude Code's hooks report: a skill was used, a turn has ended, a session has begun."""

import os
import select
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from skilltrail.domain.actors import agent_named
from skilltrail.domain.tree import find_document
from skilltrail.repository import SkillRepository

AGENT = "claude-code"
SKILLS_FOLDER = ".claude/skills"
# Each with the tool that it is limited to. A typed /name does not go through the Skill tool.
HOOKED_EVENTS = {"SessionStart": "", "PostToolUse": "Skill", "UserPromptExpansion": "", "Stop": ""}


def personal_folder() -> str:
    """The user's own skills folder, whose skills win over a project's."""
    settings = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    return os.path.realpath(os.path.join(os.path.expanduser(settings), "skills"))


def handle(
    event: Mapping[str, object],
    open_repository: Callable[..., SkillRepository],
    recorded: Callable[[], None],
    *,
    record_prompts: bool = False,
) -> None:
    """Acts on one event. `recorded` is called once nothing is left to do that the agent should wait for."""
    kind = event.get("hook_event_name")
    if (name := _skill_used(event)) and (folder := _folder_of(name, event.get("cwd"))):
        # An ordinary open may write the folder, so it is looked at first.
        with open_repository(as_found=True) as repository:
            digest = repository.digest_of_folder(folder)
        with open_repository() as repository:
            session = event.get("session_id")
            repository.record_folder_use(folder, digest, session if isinstance(session, str) else None)
            recorded()
            repository.sync()
        return
    recorded()
    if kind in ("SessionStart", "Stop"):
        with open_repository() as repository:
            repository.sync()
            if kind == "Stop" and isinstance(transcript := event.get("transcript_path"), str):
                _observe(repository, transcript, record_prompts)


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


def _folder_of(name: str, working_folder: object) -> str | None:
    """None for what is built in, or comes from a plugin."""
    folders = (os.path.realpath(os.path.join(parent, name)) for parent in _skill_folders(working_folder))
    return next((it for it in folders if os.path.isdir(it) and find_document(os.listdir(it))), None)


def _skill_folders(working_folder: object) -> Iterator[str]:
    yield personal_folder()
    folder = os.path.abspath(os.environ.get("CLAUDE_PROJECT_DIR") or str(working_folder or "."))
    while True:
        yield os.path.join(folder, SKILLS_FOLDER)
        if folder == (folder := os.path.dirname(folder)):
            return


def _observe(repository: SkillRepository, transcript: str, record_prompts: bool) -> None:
    from skilltrail.adapters.learning.log_files import observe_logs

    # On a server the actor is the token's, which may be a person's.
    agent = repository.actor if repository.actor.is_agent else agent_named(AGENT)
    observe_logs(repository, agent, [Path(transcript).expanduser()], record_prompts=record_prompts)


# Enough to record a use. If the store is busy the agent goes on, and the use is recorded a moment later.
PATIENCE_SECONDS = 0.05


def detached(work: Callable[[Callable[[], None]], None]) -> None:
    """Runs `work` in a process of its own, and returns when that calls back, ends, or takes too long."""
    if not hasattr(os, "fork"):
        work(lambda: None)
        return
    heard, told = os.pipe()
    if os.fork():
        os.close(told)
        select.select([heard], [], [], PATIENCE_SECONDS)
        os.close(heard)
        return
    try:
        os.setsid()
        # The harness waits for these to be closed, not just for the hook to end.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        with open(told, "wb") as line:
            work(line.close)
    finally:
        os._exit(0)
