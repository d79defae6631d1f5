"""Which folder a harness takes a skill from."""

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from glob import glob
from pathlib import Path

from skilltrail.adapters.harnesses.harness import Harness
from skilltrail.domain.errors import SkillError
from skilltrail.domain.text.document import read_document
from skilltrail.domain.tree import find_document, is_document

# Enough of a SKILL.md to hold its frontmatter.
_HEAD_BYTES = 64 * 1024


def search_path(harness: Harness, working_folder: str) -> list[str]:
    """The harness's skills folders that exist, the winner first. Of one kind, the nearest wins."""
    start, home = Path(working_folder).resolve(), Path.home().resolve()
    projects = [start, *(it for it in start.parents if it != home)]
    folders = (
        os.path.realpath(project / os.path.expanduser(folder))
        for folder in harness.search_path()
        for project in projects
    )
    return list(filter(os.path.isdir, dict.fromkeys(folders)))


def skills_in(harness: Harness, parent: str, but: Container[str] = ()) -> Iterator[tuple[str, str]]:
    """Each skill in a skills folder: the name that the harness knows it by, and its folder."""
    with suppress(OSError):
        entries = (it for it in sorted(os.listdir(parent)) if not it.startswith("."))
        for folder in (os.path.join(parent, entry) for entry in entries):
            if folder not in but and (name := _name_of(harness, folder)):
                yield name, folder


def folders_named(harness: Harness, names: Iterable[str], working_folder: str) -> list[str]:
    """Leaves out what is built in or comes from a plugin, and a name that the harness finds ambiguous."""
    wanted = {name for name in names if name and name == os.path.basename(name) and name[0] != "."}
    found: defaultdict[str, set[str]] = defaultdict(set)
    # The agent's shell may have left the project, in which the hook runs.
    parents = (parent for start in (working_folder, ".") if wanted for parent in search_path(harness, start))
    for parent in dict.fromkeys(parents):
        for name, folder in _find(harness, wanted, parent).items():
            found[name].add(os.path.realpath(folder))
        if not harness.lists_namesakes:
            wanted -= found.keys()
    return sorted(folders.pop() for folders in found.values() if len(folders) == 1)


def folders_read(harness: Harness, path: str, working_folder: str) -> Iterator[str]:
    """The skills whose SKILL.md a path or a pattern names. Outside a skills folder it is just a file."""
    if not is_document(os.path.basename(path)):
        return
    path, parents = os.path.expanduser(os.path.expandvars(path)), search_path(harness, working_folder)
    is_literal = os.path.isfile(os.path.join(working_folder, path))
    for file in [path] if is_literal else glob(path, root_dir=working_folder):
        folder = os.path.dirname(os.path.abspath(os.path.join(working_folder, file)))
        known = (os.path.realpath(os.path.join(it, os.path.basename(folder))) for it in parents)
        if Path(folder).match(".*/skills/*") or os.path.realpath(folder) in known:
            yield os.path.realpath(folder)


def _find(harness: Harness, names: set[str], parent: str) -> dict[str, str]:
    """Every skill is read only if a name is not its folder's."""
    usual = {name: os.path.join(parent, name) for name in names}
    found = {name: folder for name, folder in usual.items() if _name_of(harness, folder) == name}
    if found.keys() == names or harness.names_by_folder:
        return found
    return {name: folder for name, folder in skills_in(harness, parent) if name in names} | found


def _name_of(harness: Harness, folder: str) -> str | None:
    with suppress(OSError, SkillError):
        document = find_document(os.listdir(folder))
        if not (document and os.path.isfile(path := os.path.join(folder, document))):
            return None
        if harness.names_by_folder:
            return os.path.basename(folder)
        with open(path, "rb") as file:
            return read_document(b"".join(file.readlines(_HEAD_BYTES)), os.path.basename(folder)).name
    return None
