"""Bundles as objects, shaped like PraisonAI's `BundleManifest`."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from skilltrail.domain.bundles import Bundle
    from skilltrail.types import Catalog


@dataclass(frozen=True)
class LoadedBundle:
    """A named set of skills. `skills` holds their names, and other bundles as `@name`."""

    name: str
    description: str
    skills: list[str]
    instruction: str
    _catalog: Catalog = field(repr=False, compare=False)

    @classmethod
    def of(cls, bundle: Bundle, catalog: Catalog) -> Self:
        """One of a catalog's bundles."""
        return cls(bundle.name, bundle.description, list(bundle.skills), bundle.instruction, catalog)

    @cached_property
    def path(self) -> Path | None:
        """The file that holds this bundle now. None for one that was given to `add_bundle`."""
        files = self._catalog.bundles.files()
        on_disk = files.by_name.get(self.name)
        return Path(files.paths[self.name]) if on_disk and self.of(on_disk, self._catalog) == self else None
