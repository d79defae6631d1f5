"""Changing a skill from this machine: finding the skill that is meant, and what on disk stands in the way."""

import os
from collections.abc import Collection
from contextlib import suppress
from itertools import takewhile
from typing import TypeVar, cast

from skilltrail.domain import commands
from skilltrail.domain.amendments import rewritten_path
from skilltrail.domain.errors import ConflictError, InvalidInputError, NotAllowedError, NotFoundError
from skilltrail.domain.names import check_is_text, check_name
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import USER, SkillKey
from skilltrail.projections.folders.atomic import is_reserved
from skilltrail.projections.folders.scan import scan_folder
from skilltrail.projections.folders.sources import source_key
from skilltrail.service.audit.revisions import Reference, resolve
from skilltrail.service.discovery import Found, PathLike, absolute
from skilltrail.service.library import Library, optimistic
from skilltrail.service.preconditions import with_base
from skilltrail.service.previews import note_own_version, preview

C = TypeVar("C", bound=commands.ChangeCommand)


@optimistic
def change(library: Library, command: commands.AnyChange) -> Outcome:
    """Runs a change to the skill that its name means here, starting from what its author last read."""
    command = _located(library, command, "active")
    if isinstance(command, commands.WriteFile) and (
        link := link_in_the_way(library, command.key, [command.file_path.removeprefix("./")])
    ):
        raise ConflictError(link)
    return _run(library, command)


@optimistic
def create(library: Library, command: commands.Create, skill_dir: PathLike | None) -> Outcome:
    """Runs a creation in the scope that new skills go to, or in that of `skill_dir`."""
    check_name(command.name)
    if command.revises:
        return change(library, command)
    scope = library.layout().write_scope if skill_dir is None else _scope_at(library, skill_dir)
    key = SkillKey(scope, command.name)
    if holder := occupant(library, key) or _outranking(library, key) or library.discovery.holder_of(key.name):
        raise ConflictError(
            f"Skill '{key.name}' already exists at {holder}; edit it, or choose another name."
        )
    return _run(library, command.model_copy(update={"scope": scope}))


@optimistic
def restore(library: Library, command: commands.Restore, skill_dir: PathLike | None) -> Outcome:
    """Runs a restoration. Into the scope of another `skill_dir`, the archived files are imported."""
    command = _located(library, command, "archived")
    key = command.key if skill_dir is None else SkillKey(_scope_at(library, skill_dir), command.name)
    if holder := occupant(library, key):
        raise ConflictError(f"{holder} is in the way of restoring '{key.name}'; move it away first.")
    if key == command.key:
        return _run(library, command)
    archived, there = map(library.views.skills.get, (command.key, key))
    if not archived or archived.status != "archived" or (there and there.status == "active"):
        raise ConflictError(f"'{key.name}' is active already; there is nothing to restore.")
    files = library.contents().files(archived.tree)
    fields = command.model_dump(exclude={"type"}) | key._asdict()
    return _run(library, commands.Import(**fields, files=files, source=str(command.key)))


@optimistic
def move(library: Library, command: commands.Move) -> Outcome:
    """Runs a move. Its destination can be a name alone or a scope alone, and `project` is the nearest one."""
    command = _located(library, command, "active")
    is_scope = command.destination in (USER, "project")
    place = command.destination + f"/{command.name}" * is_scope
    scope, name = library.key_meant(place).scope, SkillKey.parse(place).name
    check_name(name)
    scopes = list(library.layout().libraries)
    if scope and scope not in scopes:
        raise NotFoundError(f"There is no scope {scope[:80]!r} here; use {' or '.join(scopes)}.")
    key = SkillKey(scope or command.scope, name)
    if holder := occupant(library, key):
        raise ConflictError(f"{holder} is in the way; move it away, or choose another name.")
    return _run(library, command.model_copy(update={"destination": str(key)}))


@optimistic
def suspend(library: Library, command: commands.Suspend) -> Outcome:
    """Runs a suspension. Nothing on disk may stand in its way, so only a source skill's is read."""
    key = library.retry_after_sync(lambda: _locate(library, command.name, "active"))
    if key.is_source:
        key = prepare(library, command.name)
    return library.run(command.model_copy(update=key._asdict()))


@optimistic
def promote(library: Library, command: commands.Promote) -> Outcome:
    """Runs a promotion of `NAME` or `NAME@REV`."""
    reference = Reference.parse(command.name)
    revision = None if reference.revision is None else resolve(library, reference).revision
    return change(library, command.model_copy(update={"name": reference.name, "revision": revision}))


