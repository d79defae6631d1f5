"""`import --history`: a revision for each commit that changed a skill."""

import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from skilltrail.adapters.sources.commit_folder import (
    CommitFolder,
    links_among,
    parents,
    skill_of,
    with_link_targets,
)
from skilltrail.adapters.sources.folders import FoundSkill, find_skill
from skilltrail.adapters.sources.git import LINK, SUBMODULE, Git, GitFile
from skilltrail.adapters.sources.git_log import GitChange, GitCommit, file_changes, moved_skills, read_commits
from skilltrail.adapters.sources.scratch_files import place_in
from skilltrail.adapters.sources.source import OpenedSource
from skilltrail.domain import commands
from skilltrail.domain.errors import InvalidInputError, NotFoundError, SkillError
from skilltrail.domain.results import Outcome
from skilltrail.domain.text.display import as_unicode
from skilltrail.domain.tree import DOCUMENT, digest_of_files
from skilltrail.projections.folders.scan import UNPACKED_PREFIX
from skilltrail.projections.folders.sources import Skipped
from skilltrail.service.delivery.import_items import Incoming
from skilltrail.service.delivery.importer import BATCH_COMMANDS, Importer
from skilltrail.service.dry_run import DryRun

_BATCH_BYTES = 16 * 2**20


class ImportedPast(NamedTuple):
    """The ids of the commits that an import made revisions of one skill, and of those that it skipped."""

    commits: list[str]
    skipped: list[str]


class _Version(NamedTuple):
    commit: GitCommit
    skill: Incoming
    digest: str


class PastImporter:
    """Adds the commits along the first parents to skills that are new here. Their import comes afterwards.

    Making one raises unless the source has its whole past, since what is left out cannot be added later.
    """

    def __init__(self, importer: Importer, opened: OpenedSource) -> None:
        importer.library.actor.require("decide", "import a history")
        self._importer = importer
        self._opened = opened
        self._git, self._commits = _first_parents(opened)
        self._positions = {commit.id: position for position, commit in enumerate(self._commits)}
        pending = importer.library.views.proposals.all()
        self._proposed_here = {view.key for view in pending if view.action != "import"}
        self._addresses: dict[str, str] = {}
        # The digest of each skill's latest revision.
        self._latest: dict[str, str | None] = {}
        self.skills: dict[str, ImportedPast] = {}
        self.remarks: list[Skipped] = []

    def bring(self, skills: Iterable[FoundSkill], leave_out: Container[str] = ()) -> None:
        """Goes on from where an earlier run stopped. The outcome is in `skills` and `remarks`."""
        found = {skill.name: skill for skill in skills}
        starts = {
            name: start for name, it in found.items() if (start := self._start(it, leave_out)) is not None
        }
        if not starts:
            return
        self.skills |= {name: ImportedPast([], []) for name in starts}
        folders = {self._opened.path_in_repository(found[name].folder): name for name in starts}
        with tempfile.TemporaryDirectory(prefix=UNPACKED_PREFIX) as scratch:
            top = os.path.join(os.path.realpath(scratch), "files")
            os.mkdir(top)
            versions = _Replay(self._git, self._commits, top).versions(folders, starts, leave_out)
            for batch in _batches(versions):
                for version, outcome in zip(batch, self._commit(batch), strict=True):
                    self._note(version, outcome, found[version.skill.name].folder)
        self.remarks += [
            Skipped(found[name].folder, "no commit holds it, so it comes without a past")
            for name in starts
            if not self._latest[name] and not self.skills[name].skipped
        ]

    def _start(self, skill: FoundSkill, leave_out: Container[str]) -> int | None:
        """The position of the first commit that the skill lacks, or None if it is to get no commits."""
        importer, library = self._importer, self._importer.library
        incoming = skill.read(self._opened.top, [], leave_out)
        if incoming.problem or importer.is_synced(skill.folder):
            return None
        tip = importer.command_for(incoming, importer.options)
        revisions = library.trail.revisions(tip.key)
        last = revisions[-1] if revisions else None
        is_other_past = last and not (last.commit and last.commit.id in self._positions)
        if is_other_past or library.trail.landed(tip.key) or tip.key in self._proposed_here:
            known = importer.known(skill.name)
            # The same import again is no news.
            if not (known and revisions[0].commit and known.upstream == digest_of_files(tip.files)):
                why = f"'{tip.name}' has a history here already, so its commits are not imported"
                self.remarks.append(Skipped(skill.folder, why))
            return None
        # A skill that will fail leaves no past behind. Its own import says why.
        if isinstance(DryRun(library, sys.maxsize).run(tip), SkillError):
            return None
        self._addresses[skill.name] = tip.source
        self._latest[skill.name] = last.digest if last else None
        return self._positions[last.commit.id] + 1 if last and last.commit else 0

    def _commit(self, versions: Sequence[_Version]) -> list[Outcome | SkillError]:
        importer = self._importer
        batch = [self._command(version) for version in versions if not version.skill.problem]
        if importer.dry_run:
            outcomes = iter(list(map(importer.dry_run.run, batch)))
        else:
            outcomes = iter(importer.library.execute(batch))
        return [SkillError(it.skill.problem) if it.skill.problem else next(outcomes) for it in versions]

    def _command(self, version: _Version) -> commands.ImportCommit:
        commit, skill, _ = version
        return commands.ImportCommit(
            scope=self._importer.scope,
            name=skill.name,
            files=dict(skill.files),
            source=self._addresses[skill.name],
            commit=commit.id,
            author=commit.author,
            committed_at=commit.authored_at,
            reason=commit.subject or None,
        )

    def _note(self, version: _Version, outcome: Outcome | SkillError, folder: str) -> None:
        commit, name = version.commit.id, version.skill.name
        if isinstance(outcome, SkillError):
            self.skills[name].skipped.append(commit)
            self.remarks.append(Skipped(folder, as_unicode(f"commit {commit[:12]} is skipped: {outcome}")))
        # A dry run's commands do not see each other, so it cannot tell what is unchanged.
        elif outcome.status != "unchanged" and version.digest != self._latest[name]:
            self.skills[name].commits.append(commit)
            self._latest[name] = version.digest


