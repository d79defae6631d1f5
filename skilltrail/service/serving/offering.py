"""Which skills a model may see, and why the others are held back."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from skilltrail.domain.text.showing import visible
from skilltrail.domain.traits import Capabilities, decode_traits
from skilltrail.logs import log
from skilltrail.service.serving.listings import Listing


class Offer(NamedTuple):
    # In order of name.
    skills: dict[str, Listing]
    # The reason for each skill that is held back.
    withheld: dict[str, str]
    # The few skills that have traits at all.
    gated: list[Listing]

    def still_holds(self, capabilities: Capabilities) -> bool:
        """The environment may have changed since."""
        return _withheld(self.gated, capabilities) == self.withheld


def make_offer(listings: Sequence[Listing], capabilities: Capabilities) -> Offer:
    gated = [listing for listing in listings if listing.traits]
    withheld = _withheld(gated, capabilities)
    for listing in gated if capabilities.enforcement == "warn" else ():
        lack = decode_traits(listing.traits).lacks(capabilities, os.environ)
        if lack and listing.name not in withheld:
            _warn_once(listing.name, lack)
    return Offer({it.name: it for it in listings if it.name not in withheld}, withheld, gated)


def _withheld(gated: Iterable[Listing], capabilities: Capabilities) -> dict[str, str]:
    reasons = ((it.name, decode_traits(it.traits).withheld_because(capabilities, os.environ)) for it in gated)
    return {name: reason for name, reason in reasons if reason}


@lru_cache(maxsize=1024)
def _warn_once(name: str, lack: str) -> None:
    log.warning("The skill '%s' is offered although %s.", visible(name), visible(lack))
