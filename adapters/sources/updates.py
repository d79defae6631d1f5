"""`outdated` and `update`: importing again from what is remembered of each source."""

import copy
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

from skilltrail.adapters.sources.git_address import parse_git_address
from skilltrail.adapters.sources.identity import Matcher
from skilltrail.adapters.sources.imports import ImportJob, ImportReport
from skilltrail.adapters.sources.praison import BOOKKEEPING, PraisonHome
from skilltrail.adapters.sources.source import OpenedSource, open_source
from skilltrail.adapters.sources.tracked_sources import is_same_address, overlap, source_of
from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import InvalidInputError, NotFoundError, SkillError, StoreError
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.folders.atomic import is_or_holds
from skilltrail.service.delivery.import_items import ImportChange, ImportResult, Source
from skilltrail.service.delivery.importer import Importer, check_options
from skilltrail.service.delivery.source_tracker import (
    ImportedSkill,
    TrackedSource,
    Tracker,
    is_relative,
    names_in_source,
)
from skilltrail.service.dry_run import DryRun
from skilltrail.service.library import Library, Options

_ARCHIVE = re.compile(r"\.(skill|zip|tar|tgz|gz|bz2|xz)$")


OutdatedStatus = ImportChange | Literal["pending", "conflict", "failed", "unreachable"]


class Outdated(NamedTuple):
    """A skill whose source has moved on. One that is `pending` has been proposed already."""

    name: str
    source: str
    status: OutdatedStatus
    # The branch, tag or commit that it follows. None is the default branch.
    ref: str | None = None
    # The source's commit now, or an archive's digest.
    source_version: str | None = None
    id: str | None = None
    message: str | None = None


class _Subscription(NamedTuple):
    """A source, and the skills that are updated from it."""

    tracker: Tracker
    source: TrackedSource
    skills: list[ImportedSkill]

    @property
    def address(self) -> str:
        return self.tracker.resolved(self.source.address)


def outdated(library: Library, names: Collection[str] = ()) -> list[Outdated]:
    """What `update` would bring, without what was rejected."""
    # Nothing is written, so a token that may only read can ask too.
    asker = copy.copy(library)
    asker.actor = Actor(library.actor.name)
    rows = []
    for subscription in _subscriptions(library, names):
        report = _update(library, subscription, bool(names), {"propose": True}, DryRun(asker, sys.maxsize))
        origin = subscription.source.ref, report.source.version
        for result in report.results:
            if result.status not in ("unchanged", "rejected", "waiting"):
                status = _status_of(result, library)
                message = f"It is now '{result.to}'." if result.to else None
                message = result.message if status in ("failed", "unreachable", "conflict") else message
                rows.append(Outdated(result.name, subscription.address, status, *origin, result.id, message))
    return rows


def update(
    library: Library, names: Collection[str], options: Options, include_rejected: bool
) -> list[ImportReport]:
    """A report for each source. One that cannot be reached changes nothing, and stops no other."""
    check_options(library, options)
    return [
        _update(library, it, bool(names), options, include_rejected=include_rejected)
        for it in _subscriptions(library, names)
    ]


def forget_source(library: Library, address: str) -> list[str]:
    """Has `update` pass over a source until it is imported again. Returns its skills' names."""
    library.actor.require("decide", "forget a source")
    spellings = [address, os.path.realpath(address)]
    with suppress(InvalidInputError):
        spellings += [parsed.address] if (parsed := parse_git_address(address)) else []
    found = [
        it for it in _subscriptions(library, ()) if any(is_same_address(it.address, s) for s in spellings)
    ]
    if not found:
        raise NotFoundError(
            f"No skill here follows {address[:200]!r}; give the address as `update` prints it."
        )
    for tracker, source, _ in found:
        tracker.change(partial(_with_forgotten, source))
    return [it.skill.name for subscription in found for it in subscription.skills]


def _with_forgotten(source: TrackedSource, sources: list[TrackedSource]) -> list[TrackedSource]:
    sources = sources if source in sources else [*sources, source]
    return [it.but(is_forgotten=True) if it == source else it for it in sources]


def _status_of(result: ImportResult, library: Library) -> OutdatedStatus:
    if result.status == "failed" or result.status == "unreachable":
        return result.status
    # Only reviewers get the version that a merge starts from.
    if result.status == "conflict" and library.actor.may("review"):
        return "conflict"
    return "pending" if result.id else result.change or "changed"