class _Replay:
    """Goes through commits, oldest first, and reads skills from each as its plain import would.

    A skill's place is its folder or, before it had one, the Markdown file that became its SKILL.md.
    """

    def __init__(self, git: Git, commits: Sequence[GitCommit], top: str) -> None:
        self._git = git
        self._commits = commits
        self._top = top
        self._unpacked = CommitFolder(git, top)
        first = [GitChange(None, it.path, it.mode, it.id) for it in git.blobs(commits[0].id)]
        self._steps = [first, *file_changes(git, [commit.id for commit in commits])]
        changes = (change for step in self._steps for change in step)
        self._sizes = git.sizes({it.object_id for it in changes if it.path and it.mode != SUBMODULE})
        # The commit that has been reached.
        self._blobs: dict[str, GitFile] = {}
        self._links: dict[str, str] = {}
        self._documents: set[str] = set()
        self._reach = cache(lambda folder: with_link_targets({folder}, self._links))

    def versions(
        self, folders: dict[str, str], starts: dict[str, int], leave_out: Container[str]
    ) -> Iterator[_Version]:
        """Each change to the skills that the last commit has in `folders`, from each one's start on."""
        arrivals = _arrivals(self._steps, folders)
        places: dict[str, str] = {}
        latest: dict[str, str] = {}
        for position, commit in enumerate(self._commits):
            places |= arrivals[position]
            changed = self._advance(self._steps[position], places.values())
            due = {name: at for name, at in places.items() if at in changed and position >= starts[name]}
            for skill in self._read(due, leave_out):
                digest = skill.problem or digest_of_files(skill.files)
                if skill.problem or digest != latest.get(skill.name):
                    latest[skill.name] = digest
                    yield _Version(commit, skill, digest)

    def _advance(self, changes: Sequence[GitChange], places: Collection[str]) -> set[str]:
        """Applies a commit. Returns those of the places that hold a skill which it may have changed."""
        removed = [self._blobs.pop(it.old_path) for it in changes if it.old_path]
        added = [
            GitFile(it.mode, it.object_id, self._sizes.get(it.object_id, 0), it.path)
            for it in changes
            if it.path
        ]
        for blob in removed:
            self._links.pop(blob.path, None)
            self._documents.discard(blob.path)
        self._blobs |= {blob.path: blob for blob in added}
        self._links |= links_among(self._git, added)
        self._documents |= {blob.path for blob in added if skill_of(blob.path) is not None}
        paths = {path for blob in (*removed, *added) for path in (blob.path, *parents(blob.path))}
        if is_relinked := any(blob.mode == LINK for blob in (*removed, *added)):
            self._reach.cache_clear()
        files = {blob.path for blob in added if self._is_lone_file(blob.path)}.intersection(places)
        # A link anywhere may be on the way to a skill's shared file.
        return files | {
            folder
            for folder in set(map(skill_of, self._documents)).intersection(places)
            if folder is not None
            if not paths.isdisjoint(self._reach(folder)) or (is_relinked and len(self._reach(folder)) > 1)
        }

    def _read(self, places: dict[str, str], leave_out: Container[str]) -> list[Incoming]:
        if not places:
            return []
        try:
            self._unpacked.show(self._blobs.values(), self._links)
        except InvalidInputError as error:
            return [Incoming(name, folder, {}, str(error)) for name, folder in places.items()]
        return [self._read_one(name, place, leave_out) for name, place in places.items()]

    def _read_one(self, name: str, place: str, leave_out: Container[str]) -> Incoming:
        if not self._is_lone_file(place):
            folder = os.path.normpath(place_in(self._top, place))
            return find_skill(folder)._replace(name=name).read(self._top, [], leave_out)
        with tempfile.TemporaryDirectory(prefix=UNPACKED_PREFIX) as folder:
            self._git.unpack([self._blobs[place]._replace(path=DOCUMENT)], folder)
            return find_skill(folder)._replace(name=name).read(folder, [])

    def _is_lone_file(self, place: str) -> bool:
        blob = self._blobs.get(place)
        return blob is not None and _is_markdown(place) and blob.mode not in (LINK, SUBMODULE)


