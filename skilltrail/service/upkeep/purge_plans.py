"""What a purge would erase, and what would have to happen first. Planning erases nothing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from skilltrail.domain.actors import DISK
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ConflictError, ErasedError, NotFoundError
from skilltrail.domain.leaks import Leak
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import Tree, digest_of, encode_tree, is_document
from skilltrail.projections.blob_references import BlobReferences
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.folders.leftovers import set_aside_holding
from skilltrail.projections.proposals import ProposalView
from skilltrail.projections.skills import SkillView
from skilltrail.projections.usage import UsageFilter
from skilltrail.service.audit.revisions import Reference, key_of, resolve
from skilltrail.service.delivery.copies import reported_copies_holding
from skilltrail.service.delivery.publisher import repositories_holding
from skilltrail.service.library import Library, takes_repository


class Part(NamedTuple):
    """A skill, a revision of it, or a file of either."""

    reference: Reference
    path: str | None = None


Target = Leak | Part


class Cleanup(NamedTuple):
    """A change that takes what is to be erased out of a live skill. No path: the skill is deleted."""

    key: SkillKey
    path: str | None = None
    # None: the file is removed.
    content: bytes | None = None


class ChannelCleanup(NamedTuple):
    """A channel that serves what is to be erased."""

    key: SkillKey
    channel: str
    # Whether it gets the latest revision, which differs from its own in nothing else. If not, it gets none.
    follows: bool


class PurgePlan(NamedTuple):
    """The blobs that a purge would erase, and all else that it would do."""

    digests: frozenset[str]
    cleanups: list[Cleanup]
    rejections: list[ProposalView]
    # The skills that lose something from their past.
    skills: list[str]
    # Usage events as they will read afterwards, by position.
    usage: dict[int, dict[str, Any]]
    # Files that were set aside.
    strays: list[str]
    # What stays, and why.
    kept: list[str]
    # Edits on disk are someone's only copy, so the text is taken out of them instead of rejecting them.
    rewrites: Sequence[ProposalView] = ()
    # The git repositories that the content was published to. `kept` has a line for each.
    published: Sequence[str] = ()
    channels: Sequence[ChannelCleanup] = ()
    # The `checked` events whose reports are among the blobs. Their verdicts stay.
    reports: Sequence[HistoryEntry] = ()
    # The skills whose source's address is among the blobs, so that they get no more updates.
    unfollowed: Sequence[SkillKey] = ()

    @property
    def is_empty(self) -> bool:
        return not (self.digests or self.cleanups or self.usage or self.strays)


def target_of(target: str | Leak, path: str | None) -> Target:
    """A leaked text as it is, or the part that `NAME[@REV]` and a path mean."""
    return Part(Reference.parse(target), path) if isinstance(target, str) else target


@takes_repository
def plan_purge(library: Library, target: Target) -> PurgePlan:
    """What purging a text or a part of a skill would do."""
    library.actor.require("administer", "purge")
    # An edit on disk may hold the content too, and only what is on record can be erased.
    library.check_folders()
    whole: list[SkillKey] = []
    if isinstance(target, Leak):
        plan = _for_leak(library, target)
    else:
        plan = _for_part(library, target)
        # A skill that was deleted for good has no content left to be found by.
        is_whole = target.path is None and target.reference.revision is None
        key = _key_of(library, target.reference.name)
        whole = [key, *library.trail.earlier_names(key)] if is_whole else []
    published = repositories_holding(library, plan.digests, whole)
    kept = [
        f"It was published to {repository}, which a purge cannot reach; replace that repository."
        for repository in published
    ]
    landed = (key for key in map(SkillKey.parse, plan.skills) if library.trail.landed(key))
    kept += dict.fromkeys(
        f"{copy.place} has it, as git's earlier commits there may: {copy.advice}."
        for copy in reported_copies_holding(library, landed, plan.digests)
    )
    channels = [*_channel_cleanups(library, plan, target)]
    checks = library.trail.stream(Selection(event="checked")) if plan.digests else ()
    reports = [entry for entry in checks if entry.detail("report") in plan.digests]
    skills = (library.views.skills.get(SkillKey.parse(it)) for it in plan.skills)
    unfollowed = [it.key for it in skills if it and it.source in plan.digests and it.key not in whole]
    return plan._replace(
        kept=[*plan.kept, *kept],
        published=published,
        channels=channels,
        reports=reports,
        unfollowed=unfollowed,
    )


def _channel_cleanups(library: Library, plan: PurgePlan, target: Target) -> Iterator[ChannelCleanup]:
    """Also of an archived skill, whose channels would serve it again if it were restored."""
    contents = library.contents()
    deleted = {cleanup.key for cleanup in plan.cleanups if cleanup.path is None}

    def cleaned(tree: str) -> Tree:
        entries = contents.tree(tree).items()
        if not isinstance(target, Leak):
            return {path: it for path, it in entries if it.digest not in plan.digests}
        return {
            path: it._replace(digest=digest_of(target.erase_from(contents.read(it.digest))))
            if it.digest in plan.digests
            else it
            for path, it in entries
        }

    for skill in library.views.skills.all() if plan.digests else ():
        if skill.status not in ("active", "archived") or skill.key in deleted:
            continue
        for channel, pointer in skill.pointers.items():
            if not plan.digests.isdisjoint(contents.reachable([pointer.tree])):
                follows = skill.status == "active" and cleaned(pointer.tree) == cleaned(skill.tree)
                yield ChannelCleanup(skill.key, channel, follows)


def _for_leak(library: Library, leak: Leak) -> PurgePlan:
    views, event_store = library.views, library.store.event_store
    digests = frozenset(digest for digest, content in event_store.blobs() if leak.is_in(content))
    if views.settings.get("policy_set") in digests:
        raise ConflictError("The policy in force holds that text; change it with `skilltrail policy` first.")
    active = [skill for skill in views.skills.all() if skill.status == "active"] if digests else []
    usage = {
        event["position"]: cleaned
        for event in library.store.usage.stream(UsageFilter())
        if (cleaned := event | leak.erase_from_json(_free_text_of(event))) != event
    }
    chained = sum(map(leak.is_in, event_store.states()))
    kept = [f"{chained:,} events have it in a name, an actor or an id, which the hashes cover."] * bool(
        chained
    )
    holding = _holding(views.proposals.all(), digests, library.contents())
    return PurgePlan(
        digests,
        [cleanup for skill in active for cleanup in _cleanups_of(skill, leak, digests, library.contents())],
        [view for view in holding if view.actor != DISK],
        sorted(BlobReferences(views, event_store).skills_naming(digests)) if digests else [],
        usage,
        set_aside_holding(library.workspace, leak.is_in),
        [*kept, *_in_folder_paths(library, leak)],
        [view for view in holding if view.actor == DISK],
    )


def _in_folder_paths(library: Library, leak: Leak) -> Iterator[str]:
    """A machine reports a path for as long as it keeps that folder, so erasing it here would not last."""
    reports = (*library.store.usage.reports(), library.reporter.report_of_machine())
    for machine in sorted({it["machine"] for it in reports if leak.erase_from_json(it) != it}):
        yield (
            f"The machine {leak.erase_from_json(machine)} has it in its name or in a folder's path, which "
            "`skilltrail holders` lists. Stop syncing that folder, or `prune` a machine that is gone, and "
            "purge again."
        )


def _free_text_of(event: dict[str, Any]) -> dict[str, Any]:
    fixed = ("type", "timestamp", "outcome", "digest", "scope", "skill", "name")
    return {field: value for field, value in event.items() if field not in fixed}


def _cleanups_of(
    skill: SkillView, leak: Leak, digests: frozenset[str], contents: Contents
) -> Iterator[Cleanup]:
    for path, entry in contents.tree(skill.tree).items():
        if leak.is_in(path.encode()):
            raise ConflictError(
                f"A file of the active skill '{skill.name}' has that text in its name; remove it with "
                f"`skilltrail remove-file {skill.name} PATH`, and purge again once that is approved."
            )
        if entry.digest in digests:
            yield Cleanup(skill.key, path, leak.erase_from(contents.read(entry.digest)))
    if skill.tree in digests:
        raise ConflictError(
            f"That is a digest of a file of '{skill.name}', not its text; name the file instead."
        )


def _for_part(library: Library, part: Part) -> PurgePlan:
    key, views, contents = _key_of(library, part.reference.name), library.views, library.contents()
    references, skill = BlobReferences(views, library.store.event_store), views.skills.get(key)
    library.check_not_moved(skill)
    live = contents.tree(skill.tree) if skill and skill.status == "active" else {}
    own = references.content_of(key)
    kept: list[str] = []
    if part.path is None and part.reference.revision is None:
        files = _files_in(_trees_of(library, key), contents)
        wanted = {*files, *own, *references.texts_of(key)}
        own |= references.texts_of(key)
        cleanups = [Cleanup(key)] if skill and skill.status != "deleted" else []
    else:
        files, wanted, cleanups = _within(library, key, part, live)
        if part.path is None:
            in_use = {entry.digest for entry in live.values()}
            kept += [f"{files[digest]} is the same in the active revision." for digest in wanted & in_use]
            wanted -= in_use
            for channel, pointer in skill.pointers.items() if skill and live else ():
                if pointer.tree not in wanted:
                    served = wanted & contents.reachable([pointer.tree])
                    kept += [
                        f"{files[it]} is the same in the revision that {channel} serves." for it in served
                    ]
                    wanted -= served
    digests = frozenset(digest for digest in wanted & own if views.blob(digest) is not None)
    shared = [files[d] for d in (wanted - own) & files.keys() if views.blob(d) is not None]
    kept += [f"{path} is the same in another skill." for path in set(shared)]
    pending = views.proposals.all(key.name)
    rejections = _holding((view for view in pending if view.key == key), digests, contents)
    strays = set_aside_holding(library.workspace, lambda content: digest_of(content) in digests)
    return PurgePlan(digests, cleanups, rejections, [str(key)] if digests else [], {}, strays, sorted(kept))


def _within(
    library: Library, key: SkillKey, part: Part, live: Tree
) -> tuple[dict[str, str], set[str], list[Cleanup]]:
    """For a revision or a file: each file's path by its digest, the blobs meant, and the cleanups needed."""
    contents, name = library.contents(), part.reference.name
    if part.reference.revision is None:
        trees = _trees_of(library, key)
    else:
        trees = {str(resolve(library, part.reference).digest)}
    if part.path is None:
        if live and trees == {digest_of(encode_tree(live))}:
            raise ConflictError(
                f"That revision is active; run `skilltrail rollback {name}` and purge it again once that is "
                "approved, or have just the leaked text taken out with `skilltrail purge --text`."
            )
        files = _files_in(trees, contents)
        return files, {*files, *trees}, []
    path = part.path.removeprefix("./")
    files = _files_in(trees, contents, path)
    if not files:
        raise NotFoundError(f"No such revision or proposal of '{key.name}' has a file {path[:120]!r}.")
    in_use = [path for path, entry in live.items() if entry.digest in files]
    if any(map(is_document, in_use)):
        raise ConflictError(
            f"An active skill needs its SKILL.md; take the leaked text out with `skilltrail purge --text`, "
            f"or erase the whole skill with `skilltrail purge {name}`."
        )
    return files, set(files), [Cleanup(key, path) for path in in_use]


