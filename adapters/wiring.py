"""The one place where the service is joined to a store and to this machine's folders."""

from __future__ import annotations

import os
import weakref

from skilltrail.adapters.settings import LOCAL, MEMORY, Settings, read_settings
from skilltrail.adapters.storage.local import LocalStore
from skilltrail.adapters.storage.workspace import LocalWorkspace
from skilltrail.domain.errors import StoreError
from skilltrail.projections.folders.swap import remove_tree
from skilltrail.service.discovery import PathLike
from skilltrail.service.ports import Store, Workspace
from skilltrail.service.repository import SkillService


class SkillRepository(SkillService):
    """The typed service. It returns typed results and raises subclasses of SkillError.

    Safe to share between threads, and to keep using on both sides of a fork.
    """

    def __init__(
        self,
        write_approval: bool | None = None,
        *,
        actor: str | None = None,
        home: PathLike | None = None,
        store: str | None = None,
        approved_only: bool = False,
        as_found: bool = False,
    ) -> None:
        settings = read_settings(home=home, store=store, actor=actor, write_approval=write_approval)
        super().__init__(
            *_open(settings, as_found),
            settings.actor,
            write_approval=settings.write_approval,
            approved_only=approved_only,
            as_found=as_found,
        )


def _open(settings: Settings, as_found: bool) -> tuple[Store, Workspace]:
    if settings.store == LOCAL:
        workspace = LocalWorkspace(settings.home)
        return LocalStore(workspace.store_folder, settings.max_pending, as_found=as_found), workspace
    if settings.store == MEMORY:
        return LocalStore(None, settings.max_pending), _temporary_workspace()
    raise StoreError("A store is :memory:, a postgresql:// URL or a server's URL; leave it unset for SQLite.")


def _temporary_workspace() -> LocalWorkspace:
    import tempfile

    workspace = LocalWorkspace(tempfile.mkdtemp(prefix="skilltrail-"), lasting=False)
    weakref.finalize(workspace, _remove_if_ours, workspace.home, os.getpid())
    return workspace


def _remove_if_ours(folder: str, owner: int) -> None:
    # A forked child inherits the finalizer.
    if os.getpid() == owner:
        remove_tree(folder)
