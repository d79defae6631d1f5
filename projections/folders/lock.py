"""A pinned folder's lock file. It comes with a clone or a pull request, so nothing in it is trusted.

It has one line of JSON for each fact, so that git can merge two changes of it line by line.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from skilltrail.domain.bundles import MARKER
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.names import is_name
from skilltrail.domain.paths import check_path
from skilltrail.domain.scopes import SCOPE_PATTERN, SkillKey
from skilltrail.domain.tree import Tree, TreeEntry, digest_of, encode_tree
from skilltrail.lazy import orjson
from skilltrail.projections.folders.atomic import entries_of
from skilltrail.projections.folders.git import tracked_named, work_tree_of
from skilltrail.projections.folders.markers import append_lines, replace_if_changed

LOCK_FILE = "skilltrail.lock"
ATTRIBUTES_FILE = ".gitattributes"
# A checkout gets the approved bytes on any system, and two branches can add skills at the same place.
_ATTRIBUTES = ("* -text", f"/{LOCK_FILE} merge=union")
_HEADING = b"# Written by `skilltrail sync`. Commit it with the skills beside it.\n"
_FORMAT = 1
_EXECUTABLE = " executable"
# Where `npx skills` installs, as seen from the skills folder of another tool.
_SHARED = os.path.join("..", "..", ".agents", "skills")


class Pin(NamedTuple):
    """The revision of a skill that a pinned folder holds."""

    key: SkillKey
    revision: int
    digest: str
    approved_by: tuple[str, ...]
    files: Tree
    # An update leaves it at this revision.
    held: bool = False


class Lock(NamedTuple):
    """All that a pinned folder should hold."""

    # Tells the history that the pins are from, wherever that is kept.
    history: str = ""
    pins: Mapping[str, Pin] = {}
    # Skills' names, and bundles as `@name`. With none, an update brings every approved skill.
    selectors: tuple[str, ...] = ()
    # The skills that are links into the shared folder, whose own lock pins them.
    links: frozenset[str] = frozenset()
    # What lies beside the skills and is none, such as a README.
    others: frozenset[str] = frozenset()
    # The other lines of each skill for which a merge kept several, one of them a hold.
    rivals: tuple[Pin, ...] = ()
    # The channel that an update follows. None: the latest approved revisions.
    channel: str | None = None


class Difference(NamedTuple):
    """One way in which a pinned folder is not as its lock says, or as the history allows."""

    # The skill, or whatever else lies directly in the folder.
    name: str
    # From the pinned folder.
    path: str
    problem: str


def has_lock(folder: str) -> bool:
    """Whether a folder has a lock, sound or not."""
    path = f"{folder}{os.sep}{LOCK_FILE}"
    return os.path.lexists(path) and (os.path.islink(path) or not os.path.isdir(path))


def read_lock(folder: str) -> Lock | None:
    """A folder's lock, or None if it has none. Raises InvalidInputError if it is damaged."""
    if not has_lock(folder):
        return None
    path = os.path.join(folder, LOCK_FILE)
    try:
        if os.path.islink(path) or not os.path.isfile(path):
            raise ValueError("it is no ordinary file")
        with open(path, "rb") as file:
            return _decode(file.read())
    except ValueError as error:
        raise InvalidInputError(
            f"{path} is damaged, as {error}; "
            "take a sound version from git, then run `skilltrail sync --update`."
        ) from None


def sound_lock(folder: str) -> Lock | None:
    """The same, but None if it is damaged, which must not stop a reader."""
    with suppress(InvalidInputError, OSError):
        return read_lock(folder)
    return None


def write_lock(folder: str, lock: Lock) -> None:
    """Writes the lock, and with the first one the attributes that git needs for the folder."""
    attributes = os.path.join(folder, ATTRIBUTES_FILE)
    if not has_lock(folder) and not os.path.islink(attributes):
        with open(attributes, "a+b") as file:
            file.seek(0)
            present = os.fsdecode(file.read())
        if missing := [line for line in _ATTRIBUTES if line not in present.splitlines()]:
            append_lines(attributes, missing if present[-1:] in ("", "\n") else ["", *missing])
    replace_if_changed(os.path.join(folder, LOCK_FILE), b"".join(_encode(lock)))


def pinned_near(here: str, cache: str | None = None) -> list[str]:
    """The folders with a lock: any that this checkout tracks, and the usual places from here to its top."""
    work_tree = work_tree_of(here)
    folders = [os.path.dirname(path) for path in tracked_named(here, LOCK_FILE, cache)]
    while True:
        tools = (os.path.join(here, name) for name in entries_of(here) if name.startswith("."))
        folders += [here, *(os.path.join(parent, "skills") for parent in (here, *tools))]
        if not work_tree or here == work_tree.top:
            return sorted(it for it in set(folders) if has_lock(it) and os.path.realpath(it) == it)
        here = os.path.dirname(here)


