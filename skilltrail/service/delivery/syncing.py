"""Keeping the folders that agents read equal to the approved skills."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from skilltrail.domain.actors import is_agent
from skilltrail.domain.bundles import MARKER, choose, expand
from skilltrail.domain.channels import LATEST
from skilltrail.domain.errors import ConflictError, InvalidInputError, NotFoundError
from skilltrail.domain.names import check_name, is_name, stored_name
from skilltrail.domain.scopes import PROJECT_PREFIX, USER
from skilltrail.domain.tree import find_document
from skilltrail.projections.folders.atomic import entries_of, is_or_holds
from skilltrail.projections.folders.git import work_tree_of
from skilltrail.projections.folders.lock import (
    LOCK_FILE,
    has_lock,
    is_shared_link,
    pinned_near,
    read_lock,
    shared_folder,
    sound_lock,
)
from skilltrail.projections.folders.manifest import RootFolder
from skilltrail.projections.folders.notices import Notice, left_out
from skilltrail.projections.folders.pin_history import own_lock
from skilltrail.projections.folders.sources import find_bundles
from skilltrail.projections.folders.targets import BY_HAND, TargetSettings
from skilltrail.service.delivery.pinned_folder import PinChange, PinnedFolder, PinRequest
from skilltrail.service.discovery import PathLike, absolute
from skilltrail.service.library import Library, takes_repository

_PAUSE_SECONDS = 0.25


class Synced(NamedTuple):
    """The state of one synced folder."""

    folder: str
    # The skills that it holds from Skilltrail.
    skills: list[str]
    selectors: tuple[str, ...]
    wanted_by: tuple[str, ...]
    # Skills that are selected, and not served: not approved, not in its channel, or suspended.
    missing: list[str]
    notices: list[Notice]
    # False while the folder's parent is gone, or another store has the folder.
    is_kept: bool = True
    pinned: bool = False
    # For a pinned folder: the skills that an update would add, change or take out.
    behind: Sequence[str] = ()
    # The channel that it follows.
    channel: str | None = None
    # For a pinned folder: what this call did to its copies.
    changes: Sequence[PinChange] = ()


@takes_repository
def sync_skills(
    library: Library,
    to: PathLike | None = None,
    *,
    only: Collection[str] | None = None,
    pin: bool = False,
    update: bool = False,
    channel: str | None = None,
) -> list[Synced]:
    """Brings the folder `to` up to date and remembers it, or else all that are remembered.

    `only` holds skills' names and bundles as `@name`. If it is empty the folder gets every approved skill;
    if it is None the folder keeps the selection that it has. Approvals reach a live folder at once.
    `pin` makes it a pinned folder, which only `update` moves. `NAME@REV` in `only` holds a skill there.
    The folder follows `channel` from now on: see `channel_for`.
    """
    selectors, holds = _parse_selection([only] if isinstance(only, str) else only)
    if pin or update or holds:
        library.store.sync_or_raise()  # A lock is never written from a copy that may be behind.
    library.store.refresh()
    library.adopt_folders()
    library.folders.backlog.finish()
    request = PinRequest(selectors, holds, update=pin or update, accept_others=pin, channel=channel)
    if to is not None:
        return sync_folder(library, to, BY_HAND, request)
    if only is not None or pin or (channel and not update):
        raise InvalidInputError("A selection, a pin or a channel belongs to one folder; name the folder too.")
    if update:
        return _update_here(library, request)
    for path in pinned_here(library):
        with suppress(ConflictError):  # Another store keeps it.
            if not target_at(library, path):
                add_target(library, path, BY_HAND, _channel_of(library, path))
    return sync_targets(
        library, [_with_new_projects(library, root) for root in library.folders.targets.roots()]
    )


def sync_folder(
    library: Library, folder: PathLike, wanted_by: str, request: PinRequest, agent_scopes: Sequence[str] = ()
) -> list[Synced]:
    """Remembers and fills one folder. If it has links that `npx skills` left, their folder follows it."""
    path = check_target(library, folder)
    library.folders.adopt([path])
    known = target_at(library, path)
    draft = known or RootFolder(0, path, "target", tuple(_scopes_for(library, path)), None)
    draft = draft._replace(channel=channel_for(library, path, request.channel))
    if has_lock(path) and draft.channel != _channel_of(library, path) and not request.update:
        raise ConflictError(
            f"{path} is pinned, so only an update moves it to another channel; "
            f"run `skilltrail sync --to DIR --update --channel {draft.channel or LATEST}`."
        )
    if draft.channel != library.channel:
        library.warn_if_empty(draft.channel)
    request = request._replace(channel=draft.channel or LATEST)
    links, shared = _shared_links(path), shared_folder(path)
    is_pinned = bool(request.accept_others or request.holds) or _is_for_git(library, draft)
    if request.holds and not request.selectors:
        # Holding a skill takes no other out of a folder that has some.
        is_filled = known or has_lock(path) or _is_for_git(library, draft)
        request = request._replace(selectors=None if is_filled else ())
    if request.selectors or (request.selectors == () and request.holds):
        request = request._replace(selectors=(*(request.selectors or ()), *request.holds))
    if is_pinned and request.asks_for_a_change:
        PinnedFolder(library, draft, is_switching=True).check_request(request)
    others = []
    if links:
        is_new = not (has_lock(shared) or target_at(library, shared))
        there = request._replace(
            selectors=tuple(_folders_in(shared)) if is_new else None,
            holds={name: revision for name, revision in request.holds.items() if name in links},
        )
        others = [_sync_one(library, shared, wanted_by, there, (), is_pinned=is_pinned)]
    return [_sync_one(library, path, wanted_by, request, agent_scopes, is_pinned=is_pinned), *others]


def _sync_one(
    library: Library,
    path: str,
    wanted_by: str,
    request: PinRequest,
    agent_scopes: Sequence[str],
    *,
    is_pinned: bool,
) -> Synced:
    folders, known = library.folders, target_at(library, path)
    was_pinned = has_lock(path) or bool(known and folders.targets.is_pinned(known))
    is_pinned = is_pinned or was_pinned
    channel = channel_for(library, path, request.channel)
    root = add_target(library, path, wanted_by, channel, only=request.selectors, agent_scopes=agent_scopes)
    if not (is_pinned or _is_for_git(library, root)) or (was_pinned and not request.asks_for_a_change):
        return sync_targets(library, [root])[0]
    told = []
    if known and not was_pinned:
        # One last time as a live folder, which saves its edits and takes out what agents have learned.
        scopes = tuple(scope for scope in root.scopes if not is_agent(scope))
        root = folders.manifest.update_root(root._replace(scopes=scopes))
        told = [notice for notice in _check(library, [root]) if notice.kind in ("edited", "set_aside")]
    if not has_lock(path) and request.selectors is None:
        request = request._replace(selectors=folders.targets.settings(root).selectors)
    try:
        pinned = PinnedFolder(library, root, is_switching=request.update)
        folders.note_lock(root)
        folders.targets.pin(root)
        told += pinned.write(request)
        told += [it for it in pinned.propose_edits() if it.name not in {notice.name for notice in told}]
    finally:
        library.bus.flush()
    return describe(library, root, told + _check(library, [root]))._replace(changes=tuple(pinned.changes))


def channel_for(library: Library, folder: PathLike, asked: str | None = None) -> str | None:
    """The channel that a folder is to follow: the one asked for, else its own, else the library's.

    `latest` asks for none. A folder leaves its channel only when asked to.
    """
    if asked:
        return library.choose_channel(asked)
    own = _channel_of(library, os.path.realpath(absolute(folder)))
    if own and library.channel not in (None, own):
        raise ConflictError(
            f"{folder} follows the channel {own}, not {library.channel}; to change that, pass --channel."
        )
    return own or library.channel


def _channel_of(library: Library, path: str) -> str | None:
    record = sound_lock(path) or target_at(library, path)
    return record.channel if record else None


def _update_here(library: Library, request: PinRequest) -> list[Synced]:
    """The pinned folders of this checkout. Where it has none, all that are remembered."""
    roots = [it for it in library.folders.targets.roots() if library.folders.keeps(it)]
    remembered = [root.path for root in roots if _is_for_git(library, root)]
    here = os.path.realpath(".")
    top = work_tree.top if (work_tree := work_tree_of(here)) else here
    paths = sorted({*pinned_here(library), *(it for it in remembered if is_or_holds(top, it))}) or remembered
    if not paths:
        raise NotFoundError("No folder is pinned here; pin one with `skilltrail sync --to DIR --pin`.")
    for path in paths:
        read_lock(path)  # A damaged one stops all of them.
    synced: dict[str, Synced] = {}
    for path in paths:
        known = target_at(library, path)
        wanted_by = (known and library.folders.targets.settings(known).wanted_by) or (BY_HAND,)
        synced |= {it.folder: it for it in sync_folder(library, path, wanted_by[0], request)}
    return list(synced.values())


def pinned_here(library: Library) -> list[str]:
    """The pinned folders of this checkout, remembered or not."""
    with suppress(OSError):  # Syncing a folder will say why git cannot answer.
        return pinned_near(os.path.realpath("."), library.workspace.cache_folder)
    return []


def _is_for_git(library: Library, root: RootFolder) -> bool:
    """Whether a folder is pinned, or git tracks one of the history's skills there."""
    folders = library.folders
    if folders.targets.is_pinned(root):
        return True
    with suppress(OSError):
        return any(
            folders.plan.wanted(root, name)
            or any(it.scope in root.scopes for it in library.store.views.proposals.all(name))
            for name in filter(is_name, folders.targets.tracked(root))
        )
    return False


