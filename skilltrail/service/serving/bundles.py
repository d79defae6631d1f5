"""The bundles that one manager knows, and those that it has selected."""

from __future__ import annotations

from collections.abc import Iterable

from skilltrail.domain.bundles import Bundle, Choice, choose
from skilltrail.domain.text.showing import visible
from skilltrail.logs import log
from skilltrail.projections.folders.bundles import Bundles, find_bundles
from skilltrail.service.discovery import Discovery


class BundleRegistry:
    """Files are read when first needed, and then only after `forget_files`, so a prompt stays as it is."""

    def __init__(self, discovery: Discovery) -> None:
        self._discovery = discovery
        self._added: dict[str, Bundle] = {}
        self._folders: list[str] = []
        self._found: Bundles | None = None
        self._said: set[str] = set()
        self.selected: dict[str, None] = {}

    def add(self, bundle: Bundle) -> None:
        if bundle.name not in self.by_name():
            self._added[bundle.name] = bundle

    def include(self, folders: list[str]) -> int:
        """A bundle's instruction is unreviewed text, so none is read where source skills are not."""
        if not self._discovery.enabled:
            return 0
        self._folders = list(dict.fromkeys((*self._folders, *folders)))
        self.forget_files()
        return len(find_bundles(folders).by_name)

    def forget_files(self) -> None:
        self._found = None

    def by_name(self) -> dict[str, Bundle]:
        if (found := self._found) is None:
            found = self._found = find_bundles([*self._folders, *self._discovery.bundle_folders()])
            for path, reason in found.skipped:
                self._warn_once(f"{path}: {reason}")
        return found.by_name | self._added

    def choose(self, selectors: Iterable[str]) -> Choice:
        choice = choose(selectors, self.by_name())
        for name in choice.unknown:
            self._warn_once(f"There is no bundle '@{name[:80]}'; `skilltrail bundle list` shows those here.")
        return choice

    def select(self, selectors: Iterable[str]) -> list[str]:
        choice = self.choose(selectors)
        self.selected = self.selected | dict.fromkeys(choice.bundles)
        return choice.skills

    def instructions(self, names: Iterable[str]) -> list[str]:
        bundles = (self.by_name().get(name) for name in names)
        return [bundle.instruction for bundle in bundles if bundle and bundle.instruction]

    def _warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning("%s", visible(message))
