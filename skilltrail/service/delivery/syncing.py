"""Keeping the folders that agents read equal to the approved skills."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from skilltrail.domain.bundles import MARKER, choose, expand
from skilltrail.domain.errors import ConflictError, InvalidInputError, NotFoundError
from skilltrail.domain.names import check_name, stored_name
from skilltrail.domain.scopes import PROJECT_PREFIX, USER
from skilltrail.domain.tree import find_document
from skilltrail.projections.folders.manifest import RootFolder
from skilltrail.projections.folders.notices import Notice, left_out
from skilltrail.projections.folders.sources import find_bundles
from skilltrail.projections.folders.targets import BY_HAND, TargetSettings
from skilltrail.service.discovery import PathLike, absolute, is_or_holds
from skilltrail.service.library import Library, takes_repository

_PAUSE_SECONDS = 0.25


class Synced(NamedTuple):
    """The state of one synced folder."""

    folder: str
    # The skills that it holds from Skilltrail.
    skills: list[str]
    selectors: tuple[str, ...]
    wanted_by: tuple[str, ...]
    # Skills that are selected, and not approved.
    missing: list[str]
    notices: list[Notice]
    # False while the folder's parent is gone, or another store has the folder.
    is_kept: bool = True


@takes_repository
def sync_skills(
    library: Library, to: PathLike | None = None, *, only: Collection[str] | None = None
) -> list[Synced]:
    """Brings the folder `to` up to date and remembers it, or else all that are remembered.

    `only` holds skills' names and bundles as `@name`. If it is empty the folder gets every approved skill;
    if it is None the folder keeps the selection that it has. Approvals reach a remembered folder at once.
    """
    library.store.refresh()
    library.adopt_folders()
    if to is not None:
        root = add_target(library, to, BY_HAND, only=only)
        return sync_targets(library, [root])
    if only is not None:
        raise InvalidInputError("A selection belongs to one folder; name the folder too.")
    return sync_targets(
        library, [_with_new_projects(library, root) for root in library.folders.targets.roots()]
    )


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
    terms = folders.targets.terms(root)
    if wanted_by and (others := tuple(who for who in terms.wanted_by if who != wanted_by)):
        folders.targets.save_terms(root, terms._replace(wanted_by=others))
        return describe(library, root)
    with library.store.views.database.write(durable=False):
        theirs = sorted(folders.manifest.names(root).intersection(folders.targets.taken_over(root)))
        for name in theirs:
            folders.manifest.place(root, name, None)
        root = folders.manifest.save_root(root.path, "target", root.scopes, [])
        folders.targets.save_terms(root, TargetSettings(terms.wanted_by))
    notices = _check(library, [root])
    # A second pass takes what was added or changed during the first.
    notices += _check(library, [root]) + folders.drain(root)
    for notice in notices:
        if notice.kind == "failed":
            raise ConflictError(f"{notice.message}. Mend that, then try again.")
    theirs = sorted({*theirs, *folders.manifest.names(root)})  # What git tracks stays too.
    folders.targets.release(root)
    return Synced(root.path, theirs, terms.selectors, (), [], notices, is_kept=False)


def target_at(library: Library, folder: PathLike) -> RootFolder | None:
    """The synced folder at a path, if there is one."""
    root = library.folders.manifest.root_at(os.path.realpath(absolute(folder)))
    return root if root and root.kind == "target" else None


def add_target(
    library: Library,
    folder: PathLike,
    wanted_by: str,
    *,
    only: Collection[str] | None = None,
    agent_scopes: Sequence[str] = (),
) -> RootFolder:
    """Remembers a folder, without filling it yet."""
    manifest, targets = library.folders.manifest, library.folders.targets
    path = check_target(library, folder)
    library.folders.adopt([path])
    known = target_at(library, path)
    terms = targets.terms(known) if known else TargetSettings()
    names = None if known is None or known.names is None else sorted(known.names)
    if only is not None:
        terms, names = _selected(library, terms, [only] if isinstance(only, str) else list(only))
    scopes = _with_new_projects(library, known).scopes if known else _scopes_for(library, path)
    os.makedirs(path, exist_ok=True)
    if targets.claim(path):
        check_target(library, path)
    with library.store.views.database.write():
        root = manifest.save_root(path, "target", list(dict.fromkeys((*agent_scopes, *scopes))), names)
        targets.save_terms(
            root, terms._replace(wanted_by=tuple(dict.fromkeys((*terms.wanted_by, wanted_by))))
        )
    return root


def check_target(library: Library, folder: PathLike) -> str:
    """The folder's real path. Raises if skills cannot be synced to it."""
    path = os.path.realpath(absolute(folder))
    if not os.fspath(folder) or os.path.isfile(path):
        raise InvalidInputError(f"{os.fspath(folder)!r} is not a folder; name one, such as .agents/skills.")
    if os.path.isdir(path) and find_document(os.listdir(path)):
        raise InvalidInputError(f"{path} is one skill's folder; name the folder that holds the skills.")
    if (owner := library.folders.targets.owner(path)) not in (None, library.workspace.store_folder):
        raise ConflictError(
            f"{path} is kept by the store in {owner}; choose another folder, "
            "or run `skilltrail sync --remove --to` on it with that store."
        )
    roots = library.folders.manifest.roots()
    ours = (root.path for root in roots if root.kind != "target" or root.path != path)
    for other in (library.workspace.home, *ours):
        if is_or_holds(other, path):
            raise ConflictError(
                f"{path} is in {other}, which Skilltrail keeps already; choose another folder."
            )
    return path