def _update(
    library: Library,
    subscription: _Subscription,
    is_named: bool,
    options: Options,
    dry_run: DryRun | None = None,
    *,
    include_rejected: bool = False,
) -> ImportReport:
    try:
        with ExitStack() as stack:
            opened = _open(subscription, stack)
            scope = subscription.tracker.scope
            importer = Importer(
                library, opened.source, options, dry_run, scope=scope, include_rejected=include_rejected
            )
            return _UpdateJob(importer, opened, subscription, is_named).run()
    except StoreError:
        raise
    except (SkillError, OSError) as error:
        address = subscription.address
        names = [it.skill.name for it in subscription.skills] or subscription.source.only or [""]
        results = [ImportResult(name, address, "unreachable", message=str(error)) for name in names]
        return ImportReport(Source(address), results, [])


class _UpdateJob(ImportJob):
    """An import of one subscription's skills."""

    def __init__(
        self, importer: Importer, opened: OpenedSource, subscription: _Subscription, is_named: bool
    ) -> None:
        super().__init__(importer, opened)
        self._subscription = subscription
        self._keys = {it.skill.key for it in subscription.skills}
        self._is_named = is_named
        # Its skills were moved here from a project that is out of reach, and that gets nothing.
        self._is_elsewhere = importer.scope not in importer.library.scopes()
        self._pinned: set[str] = set()
        # The folder that was asked for is gone, so the whole repository was opened to see where it went.
        self._is_widened = bool(subscription.source.folder) and opened.folder == opened.top

    def _import(self) -> ImportReport:
        home = PraisonHome.find(self.opened.folder)
        folder = home.live_folder if home else self.opened.folder
        # A checkout is on whichever branch it happens to be.
        is_guessed = self._subscription.source.is_inferred or not self.opened.git
        matcher = Matcher(self.importer, self.opened, folder, is_version_guessed=is_guessed)
        if not matcher.skills.by_name and not home:
            raise NotFoundError(f"There is no SKILL.md in or under {self.opened.source.address} any more.")
        # A folder that was imported and then pinned is a projection of the history, and no source.
        places = {it.name: it.folder for it in matcher.skills} | matcher.provenance.places
        self._pinned = {name for name, place in places.items() if self.importer.is_pinned(place)}
        return ImportReport(self.opened.source, self._bring(matcher, BOOKKEEPING if home else ()), [])

    @property
    def _is_selective(self) -> bool:
        return self._is_named or self._is_elsewhere or self._subscription.source.only is not None

    def _takes(self, name: str) -> bool:
        importer, (tracker, source, _) = self.importer, self._subscription
        if name in self._pinned:
            return False
        if name in importer.following:
            return not self._keys.isdisjoint(importer.following[name].keys)
        if self._is_named or self._is_elsewhere or self._is_widened or name in source.installations:
            return False
        if source.only is not None and name not in source.only:
            return False
        if source_of(tracker, self._subscription.address, [name]) not in (None, source):
            return False
        # What was deleted or replaced here stays so. What had left the source can come back.
        was_here = importer.library.views.skills.get(SkillKey(importer.scope, name))
        origin = importer.origin(name)
        return not was_here or bool(origin and overlap(origin, self._subscription.address))

    def _with_request(self, sources: list[TrackedSource], asked: TrackedSource) -> list[TrackedSource]:
        """An update changes nobody's selection. It adds only the new names of skills that were renamed."""
        source = self._subscription.source
        if (self._is_widened or self._is_elsewhere) and asked.renames == source.renames:
            return sources
        only = source.only if source.only is not None or not self._is_widened else ()
        asked = asked.but(
            only=None if only is None else tuple(sorted({*only, *self._brought})),
            is_inferred=source.is_inferred,
            is_forgotten=source.is_forgotten,
            installations=source.installations,
            commit=source.commit if self._is_named or self._is_elsewhere else asked.commit,
        )
        if source in sources:
            return [asked if it == source else it for it in sources]
        return [*sources, asked] if source.is_inferred else sources


