"""What happened to skills in their source since they were last imported."""

import os
import posixpath
import re
import tempfile
from contextlib import suppress
from difflib import SequenceMatcher

from skilltrail.adapters.sources.commit_folder import CommitFolder, is_within, links_among, with_link_targets
from skilltrail.adapters.sources.folders import FolderOfSkills, FoundSkill
from skilltrail.adapters.sources.git import Git
from skilltrail.adapters.sources.git_log import file_changes, moved_skills, read_commits
from skilltrail.adapters.sources.skills_lock import installer_hash
from skilltrail.adapters.sources.source import OpenedSource
from skilltrail.domain.errors import InvalidInputError, NotFoundError, SkillError
from skilltrail.domain.tree import DOCUMENT, Files
from skilltrail.projections.folders.scan import UNPACKED_PREFIX

MAX_SUBJECTS = 20
# How far back an earlier commit is looked for. Most updates need the first step only.
_DEPTHS = (50, 2000)
# How many of a skill's versions are tried, to find the one that was installed.
_MAX_VERSIONS = 200
# git's own threshold for a rename.
_ALIKE = 0.5


class SourceChanges:
    """What happened in a git source between an earlier commit and the opened one.

    It tells nothing if the source is not in git, or if that commit no longer leads to the opened one.
    Folders are places on this machine under `opened.top`, as a `FoundSkill` has them.
    """

    def __init__(self, opened: OpenedSource, earlier: str | None) -> None:
        self._opened = opened
        self._head = opened.head() if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", earlier or "") else None
        self._earlier = earlier or ""
        self._moves: list[dict[str, str]] = []
        if self._head and _reaches(*self._head, self._earlier):
            git, tip = self._head
            line = git.run("rev-list", "--first-parent", "--reverse", f"{earlier}..{tip}", "--")
            steps = file_changes(git, [self._earlier, *line.decode().split()])
            self._moves = [moves for changes in steps if (moves := moved_skills(changes))]
        else:
            self._head = None

    def subjects(self, folder: str, limit: int = MAX_SUBJECTS) -> list[str]:
        """Those of the commits that touched a folder, also under its earlier names. The newest is first."""
        if not self._head or (path := self._opened.path_in_repository(folder)).split("/")[0] == "..":
            return []
        paths = [path]
        for moves in reversed(self._moves):
            paths += [old for old, new in moves.items() if new == paths[-1]]
        git, tip = self._head
        only = [f":(top,literal){path}" for path in paths] if all(paths) else []
        commits = read_commits(git, "--no-merges", f"-{limit}", f"{self._earlier}..{tip}", "--", *only)
        return [commit.subject for commit in commits]

    def renames(self) -> dict[str, str]:
        """Where each skill's folder that has moved was at the earlier commit, and where it is now."""
        origins: dict[str, str] = {}
        for moves in self._moves:
            origins |= {new: origins.pop(old, old) for old, new in moves.items()}
        return {self._place(old): self._place(new) for new, old in origins.items() if old != new}

    def _place(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._opened.top, path))


class SourceHistory:
    """An opened source's past. One that is not in git has none, and then nothing is known."""

    def __init__(self, opened: OpenedSource) -> None:
        self._opened = opened
        self._head = opened.head()
        self._changes: dict[str | None, SourceChanges] = {}
        self._continues: dict[str | None, bool] = {}

    @property
    def commit(self) -> str | None:
        return self._head[1] if self._head else None

    def since(self, earlier: str | None) -> SourceChanges:
        if earlier not in self._changes:
            self._changes[earlier] = SourceChanges(self._opened, earlier)
        return self._changes[earlier]

    def continues(self, earlier: str | None) -> bool:
        """Whether a commit leads to the opened one."""
        if earlier not in self._continues:
            self.since(earlier)  # This fetches as much as it takes to tell.
            self._continues[earlier] = False
            with suppress(SkillError):
                if self._head and earlier and earlier.isalnum():
                    self._head[0].run("merge-base", "--is-ancestor", earlier, self._head[1])
                    self._continues[earlier] = True
        return self._continues[earlier]

    def was_added(self, folder: str, earlier: str | None) -> bool | None:
        """Whether a skill is new since a commit, and not moved there unchanged. None if git cannot tell."""
        if not (self._head and self.continues(earlier)):
            return None
        git, tip = self._head
        document = posixpath.join(self._opened.path_in_repository(folder), DOCUMENT)
        with suppress(SkillError):
            git.run("cat-file", "-e", f"{earlier}:{document}")
            return False
        changes = ("--follow", "-M100%", "--name-status", "--format=", "--no-show-signature")
        listing = git.run("log", *changes, f"{earlier}..{tip}", "--", f":(top,literal){document}")
        return not listing or any(line.startswith((b"A", b"C")) for line in listing.splitlines())

    def installed_version(self, name: str, place: str | None, wanted: str) -> tuple[str, Files] | None:
        """The commit and the files of a skill's version that has an installer's hash."""
        if not (self._head and wanted):
            return None
        git, tip = self._head
        git.deepen()
        path = place and self._opened.path_in_repository(place)
        only = f":(top,glob)**/{name}/**" if path is None else f":(top,literal){path}" if path else ":/"
        commits = git.run("rev-list", f"-{_MAX_VERSIONS}", tip, "--", only).decode().split()
        with tempfile.TemporaryDirectory(prefix=UNPACKED_PREFIX) as scratch:
            os.mkdir(top := os.path.join(os.path.realpath(scratch), name))
            unpacked, folder = CommitFolder(git, top), os.path.normpath(os.path.join(top, path or ""))
            for commit in commits:
                blobs = git.blobs(commit)
                links = links_among(git, blobs)
                needed = with_link_targets({path or ""}, links)
                with suppress(InvalidInputError):
                    unpacked.show([it for it in blobs if is_within(it.path, needed)], links)
                for skill in FolderOfSkills(folder).by_name.get(name, ()):
                    if installer_hash(files := skill.read(top, []).files) == wanted:
                        return commit, files
        return None


def most_alike(document: bytes, skills: dict[FoundSkill, bytes]) -> FoundSkill | None:
    """The one skill whose SKILL.md is most like this one, if they have half of their lines in common."""
    lines = [line for line in document.splitlines() if line.strip()]
    scores = {
        skill: SequenceMatcher(None, lines, [it for it in other.splitlines() if it.strip()]).ratio()
        for skill, other in skills.items()
    }
    best = [skill for skill, score in scores.items() if _ALIKE <= score == max(scores.values())]
    return best[0] if len(best) == 1 else None


def _reaches(git: Git, tip: str, earlier: str) -> bool:
    """Whether `earlier` leads to `tip`. Fetches as much as it takes to tell, within bounds."""
    for depth in (0, *_DEPTHS):
        with suppress(NotFoundError):
            if depth:
                git.deepen(depth)
            git.run("merge-base", "--is-ancestor", earlier, tip)
            return True
    return False