def describe(library: Library, root: RootFolder, notices: Sequence[Notice] = ()) -> Synced:
    """A synced folder's state, with those of the notices that are about it."""
    folders = library.folders
    root = folders.manifest.root(root.id) or root
    terms = folders.targets.terms(root)
    people_only = folders.plan.left_out(root)
    selected = sorted((root.names or frozenset()).difference(people_only))
    missing = [name for name in selected if not folders.plan.wanted(root, name)]
    its_own = [notice for notice in notices if os.path.dirname(notice.folder) == root.path]
    its_own += [left_out(name, root.folder(name), harnesses) for name, harnesses in people_only.items()]
    skills = sorted(
        folders.manifest.names(root).difference(it.name for it in its_own if it.kind == "tracked")
    )
    return Synced(root.path, skills, terms.selectors, terms.wanted_by, missing, its_own, folders.keeps(root))


def sync_targets(library: Library, roots: Sequence[RootFolder]) -> list[Synced]:
    """Brings these synced folders up to date."""
    notices = _check(library, roots)
    return [describe(library, root, notices) for root in roots]


def _check(library: Library, roots: Sequence[RootFolder]) -> list[Notice]:
    try:
        return library.folders.check(roots)
    finally:
        library.bus.flush()


def _selected(
    library: Library, terms: TargetSettings, selectors: list[str]
) -> tuple[TargetSettings, list[str] | None]:
    selectors = [
        name if name.startswith(MARKER) or name.isascii() else stored_name(name) for name in selectors
    ]
    for name in selectors:
        if not name.startswith(MARKER):
            check_name(name)
    folders = library.discovery.bundle_folders()
    bundles = find_bundles(folders if any(name.startswith(MARKER) for name in selectors) else ())
    names = expand(selectors, bundles.by_name)
    files = (bundles.paths[name] for name in choose(selectors, bundles.by_name).bundles)
    used = {os.path.dirname(os.path.dirname(file)) for file in files}
    in_order = tuple(folder for folder in dict.fromkeys(folders) if folder in used)
    return terms._replace(selectors=tuple(selectors), bundle_folders=in_order), names if selectors else None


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
    scopes = [*(scope for scope in root.scopes if scope != USER), *new, USER]
    names = None if root.names is None else sorted(root.names)
    return library.folders.manifest.save_root(root.path, "target", scopes, names)
