"""Linting skills where they are: in folders, or in the history."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from skilltrail.domain.errors import SkillError
from skilltrail.domain.text.lint import Problem, lint, lint_references
from skilltrail.domain.text.references import is_markdown
from skilltrail.domain.tree import DOCUMENT, File, find_document, is_document
from skilltrail.projections.folders.survey import survey
from skilltrail.projections.folders.walking import Skipped, skill_folders
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.listings import Listing


class Linted(NamedTuple):
    # Of SKILL.md.
    path: str
    problems: list[Problem]


def lint_folders(root: str, passed_over: list[Skipped]) -> Iterator[Linted]:
    """Every skill in or under a folder, also those that cannot be loaded."""
    return map(lint_folder, skill_folders(root, passed_over))


def lint_folder(folder: str) -> Linted:
    name = DOCUMENT
    try:
        found = survey(folder)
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


def lint_listing(catalog: Catalog, skill: Listing) -> Linted:
    if not skill.approved:
        return lint_folder(skill.folder)
    pages = _lint_pages(catalog.paths(skill), partial(catalog.read, skill))
    return Linted(catalog.location(skill), lint(catalog.read(skill).content, skill.name) + pages)


def lint_everything(catalog: Catalog) -> Iterator[Linted]:
    """The skills that an agent would find, and those in the same folders that it would not."""
    yield from (lint_listing(catalog, skill) for skill in catalog.listings())
    discovery = catalog.library.discovery
    for folder in (*discovery.named(), *discovery.defaults()):
        yield from (lint_folder(skill.folder) for skill in (*folder.unreadable(), *folder.outranked()))


def _lint_pages(paths: Iterable[str], read: Callable[[str], File]) -> list[Problem]:
    """The Markdown files other than SKILL.md. One that cannot be read does not stop the skill loading."""
    problems = []
    for path in sorted(path for path in paths if is_markdown(path) and not is_document(path)):
        try:
            problems += lint_references(path, read(path).content)
        except (OSError, SkillError) as error:
            problems.append(Problem("warning", f"{path} was not checked: {error}"))
    return problems