def _key_of(library: Library, name: str) -> SkillKey:
    """Also a skill that was only ever proposed."""
    try:
        return key_of(library, name)
    except NotFoundError:
        scope, _, bare = name.rpartition("/")
        keys = {entry.key for entry in library.trail.stream(Selection(name=bare, scope=scope or None))}
        if len(keys) > 1:
            listed = ", ".join(sorted(map(str, keys)))
            raise ConflictError(f"Several scopes have a '{name}'; name one of {listed}.") from None
        if keys and bare:
            return keys.pop()
        raise


def _trees_of(library: Library, key: SkillKey) -> set[str]:
    entries = library.trail.stream(
        Selection(name=key.name, scope=key.scope, lineage=library.trail.lineage(key))
    )
    return {entry.digest for entry in entries if entry.digest}


def _files_in(trees: Iterable[str], contents: Contents, only: str | None = None) -> dict[str, str]:
    files: dict[str, str] = {}
    for tree in trees:
        with suppress(ErasedError):
            for path, entry in contents.tree(tree).items():
                if only in (None, path) or (is_document(path) and is_document(only or "")):
                    files[entry.digest] = path
    return files


def _holding(
    pending: Iterable[ProposalView], digests: frozenset[str], contents: Contents
) -> list[ProposalView]:
    return [
        view
        for view in pending
        if view.candidate in digests or not digests.isdisjoint(contents.reachable([view.tree]))
    ]
