"""The bundles that one manager knows, and those that it has selected."""

from collections.abc import Iterable

from skilltrail.domain.bundles import Bundle, Choice, choose
from skilltrail.domain.text.display import visible
from skilltrail.logs import log
from skilltrail.projections.folders.sources import Bundles, find_bundles
from skilltrail.service.discovery import Discovery


class BundleRegistry:
    """The bundles of one catalog. Their files are read only once between reloads, so a prompt stays put."""

    def __init__(self, discovery: Discovery) -> None:
        self._discovery = discovery
        self._added: dict[str, Bundle] = {}
        self._folders: list[str] = []
        self._found: Bundles | None = None
        self._said: set[str] = set()
        self._selected: dict[str, None] = {}

    def add(self, bundle: Bundle) -> None:
        """Adds a bundle, unless its name is taken."""
        if bundle.name not in self.by_name():
            self._added[bundle.name] = bundle

    def include(self, folders: list[str]) -> int:
        """Adds folders and counts their bundles. Being unreviewed, none is read if no source skill is."""
        if not self._discovery.enabled:
            return 0
        self._folders = list(dict.fromkeys((*self._folders, *folders)))
        self.forget_files()
        return len(find_bundles(folders).by_name)

    def forget_files(self) -> None:
        """Has the files read again when they are next needed."""
        self._found = None

    def files(self) -> Bundles:
        """What the folders hold now, with the files that were skipped."""
        return find_bundles([*self._folders, *self._discovery.bundle_folders()])

    def by_name(self) -> dict[str, Bundle]:
        """Every bundle. A file that was skipped is logged."""
        if (found := self._found) is None:
            found = self._found = self.files()
            for path, reason in found.skipped:
                self._warn_once(f"{path}: {reason}")
        return found.by_name | self._added

    def choose(self, selectors: Iterable[str]) -> Choice:
        """What some names and `@bundle`s stand for. An unknown bundle is logged."""
        choice = choose(selectors, self.by_name())
        for name in choice.unknown:
            self._warn_once(f"There is no bundle '@{name[:80]}'; `skilltrail bundle list` shows those here.")
        return choice

    def select(self, selectors: Iterable[str]) -> list[str]:
        """The skills of such a choice, whose bundles stay selected."""
        choice = self.choose(selectors)
        self._selected = self._selected | dict.fromkeys(choice.bundles)
        return choice.skills

    def instructions(self, names: Iterable[str] | None = None) -> list[str]:
        """The instructions of some bundles, or of those selected."""
        bundles = (self.by_name().get(name) for name in (self._selected if names is None else names))
        return [bundle.instruction for bundle in bundles if bundle and bundle.instruction]

    def _warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning("%s", visible(message))
