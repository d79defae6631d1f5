"""Finding the skills in a folder that is to be imported, and why any SKILL.md there is not one."""

import os
import posixpath
import re
from collections import deque
from collections.abc import Container, Iterator
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from skilltrail.adapters.sources.modes import with_modes_of_source
from skilltrail.domain.errors import SkillError
from skilltrail.domain.limits import MAX_FILES
from skilltrail.domain.names import is_name, skill_name_for
from skilltrail.domain.paths import SUPPORT_FOLDERS, is_ignored, is_private
from skilltrail.domain.text.display import as_unicode
from skilltrail.domain.text.document import read_document
from skilltrail.domain.tree import DOCUMENT, Tree, is_document
from skilltrail.projections.folders.atomic import is_or_holds
from skilltrail.projections.folders.git import work_tree_of
from skilltrail.projections.folders.scan import FolderScan, PrivateFiles, leads_to_folder, scan_folder
from skilltrail.projections.folders.sources import MAX_DEPTH, NEVER_LIVE, Skipped, document_digest
from skilltrail.service.delivery.import_items import Incoming

# Hidden folders are passed over, as most hold backups. These are where repositories publish skills.
_PUBLISHING = re.compile(
    r"\.(agents?|claude|codex|copilot|cursor|gemini|github|kiro|opencode|windsurf)/skills"
    r"|\.(curated|experimental|system)/.*"
)
_SAMPLES = re.compile(r"(?i)_*(tests?|e2e|evals|(test[_-]?)?fixtures?|test[_-]?data|examples?|samples?)_*")
# A SKILL.md under one of these folders of a skill is that skill's material, and stays among its files.
_MATERIAL = (*SUPPORT_FOLDERS, "examples")


class FoundSkill(NamedTuple):
    """A folder with a SKILL.md in a source."""

    folder: str
    name: str
    # What its frontmatter calls it, which may be no valid name.
    stated_name: str = ""
    # That of its SKILL.md.
    digest: str = ""
    problem: str | None = None
    # Why it comes in only when it is asked for.
    optional: str | None = None

    def spellings(self) -> set[str]:
        """The names that it can be asked for by."""
        return {self.name, *map(skill_name_for, filter(None, (self.stated_name, self.folder_name)))}

    @property
    def folder_name(self) -> str:
        return os.path.basename(self.folder)

    def read(
        self, top: str, remarks: list[Skipped], leave_out: Container[str] = (), known: Tree | None = None
    ) -> Incoming:
        """Its files, without the skills nested in it. Never raises: what cannot be read has a `problem`.

        `top` is the folder that its links may lead into, and `known` the version that was imported last.
        """
        if self.problem:
            return Incoming(self.name, self.folder, {}, self.problem)
        try:
            found = scan_folder(self.folder)
            nested = tuple(f"{posixpath.dirname(path)}/" for path in found.files if _is_nested_skill(path))
            own = found._replace(
                files={
                    p: s for p, s in found.files.items() if p not in leave_out and not p.startswith(nested)
                },
                unfollowed=[path for path in found.unfollowed if not path.startswith(nested)],
            )
            own = with_modes_of_source(with_shared_files(own, top), known or {})
            remarks += [
                Skipped(
                    self.folder,
                    f"{link} links outside the skill to no shared file of the source, and is not followed",
                )
                for link in own.unfollowed
            ]
            return Incoming(self.name, self.folder, own.read())
        except (SkillError, OSError) as error:
            return Incoming(self.name, self.folder, {}, str(error))


class _Place(NamedTuple):
    """A folder that a walk has yet to list."""

    folder: str
    real: str
    # The names that lead to it, and how many of those lead to the skill that it is in.
    parts: tuple[str, ...]
    owner: int | None = None


class FolderOfSkills:
    """Every skill in or under a folder, also those inside other skills."""

    def __init__(self, path: str) -> None:
        # The folders that claim each name, the one with the best claim first.
        self.by_name: dict[str, list[FoundSkill]] = {}
        # Each SKILL.md that is no skill of this folder, and each folder that cannot be listed.
        self.remarks: list[Skipped] = []
        for skill in self._walk(path):
            self.by_name.setdefault(skill.name, []).append(skill)
        for namesakes in self.by_name.values():
            namesakes.sort(key=lambda skill: _rank(skill, path))

    def __iter__(self) -> Iterator[FoundSkill]:
        return (skill for namesakes in self.by_name.values() for skill in namesakes)

    def _walk(self, root: str) -> Iterator[FoundSkill]:
        todo = deque([_Place(root, os.path.realpath(root), ())])
        # Links come last, so that a folder goes by its own path.
        links: deque[_Place] = deque()
        visited: set[str] = set()
        while todo or links:
            folder, real, parts, owner = (todo or links).popleft()
            if real in visited:
                continue
            try:
                entries = sorted(os.scandir(folder), key=attrgetter("name"))
            except OSError as error:
                self.remarks.append(Skipped(folder, f"it cannot be listed ({error.strerror})"))
                continue
            if not (excluded := _why_excluded(parts)):
                visited.add(real)
            if any(is_document(entry.name) and not leads_to_folder(entry) for entry in entries):
                if excluded:
                    self.remarks.append(Skipped(as_unicode(folder), excluded))
                else:
                    yield find_skill(folder)._replace(optional=_why_optional(parts, owner))
                owner = len(parts)
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and entry.name != ".git":
                    todo.append(
                        _Place(entry.path, os.path.join(real, entry.name), (*parts, entry.name), owner)
                    )
                elif owner is None and _is_link_to_follow(entry, (*parts, entry.name)):
                    links.append(_Place(entry.path, os.path.realpath(entry), (*parts, entry.name)))
        # A link may have led to what its own path left out.
        self.remarks = [remark for remark in self.remarks if os.path.realpath(remark.path) not in visited]


