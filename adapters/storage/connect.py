"""Opening the store that the settings name, with this machine's folders for it."""

import os
import re
import weakref

from skilltrail.adapters.extras import needs_extra
from skilltrail.adapters.settings import LOCAL, MEMORY, Settings
from skilltrail.adapters.storage.local import LocalStore
from skilltrail.adapters.storage.workspace import LocalWorkspace
from skilltrail.domain.errors import StoreError
from skilltrail.domain.tree import digest_of
from skilltrail.projections.folders.atomic import remove_tree
from skilltrail.service.ports import Store, Workspace


def open_store(settings: Settings, *, as_found: bool, signed_out: bool = False) -> tuple[Store, Workspace]:
    """The store and its workspace. Only its own kind is imported. `as_found` repairs nothing on opening."""
    if settings.store == LOCAL:
        workspace = LocalWorkspace(settings.home)
        return LocalStore(workspace.store_folder, settings.max_pending, as_found=as_found), workspace
    if settings.store == MEMORY:
        return LocalStore(None, settings.max_pending), _temporary_workspace()
    if settings.store.lower().startswith("postgres"):
        return _open_postgres(settings, as_found)
    if re.match("(?i)https?://", settings.store):
        return _open_signed_out(settings) if signed_out else _open_server(settings, as_found)
    raise StoreError("A store is :memory:, a postgresql:// URL or a server's URL; leave it unset for SQLite.")


def _open_postgres(settings: Settings, as_found: bool) -> tuple[Store, Workspace]:
    with needs_extra("postgres"):
        from skilltrail.adapters.storage.postgres.store import PostgresStore
    from skilltrail.adapters.storage.postgres.database import read_postgres_url

    url = read_postgres_url(settings.store)
    workspace = LocalWorkspace(settings.home, _name_for(url.name))
    return PostgresStore(url, workspace.store_folder, settings.max_pending, as_found=as_found), workspace


def _open_server(settings: Settings, as_found: bool) -> tuple[Store, Workspace]:
    from skilltrail.adapters.storage.server.addresses import copy_for
    from skilltrail.adapters.storage.server.store import ServerStore
    from skilltrail.adapters.storage.server.transport import Transport

    transport = Transport(settings.store, settings.token, allow_http=settings.allow_http)
    workspace = LocalWorkspace(settings.home, copy_for(settings.home, _name_for(transport.name), transport))
    return ServerStore(transport, workspace.store_folder, as_found=as_found), workspace


def _open_signed_out(settings: Settings) -> tuple[Store, Workspace]:
    from skilltrail.adapters.storage.server.addresses import copy_for
    from skilltrail.adapters.storage.server.signed_out import SignedOutStore, SignedOutTransport

    transport = SignedOutTransport(settings.store, settings.token)
    workspace = LocalWorkspace(settings.home, copy_for(settings.home, _name_for(transport.name)))
    return SignedOutStore(transport, workspace.store_folder, settings.actor.name), workspace


def _name_for(shared_store: str) -> str:
    return digest_of(shared_store.encode(errors="replace"))[:16]


def _temporary_workspace() -> LocalWorkspace:
    import tempfile  # Slow to import, and needed by no other store.

    workspace = LocalWorkspace(tempfile.mkdtemp(prefix="skilltrail-"), lasting=False)
    weakref.finalize(workspace, _remove_if_ours, workspace.home, os.getpid())
    return workspace


def _remove_if_ours(folder: str, owner: int) -> None:
    # A forked child inherits the finalizer.
    if os.getpid() == owner:
        remove_tree(folder)
