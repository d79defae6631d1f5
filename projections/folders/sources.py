"""People's own folders: the skills and bundles in them, read once and remembered until they change."""

import marshal
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from skilltrail.domain.bundles import Bundle, read_bundle
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.limits import WRITTEN
from skilltrail.domain.paths import is_ignored
from skilltrail.domain.scopes import SOURCE_PREFIX, SkillKey
from skilltrail.domain.text.display import as_unicode
from skilltrail.domain.text.document import read_document
from skilltrail.domain.traits import CODEX_SETTINGS, encode_traits
from skilltrail.domain.tree import DOCUMENT, digest_of, is_document
from skilltrail.projections.folders.atomic import entries_of
from skilltrail.projections.folders.scan import NO_FINGERPRINT, is_unchanged, scan_folder

MAX_DEPTH = 8
# PraisonAI keeps unapproved and archived skills in these, beside the live ones.
NEVER_LIVE = ("pending", "skills_archive")
# Raise this when the reader changes what it makes of a file.
_CACHE_VERSION = 4
_FOLDER = "bundles"
_SUFFIXES = (".yaml", ".yml")


class Skipped(NamedTuple):
    """A path that was passed over, and why."""

    path: str
    reason: str


def skill_folders(
    root: str,
    skipped: list[Skipped],
    *,
    exclude: Container[str] = (),
    is_known: Callable[[str], bool] = lambda _: False,
) -> Iterator[str]:
    """The root itself if it is a skill, else the skills in it and in its category folders, shallowest first.

    `exclude` holds folders to pass over. `is_known` can vouch for a skill's folder, to save listing it.
    """
    level = [] if root in exclude else [root]
    links_followed = {os.path.realpath(root)}
    for depth in range(MAX_DEPTH + 1):
        below = []
        for folder in level:
            if is_known(folder):
                yield folder
                continue
            if (name := os.path.basename(folder)) != as_unicode(name):
                skipped.append(Skipped(as_unicode(folder), "its name is not Unicode; rename it"))
                continue
            try:
                entries = [entry for entry in os.scandir(folder) if entry.path not in exclude]
            except OSError as error:
                skipped.append(Skipped(folder, f"it cannot be listed ({error.strerror})"))
                continue
            if any(is_document(entry.name) and not entry.is_dir() for entry in entries):
                yield folder
            elif depth and name in NEVER_LIVE:
                skipped.append(Skipped(folder, "the skills in it are not live"))
            else:
                entries.sort(key=attrgetter("name"))
                below += [entry.path for entry in entries if _leads_on(entry, links_followed)]
        level = below
    skipped += [Skipped(folder, f"it is more than {MAX_DEPTH} folders deep") for folder in level]


def _leads_on(entry: os.DirEntry[str], links_followed: set[str]) -> bool:
    if entry.name.startswith(".") or is_ignored(entry.name):
        return False
    if not entry.is_symlink():
        return entry.is_dir()
    target = os.path.realpath(entry.path)
    if target in links_followed or not os.path.isdir(target):
        return False
    links_followed.add(target)
    return True


class SourceSkill(NamedTuple):
    """What was read from one skill's folder, with that folder's fingerprint."""

    folder: str
    name: str
    description: str
    traits: str
    # The name of SKILL.md as it was saved.
    document: str
    # See `document_digest`.
    digest: str
    # Changes when any of its other files does.
    others: str
    # With a name, these are remarks; with none, why the skill cannot be loaded.
    problems: list[str]
    paths: str
    stamp: int | None


def source_key(folder: str, name: str) -> SkillKey:
    """The key of a source skill, whose scope is made from its folder's real path."""
    return SkillKey(SOURCE_PREFIX + digest_of(os.fsencode(os.path.realpath(folder)))[:16], name)


def document_digest(content: bytes) -> str:
    """Leaves out the counters that PraisonAI writes into a frontmatter, since a use is no change."""
    head, closing, body = content.partition(b"\n---")
    return digest_of(re.sub(rb"\n(?:use-count|last-used|patch-count):.*", b"", head) + closing + body)