def find_skill(folder: str) -> FoundSkill:
    """Never raises: a skill whose SKILL.md cannot be read has a `problem`."""
    folder_name = os.path.basename(folder)
    try:
        found = scan_folder(folder, only=is_document)
        content = found.read_file(found.document()).content
        stated = stated_name(content)
    except (SkillError, OSError) as error:
        why = str(error.strerror if isinstance(error, OSError) else error)
        problem = why if why.lower().startswith(DOCUMENT.lower()) else f"{DOCUMENT}: {why}"
        return FoundSkill(folder, skill_name_for(folder_name), problem=problem)
    # A title such as `PDF Processing` gives way to the folder's name, as it does wherever a skill is read.
    name = skill_name_for(stated if is_name(stated) or not stated.isascii() else folder_name)
    return FoundSkill(folder, name, stated, document_digest(content))


def stated_name(document: bytes) -> str:
    """What a SKILL.md's frontmatter calls its skill."""
    name = read_document(document, "").fields.get("name")
    return name.strip() if isinstance(name, str) else ""


def _is_link_to_follow(entry: os.DirEntry[str], parts: tuple[str, ...]) -> bool:
    """A harness's folder that is a link leads to skills that are found anyway, or to the user's own."""
    if (
        not leads_to_folder(entry)
        or _why_excluded(parts)
        or re.search(r"(^|/)\.[^/]*(/skills)?$", "/".join(parts))
    ):
        return False
    return not is_or_holds(os.path.realpath(entry), os.path.realpath(os.path.dirname(entry.path)))


def _is_nested_skill(path: str) -> bool:
    return "/" in path and is_document(posixpath.basename(path)) and path.partition("/")[0] not in _MATERIAL


def _why_excluded(parts: tuple[str, ...]) -> str | None:
    for depth, part in enumerate(parts):
        if part != as_unicode(part):
            return "its name is not Unicode; rename it"
        if (
            is_ignored(part)
            or is_private(part)
            or part == "site-packages"
            or (part in NEVER_LIVE and depth + 1 < len(parts))
        ):
            return f"the skills in {part} are not live"
        if part.startswith(".") and not _PUBLISHING.fullmatch(
            "/".join((*parts, "skills")[depth : depth + 2])
        ):
            return f"{part} is a hidden folder; import it by its path"
    return (
        f"it is more than {MAX_DEPTH} folders deep; import it by its path" if len(parts) > MAX_DEPTH else None
    )


def _why_optional(parts: tuple[str, ...], owner: int | None) -> str | None:
    if samples := next(filter(_SAMPLES.fullmatch, parts[:-1]), None):
        return f"it is a test fixture or an example, as it is under {samples}/"
    if owner is not None and parts[owner] in _MATERIAL:
        return f"it is under {parts[owner]}/ of another skill"
    return None


def _rank(skill: FoundSkill, root: str) -> tuple[bool, bool, bool, bool, int, int]:
    """Of two folders that claim one name, the live one is named after it; a copy's name is longer."""
    path = skill.folder.removeprefix(root)
    is_misnamed = skill_name_for(skill.folder_name) != skill.name
    return (
        bool(skill.optional),
        bool(skill.problem),
        f"{os.sep}." in path,
        is_misnamed,
        path.count(os.sep),
        len(path),
    )


def checkout_of(folder: str) -> str | None:
    """The top of the git checkout that holds a folder. A home under git is no repository of skills."""
    work_tree = work_tree_of(os.path.realpath(folder))
    return work_tree.top if work_tree and not _holds_home(work_tree.top) else None


def with_shared_files(found: FolderScan, top: str) -> FolderScan:
    """Follows the links that leave a skill for the rest of `top`. The others stay in `unfollowed`."""
    if not found.unfollowed or _holds_home(top := os.path.realpath(top)):
        return found
    private = PrivateFiles(top)
    files = dict(found.files)
    unfollowed = []
    # Each link, and the folders that were passed on the way to it: a link to one of those is a circle.
    todo: list[tuple[str, tuple[str, ...]]] = [
        (link, (os.path.realpath(found.folder),)) for link in found.unfollowed
    ]
    for count, (link, passed) in enumerate(todo):
        target = os.path.realpath(os.path.join(found.folder, link))
        is_endless = count > MAX_FILES or any(is_or_holds(target, folder) for folder in passed)
        if is_endless or len(files) > MAX_FILES or not _is_shared(target, private):
            unfollowed.append(link)
        elif os.path.isfile(target):
            files[link] = os.stat(target)
        else:
            inner = scan_folder(target)
            files |= {
                f"{link}/{path}": status
                for path, status in inner.files.items()
                if _is_shared(os.path.realpath(os.path.join(target, path)), private)
            }
            todo += [(f"{link}/{path}", (*passed, target)) for path in inner.unfollowed]
            found = found._replace(is_cut_short=found.is_cut_short or inner.is_cut_short)
    return found._replace(files=files, unfollowed=sorted(unfollowed))


def _is_shared(target: str, private: PrivateFiles) -> bool:
    if not is_or_holds(private.folder, target) or not (os.path.isfile(target) or os.path.isdir(target)):
        return False
    path = Path(target).relative_to(private.folder)
    return not private.include(path.as_posix(), is_folder=os.path.isdir(target)) and not any(
        private.include(parent.as_posix(), is_folder=True) for parent in path.parents[:-1]
    )


def _holds_home(folder: str) -> bool:
    return is_or_holds(folder, os.path.realpath(os.path.expanduser("~")))
