"""Git as a projection: which commits a branch lacks, and whether it is ours to add to."""

import hashlib
import heapq
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol

from skilltrail.domain import commands
from skilltrail.domain.actors import is_agent
from skilltrail.domain.chain import split_hash
from skilltrail.domain.errors import (
    ConflictError,
    ErasedError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
    StoreError,
)
from skilltrail.domain.event_types import TAKING_EFFECT
from skilltrail.domain.names import check_name
from skilltrail.domain.paths import check_path
from skilltrail.domain.scopes import PROJECT_PREFIX, SOURCE_PREFIX, USER, SkillKey
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.tree import File, Tree, digest_of
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.past import READ_ONLY
from skilltrail.service.delivery import commits
from skilltrail.service.delivery.commits import (
    ATTRIBUTES,
    MARKETPLACE,
    SKILLS_FOLDER,
    PublishedChange,
    PublishedCommit,
)
from skilltrail.service.library import Library


class Publication(NamedTuple):
    """What a run of `publish` added, and where."""

    # Without credentials.
    repository: str
    branch: str
    scope: str
    # The branch's last commit. None if no change has landed yet.
    head: str | None
    # How many commits were added, and how many of those lack their files because they were erased.
    commits: int
    erased: int


class BranchTip(NamedTuple):
    """The last commit of a branch."""

    id: str
    committer: str
    message: str
    # Each file's mode and object id, by path.
    files: Mapping[str, tuple[str, str]]


class Branch(Protocol):
    """A branch of a git repository, as it stood when it was opened."""

    repository: str
    name: str
    # "sha1" or "sha256".
    hash_format: str
    tip: BranchTip | None

    def append(self, new: Iterable[PublishedCommit], read: Callable[[str], bytes]) -> str:
        """Adds all the commits or none, and returns the id of the last. `read` gives a file by its digest."""


class Publisher:
    """The changes to what one scope serves, as they stand now. `channel` is by default the library's."""

    def __init__(self, library: Library, scope: str, channel: str | None = None) -> None:
        if library.store.is_read_only:
            raise NotAllowedError(READ_ONLY)
        # A copy that has fallen behind would take newer commits for another history's.
        library.store.sync_or_raise()
        _check_scope(library, scope)
        self._library, self._scope, self._views = library, scope, library.views
        self._contents = self._views.contents()
        channel = library.choose_channel(channel) if channel else library.channel
        if channel != library.channel:
            library.warn_if_empty(channel)
        self._changes = list(commits.changes_in(_landed(self._views.audit, scope), channel))
        self._erased = 0

    def publish(self, branch: Branch) -> Publication:
        """Adds the commits that the branch lacks, and notes that in the history."""
        tip = branch.tip
        done = self._resume(branch, tip) if tip else 0
        head = tip.id if tip else None
        if new := self._changes[done:]:
            head = branch.append(self._commits(new, _names_in(tip) if tip else set()), self._contents.read)
        if head:
            self._record(branch.repository)
        return Publication(branch.repository, branch.name, self._scope, head, len(new), self._erased)

    def _resume(self, branch: Branch, tip: BranchTip) -> int:
        """How many of the changes the branch has. Raises unless its tip is just as we left it."""
        place = f"The branch {branch.name} of {branch.repository}"
        diverged = ConflictError(
            f"{place} has diverged: its last commit, {tip.id[:12]}, is not as Skilltrail publishes one, so "
            "nothing was changed; take the other commits off it, or publish to a new repository or #branch."
        )
        point = commits.resume_point(tip.message)
        if point is None or tip.committer != commits.COMMITTER:
            raise diverged
        done = bisect_right(self._changes, point[0], key=lambda change: change.entry.position)
        if not done or point != (
            self._changes[done - 1].entry.position,
            self._hash_of(self._changes[done - 1]),
        ):
            raise ConflictError(
                f"{place} was published from another history or scope, or for another channel, or from "
                "events that this store lost when an older backup was restored, so nothing was changed; "
                "publish to a new repository or #branch."
            )
        if not self._has_files(tip, self._changes[:done], branch.hash_format):
            raise diverged
        return done

    def _has_files(self, tip: BranchTip, changes: list[PublishedChange], hash_format: str) -> bool:
        """Whether a commit holds what the changes leave, and no more. An edit can keep the trailers."""
        trees = {name: tree for change in changes for name, tree in change.trees.items()}
        listing = commits.marketplace(self._hash_of(changes[0]), _names_in(tip))
        expected = {
            path: _git_entry(File(content), hash_format)
            for path, content in (ATTRIBUTES, (MARKETPLACE, listing))
        }
        erased = set()
        for name, tree in trees.items():
            try:
                files = self._contents.files(tree)
            except ErasedError:
                erased.add(name)
                continue
            expected |= {f"{SKILLS_FOLDER}/{name}/{p}": _git_entry(f, hash_format) for p, f in files.items()}
        return expected == {path: it for path, it in tip.files.items() if _skill_of(path) not in erased}

    def _commits(self, changes: list[PublishedChange], names: set[str]) -> Iterator[PublishedCommit]:
        """`names` are the skills that the branch has before them."""
        first_hash = self._hash_of(self._changes[0])
        for (entry, effect), event_hash in zip(changes, self._hashes_of(changes), strict=True):
            trees = {name: self._whole(tree) for name, tree in effect.items()}
            # What is left of a revision was never approved as such, so its folder stays as it was.
            folders = {name: tree for name, tree in trees.items() if tree is not None}
            is_erased = len(folders) < len(trees)
            self._erased += is_erased
            files = dict([ATTRIBUTES]) if entry is self._changes[0].entry else {}
            toggled = {name for name, tree in folders.items() if bool(tree) != (name in names)}
            names ^= toggled
            if toggled or files:
                files[MARKETPLACE] = commits.marketplace(first_hash, names)
            check_name(entry.name)
            yield PublishedCommit(
                commits.author_of(entry),
                commits.time_of(entry),
                commits.message_of(entry, event_hash, is_erased=is_erased),
                {f"{SKILLS_FOLDER}/{name}": tree for name, tree in folders.items()},
                files,
            )

    def _whole(self, digest: str | None) -> Tree | None:
        """A tree, or None if any part of it was erased."""
        tree: Tree = {}
        with suppress(ErasedError):
            tree = self._contents.tree(digest)
        needed = [entry.digest for entry in tree.values()] or filter(None, [digest])
        if missing := [blob for blob in needed if not self._views.has_blob(blob)]:
            if not all(map(self._views.erasures.accounts_for, missing)):
                raise StoreError("Content is missing that nobody erased; run `skilltrail verify`.")
            return None
        for path in tree:
            check_path(path)
        return tree

    def _hashes_of(self, changes: list[PublishedChange]) -> list[str]:
        entries = [change.entry for change in changes]
        positions, hashes = {entry.position for entry in entries}, []
        for position, *_, state in self._library.store.event_store.rows(entries[0].position - 1):
            if position in positions:
                hashes.append(split_hash(state)[0])
            if position >= entries[-1].position:
                break
        return hashes

    def _hash_of(self, change: PublishedChange) -> str:
        return self._hashes_of([change])[0]

    def _record(self, repository: str) -> None:
        """Also when nothing was added, since the run before may have died between its push and this."""
        library, through = self._library, self._changes[-1].entry.position
        if _publications(self._views.audit).get((self._scope, redact_text(repository)), 0) >= through:
            return
        if library.actor.may("propose"):
            library.run(commands.RecordPublication(scope=self._scope, repository=repository, through=through))
        else:
            library.warn(
                f"A reader cannot write to the history, so no purge will name {repository}; "
                "publish with a token of the role agent."
            )


