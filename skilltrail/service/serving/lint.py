"""Linting skills where they are: in folders, or in the history."""

import os
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple

from skilltrail.domain.errors import SkillError
from skilltrail.domain.evals.cases import is_case_file, read_case_file
from skilltrail.domain.paths import is_portable
from skilltrail.domain.text.lint import Problem, lint, lint_references
from skilltrail.domain.text.references import is_markdown
from skilltrail.domain.tree import DOCUMENT, File, Files, document_path, find_document, is_document
from skilltrail.projections.folders.scan import scan_folder
from skilltrail.projections.folders.sources import Skipped, skill_folders
from skilltrail.service.discovery import absolute
from skilltrail.service.serving.listings import Listing
from skilltrail.service.serving.snapshot import CatalogSnapshot


class Linted(NamedTuple):
    """A skill's problems, and the path of its SKILL.md."""

    path: str
    problems: list[Problem]


def lint_path(path: str) -> tuple[list[Linted], list[Skipped]]:
    """The problems of a SKILL.md or of every skill under a folder, and what was skipped. Needs no store."""
    path, skipped = absolute(path), list[Skipped]()
    if os.path.isfile(path) and is_document(os.path.basename(path)):
        return [lint_folder(os.path.dirname(path))], []
    return [*map(lint_folder, skill_folders(path, skipped))] if os.path.isdir(path) else [], skipped


def lint_folder(folder: str) -> Linted:
    """The problems of the skill in a folder."""
    name = DOCUMENT
    try:
        found = scan_folder(folder)
        name = find_document(found.files) or DOCUMENT
        if name not in found.files:
            raise FileNotFoundError(0, "It is missing, or a link that leads nowhere")
        problems = lint(found.read_file(name).content, os.path.basename(folder))
        problems += _lint_pages(found.files, found.read_file)
    except OSError as error:
        return Linted(os.path.join(folder, name), [Problem("error", f"{error.strerror}.")])
    except SkillError as error:
        return Linted(os.path.join(folder, name), [Problem("error", str(error))])
    remarks = [
        f"{link} links outside the skill, and is not followed; copy it in." for link in found.unfollowed
    ]
    if name != DOCUMENT:
        remarks.append(f"Most hosts look for {DOCUMENT} in capitals; rename the file.")
    return Linted(os.path.join(folder, name), problems + [Problem("warning", remark) for remark in remarks])


def lint_listing(catalog: CatalogSnapshot, skill: Listing) -> Linted:
    """The problems of a skill in a catalog."""
    if not skill.approved:
        return lint_folder(skill.folder)
    pages = _lint_pages(catalog.paths(skill), partial(catalog.read, skill))
    return Linted(catalog.metadata(skill).location, lint(catalog.read(skill).content, skill.name) + pages)


def lint_files(name: str, files: Files) -> list[Problem]:
    """The problems of a skill that is in no folder."""
    return lint(files[document_path(files)].content, name) + _lint_pages(files, files.__getitem__)


def lint_everything(catalog: CatalogSnapshot) -> Iterator[Linted]:
    """The skills that an agent would find, and those in the same folders that it would not."""
    yield from (lint_listing(catalog, skill) for skill in catalog.listings())
    for folder in catalog.source_folders():
        yield from (lint_folder(skill.folder) for skill in (*folder.unreadable(), *folder.outranked()))


def _lint_pages(paths: Collection[str], read: Callable[[str], File]) -> list[Problem]:
    """The files' names, the eval cases, and Markdown other than SKILL.md. None stops the skill loading."""
    problems = [
        Problem("warning", f"Windows cannot have a file called {path[:120]!r}; rename it.")
        for path in sorted(paths)
        if not is_portable(path)
    ]
    for path in sorted(path for path in paths if is_markdown(path) and not is_document(path)):
        try:
            problems += lint_references(path, read(path).content)
        except (OSError, SkillError) as error:
            problems.append(Problem("warning", f"{path} was not checked: {error}"))
    for path in sorted(filter(is_case_file, paths)):
        try:
            read_case_file(path, read(path).content, "")
        except (OSError, SkillError) as error:
            problems.append(Problem("warning", str(error)))
    return problems
