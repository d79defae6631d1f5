"""Finding a skill by the name in its frontmatter, where that is not the name it is served under."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from skilltrail.domain.errors import SkillError
from skilltrail.domain.names import is_name
from skilltrail.domain.text.document import read_document
from skilltrail.logs import log

if TYPE_CHECKING:
    from skilltrail.types import Catalog, Listing


class SkillNames:
    """A skill with `name: My Skill` is served under its folder's name. This finds it by either."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        # By the digest of a SKILL.md, so that only the first search reads every skill.
        self._declared: dict[str, object] = {}

    def find(self, name: str) -> Listing | None:
        """The skill that is served under a name, or else the only one that declares it."""
        catalog = self._catalog
        if (listing := catalog.get(name)) or is_name(name) or not name:
            return listing
        found = [it for it in catalog.listings() if self._declared_by(it) == name]
        if len(found) > 1:
            served = ", ".join(repr(it.name) for it in found[:10])
            log.warning("Several skills call themselves %r; ask for one of %s.", name[:80], served)
        # No namesake takes the place of a skill that is suspended, or not in the channel.
        return found[0] if len(found) == 1 and not catalog.why_not(name) else None

    def _declared_by(self, listing: Listing) -> object:
        if listing.digest not in self._declared:
            with suppress(SkillError):
                content = self._catalog.read(listing).content
                # Most skills start with their own name, which saves reading their YAML.
                is_usual = content.startswith(f"---\nname: {listing.name}\n".encode())
                fields = {} if is_usual else read_document(content, listing.name).fields
                self._declared[listing.digest] = fields.get("name")
        return self._declared.get(listing.digest)
