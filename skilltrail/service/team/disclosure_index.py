"""Every blob that a reader or an agent may see, for a snapshot."""

import threading
from collections import defaultdict

from skilltrail.domain.actors import Actor
from skilltrail.domain.records import read_record
from skilltrail.service.disclosure import disclosed_blobs, readers_of
from skilltrail.service.ports import Store

_PAGE = 200


class DisclosureIndex:
    """The digests that `disclosure` opens to everyone, and to each name. It reads each record once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.RLock()
        self._generation, self._position = store.generation, 0
        # Under None, those for everyone.
        self._digests: defaultdict[str | None, set[str]] = defaultdict(set)

    def blobs_for(self, actor: Actor) -> set[str]:
        """As of the last event in the views."""
        with self._lock:
            self.catch_up()
            return self._digests[None] | self._digests[actor.name]

    def catch_up(self) -> None:
        """Takes in the new records."""
        store = self._store
        with self._lock:
            if self._generation != store.generation:
                self._generation, self._position = store.generation, 0
                self._digests.clear()
            while rows := store.views.stored_events(self._position, _PAGE):
                contents = store.views.contents()
                for record in (read_record(state) for _, state in rows):
                    if digests := disclosed_blobs(record, contents):
                        for name in readers_of(store.views, record) or [None]:
                            self._digests[name] |= digests
                self._position = rows[-1][0]