def _shared_links(path: str) -> list[str]:
    return [name for name in _folders_in(path) if is_shared_link(path, name)]


def _folders_in(path: str) -> list[str]:
    return sorted(name for name in entries_of(path) if is_name(name) and os.path.isdir(f"{path}/{name}"))


def _parse_selection(only: Collection[str] | None) -> tuple[tuple[str, ...] | None, dict[str, int | None]]:
    """The plain selectors, and the revision of each `NAME@REV`. That of `NAME@latest` is None."""
    selectors, holds = [], {}
    for selector in only or ():
        if selector.startswith(MARKER):
            selectors.append(selector)
            continue
        name, at, revision = selector.partition("@")
        check_name(name := name if name.isascii() else stored_name(name))
        if not at:
            selectors.append(name)
        elif revision == LATEST or (revision.isdecimal() and len(revision) < 10):
            holds[name] = None if revision == LATEST else int(revision)
        else:
            raise InvalidInputError(f"{selector[:80]!r} names no revision; write {name}@3 or {name}@latest.")
    return None if only is None else tuple(selectors), holds


@takes_repository
def watch_targets(library: Library) -> Iterator[list[Synced]]:
    """Syncs again and again. However many skills there are, it rests nine tenths of the time."""
    while True:
        started = time.process_time()
        yield sync_skills(library)
        time.sleep(max(_PAUSE_SECONDS, 9 * (time.process_time() - started)))


