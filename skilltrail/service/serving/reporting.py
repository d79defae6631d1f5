"""What discovery found but does not serve."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from skilltrail.domain.text.showing import visible
from skilltrail.logs import log
from skilltrail.projections.folders.sources import SourceFolder
from skilltrail.projections.folders.walking import Skipped
from skilltrail.service.serving.catalog import Catalog

MOST_WARNINGS = 10


class Shadowed(NamedTuple):
    name: str
    path: str
    by: str


def shadowed(catalog: Catalog) -> list[Shadowed]:
    """The skills that lost their name to another. A link to the winner is not one of them."""
    rivals = [skill for layer in catalog.layers() for skill in list(layer.values())]
    rivals += [skill for folder in _folders(catalog) for skill in folder.outranked()]
    return sorted(
        {
            Shadowed(skill.name, skill.folder, winner.folder)
            for skill in rivals
            if (winner := catalog.get(skill.name))
            and winner.folder != skill.folder
            and os.path.realpath(winner.folder) != os.path.realpath(skill.folder)
        }
    )


def skipped(catalog: Catalog) -> list[Skipped]:
    problems = (problem for folder in _folders(catalog) for problem in folder.problems())
    return list(dict.fromkeys((*problems, *catalog.library.discovery.kept_by_others())))


def report(catalog: Catalog) -> dict[str, list[dict[str, str]]]:
    """Ready for JSON."""
    return {
        "shadowed": [it._asdict() for it in shadowed(catalog)],
        "skipped": [it._asdict() for it in skipped(catalog)],
        "withheld": [{"name": name, "reason": why} for name, why in catalog.offer.withheld.items()],
    }


class Warner:
    """Logs each problem once, and no more of them than a person would read."""

    def __init__(self, catalog: Catalog, *, clashes: bool = False) -> None:
        self._catalog = catalog
        self._clashes = clashes
        self._seen = -1
        self._said: set[str] = set()

    def warn(self) -> None:
        catalog = self._catalog
        if self._seen == catalog.library.discovery.generation:
            return
        self._seen = catalog.library.discovery.generation
        messages = [f"{path}: {reason}" for path, reason in skipped(catalog)]
        if self._clashes:
            messages += [
                f"{os.path.join(path, 'SKILL.md')} is overridden by {by}, which is also '{name}'."
                for name, path, by in shadowed(catalog)
            ]
        new = [message for message in messages if message not in self._said]
        self._said = set(messages)
        for message in new[:MOST_WARNINGS]:
            log.warning("%s", visible(message))
        if len(new) > MOST_WARNINGS:
            log.warning("%d more like these; `skilltrail reload --dirs` lists all.", len(new) - MOST_WARNINGS)


def _folders(catalog: Catalog) -> Iterable[SourceFolder]:
    discovery = catalog.library.discovery
    return (*discovery.named(), *discovery.defaults())
