"""Importing from any kind of source, in one call."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple, Unpack

from skilltrail.adapters.settings import read_settings
from skilltrail.adapters.sources.folders import FolderOfSkills
from skilltrail.adapters.sources.opening import Opened, open_source
from skilltrail.adapters.sources.praison import TOOL, PraisonHome
from skilltrail.domain.errors import NotFoundError
from skilltrail.projections.folders.walking import Skipped
from skilltrail.service.delivery.importing import Importer, ImportResult, ImportStatus, Incoming, Source
from skilltrail.service.delivery.migrating import Migration
from skilltrail.service.discovery import PathLike
from skilltrail.service.repository import Options, SkillService
from skilltrail.service.writing.rehearsing import Rehearsal

# Passes the skills on as they are read, given their number.
Progress = Callable[[Iterable[Incoming], int], Iterable[Incoming]]


class ImportReport(NamedTuple):
    source: Source
    results: list[ImportResult]
    # What was passed over, and why.
    remarks: list[Skipped]
    # The lines of another tool's audit log that were new.
    audit_entries: int = 0

    def counts(self) -> Counter[ImportStatus]:
        return Counter(result.status for result in self.results)


def import_skills(
    repository: SkillService,
    source: PathLike,
    *,
    only: Collection[str] = (),
    dry_run: bool = False,
    progress: Progress = lambda skills, _: skills,
    **options: Unpack[Options],
) -> ImportReport:
    """Imports from a folder, a .skill, zip or tar file, a git URL, `owner/repo[/path][#ref]` or a
    PraisonAI home. `only` picks skills by name.

    A source that cannot be used raises, and changes nothing. A bad skill is a result, and stops no other.
    """
    picked = frozenset([only] if isinstance(only, str) else only)
    rehearsal = _rehearsal(repository) if dry_run else None
    with open_source(source) as opened:
        job = _Job(Importer(repository, opened.source, options, rehearsal), opened, picked, progress)
        home = PraisonHome.find(opened.folder)
        report = job.migrate(home) if home else job.bring_folder()
    return report._replace(
        results=[result._replace(place=opened.shown(result.place)) for result in report.results],
        remarks=[Skipped(*map(opened.shown, remark)) for remark in (*opened.remarks, *report.remarks)],
    )


def _rehearsal(repository: SkillService) -> Rehearsal:
    if repository.actor.authenticated:
        return Rehearsal(repository, None)  # A server has a cap of its own.
    settings = read_settings(home=None, store=None, actor=repository.actor.name, write_approval=None)
    return Rehearsal(repository, settings.max_pending)


class _Job(NamedTuple):
    importer: Importer
    opened: Opened
    picked: frozenset[str]
    progress: Progress

    def bring_folder(self) -> ImportReport:
        skills = FolderOfSkills(self.opened.folder)
        if not skills:
            why = [f" ({self.opened.shown(': '.join(it))})" for it in (*self.opened.remarks, *skills.remarks)]
            raise NotFoundError(
                f"There is no SKILL.md in or under {self.opened.source.address}{''.join(why[:1])}."
            )
        self._check_picked(skills.names())
        results = list(self._bring(skills))
        return ImportReport(self.opened.source, results, skills.remarks)

    def migrate(self, home: PraisonHome) -> ImportReport:
        migration = Migration(self.importer, TOOL)
        names = {skill.name for skill in home.archived()} | {proposal.name for proposal in home.proposals}
        self._check_picked(names | home.live.names())
        entries = migration.bring_audit_log(entry for entry in home.entries if self._takes(entry.name))
        results = [failure for failure in home.failures if self._takes(failure.name)]
        results += migration.bring_archive(skill for skill in home.archived() if self._takes(skill.name))
        results += self._bring(home.live)
        arrived = {result.name for result in results if result.status in ("imported", "pending")}
        results += migration.bring_queue((it for it in home.proposals if self._takes(it.name)), arrived)
        return ImportReport(self.opened.source, results, [*home.live.remarks, *home.remarks], entries)

    def _bring(self, skills: FolderOfSkills) -> Iterator[ImportResult]:
        if self.picked:
            skills.keep_only(self.picked)
        departures = "keep" if self.picked else self.opened.departures
        return self.importer.run(self.progress(skills, len(skills)), departures)

    def _takes(self, name: str) -> bool:
        return not self.picked or name in self.picked

    def _check_picked(self, names: set[str]) -> None:
        for name in sorted(self.picked - names):
            near = get_close_matches(name, names, 1)
            advice = f"did you mean '{near[0]}'?" if near else "a dry run lists those that it has."
            raise NotFoundError(f"{self.opened.source.address} has no skill {name[:80]!r}; {advice}")
