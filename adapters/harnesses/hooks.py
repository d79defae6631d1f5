"""Acting on a hook's event: recording uses and runs, and bringing the folders up to date."""

import os
import select
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from skilltrail.adapters.harnesses.definitions import HARNESSES
from skilltrail.adapters.harnesses.harness import Harness, HookEvent, Payload
from skilltrail.adapters.harnesses.shell_commands import REFUSAL, files_printed, starts_skilltrail
from skilltrail.adapters.harnesses.skill_folders import folders_named, folders_read
from skilltrail.domain.actors import agent_named
from skilltrail.domain.errors import NotAllowedError
from skilltrail.repository import SkillRepository

# Enough to record a use. If the store is busy the agent goes on, and the use is recorded a moment later.
PATIENCE_SECONDS = 0.05


def refusal(name: str, payload: Payload) -> object | None:
    """What to answer the harness, if its agent is about to run the `skilltrail` command."""
    hooks = HARNESSES[name].hooks
    return hooks.refusal(REFUSAL) if hooks and starts_skilltrail(hooks.read(payload).about_to_run) else None


def handle(
    name: str,
    payload: Payload,
    open_repository: Callable[..., SkillRepository],
    recorded: Callable[[], None],
    *,
    record_prompts: bool = False,
) -> None:
    """Acts on one event. `recorded` is called once nothing is left to do that the agent should wait for."""
    harness = HARNESSES[name]
    if not harness.hooks:
        return
    event, session = harness.hooks.read(payload), payload.get(harness.hooks.session)
    if folders := dict.fromkeys(_folders_used(harness, event, payload.get("cwd") or ".")):
        run_id = session if isinstance(session, str) else None
        try:
            _record_and_sync(open_repository, folders, run_id, recorded)
        except NotAllowedError:  # The token is refused or missing, and the harness still has its folder.
            with open_repository(as_found=True, signed_out=True) as repository:
                for folder in folders:
                    repository.record_folder_use(folder, repository.digest_of_folder(folder), run_id)
        return
    recorded()
    if event.syncs:
        with open_repository() as repository:
            repository.sync()
            if event.transcript:
                _observe(repository, name, event.transcript, record_prompts)


def _record_and_sync(
    open_repository: Callable[..., SkillRepository],
    folders: Iterable[str],
    run_id: str | None,
    recorded: Callable[[], None],
) -> None:
    # An ordinary open may write the folders, so they are looked at first.
    with open_repository(as_found=True) as repository:
        digests = {folder: repository.digest_of_folder(folder) for folder in folders}
    with open_repository() as repository:
        for folder, digest in digests.items():
            repository.record_folder_use(folder, digest, run_id)
        recorded()
        with suppress(NotAllowedError):  # The uses are in the outbox, and must not be recorded again.
            repository.sync()


def _folders_used(harness: Harness, event: HookEvent, working_folder: str) -> Iterator[str]:
    yield from folders_named(harness, event.names, working_folder)
    for path in (*event.files, *files_printed(event.ran)):
        yield from folders_read(harness, path, working_folder)


def _observe(repository: SkillRepository, name: str, transcript: str, record_prompts: bool) -> None:
    from skilltrail.adapters.learning.log_files import observe_logs  # Only a turn's end pays for it.

    # On a server the actor is the token's, which may be a person's.
    agent = repository.actor if repository.actor.is_agent else agent_named(name)
    observe_logs(repository, agent, [Path(transcript).expanduser()], record_prompts=record_prompts)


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
