"""One server's store at several addresses, for all of which a home keeps one copy and one set of folders."""

import os
from contextlib import closing, suppress

from skilltrail.adapters.storage.local import HISTORY_FILE
from skilltrail.adapters.storage.server import bootstrap
from skilltrail.adapters.storage.server.transport import Transport
from skilltrail.adapters.storage.shared.replica import LAST_RECORD
from skilltrail.adapters.storage.sqlite import SqliteDatabase
from skilltrail.adapters.storage.workspace import STORES
from skilltrail.adapters.wire import decode_page
from skilltrail.domain.chain import split_hash
from skilltrail.domain.errors import StoreError
from skilltrail.domain.tokens import token_digest
from skilltrail.projections.folders.atomic import content_of, entries_of, write_whole

# In the folder of an address that has no copy, it names the folder beside it that has.
_ALIAS_FILE = "same-as"


def copy_for(home: str, name: str, transport: Transport | None = None) -> str:
    """The name of the folder with the copy for an address, whose own folder has `name`.

    With a `transport`, a new address is first held against the copies that the home has.
    """
    stores = os.path.join(home, STORES)
    if not bootstrap.is_needed(folder := os.path.join(stores, name)):
        return name
    alias_file = os.path.join(folder, _ALIAS_FILE)
    copies = sorted(it for it in entries_of(stores) if not bootstrap.is_needed(os.path.join(stores, it)))
    if (alias := os.fsdecode(content_of(alias_file))) in copies:
        return alias
    for other in copies:
        if transport and _is_served_by(transport, os.path.join(stores, other)):
            with suppress(OSError):  # Then the next process asks again.
                os.makedirs(folder, exist_ok=True)
                write_whole(alias_file, os.fsencode(other))
            return other
    return name


def _is_served_by(transport: Transport, folder: str) -> bool:
    """Whether the server takes a token that the copy was made with, and continues the copy.

    The history alone would not tell, since a store that was loaded from a backup has that too.
    """
    try:
        with closing(SqliteDatabase(os.path.join(folder, HISTORY_FILE))) as copy:
            query = "SELECT 1 FROM bearers WHERE token_digest = ?"
            last = copy.rows(LAST_RECORD) if copy.value(query, (token_digest(transport.token),)) else []
    except StoreError:
        return False  # Another store's damage must not keep this one from opening.
    return any(
        decode_page(transport.get("/v1/history", {"after": position})).anchor == split_hash(state)[0]
        for position, state in last
    )
