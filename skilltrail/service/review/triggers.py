"""The finding that a new name or description loses a skill its example prompts, or takes other skills'."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from skilltrail.domain.errors import SkillError
from skilltrail.domain.findings import Finding, quoted
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.document import read_document
from skilltrail.domain.traits import CODEX_SETTINGS, decode_traits, encode_traits
from skilltrail.domain.tree import Files, digest_of, document_path, find_document
from skilltrail.projections.search.index import SearchIndex
from skilltrail.projections.search.inputs import eval_prompts, texts_of_skill
from skilltrail.projections.search.replay import Redescription, Replay, Shift
from skilltrail.projections.search.segment import Corpus
from skilltrail.projections.search.weights import Indexed
from skilltrail.service.library import Library
from skilltrail.service.previews import Preview
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.listings import Listing
from skilltrail.service.serving.search import Searcher, read_listing

# A large library has tens of thousands of prompts. Those of the skills most like the new text are replayed.
_NEIGHBOURS = 20
_PROMPTS_OF_A_SKILL = 50
_QUOTED = 3
_REMEMBERED = 2_000
_NO_SKILL = Indexed("", "")


class TriggerAnalyzer:
    """Replays example prompts against names and descriptions, which are all that a model picks a skill by."""

    def __init__(self, library: Library, catalog: Callable[[], Catalog]) -> None:
        self._library = library
        self._open_catalog = catalog
        self._cache = Path(library.workspace.cache_folder)
        self._descriptions = SearchIndex(self._cache / "search-descriptions")
        self._lock = threading.Lock()
        self._generation = -1
        # These three hold for one generation of the catalog.
        self._known: dict[object, list[Finding]] = {}
        self._prompts: dict[str, Sequence[str]] = {}
        self._replay: Replay | None = None

    @cached_property
    def _catalog(self) -> Catalog:
        return self._open_catalog()

    @cached_property
    def _examples(self) -> Searcher:
        folder = self._cache / "search-examples"
        return Searcher(self._catalog, self._library, part=_examples_of, folder=folder)

    def findings(self, preview: Preview) -> list[Finding]:
        """There are none unless the proposal changes what the skill is picked by."""
        proposal, name = preview.proposal, preview.proposal.final_key.name
        change = Redescription(_offered(proposal.name, preview.before), _offered(name, preview.after))
        if change.new in (_NO_SKILL, change.old):
            return []
        with self._lock:
            self._catalog.catch_up()
            if self._generation != self._catalog.generation or len(self._known) >= _REMEMBERED:
                self._generation = self._catalog.generation
                self._known, self._prompts, self._replay = {}, {}, None
            own = self._approved_examples(proposal.key)[:_PROMPTS_OF_A_SKILL]
            if (change, own) not in self._known:
                self._known[change, own] = self._find(change, own, document_path(preview.after))
            return self._known[change, own]

    def _approved_examples(self, key: SkillKey) -> tuple[str, ...]:
        """A proposal does not set its own exam, so dropping a prompt does not hide its loss."""
        skill, contents = self._library.views.skills.get(key), self._library.contents()
        with suppress(SkillError):
            if skill and skill.status == "active":
                prompts = eval_prompts(key.name, skill.tree, contents)
                return texts_of_skill(key.name, "", contents.read(skill.document), prompts).examples
        return ()

    def _find(self, change: Redescription, own: Sequence[str], path: str) -> list[Finding]:
        matches = self._examples.search(f"{change.new.name} {change.new.description}", _NEIGHBOURS)
        neighbours = [it for it, _ in matches if it.name not in (change.old.name, change.new.name)]
        if not (own or neighbours):
            return []
        replay = self._replay = self._replay or Replay(self._described())
        lost, taken = list(replay.lost(change, own)), list[Shift]()
        for skill in neighbours:
            prompts = (it for it in self._prompts_of(skill) if it not in own)
            taken += replay.taken(change, Indexed(skill.name, skill.description), prompts)
        messages = []
        if lost:
            messages.append(f"loses {len(lost)} of its example prompts: {_listed(lost, 'to')}")
        if taken:
            messages.append(f"takes {len(taken)} of other skills' example prompts: {_listed(taken, 'from')}")
        return [Finding("trigger", f"Going by words alone, it {message}.", path) for message in messages]

    def _described(self) -> Corpus:
        offered = self._catalog.offer.skills
        self._descriptions.update(
            {name: digest_of(it.description.encode()) for name, it in offered.items()},
            lambda name: Indexed(name, offered[name].description),
        )
        return self._descriptions.corpus

    def _prompts_of(self, listing: Listing) -> Sequence[str]:
        if listing.name not in self._prompts:
            with suppress(SkillError):
                skill = read_listing(self._catalog, listing, self._catalog.read(listing).content)
                self._prompts[listing.name] = skill.examples[:_PROMPTS_OF_A_SKILL]
        return self._prompts.get(listing.name, ())


def _examples_of(skill: Indexed) -> Indexed:
    return Indexed("", "", examples=skill.examples)


def _offered(name: str, files: Files) -> Indexed:
    """What a model is shown of a skill. Nothing if there is none, or only people may start it."""
    with suppress(SkillError):
        if path := find_document(files):
            document, settings = read_document(files[path].content, name), files.get(CODEX_SETTINGS)
            if not decode_traits(
                encode_traits(document.fields, settings.content if settings else None)
            ).hidden:
                return Indexed(name, document.description)
    return _NO_SKILL


def _listed(shifts: list[Shift], direction: str) -> str:
    shown = [
        f'"{quoted(prompt, 70)}" {direction} {quoted(other) or "no skill"}'
        for prompt, other in shifts[:_QUOTED]
    ]
    return "; ".join(shown) + (f"; and {len(shifts) - _QUOTED} more" if shifts[_QUOTED:] else "")
