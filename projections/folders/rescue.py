"""Getting what people wrote in a generated folder to safety: into the history, or else set aside."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple

from skilltrail.domain.errors import SkillError, StoreError
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import digest_of
from skilltrail.projections.folders import notices
from skilltrail.projections.folders.inspection import Comparison, DiskEdit
from skilltrail.projections.folders.manifest import Manifest, RootFolder
from skilltrail.projections.folders.notices import Notice
from skilltrail.projections.folders.private_files import NoPrivateFiles
from skilltrail.projections.folders.survey import Survey, survey
from skilltrail.projections.folders.swap import DisplacedFiles, remove_tree
from skilltrail.projections.folders.workshop import StagingArea
from skilltrail.projections.views import Views

_PAUSES_FOR_AN_EDITOR = (0.02, 0.05)


class Rescue(NamedTuple):
    views: Views
    manifest: Manifest
    workshop: StagingArea
    record: Callable[[DiskEdit], Outcome]
    # Looks at a folder and writes it if that loses nothing, given an earlier look whose edit is on record.
    bring_up_to_date: Callable[[RootFolder, str, Comparison | None], Comparison]

    def save_edit(self, root: RootFolder, name: str, comparison: Comparison) -> Notice | None:
        """The edit is committed on its own, before its files are touched."""
        folder = root.folder(name)
        try:
            # What cannot be saved may be a file that an editor is halfway through writing.
            for pause in (*_PAUSES_FOR_AN_EDITOR, None):
                outcome = self._try_to_record(comparison)
                if isinstance(outcome, Outcome):
                    self.bring_up_to_date(root, name, comparison)
                    return notices.saved(outcome, folder)
                if root.kind == "source":
                    return notices.failed(name, folder, outcome)
                if pause:
                    time.sleep(pause)
                    comparison = self.bring_up_to_date(root, name, None)
                    if comparison.verdict != "edited":
                        return None
            with self.views.database.write(durable=False):
                if self.bring_up_to_date(root, name, None).verdict != "edited":
                    return None  # Another process was here first.
                place = self.workshop.set_aside(self.workshop.clear(root, name, comparison))
                self.bring_up_to_date(root, name, None)
        except (OSError, StoreError) as error:
            return notices.failed(name, folder, error)
        return notices.set_aside(name, folder, place, str(outcome))

    def settle(self, aside: DisplacedFiles) -> Notice | None:
        """Lets go of files that were moved aside, once what an editor still wrote to them is safe."""
        notice = None
        try:
            if aside.is_open_for_writing():
                return None
            if paths := self.unaccounted(aside):
                notice = self._save_late_edit(aside, paths)
        except (OSError, StoreError):
            return None  # Another process has settled it, or a later sweep will.
        remove_tree(aside.path)
        return notice

    def unaccounted(self, aside: DisplacedFiles) -> list[str]:
        """The files whose bytes exist nowhere else."""
        found = _survey_of(aside)
        try:
            paths = [
                path
                for path, file in found.read().items()
                if file.content and not self.views.erasures.accounts_for(digest_of(file.content))
            ]
        except SkillError:
            paths = list(found.files)
        return [path for path in paths if not self.workshop.has_set_aside(aside, path)]

    def _try_to_record(self, comparison: Comparison) -> Outcome | str:
        """The outcome, or why the edit cannot go into the history."""
        try:
            return self.record(comparison.edit) if comparison.edit else str(comparison.problem)
        except StoreError:
            raise
        except SkillError as error:
            return str(error)

    def _save_late_edit(self, aside: DisplacedFiles, paths: list[str]) -> Notice | None:
        root = self.manifest.root(aside.root)
        placed = root and self.manifest.placed(root, aside.name)
        folder = root.folder(aside.name) if root else aside.name
        problem = "its skill is gone from there"
        if placed:
            try:
                found = _survey_of(aside)
                late = {path: found.read_file(path) for path in paths if path in found.files}
                files = self.views.contents().files(aside.tree) | late
                edit = DiskEdit(SkillKey(placed.scope, aside.name), files, aside.tree, late=True)
                return notices.saved(self.record(edit), folder)
            except StoreError:
                raise
            except SkillError as error:
                problem = str(error)
        with self.views.database.write(durable=False):
            return notices.set_aside(aside.name, folder, self.workshop.set_aside(aside), problem)


def _survey_of(aside: DisplacedFiles) -> Survey:
    return survey(aside.path, NoPrivateFiles(aside.path, generated=True))