def prepare(library: Library, name: str, prefer: str = "active", *, allow_secrets: bool = False) -> SkillKey:
    """Finds the skill to change, and puts on record what has happened to it on disk."""
    key = library.retry_after_sync(lambda: _locate(library, name, prefer))
    if (
        allow_secrets
        and key.is_source
        and (folder := library.folder_of(key))
        and (files := scan_folder(folder).read())
    ):
        library.run(
            commands.RecordDiskEdit(**key._asdict(), files=files, allow_secrets=True, reason="Seen on disk.")
        )
    try:
        library.folders.check_skill(key)
    finally:
        library.bus.flush()
    return key


def occupant(library: Library, key: SkillKey) -> str | None:
    """The folder in a skill's place, if Skilltrail did not write it and it has more than private files."""
    folder = library.folder_of(key)
    if not folder or key.is_source or is_reserved(folder) or not os.path.lexists(folder):
        return None
    folders, private = library.folders, None
    if root := folders.manifest.root_at(os.path.dirname(folder)):
        if folders.manifest.placed(root, key.name):
            return None
        # What an archived skill's `.gitignore` names has stayed behind, and is in nobody's way.
        private = folders.inspector.private_files(root, key.name, library.contents())
    found = scan_folder(folder, private)
    return folder if found.files or found.unfollowed or not os.path.isdir(folder) else None


def link_in_the_way(library: Library, key: SkillKey, paths: Collection[str]) -> str | None:
    """Why one of these files could never be written in a source skill's folder."""
    folder = library.folder_of(key) if key.is_source else None
    for link in scan_folder(folder).unfollowed if folder else ():
        if any(f"{path}/".startswith(f"{link}/") for path in paths):
            return f"{folder}/{link} is a link that leads outside the skill; remove it, or use another path."
    return None


def _run(library: Library, command: commands.AnyChange) -> Outcome:
    outcome = library.run(with_base(library, _with_conflict_base(library, command)))
    library.seen.note_change(outcome)
    if command.revises and outcome.status == "pending":
        note_own_version(library, outcome)
    return outcome


def _with_conflict_base(library: Library, command: C) -> C:
    """A revision of a file in conflict starts from the skill's latest text, if its author has read that."""
    if not (command.revises and isinstance(command, commands.FileCommand)) or command.base is not None:
        return command
    skill = library.store.views.skills.get(command.key)
    if not skill or not rewritten_path(command, preview(library, command.revises).conflicts):
        return command
    read = with_base(library, command.model_copy(update={"revises": None})).base
    return cast("C", command.model_copy(update={"base": read}) if read == skill.revision else command)


def _located(library: Library, command: C, prefer: str) -> C:
    if command.revises:
        view = library.retry_after_sync(lambda: library.views.proposals.find(command.revises or ""))
        if library.key_meant(command.name) not in (("", view.name), view.key):
            raise InvalidInputError(f"{view.id} is a proposal for another skill than {command.name[:80]!r}.")
        return command.model_copy(update={**view.key._asdict(), "revises": view.id})
    key = prepare(library, command.name, prefer, allow_secrets=command.allow_secrets)
    return command.model_copy(update=key._asdict())


def _locate(library: Library, name: str, prefer: str) -> SkillKey:
    """The skill that an agent gets under this name, which may be a source with no history yet."""
    check_is_text(name)
    if prefer == "archived":
        return library.find(name, prefer=prefer).key
    if found := library.discovery.find_named(name):
        return _adopt(library, found)
    with suppress(NotFoundError):
        known = library.find(name)
        if known.status == "active" and ("/" in name or not known.key.is_source):
            return known.key
    if found := library.discovery.find_default(name):
        return _adopt(library, found)
    known = library.find(name)
    library.check_not_moved(known)
    if known.key.is_source and known.status == "active":
        raise NotFoundError(f"Skill '{name}' is not in the folders searched; discover its folder first.")
    return known.key


def _adopt(library: Library, found: Found) -> SkillKey:
    folder = found.skill.folder
    if not found.writable:
        raise NotAllowedError(f"{folder} is read-only from here; import it to have a copy to change.")
    key = source_key(folder, found.skill.name)
    library.folders.manifest.save_root(os.path.realpath(folder), "source", [key.scope], [key.name])
    return key


def _outranking(library: Library, key: SkillKey) -> str | None:
    """The folder of an approved skill that would hide a new one with this key."""
    ahead = takewhile(lambda scope: scope != key.scope, library.scopes())
    rivals = (library.views.skills.get(SkillKey(scope, key.name)) for scope in ahead)
    return next((library.folder_of(it.key) for it in rivals if it and it.status == "active"), None)


def _scope_at(library: Library, skill_dir: PathLike) -> str:
    library.actor.require("decide", "choose where a skill goes")
    found = library.workspace.scope_at(absolute(skill_dir))
    if found is None:
        raise NotAllowedError(
            f"{skill_dir} is neither the user's skills folder nor a project's .skilltrail/skills."
        )
    library.register_library(*found)
    return found[0]