@takes_repository
def stop_syncing(library: Library, folder: PathLike, wanted_by: str | None = None) -> Synced:
    """Takes out what was written there, after saving any edit. The result lists the skills that stay.

    Folders that were there before stay. So does everything, if someone other than `wanted_by` wants it.
    """
    folders = library.folders
    root = target_at(library, folder)
    if root is None:
        raise NotFoundError(f"{folder} is not a synced folder; `skilltrail status` lists them.")
    settings = folders.targets.settings(root)
    if wanted_by and (others := tuple(who for who in settings.wanted_by if who != wanted_by)):
        folders.targets.save_settings(root, settings._replace(wanted_by=others))
        return describe(library, root)
    if folders.targets.is_pinned(root):
        # The copies and the lock are the repository's.
        stopped = describe(library, root, folders.drain(root))._replace(wanted_by=(), is_kept=False)
        library.reporter.folders.note_released(root)
        folders.targets.release(root)
        return stopped
    with library.store.views.database.write(durable=False):
        theirs = sorted(folders.manifest.names(root).intersection(folders.targets.taken_over(root)))
        for name in theirs:
            folders.manifest.place(root, name, None)
        root = folders.manifest.update_root(root._replace(names=frozenset()))
        folders.targets.save_settings(root, TargetSettings(settings.wanted_by))
    notices = _check(library, [root])
    # A second pass takes what was added or changed during the first.
    notices += _check(library, [root]) + folders.drain(root)
    for notice in notices:
        if notice.kind == "failed":
            raise ConflictError(f"{notice.message}. Mend that, then try again.")
    theirs = sorted({*theirs, *folders.manifest.names(root)})  # What git tracks stays too.
    if theirs:
        library.reporter.folders.note_released(root)
    folders.targets.release(root)
    return Synced(root.path, theirs, settings.selectors, (), [], notices, is_kept=False)