def _subscriptions(library: Library, names: Collection[str]) -> list[_Subscription]:
    """The sources in reach, with all their skills or those that are named."""
    scopes, tracker_of = library.scopes(), cache(partial(Tracker, library))
    found = (it for scope in scopes for it in tracker_of(scope).skills())
    skills = {it.skill.key: it for it in found if it.skill.scope in scopes}
    if names:
        asked = [library.find(name).key for name in ([names] if isinstance(names, str) else names)]
        for key in asked:
            if key not in skills:
                library.check_not_moved(library.views.skills.get(key))
                raise NotFoundError(f"'{key.name}' follows no source; only an imported skill can be updated.")
        skills = {key: skills[key] for key in asked}
    subscriptions: dict[tuple[str, str, str | None, bool], _Subscription] = {}

    def subscription_to(tracker: Tracker, source: TrackedSource) -> _Subscription:
        identity = tracker.scope, source.address, source.ref, source.is_inferred
        return subscriptions.setdefault(identity, _Subscription(tracker, source, []))

    for imported in skills.values():
        trackers = [tracker_of(key.scope) for key in imported.keys]
        subscription_to(*_source_for(imported, trackers)).skills.append(imported)
    for tracker in () if names else map(tracker_of, scopes):
        waiting = {tracker.resolved(address) for address in _pending_sources(library, tracker.scope)}
        for source in tracker.sources:
            if any(overlap(it, tracker.resolved(source.address)) for it in waiting):
                subscription_to(tracker, source)
    return [it for it in subscriptions.values() if names or not _is_dormant(it)]


def _source_for(imported: ImportedSkill, trackers: list[Tracker]) -> tuple[Tracker, TrackedSource]:
    """What is remembered for a skill in a scope that it has been in, or else what its own record says."""
    for tracker in reversed(trackers):
        here = imported._replace(address=tracker.resolved(imported.address))
        installed = tracker.installation_of(here)
        address = tracker.resolved(installed[0].address) if installed else here.address
        renames = {old: new for it in tracker.sources for old, new in it.renames.items()}
        if source := source_of(tracker, address, names_in_source(here, renames)):
            return tracker, source
    first = trackers[0]
    address = first.portable(imported.address)
    inferred = (it for it in first.sources if it.is_inferred and it.address == address)
    return first, next(inferred, TrackedSource(address=address, only=(), is_inferred=True))


def _pending_sources(library: Library, scope: str) -> Iterator[str]:
    text = library.contents().text
    for view in library.views.proposals.all():
        if view.scope == scope and view.action == "import" and (address := text(view.source)):
            yield address


def _is_dormant(subscription: _Subscription) -> bool:
    """Whether it is forgotten, its skills are archived, or it is gone and was not meant to last.

    That is a download, or a harness's folder: one that was adopted on another machine is a projection there.
    """
    _, source, skills = subscription
    if source.is_forgotten:
        return True
    if skills and source.only is not None and all(it.skill.status == "archived" for it in skills):
        return True
    address = subscription.address
    if not os.path.isabs(address) or os.path.exists(address):
        return False
    places = [Path(address, source.places.get(it.keys[0].name) or it.skill.name).parent for it in skills]
    is_adopted = all(it.name == "skills" and it.parent.name.startswith(".") for it in places)
    return bool(_ARCHIVE.search(address) or (places and is_adopted))


def _open(subscription: _Subscription, stack: ExitStack) -> OpenedSource:
    source, address = subscription.source, subscription.address
    if is_relative(address):
        raise NotFoundError(f"{address} is inside the project that it was imported in; run this there.")
    if os.path.isabs(address):
        if not os.path.exists(address):
            raise NotFoundError(
                f"{address} is not on this machine; put it back, import from where it is now, "
                "or give it to `skilltrail update --forget`."
            )
        return stack.enter_context(open_source(Path(address)))
    failures = []
    for repository, folder in (
        [(source.repository, source.folder)] if source.repository else _readings(address)
    ):
        try:
            whole = stack.enter_context(open_source(f"{repository}#{source.ref or ''}"))
        except NotFoundError as error:
            failures.append(error)
            continue
        part = os.path.realpath(os.path.join(whole.top, folder))
        if not folder or not os.path.isdir(part) or not is_or_holds(whole.top, part):
            return whole
        assert whole.git
        whole.git.address = whole.git.address._replace(folder=folder)
        return whole._replace(source=whole.source._replace(address=whole.git.address.address), folder=part)
    raise (
        failures[0]
        if failures
        else NotFoundError(f"{address[:200]!r} is no address; import the skill again.")
    )


def _readings(address: str) -> Iterator[tuple[str, str]]:
    """A skill's record does not say where the repository ends and the folder begins, except on GitHub."""
    parsed = parse_git_address(address) if ":" in address else None
    if parsed and parsed.folder:
        yield parsed.repository, parsed.folder
    elif parsed:
        _, path = (
            re.split(r"(?<=[^:/])/|(?<=:///)", address, maxsplit=1)
            if "://" in address
            else address.split(":", 1)
        )
        start, parts = address.removesuffix(path), path.split("/")
        for length in range(len(parts), 0, -1):
            yield start + "/".join(parts[:length]), "/".join(parts[length:])
