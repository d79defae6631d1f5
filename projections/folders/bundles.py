"""Finding the bundles beside skills."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skilltrail.domain.bundles import Bundle, read_bundle
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.limits import WRITTEN
from skilltrail.projections.folders.swap import entries_of
from skilltrail.projections.folders.walking import NEVER_LIVE, Skipped

_FOLDER = "bundles"
_SUFFIXES = (".yaml", ".yml")


class Bundles(NamedTuple):
    """The bundles that were found, and the files that were passed over."""

    by_name: dict[str, Bundle]
    # The file of each.
    paths: dict[str, str]
    skipped: list[Skipped]


def find_bundles(folders: Iterable[str]) -> Bundles:
    """`bundles/*.yaml` and `*/BUNDLE.yaml`. Of two bundles with one name, the first wins."""
    found = Bundles({}, {}, [])
    for path, stem in (file for folder in dict.fromkeys(folders) for file in _files_in(folder)):
        try:
            WRITTEN.check(os.path.basename(path), os.path.getsize(path))
            with open(path, "rb") as file:
                bundle = read_bundle(file.read(), stem)
        except (InvalidInputError, OSError) as error:
            found.skipped.append(Skipped(path, str(getattr(error, "strerror", error))))
            continue
        if (first := found.paths.setdefault(bundle.name, path)) == path:
            found.by_name[bundle.name] = bundle
        else:
            found.skipped.append(Skipped(path, f"'@{bundle.name}' is also the name of {first}"))
    return found


def _files_in(folder: str) -> Iterator[tuple[str, str]]:
    """Each file, with the name that its bundle has unless it states one."""
    for child in sorted(_names_in(folder), key=lambda child: child != _FOLDER):
        for name in () if child in NEVER_LIVE else _names_in(f"{folder}{os.sep}{child}", _SUFFIXES):
            stem, path = os.path.splitext(name)[0], os.path.join(folder, child, name)
            if (child == _FOLDER or stem.lower() == "bundle") and os.path.isfile(path):
                yield path, stem if child == _FOLDER else child


def _names_in(folder: str, endings: tuple[str, ...] = ("",)) -> list[str]:
    return sorted(it for it in entries_of(folder) if it.lower().endswith(endings) and not it.startswith("."))
