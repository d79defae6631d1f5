"""Importing from any kind of source, in one call."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple, Unpack

from skilltrail.adapters.settings import read_settings
from skilltrail.adapters.sources.folders import FoundSkill
from skilltrail.adapters.sources.identity import Matcher
from skilltrail.adapters.sources.praison import BOOKKEEPING, TOOL, PraisonHome
from skilltrail.adapters.sources.source import OpenedSource, open_source
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.names import skill_name_for
from skilltrail.projections.folders.sources import Skipped
from skilltrail.service.delivery.importer import Importer, ImportResult, ImportStatus, Incoming, Source
from skilltrail.service.delivery.migration import Migration
from skilltrail.service.discovery import PathLike
from skilltrail.service.dry_run import DryRun
from skilltrail.service.library import Library, Options, takes_repository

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

    def counts(self) -> Counter[ImportStatus]:
        return Counter(result.status for result in self.results)


@takes_repository
def import_skills(
    repository: Library,
    source: PathLike,
    *,
    only: Collection[str] = (),
    dry_run: bool = False,
    progress: Progress = lambda skills, _: skills,
    **options: Unpack[Options],
) -> ImportReport:
    """Imports from a folder, a .skill, zip or tar file, a git URL, `owner/repo[/path][#ref]` or a
    PraisonAI home. `only` picks skills by name, which may be in their own spelling.

    A source that cannot be used raises, and changes nothing. A bad skill is a result, and stops no other.
    """
    picked = {skill_name_for(name): name for name in ([only] if isinstance(only, str) else only)}
    trial = _dry_run(repository) if dry_run else None
    with open_source(source) as opened:
        job = _Job(Importer(repository, opened.source, options, trial), opened, picked, progress)
        home = PraisonHome.find(opened.folder)
        report = job.migrate(home) if home else job.bring_folder()
    return report._replace(
        results=[result._replace(place=opened.shown(result.place)) for result in report.results],
        remarks=[Skipped(*map(opened.shown, remark)) for remark in (*opened.remarks, *report.remarks)],
    )


def _dry_run(repository: Library) -> DryRun:
    if repository.actor.authenticated:
        return DryRun(repository, sys.maxsize)  # A server has a cap of its own.
    settings = read_settings(home=None, store=None, actor=repository.actor.name, write_approval=None)
    return DryRun(repository, settings.max_pending)


class _Job(NamedTuple):
    importer: Importer
    opened: OpenedSource
    # Each name that was asked for, and how it was spelt.
    picked: dict[str, str]
    progress: Progress

    def bring_folder(self) -> ImportReport:
        matcher = Matcher(self.importer, self.opened, self.opened.folder)
        if not matcher.skills.by_name:
            why = [
                f" ({self.opened.shown(': '.join(it))})" for it in (*self.opened.remarks, *matcher.remarks)
            ]
            raise NotFoundError(
                f"There is no SKILL.md in or under {self.opened.source.address}{''.join(why[:1])}."
            )
        self._check_picked(matcher.skills)
        results = list(self._bring(matcher))
        return ImportReport(self.opened.source, results, matcher.remarks)

    def migrate(self, home: PraisonHome) -> ImportReport:
        migration = Migration(self.importer, TOOL)
        matcher = Matcher(self.importer, self.opened, home.live_folder)
        self._check_picked((*matcher.skills, *home.archived), (proposal.name for proposal in home.proposals))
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

    def _bring(self, matcher: Matcher, leave_out: Container[str] = ()) -> Iterator[ImportResult]:
        chosen = matcher.choose(self.picked.keys())
        departures = list(matcher.departures(is_partial=bool(self.picked)))
        skills = (matcher.read(skill, departures, leave_out) for skill in chosen)
        return self.importer.run(self.progress(skills, len(chosen)), departures)

    def _takes(self, name: str) -> bool:
        return not self.picked or name in self.picked

    def _check_picked(self, skills: Iterable[FoundSkill], others: Iterable[str] = ()) -> None:
        names = set(others).union(*(skill.spellings() for skill in skills if self.picked))
        for name in sorted(self.picked.keys() - names):
            near = get_close_matches(name, names, 1)
            advice = f"did you mean '{near[0]}'?" if near else "a dry run lists those that it has."
            raise NotFoundError(
                f"{self.opened.source.address} has no skill {self.picked[name][:80]!r}; {advice}"
            )
