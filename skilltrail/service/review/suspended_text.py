"""Recognising the text of a suspended skill in a proposal for another skill."""

from contextlib import suppress

from skilltrail.domain.errors import SkillError
from skilltrail.domain.results import TAKING_OUT
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.document import read_document
from skilltrail.projections.entries import Selection
from skilltrail.projections.views import Views
from skilltrail.service.disclosure import suspension_of


class SuspendedTexts:
    """The instructions that the suspended skills had when they were stopped, and have now in any channel."""

    def __init__(self, views: Views) -> None:
        self._views = views
        self._position: int | None = None
        self._originals: dict[tuple[str, ...], set[SkillKey]] = {}

    def original_in(self, proposal_id: str) -> SkillKey | None:
        """Another skill that is suspended, and whose instructions the proposal would put to use."""
        if (position := self._views.position()) != self._position:
            self._originals, self._position = self._read(), position
        proposal = self._views.proposals.get(proposal_id) if self._originals else None
        if not proposal or proposal.action in TAKING_OUT:
            return None
        originals = self._originals.get(self._words(proposal.tree, proposal.name), set())
        return min(originals - {proposal.key}, default=None)

    def _read(self) -> dict[tuple[str, ...], set[SkillKey]]:
        views, originals = self._views, dict[tuple[str, ...], set[SkillKey]]()
        for key in {entry.key for entry in views.audit.entries(Selection(event="suspended"))}:
            if (suspension := suspension_of(views, key)) and (skill := views.skills.get(key)):
                for tree in {
                    str(suspension.digest),
                    skill.tree,
                    *(it.tree for it in skill.pointers.values()),
                }:
                    if words := self._words(tree, key.name):
                        originals.setdefault(words, set()).add(key)
        return originals

    def _words(self, tree: str, name: str) -> tuple[str, ...]:
        """Those below the frontmatter, which in a copy has another name."""
        with suppress(SkillError):
            return tuple(read_document(self._views.contents().document(tree), name).body.split())
        return ()