def repositories_holding(
    library: Library, digests: Collection[str], skills: Collection[SkillKey]
) -> list[str]:
    """The repositories that were given one of these blobs, or any change of these skills."""
    audit, contents = library.views.audit, library.contents()

    def holds(entry: HistoryEntry) -> bool:
        blobs = contents.reachable(filter(None, [entry.digest])) | {digest_of((entry.reason or "").encode())}
        return entry.key in skills or any(blob in digests for blob in blobs)

    published = _publications(audit)
    first = {
        scope: next(filter(holds, _landed(audit, scope)), None) for scope in {scope for scope, _ in published}
    }
    return sorted(
        {
            repository
            for (scope, repository), through in published.items()
            if (entry := first[scope]) and entry.position <= through
        }
    )


def _publications(audit: AuditTrail) -> dict[tuple[str, str], int]:
    """The position of the last change that each repository has, by scope and repository."""
    published: dict[tuple[str, str], int] = {}
    for entry in audit.stream(Selection(event="published")):
        key = entry.scope, entry.detail("repository")
        published[key] = max(published.get(key, 0), entry.detail("through"))
    return published


def _landed(audit: AuditTrail, scope: str) -> Iterator[HistoryEntry]:
    # All of one moment, whatever lands while they are read.
    audit = audit.as_of(audit.position())
    streams = (audit.stream(Selection(scope=scope, event=event)) for event in TAKING_EFFECT)
    return heapq.merge(*streams, key=lambda entry: entry.position)


def _check_scope(library: Library, scope: str) -> None:
    if is_agent(scope):
        raise InvalidInputError("An agent's own skills are never published; `skilltrail share` them first.")
    if scope.startswith(SOURCE_PREFIX):
        raise InvalidInputError("A source folder is not reviewed, so it is never published; import it first.")
    scopes = {*library.scopes(), *library.views.skills.scopes()}
    known = [USER, *sorted(it for it in scopes if it.startswith(PROJECT_PREFIX))]
    if scope not in known:
        raise NotFoundError(f"There is no scope {scope[:80]!r}; name one of {', '.join(known)}.")


def _names_in(tip: BranchTip) -> set[str]:
    return set(filter(None, map(_skill_of, tip.files)))


def _skill_of(path: str) -> str | None:
    folder, _, rest = path.partition("/")
    return rest.partition("/")[0] if folder == SKILLS_FOLDER else None


def _git_entry(file: File, hash_format: str) -> tuple[str, str]:
    """The mode and the object id that git gives a file."""
    blob = b"blob %d\0%s" % (len(file.content), file.content)
    return commits.mode_of(file.executable), hashlib.new(hash_format, blob, usedforsecurity=False).hexdigest()
