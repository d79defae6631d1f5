"""Connecting a harness to the library in the working folder, and undoing that."""

from __future__ import annotations

import os
import shlex
import sys
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from skilltrail.adapters.harnesses.definitions import HARNESSES
from skilltrail.adapters.harnesses.launcher import FOLDER, Launcher
from skilltrail.adapters.harnesses.settings_editor import edit
from skilltrail.adapters.harnesses.settings_files import ListItem, McpServer, Setting, SettingsFile
from skilltrail.adapters.settings import LOCAL, MEMORY
from skilltrail.domain.actors import Actor, agent_named
from skilltrail.domain.channels import LATEST
from skilltrail.domain.errors import ConflictError, InvalidInputError, NotAllowedError
from skilltrail.domain.text.display import as_unicode, visible
from skilltrail.domain.text.document import decode, encode_like
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import Synced

_MAX_SETTINGS_BYTES = 4 * 2**20
_IGNORE_FILE = os.path.join(FOLDER, ".gitignore")


class FileChange(NamedTuple):
    """What connecting does to one settings file."""

    path: str
    before: bytes
    # With nothing left in it, the file is removed.
    after: bytes
    changed: list[Setting]
    theirs: list[McpServer]


class ConnectionPlan(NamedTuple):
    """All that connecting or disconnecting a harness would change."""

    harness: str
    undo: bool
    folder: str
    changes_folder: bool
    files: list[FileChange]
    # Those that the agent's environment must have.
    variables: tuple[str, ...]
    record_prompts: bool
    channel: str | None = None

    @property
    def is_done(self) -> bool:
        return not self.changes_folder and not any(file.changed for file in self.files)


def plan_connection(
    repository: SkillRepository,
    harness: str,
    store: str,
    *,
    undo: bool = False,
    record_prompts: bool = False,
    channel: str | None = None,
) -> ConnectionPlan:
    """What connecting would change. Raises if any part of the plan could not be carried out."""
    _check_actor(repository.actor, undo=undo)
    known = HARNESSES[harness]
    if record_prompts and (undo or not known.sees_turns):
        why = "undoing records nothing" if undo else f"no prompt of {harness} is seen"
        raise InvalidInputError(f"Leave out --record-prompts: {why}.")
    folder = os.path.normpath(known.folder)
    is_connected = repository.is_connected(harness, folder, check=not undo)
    channel = None if undo else repository.channel_for(folder, channel)
    if not undo:
        repository.check_channel(harness, folder, channel)
    launcher = _launcher(repository, harness, store)._replace(record_prompts=record_prompts, channel=channel)
    files = [_change_of(file, undo=undo) for file in known.files(launcher)]
    if any(file.theirs for file in files):
        # That server may have come with a cloned project, so trusting it stays the user's decision.
        files = [_change_of(_without_vouching(file), undo=undo) for file in known.files(launcher)]
    files = [*_launcher_changes(launcher, undo=undo), *files]
    return ConnectionPlan(
        harness, undo, folder, is_connected == undo, files, launcher.variables, record_prompts, channel
    )


def apply_plan(repository: SkillRepository, plan: ConnectionPlan) -> Synced | None:
    """Makes the changes, unless a file has changed since they were planned."""
    changes = [file for file in plan.files if file.changed]
    for file in changes:
        if _read(file.path) != file.before:
            raise ConflictError(f"{file.path} has changed meanwhile, so nothing was done; run connect again.")
    files = {file.path: _content_of(file) for file in changes}
    if plan.undo:
        return repository.disconnect(plan.harness, plan.folder, files)
    own = [agent_named(plan.harness).name] if HARNESSES[plan.harness].has_own_folder else []
    return repository.connect(plan.harness, plan.folder, files, own, channel=plan.channel or LATEST)


def _check_actor(actor: Actor, *, undo: bool) -> None:
    """A person may set a machine up with any token, an agent's too. No agent takes its own guard away."""
    if actor.is_agent and (undo or not actor.authenticated):
        deed = "disconnect" if undo else "connect"
        raise NotAllowedError(f"{actor.name} is an agent, and only a person can {deed} a harness.")


