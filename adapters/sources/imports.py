"""Importing from any kind of source, in one call."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from difflib import get_close_matches
from typing import NamedTuple, Unpack

from skilltrail.adapters.settings import read_settings
from skilltrail.adapters.sources.folders import FoundSkill
from skilltrail.adapters.sources.history_import import ImportedPast, PastImporter
from skilltrail.adapters.sources.identity import Matcher
from skilltrail.adapters.sources.installed_skills import InstalledSkills
from skilltrail.adapters.sources.praison import BOOKKEEPING, TOOL, PraisonHome
from skilltrail.adapters.sources.skills_lock import tracked_repository
from skilltrail.adapters.sources.source import OpenedSource, open_source
from skilltrail.adapters.sources.tracked_sources import with_request
from skilltrail.domain.errors import ConflictError, InvalidInputError, NotFoundError
from skilltrail.domain.names import skill_name_for
from skilltrail.domain.text.display import as_unicode, counted
from skilltrail.projections.folders.atomic import is_or_holds
from skilltrail.projections.folders.sources import Skipped
from skilltrail.service.delivery.import_items import Departure, ImportResult, ImportStatus, Incoming, Source
from skilltrail.service.delivery.importer import Importer
from skilltrail.service.delivery.migration import Migration
from skilltrail.service.delivery.source_tracker import Rename, TrackedSource
from skilltrail.service.discovery import PathLike
from skilltrail.service.dry_run import DryRun
from skilltrail.service.library import Library, Options, takes_repository

# In place of a name: every skill, whatever was picked before.
ALL = "*"
# Passes the skills on as they are read, given their number.
Progress = Callable[[Iterable[Incoming], int], Iterable[Incoming]]


class ImportReport(NamedTuple):
    """What became of each skill of a source."""

    source: Source
    results: list[ImportResult]
    # What was passed over, and why.
    remarks: list[Skipped]
    # The lines of another tool's audit log that were new.
    audit_entries: int = 0
    # With `history`: the commits of each skill that could be given a past.
    past: Mapping[str, ImportedPast] = {}

    def counts(self) -> Counter[ImportStatus]:
        return Counter(result.status for result in self.results)


@takes_repository
def import_skills(
    repository: Library,
    source: PathLike,
    *,
    only: Collection[str] = (),
    dry_run: bool = False,
    history: bool = False,
    include_rejected: bool = False,
    progress: Progress = lambda skills, _: skills,
    **options: Unpack[Options],
) -> ImportReport:
    """Imports from a folder, a .skill, zip or tar file, a git URL, `owner/repo[/path][#ref]` or a
    PraisonAI home. `only` picks skills by name, which may be in their own spelling, and "*" picks all.
    Without it, a source that skills were picked from before brings those again.
    With `history`, a skill that is new here gets a revision for each git commit that changed it.

    A source that cannot be used raises, and changes nothing. A bad skill is a result, and stops no other.
    """
    trial = _dry_run(repository) if dry_run else None
    with open_source(source) as opened:
        importer = Importer(repository, opened.source, options, trial, include_rejected=include_rejected)
        past = PastImporter(importer, opened) if history else None
        return ImportJob(importer, opened, [only] if isinstance(only, str) else only, progress, past).run()


def _dry_run(repository: Library) -> DryRun:
    if repository.actor.authenticated:
        return DryRun(repository, sys.maxsize)  # A server has a cap of its own.
    settings = read_settings(home=None, store=None, actor=repository.actor.name, write_approval=None)
    return DryRun(repository, settings.max_pending)


class ImportJob:
    """One import from an opened source."""

    def __init__(
        self,
        importer: Importer,
        opened: OpenedSource,
        only: Collection[str] = (),
        progress: Progress = lambda skills, _: skills,
        past: PastImporter | None = None,
    ) -> None:
        self.importer = importer
        self.opened = opened
        self._asks_for_all = ALL in only
        # Each name that was asked for, and how it was spelt.
        self._picked = {} if self._asks_for_all else {skill_name_for(name): name for name in only}
        self._progress = progress
        self._past = past
        # The names that were picked in earlier imports, where this one keeps to them.
        self._remembered: set[str] | None = None
        # The source's names for the skills that this import took, or is to take once they are renamed.
        self._brought: set[str] = set()
        self._remarks: list[Skipped] = []

    def run(self) -> ImportReport:
        report, shown = self._import(), self.opened.shown
        if self._past:
            report = report._replace(remarks=[*report.remarks, *self._past.remarks], past=self._past.skills)
        return report._replace(
            results=[result._replace(place=shown(result.place)) for result in report.results],
            remarks=[Skipped(*map(shown, remark)) for remark in (*report.remarks, *self._remarks)],
        )

    def _import(self) -> ImportReport:
        home = PraisonHome.find(self.opened.folder)
        matcher = Matcher(self.importer, self.opened, home.live_folder if home else self.opened.folder)
        self._recall_selection(matcher)
        report = self._migrate(home, matcher) if home else self._bring_folder(matcher)
        return report._replace(remarks=[*self.opened.remarks, *report.remarks])

    def _bring_folder(self, matcher: Matcher) -> ImportReport:
        if not matcher.skills.by_name:
            why = [
                f" ({self.opened.shown(': '.join(it))})" for it in (*self.opened.remarks, *matcher.remarks)
            ]
            raise NotFoundError(
                f"There is no SKILL.md in or under {self.opened.source.address}{''.join(why[:1])}."
            )
        self._check_picked(matcher, matcher.skills)
        results = self._bring(matcher)
        return ImportReport(self.opened.source, results, matcher.remarks)

    def _migrate(self, home: PraisonHome, matcher: Matcher) -> ImportReport:
        migration = Migration(self.importer, TOOL)
        self._check_picked(matcher, (*matcher.skills, *home.archived), (it.name for it in home.proposals))
        entries = migration.bring_audit_log(entry for entry in home.entries if self._takes(entry.name))
        results = [failure for failure in home.failures if self._takes(failure.name)]
        archived = (skill for skill in home.archived if any(map(self._takes, skill.spellings())))
        results += migration.bring_archive(matcher.read_archived(skill, BOOKKEEPING) for skill in archived)
        results += self._bring(matcher, BOOKKEEPING)
        arrived = {result.name for result in results if result.status in ("imported", "pending")}
        results += migration.bring_queue((it for it in home.proposals if self._takes(it.name)), arrived)
        own = home.own_folders
        remarks = [remark for remark in matcher.remarks if os.path.dirname(remark.path) not in own]
        return ImportReport(self.opened.source, results, [*remarks, *home.remarks], entries)

    def _bring(self, matcher: Matcher, leave_out: Container[str] = ()) -> list[ImportResult]:
        chosen = matcher.choose(self._picked.keys(), self._takes)
        # A damaged lock stops the import, so it is read before anything is changed.
        installed = InstalledSkills(self.importer, () if self.opened.is_scratch else chosen, self._remarks)
        departures = list(matcher.departures(lambda name: not self._picked and self._takes(name)))
        results: list[ImportResult] = []
        for departure in [it for it in departures if it.skill.status == "active" and self._takes(it.name)]:
            # With no changes, selection or refusal to carry over, a guess would gain nothing.
            may_guess = (
                departure.has_local_changes or self._is_selective or bool(matcher.refusal(departure.name))
            )
            if found := matcher.successor(departure, may_guess=may_guess):
                departures.remove(departure)
                chosen = [skill for skill in chosen if skill.name != found[0].name]
                results += self._rename(matcher, departure, *found)
                chosen += [found[0]] * (found[0].name in self.importer.following)
        self._brought.update(skill.name for skill in chosen)
        if self._past:
            self._past.bring(chosen, leave_out)
        skills = (matcher.read(skill, departures, leave_out) for skill in chosen)
        if self._picked and (git := self.opened.git):
            skills = (installed.note_vendored(it, tracked_repository(git.address)) for it in skills)
        results += self.importer.run(self._progress(map(installed.note, skills), len(chosen)), departures)
        self._remember(matcher, installed, results)
        return results

    def _rename(
        self, matcher: Matcher, departure: Departure, successor: FoundSkill, caution: str | None
    ) -> list[ImportResult]:
        """Has a skill follow its source to a new name. One that was given a name here keeps that."""
        importer, old, new = self.importer, departure.name, successor.name
        subjects = matcher.provenance.subjects(old, successor.folder)
        incoming = successor.read(successor.folder, [])._replace(caution=caution, subjects=subjects)
        rename, results = Rename(to=new, tree=importer.library.contents().add_files(incoming.files)), []
        if departure.skill.name != old and not caution:
            importer.following[new] = importer.following.pop(old)
        else:
            results.append(
                importer.rename(
                    departure, incoming, is_news=matcher.provenance.renames.get(old, rename) != rename
                )
            )
        matcher.note_rename(old, rename)
        self._brought.add(new)
        return results

    def _remember(self, matcher: Matcher, installed: InstalledSkills, results: list[ImportResult]) -> None:
        """Records the source, its version and the selection, for `update`. That takes a reviewer."""
        importer, opened, tracker = self.importer, self.opened, self.importer.tracker
        if importer.dry_run or not importer.library.actor.may("decide"):
            return
        if all(result.status == "failed" for result in results):
            return
        level = {it.name for it in results if it.status in ("imported", "unchanged", "moved", "archived")}
        is_partial = bool(self._picked) or not level.issuperset(it.name for it in results)
        earlier = matcher.provenance.remembered_commit
        source = (
            tracked_repository(opened.git.address)
            if opened.git
            else TrackedSource(address=opened.source.address)
        )
        asked = source.but(
            address=tracker.portable(as_unicode(source.address)),
            only=tuple(sorted({*self._brought, *(self._remembered or ())})) if self._is_selective else None,
            places=self._places(matcher, level),
            commit=None if opened.git else (is_partial and earlier) or matcher.provenance.history.commit,
            renames=matcher.provenance.renames,
        )
        try:
            tracker.change(lambda sources: installed.added_to(self._with_request(sources, asked)))
        except (ConflictError, InvalidInputError) as error:
            self._remarks.append(
                Skipped(opened.source.address, f"it is not remembered for `update` ({error})")
            )

    def _places(self, matcher: Matcher, level: set[str]) -> dict[str, str]:
        """Where the source's skills are. One that is not level with it yet stays where it was last seen."""
        folders = {name: skills[0].folder for name, skills in matcher.skills.by_name.items()} | matcher.chosen
        for name, imported in self.importer.following.items():
            if imported.skill.name not in level and (name in folders or name in matcher.provenance.places):
                folders[name] = matcher.provenance.places.get(name, "")
        root = self.opened.folder
        start = len(os.path.join(root, ""))
        return {
            name: folder and as_unicode(folder[start:].replace(os.sep, "/") or os.curdir)
            for name, folder in folders.items()
            if not folder or is_or_holds(root, folder)
        }

    def _with_request(self, sources: list[TrackedSource], asked: TrackedSource) -> list[TrackedSource]:
        return with_request(self.importer.tracker, sources, asked)

    def _recall_selection(self, matcher: Matcher) -> None:
        earlier = [
            it for it, folder in matcher.tracked if folder == self.opened.folder and not it.is_inferred
        ]
        if self._picked or self._asks_for_all or not earlier or any(it.only is None for it in earlier):
            return
        self._remembered = {name for it in earlier for name in it.only or ()}
        if others := [name for name in matcher.skills.by_name if not self._takes(name)]:
            advice = "--skill adds one, and --all takes all"
            reason = f"{counted(len(others), 'other skill')} left out, as before; {advice}"
            self._remarks.append(Skipped(self.opened.source.address, reason))

    @property
    def _is_selective(self) -> bool:
        return bool(self._picked) or self._remembered is not None

    def _takes(self, name: str) -> bool:
        if self._picked:
            return name in self._picked
        return self._remembered is None or name in self._remembered or name in self.importer.following

    def _check_picked(
        self, matcher: Matcher, skills: Iterable[FoundSkill], others: Iterable[str] = ()
    ) -> None:
        names = set(others).union(*(skill.spellings() for skill in skills if self._picked))
        gone = matcher.departures(lambda _: False) if self._picked.keys() - names else ()
        renamed = {
            it.name for it in gone if it.name in self._picked and matcher.successor(it, may_guess=True)
        }
        for name in sorted(self._picked.keys() - names - renamed):
            near = get_close_matches(name, names, 1)
            advice = f"did you mean '{near[0]}'?" if near else "a dry run lists those that it has."
            raise NotFoundError(
                f"{self.opened.source.address} has no skill {self._picked[name][:80]!r}; {advice}"
            )
