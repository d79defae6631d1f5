"""The folders that a new machine has yet to write. Writing thousands would be most of its start."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import islice

from skilltrail.projections.folders.atomic import entries_of
from skilltrail.projections.folders.manifest import RootFolder
from skilltrail.projections.folders.plan import FolderPlan, Slot

# Up to so many folders are written at once, since that is quick.
FEW = 200
# The thread lets the start go first. It holds the store's lock for each step, so it keeps them short.
START_SECONDS = 1.0
PAUSE_SECONDS = 0.02
_STEP = 50


class FolderBacklog:
    """Holds back the missing folders of new write paths. Each is written when asked for, or by a thread.

    Their root stays `unchecked` meanwhile, so what a process leaves undone is found by the next.
    `logging_errors` is a block in which a failure of the store or the disk is only logged.
    """

    def __init__(
        self,
        plan: FolderPlan,
        write: Callable[[Sequence[Slot]], object],
        logging_errors: Callable[[], AbstractContextManager[None]],
        *,
        enabled: bool,
    ) -> None:
        self._plan, self._write, self._logging_errors = plan, write, logging_errors
        self._enabled = enabled
        # By the folder's path.
        self._waiting: dict[str, Slot] = {}
        self._roots: set[RootFolder] = set()
        # The folders whose links, and theirs in turn, lead to nothing that waits.
        self._followed: set[str] = set()
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def hold_back(self, slots: Sequence[Slot]) -> Sequence[Slot]:
        """Returns the slots that cannot wait: all but those where nothing is, or ever was."""
        if slots:
            self._followed = set()  # A new revision may have other links.
        if not self._enabled or len(slots) <= FEW:
            return slots
        manifest = self._plan.manifest
        new = (root for root in manifest.unchecked() if root.is_served)
        present = {root: manifest.names(root) | entries_of(root.path) for root in new}
        later = {
            root.folder(name): (root, name)
            for root, name in slots
            if root in present and name not in present[root]
        }
        if later:
            self._waiting |= later
            self._roots |= {root for root, _ in later.values()}
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, name="skilltrail-folders", daemon=True)
                self._thread.start()
        return [(root, name) for root, name in slots if root.folder(name) not in later]

    def holds(self, root: RootFolder) -> bool:
        """Whether any of the root's folders may still wait."""
        return root in self._roots

    def write(self, *folders: str) -> None:
        """Writes skills' folders, and those that they link to. Call it before handing out their paths."""
        if self._waiting:
            with self._logging_errors():
                followed, reached = self._followed, self._reached_from(folders)
                self._take({path: slot for path in reached if (slot := self._waiting.get(path))})
                followed |= reached

    def advance(self) -> None:
        """Writes a few, so that processes which end before the thread is due still get the work done."""
        with self._logging_errors():
            self._take(self._next(FEW))

    def finish(self) -> None:
        """Writes all that waits."""
        if self._roots:
            self._work(len(self._waiting), pause=0)

    def stop(self) -> None:
        """Leaves the rest to the next process."""
        self._enabled = False
        self._stopped.set()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()

    def _reached_from(self, folders: Sequence[str]) -> set[str]:
        roots = {root.path: root for root in self._roots.copy()}
        reached, queue = set(), list(folders)
        while queue:
            parent, name = os.path.split(folder := queue.pop())
            if (root := roots.get(parent)) and folder not in reached and folder not in self._followed:
                reached.add(folder)
                queue += map(root.folder, self._plan.linked_names(root, name))
        return reached

    def _next(self, count: int) -> dict[str, Slot]:
        return dict(islice(self._waiting.copy().items(), count))

    def _run(self) -> None:
        if not self._stopped.wait(START_SECONDS):
            self._work(_STEP, PAUSE_SECONDS)

    def _work(self, step: int, pause: float) -> None:
        with self._logging_errors():
            try:
                while some := self._next(step):
                    self._take(some)
                    if pause and self._stopped.wait(pause):
                        return
            finally:
                self._enabled = False
            roots, self._roots = self._roots, set()
            self._plan.manifest.note_checked(list(roots))

    def _take(self, some: dict[str, Slot]) -> None:
        kept = set(filter(self._plan.keeps, {root for root, _ in some.values()}))
        self._write([slot for slot in some.values() if slot[0] in kept])
        for folder in some:
            self._waiting.pop(folder, None)