def target_at(library: Library, folder: PathLike) -> RootFolder | None:
    """The synced folder at a path, if there is one."""
    root = library.folders.manifest.root_at(os.path.realpath(absolute(folder)))
    return root if root and root.kind == "target" else None


def add_target(
    library: Library,
    folder: PathLike,
    wanted_by: str,
    channel: str | None,
    *,
    only: Collection[str] | None = None,
    agent_scopes: Sequence[str] = (),
) -> RootFolder:
    """Remembers a folder, without filling it yet."""
    manifest, targets = library.folders.manifest, library.folders.targets
    path = check_target(library, folder)
    library.folders.adopt([path])
    known = target_at(library, path)
    settings = targets.settings(known) if known else TargetSettings()
    names = None if known is None or known.names is None else sorted(known.names)
    if only is not None:
        settings, names = _selected(library, settings, list(only))
    scopes = _with_new_projects(library, known).scopes if known else _scopes_for(library, path)
    os.makedirs(path, exist_ok=True)
    if _is_pinned_from_here(library, path):
        targets.take_over(path)
    if targets.claim(path):
        check_target(library, path)
    with library.store.views.database.write():
        root = manifest.save_root(
            path, "target", list(dict.fromkeys((*agent_scopes, *scopes))), names, channel
        )
        targets.save_settings(
            root, settings._replace(wanted_by=tuple(dict.fromkeys((*settings.wanted_by, wanted_by))))
        )
    return root


def check_target(library: Library, folder: PathLike) -> str:
    """The folder's real path. Raises if skills cannot be synced to it."""
    path = os.path.realpath(absolute(folder))
    if not os.fspath(folder) or os.path.isfile(path):
        raise InvalidInputError(f"{os.fspath(folder)!r} is not a folder; name one, such as .agents/skills.")
    if os.path.isdir(path) and find_document(os.listdir(path)):
        raise InvalidInputError(f"{path} is one skill's folder; name the folder that holds the skills.")
    owner = library.folders.targets.owner(path)
    if owner not in (None, library.workspace.store_folder) and not _is_pinned_from_here(library, path):
        raise ConflictError(
            f"{path} is kept by the store in {owner}; choose another folder, "
            "or run `skilltrail sync --remove --to` on it with that store."
        )
    read_lock(path)
    roots = library.folders.manifest.roots()
    ours = (root.path for root in roots if root.kind != "target" or root.path != path)
    for other in (library.workspace.home, *ours):
        if is_or_holds(other, path):
            raise ConflictError(
                f"{path} is in {other}, which Skilltrail keeps already; choose another folder."
            )
    return path


def _is_pinned_from_here(library: Library, path: str) -> bool:
    """A pinned folder goes with the history that made its lock, also when that is moved to another store."""
    return has_lock(path) and own_lock(library.store.views, path) is not None


def describe(library: Library, root: RootFolder, notices: Sequence[Notice] = ()) -> Synced:
    """A synced folder's state, with those of the notices that are about it."""
    folders = library.folders
    root = folders.manifest.root(root.id) or root
    settings = folders.targets.settings(root)
    its_own = [notice for notice in notices if os.path.dirname(notice.folder) == root.path]
    if folders.targets.is_pinned(root):
        return _describe_pinned(library, root, its_own)
    people_only = folders.plan.left_out(root)
    selected = sorted((root.names or frozenset()).difference(people_only, folders.plan.new_names(root)))
    missing = [name for name in selected if not folders.plan.wanted(root, name)]
    its_own += [left_out(name, root.folder(name), harnesses) for name, harnesses in people_only.items()]
    skills = sorted(
        folders.manifest.names(root).difference(it.name for it in its_own if it.kind == "tracked")
    )
    state = skills, settings.selectors, settings.wanted_by, missing, its_own
    return Synced(root.path, *state, folders.keeps(root), channel=root.channel)