def _content_of(file: FileChange) -> bytes | None:
    """An emptied file is removed, unless it is a link."""
    if file.after or not os.path.islink(file.path):
        return file.after or None
    return b"{}\n" if file.path.endswith(".json") else b""


def _launcher(repository: SkillRepository, harness: str, store: str) -> Launcher:
    if store == MEMORY:
        raise InvalidInputError("A store in memory ends with this command; connect one that lasts.")
    # The full path works whatever the harness's PATH is, and -P keeps the project's own modules out.
    command = [sys.executable, "-P", "-m", "skilltrail"]
    if repository.home != os.path.realpath(os.path.expanduser("~/.skilltrail")):
        command += ["--home", repository.home]
    if unwritable := next((path for path in command if as_unicode(path) != path), None):
        raise InvalidInputError(
            f"The path {visible(unwritable)} is not UTF-8, so no launcher can name it; "
            "rename that folder, then run connect again."
        )
    if store == LOCAL:
        return Launcher(harness, tuple(command))
    url = urlsplit(store)
    variables = ("SKILLTRAIL_TOKEN",) if url.scheme.startswith("http") else ()
    if url.password or url.query or (variables and url.username):
        return Launcher(harness, tuple(command), ("SKILLTRAIL_STORE", *variables))
    return Launcher(harness, (*command, "--store", store), variables)


def _launcher_changes(launcher: Launcher, *, undo: bool) -> list[FileChange]:
    """The ignore file is written before the scripts, and stays until the last harness's are gone."""
    scripts = {os.path.normpath(path): text for path, text in launcher.scripts().items()}
    if link := next(filter(os.path.islink, (FOLDER, _IGNORE_FILE, *scripts)), None):
        raise ConflictError(f"{link} is a link, so nothing was changed; remove it, then run connect again.")
    command = ListItem(("command",), shlex.join(launcher.command))
    consent = [ListItem(("record_prompts",), launcher.record_prompts)] * HARNESSES[
        launcher.harness
    ].sees_turns
    channel = [ListItem(("channel",), launcher.channel)] * bool(launcher.channel)
    changes = [
        _replaced(path, "" if undo else text, command, *consent, *channel) for path, text in scripts.items()
    ]
    is_shared = any(os.path.exists(f"{FOLDER}/{other}") for other in HARNESSES if other != launcher.harness)
    ignore = _replaced(_IGNORE_FILE, "" if undo and not is_shared else "*\n", ListItem(("ignore",), "*"))
    return [*changes, ignore] if undo else [ignore, *changes]


def _replaced(path: str, text: str, *settings: Setting) -> FileChange:
    before, after = _read(path), text.encode()
    return FileChange(path, before, after, list(settings) if before != after else [], [])


def _without_vouching(file: SettingsFile) -> SettingsFile:
    return file._replace(
        settings=[it for it in file.settings if not (isinstance(it, ListItem) and it.vouches)]
    )


def _change_of(file: SettingsFile, *, undo: bool) -> FileChange:
    path = os.path.normpath(file.path)
    try:
        before = _read(path)
        text, changed, theirs = edit(file, decode(before), undo=undo)
    except (ValueError, RecursionError, InvalidInputError) as error:
        raise InvalidInputError(
            f"{path} cannot be read as settings ({str(error).rstrip('.')}), so nothing was changed; "
            "mend it, then run connect again."
        ) from None
    if changed and os.path.exists(path) and not os.access(path, os.W_OK):
        raise ConflictError(f"{path} is read-only, so nothing was changed; make it writable.")
    return FileChange(path, before, encode_like(before, text) if text else b"", changed, theirs)


def _read(path: str) -> bytes:
    if not os.path.exists(path):
        return b""
    if os.path.getsize(path) > _MAX_SETTINGS_BYTES:
        raise InvalidInputError(f"it has more than {_MAX_SETTINGS_BYTES >> 20} MiB")
    with open(path, "rb") as file:
        return file.read()