def _first_parents(opened: OpenedSource) -> tuple[Git, list[GitCommit]]:
    """The source's repository, and the commits that lead to the opened one, oldest first."""
    address = opened.source.address
    if not (head := opened.head()):
        raise InvalidInputError(f"{address} has no commits in git; import it without --history.")
    git, tip = head
    with suppress(NotFoundError):
        if git.run("config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"):
            raise InvalidInputError(
                f"{address} is in a partial clone, which lacks its earlier files; import from its URL."
            )
    git.deepen()
    commits = read_commits(git, "--first-parent", "--reverse", tip, "--")
    if b"\nparent " in git.run("cat-file", "commit", commits[0].id).partition(b"\n\n")[0]:
        raise InvalidInputError(
            f"{address} is a shallow clone, which lacks the commits before {commits[0].id[:12]}; "
            "run `git fetch --unshallow` in it, or import it without --history."
        )
    return git, commits


def _arrivals(steps: Sequence[Sequence[GitChange]], folders: dict[str, str]) -> dict[int, dict[str, str]]:
    """For each commit, the skills that are in another place from then on, and that place."""
    arrivals: dict[int, dict[str, str]] = defaultdict(dict)
    names = dict(folders)
    for position in reversed(range(len(steps))):
        moves = _moved_places(steps[position])
        # Before a skill moved out of a folder, that folder's past is that skill's.
        ended = {folder: names.pop(folder) for folder in (*moves, *moves.values()) if folder in names}
        arrivals[position] = {name: folder for folder, name in ended.items()}
        names |= {old: ended[new] for old, new in moves.items() if new in ended}
    arrivals[0] = {name: folder for folder, name in names.items()}
    return arrivals


def _moved_places(changes: Sequence[GitChange]) -> dict[str, str]:
    """The skills' folders that a commit moved, and the lone Markdown files, also into a SKILL.md."""
    moves = moved_skills(changes)
    taken = set(moves.values())
    for old, new, _, _ in changes:
        if old and new and old != new and _is_markdown(old) and _is_markdown(new) and skill_of(old) is None:
            folder = skill_of(new)
            if folder not in taken:
                moves[old] = new if folder is None else folder
    return moves


def _is_markdown(path: str) -> bool:
    return path.lower().endswith(".md")


def _batches(versions: Iterable[_Version]) -> Iterator[list[_Version]]:
    batch: list[_Version] = []
    size = 0
    for version in versions:
        batch.append(version)
        size += sum(len(file.content) for file in version.skill.files.values())
        if len(batch) >= BATCH_COMMANDS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch
