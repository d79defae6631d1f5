"""What discovery found but does not serve."""

import os
from typing import NamedTuple

from skilltrail.projections.folders.sources import Skipped
from skilltrail.service.serving.snapshot import CatalogSnapshot


class Shadowed(NamedTuple):
    """A skill that lost its name to the one in the folder `by`."""

    name: str
    path: str
    by: str


class DiscoveryReport(NamedTuple):
    """The skills that lost a clash, the files that were skipped, and by name why models go without some."""

    shadowed: list[Shadowed]
    skipped: list[Skipped]
    withheld: dict[str, str]

    def as_dict(self) -> dict[str, list[dict[str, str]]]:
        """Ready for JSON."""
        return {
            "shadowed": [it._asdict() for it in self.shadowed],
            "skipped": [it._asdict() for it in self.skipped],
            "withheld": [{"name": name, "reason": why} for name, why in self.withheld.items()],
        }


def shadowed(snapshot: CatalogSnapshot) -> list[Shadowed]:
    """The skills that lost their name to another. A link to the winner is not one of them."""
    rivals = [skill for layer in snapshot.layers() for skill in list(layer.values())]
    rivals += [skill for folder in snapshot.source_folders() for skill in folder.outranked()]
    return sorted(
        {
            Shadowed(skill.name, skill.folder, winner.folder)
            for skill in rivals
            if (winner := snapshot.get(skill.name))
            and winner.folder != skill.folder
            and os.path.realpath(winner.folder) != os.path.realpath(skill.folder)
        }
    )