def shared_folder(folder: str) -> str:
    """The `.agents/skills` that belongs with a folder such as `.claude/skills`."""
    return os.path.normpath(os.path.join(folder, _SHARED))


def is_shared_link(folder: str, name: str) -> bool:
    """Whether a skill is a link to its namesake in the shared folder, as `npx skills` leaves it."""
    link = os.path.join(folder, name)
    return (
        os.path.islink(link) and os.path.realpath(link) == os.path.join(shared_folder(folder), name) != link
    )


def _encode(lock: Lock) -> Iterator[bytes]:
    def line(**fields: object) -> bytes:
        return orjson.dumps(fields) + b"\n"

    yield _HEADING + line(format=_FORMAT, history=lock.history)
    if lock.channel:
        yield line(channel=lock.channel)
    selected = set(lock.selectors)
    for name in sorted({*lock.pins, *selected, *lock.links, *lock.others}):
        # Git merges two changes only if an unchanged line stands between them, also if one is a removal.
        label = orjson.dumps(name)[1:-1]
        yield b"\n# %s\n" % label
        for kind, names in (("select", selected), ("link", lock.links), ("other", lock.others)):
            if name in names:
                yield line(**{kind: name})
        for pin in filter(None, (lock.pins.get(name), *(it for it in lock.rivals if it.key.name == name))):
            yield line(
                skill=name,
                scope=pin.key.scope,
                revision=pin.revision,
                **({"held": True} if pin.held else {}),
                approved_by=pin.approved_by,
                digest=pin.digest,
                files={
                    path: it.digest + _EXECUTABLE * it.executable for path, it in sorted(pin.files.items())
                },
            )
        yield b"# end of %s\n" % label


@lru_cache(maxsize=8)
def _decode(content: bytes) -> Lock:
    history: str | None = None
    channels = set[str]()
    lines: dict[str, list[Pin]] = {}
    selectors, links, others = set[str](), set[str](), set[str]()
    for number, fields in _entries(content):
        match fields:
            case {"format": int(version), "history": str(history)}:
                if version != _FORMAT:
                    raise InvalidInputError(f"A later Skilltrail wrote this {LOCK_FILE}; upgrade Skilltrail.")
            case {"channel": str(name)} if is_name(name):
                channels.add(name)
            case {"select": str(name)} if is_name(name) or name.startswith(MARKER):
                selectors.add(name)
            case {"link": str(name)} if is_name(name):
                links.add(name)
            case {"other": str(name)}:
                others.add(name)
            case _ if pin := _pin_of(fields):
                lines.setdefault(pin.key.name, []).append(pin)
            case _:
                raise ValueError(f"line {number} is no valid entry")
    if history is None:
        raise ValueError("it does not say its format")
    if len(channels) > 1:
        raise ValueError("it names more than one channel")
    # A merge can keep the lines of both sides. The copy is checked against the later one.
    pins = {name: max(some, key=lambda it: it.revision) for name, some in lines.items()}
    contested = (some for some in lines.values() if any(pin.held for pin in some))
    rivals = tuple(pin for some in contested for pin in some if pin != pins[pin.key.name])
    chosen, channel = tuple(sorted(selectors)), min(channels, default=None)
    return Lock(history, pins, chosen, frozenset(links), frozenset(others), rivals, channel)


def _entries(content: bytes) -> Iterator[tuple[int, object]]:
    """The number and the value of each line that is no comment. The value is None unless it is JSON."""
    for number, line in enumerate(content.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        if line.startswith((b"<<<<<<<", b"=======", b">>>>>>>")):
            raise ValueError(f"line {number} marks a merge conflict")
        if line.strip() and not line.startswith(b"#"):
            fields = None
            with suppress(ValueError):
                fields = orjson.loads(line)
            yield number, fields


def _pin_of(fields: object) -> Pin | None:
    match fields:
        case {
            "skill": str(name),
            "scope": str(scope),
            "revision": int(revision),
            "approved_by": list(approvers),
            "digest": str(digest),
            "files": dict(files),
            **rest,
        } if all(isinstance(it, str) for it in (*approvers, *files.values())):
            tree = {
                path: TreeEntry(it.removesuffix(_EXECUTABLE), it.endswith(_EXECUTABLE))
                for path, it in files.items()
            }
            is_named = is_name(name) and name != LOCK_FILE and re.match(SCOPE_PATTERN, scope)
            if is_named and digest == digest_of(encode_tree(tree)):
                with suppress(InvalidInputError):
                    for path in tree:
                        check_path(path)
                    held = rest.get("held") is True
                    return Pin(SkillKey(scope, name), revision, digest, tuple(approvers), tree, held)
    return None