def _describe_pinned(library: Library, root: RootFolder, told: list[Notice]) -> Synced:
    folders = library.folders
    wanted_by = folders.targets.settings(root).wanted_by
    synced = Synced(root.path, [], (), wanted_by, [], told, folders.keeps(root), pinned=True)
    try:
        pinned = PinnedFolder(library, root)
        state, behind = pinned.state(), pinned.behind()
    except (InvalidInputError, OSError) as error:
        return synced._replace(notices=[Notice("failed", LOCK_FILE, root.folder(LOCK_FILE), str(error))])
    lock, known = pinned.lock, {notice.name for notice in told}
    skills = {*lock.pins, *lock.links}
    people_only = folders.plan.left_out(root._replace(names=frozenset(lock.selectors) or None))
    state += [left_out(name, root.folder(name), harnesses) for name, harnesses in people_only.items()]
    return synced._replace(
        skills=sorted(skills),
        selectors=lock.selectors,
        missing=sorted(filter(is_name, set(lock.selectors).difference(skills, behind, people_only))),
        notices=[*told, *(notice for notice in state if notice.name not in known)],
        behind=behind,
        channel=lock.channel,
    )


def sync_targets(library: Library, roots: Sequence[RootFolder]) -> list[Synced]:
    """Brings the live ones of these folders up to date, and proposes what was edited in the pinned ones."""
    notices, folders, damaged = [], library.folders, set()
    for root in roots:
        if folders.targets.is_pinned(root) and folders.keeps(root):
            folders.note_lock(root)
            try:
                notices += PinnedFolder(library, root).propose_edits()
            except (InvalidInputError, OSError):
                damaged.add(root)  # Its description says so, and the others go on.
    notices += _check(library, [root for root in roots if root not in damaged])
    return [describe(library, root, notices) for root in roots]


def _check(library: Library, roots: Sequence[RootFolder]) -> list[Notice]:
    try:
        return library.folders.check(roots)
    finally:
        library.bus.flush()


def _selected(
    library: Library, settings: TargetSettings, selectors: list[str]
) -> tuple[TargetSettings, list[str] | None]:
    folders = library.discovery.bundle_folders()
    bundles = find_bundles(folders if any(name.startswith(MARKER) for name in selectors) else ())
    names = expand(selectors, bundles.by_name)
    files = (bundles.paths[name] for name in choose(selectors, bundles.by_name).bundles)
    used = {os.path.dirname(os.path.dirname(file)) for file in files}
    in_order = tuple(folder for folder in dict.fromkeys(folders) if folder in used)
    return settings._replace(
        selectors=tuple(selectors), bundle_folders=in_order
    ), names if selectors else None


def _scopes_for(library: Library, path: str) -> list[str]:
    """A folder such as ~/.claude/skills serves every project, so it gets no project's own skills."""
    tool, user_home = os.path.dirname(path), os.path.realpath(os.path.expanduser("~"))
    is_personal = os.path.dirname(tool) == user_home and os.path.basename(tool).startswith(".")
    return [USER] if is_personal else list(library.layout().libraries)


def _with_new_projects(library: Library, root: RootFolder) -> RootFolder:
    """A project that was made around a synced folder has its skills delivered there too."""
    new = [
        scope
        for scope, path in library.layout().libraries.items()
        if scope.startswith(PROJECT_PREFIX) and scope not in root.scopes
        if is_or_holds(os.path.dirname(os.path.dirname(path)), root.path)
        and scope in _scopes_for(library, root.path)
    ]
    if not new:
        return root
    scopes = (*(scope for scope in root.scopes if scope != USER), *new, USER)
    return library.folders.manifest.update_root(root._replace(scopes=scopes))