def read_source(folder: str) -> SourceSkill:
    """The skill in a folder. It never raises: one that cannot be loaded has no name, and says why."""
    fingerprint, path = NO_FINGERPRINT, DOCUMENT
    try:
        found = scan_folder(folder)
        fingerprint = found.fingerprint
        content = found.read_file(path := found.document()).content
        document = read_document(content, os.path.basename(folder))
        settings = found.read_file(CODEX_SETTINGS).content if CODEX_SETTINGS in found.files else None
    except (SkillError, OSError) as error:
        why = str(error.strerror if isinstance(error, OSError) else error)
        why = why if why.startswith(path) else f"{path}: {why}"
        return SourceSkill(folder, "", "", "", path, "", "", [why], *fingerprint)
    others = sorted((p, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in found.files.items() if p != path)
    digest = document_digest(content)
    version = digest_of(ascii(others).encode())[:16] if others else ""
    remarks = [f"{link} links outside the skill, and is not followed" for link in found.unfollowed]
    traits = encode_traits(document.fields, settings)
    name, description = document.name, document.description
    return SourceSkill(folder, name, description, traits, path, digest, version, remarks, *fingerprint)


class SourceFolder:
    """A folder of skills. `cache` is a folder where what was read is kept between processes."""

    def __init__(self, path: str, cache: str | None) -> None:
        self.path = path
        self._cache = cache and os.path.join(cache, f"{digest_of(os.fsencode(path))[:32]}.{_CACHE_VERSION}")
        self._read = self._load_cache()
        self._scanned = False
        self._passed_over: list[Skipped] = []
        self.skills: dict[str, SourceSkill] = {}

    def scan(self, exclude: Container[str] = ()) -> bool:
        """Looks at the disk again, and says whether anything differs."""
        before, unchanged = self._read, {}

        def is_known(folder: str) -> bool:
            skill = before.get(folder)
            if not (skill and is_unchanged(folder, skill.paths, skill.stamp)):
                return False
            unchanged[folder] = skill
            return True

        self._passed_over = []
        folders = skill_folders(self.path, self._passed_over, exclude=exclude, is_known=is_known)
        self._read = {folder: unchanged.get(folder) or read_source(folder) for folder in folders}
        differs = len(unchanged) != len(before) or len(unchanged) != len(self._read)
        if differs and self._read != before:
            self._save_cache()
        elif self._scanned:
            return False
        self._scanned = True
        self._choose()
        return True

    def read_again(self, folder: str) -> None:
        """One skill's folder, leaving what is known of the others as it is."""
        skill = self._read[folder] = read_source(folder)
        if not os.path.lexists(folder):
            del self._read[folder]
        if (chosen := self.skills.get(skill.name)) and chosen.folder == folder:
            self.skills[skill.name] = skill
        else:
            self._choose()

    def unreadable(self) -> list[SourceSkill]:
        return [skill for skill in self._read.values() if not skill.name]

    def skipped(self) -> list[Skipped]:
        """What was left out, and why."""
        clashes = (
            Skipped(skill.folder, f"'{skill.name}' is also the name of {self.skills[skill.name].folder}")
            for skill in self.outranked()
        )
        return [*self.problems(), *clashes]

    def problems(self) -> list[Skipped]:
        found = (Skipped(skill.folder, why) for skill in self._read.values() for why in skill.problems)
        return [*self._passed_over, *found]

    def outranked(self) -> list[SourceSkill]:
        """The skills that lost their name to another in this folder."""
        return [skill for skill in self._read.values() if skill.name and self.skills.get(skill.name) != skill]

    def _choose(self) -> None:
        skills: dict[str, SourceSkill] = {}
        for skill in self._read.values():
            rival = skills.get(skill.name)
            if skill.name and (rival is None or _rank(skill) < _rank(rival)):
                skills[skill.name] = skill
        self.skills = skills

    def _load_cache(self) -> dict[str, SourceSkill]:
        with suppress(OSError, EOFError, ValueError, TypeError, LookupError):
            with open(self._cache or "", "rb") as file:
                check, _, body = file.read().partition(b"\n")
            if check.decode() == digest_of(body):
                return {row[0]: SourceSkill._make(row) for row in marshal.loads(body)}
        return {}

    def _save_cache(self) -> None:
        if not self._cache:
            return
        # The cache only saves time: a torn or missing one is noticed by its digest, and made again.
        with suppress(OSError):
            body = marshal.dumps([tuple(skill) for skill in self._read.values()])
            os.makedirs(os.path.dirname(self._cache), mode=0o700, exist_ok=True)
            with open(self._cache, "wb") as file:
                file.write(digest_of(body).encode() + b"\n" + body)


def _rank(skill: SourceSkill) -> tuple[bool, int, int]:
    """Of two folders that claim one name, the live one is named after it; a copy's name is longer."""
    return os.path.basename(skill.folder) != skill.name, skill.folder.count(os.sep), len(skill.folder)


class Bundles(NamedTuple):
    """The bundles that were found, and the files that were passed over."""

    by_name: dict[str, Bundle]
    # The file of each.
    paths: dict[str, str]
    skipped: list[Skipped]


def find_bundles(folders: Iterable[str]) -> Bundles:
    """The bundles in `bundles/*.yaml` and `*/BUNDLE.yaml`. Of two with one name, the first wins."""
    found = Bundles({}, {}, [])
    for path, stem in (file for folder in dict.fromkeys(folders) for file in _files_in(folder)):
        try:
            WRITTEN.check(os.path.basename(path), os.path.getsize(path))
            with open(path, "rb") as file:
                bundle = read_bundle(file.read(), stem)
        except (InvalidInputError, OSError) as error:
            found.skipped.append(Skipped(path, str(getattr(error, "strerror", error))))
            continue
        if (first := found.paths.setdefault(bundle.name, path)) == path:
            found.by_name[bundle.name] = bundle
        else:
            found.skipped.append(Skipped(path, f"'@{bundle.name}' is also the name of {first}"))
    return found


def _files_in(folder: str) -> Iterator[tuple[str, str]]:
    """Each file, with the name that its bundle has unless it states one."""
    for child in sorted(_names_in(folder), key=lambda child: child != _FOLDER):
        for name in () if child in NEVER_LIVE else _names_in(f"{folder}{os.sep}{child}", _SUFFIXES):
            stem, path = os.path.splitext(name)[0], os.path.join(folder, child, name)
            if (child == _FOLDER or stem.lower() == "bundle") and os.path.isfile(path):
                yield path, stem if child == _FOLDER else child


def _names_in(folder: str, endings: tuple[str, ...] = ("",)) -> list[str]:
    return sorted(it for it in entries_of(folder) if it.lower().endswith(endings) and not it.startswith("."))
