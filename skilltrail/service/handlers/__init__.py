"""The handlers of commands, by topic, and the one table that says which handles what."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from skilltrail.domain import commands
from skilltrail.domain.actors import Permission
from skilltrail.domain.drafts import Drafter
from skilltrail.domain.gate import Decision
from skilltrail.service.handlers import changes, reviews, settings
from skilltrail.service.handlers.unit_of_work import UnitOfWork

C = TypeVar("C", bound=commands.Command)


class Route(NamedTuple):
    """Who may send a command, and what handles it."""

    permission: Permission
    handle: Callable[[Any, UnitOfWork], Decision]


def _route(
    command: type[C], permission: Permission, handle: Callable[[C, UnitOfWork], Decision]
) -> tuple[type[commands.Command], Route]:
    """Has the type checker see that the handler takes this command."""
    return command, Route(permission, handle)


HANDLERS = dict(
    [
        _route(commands.Create, "propose", changes.create),
        _route(commands.Edit, "propose", changes.submitting(Drafter.edit)),
        _route(commands.Patch, "propose", changes.submitting(Drafter.patch)),
        _route(commands.WriteFile, "propose", changes.submitting(Drafter.write_file)),
        _route(commands.RemoveFile, "propose", changes.submitting(Drafter.remove_file)),
        _route(commands.Archive, "propose", changes.submitting(Drafter.archive)),
        _route(commands.Delete, "propose", changes.submitting(Drafter.delete)),
        _route(commands.Restore, "propose", changes.submitting(Drafter.restore)),
        _route(commands.Rollback, "propose", changes.submitting(Drafter.rollback)),
        _route(commands.Suspend, "decide", changes.suspend),
        _route(commands.Resume, "propose", changes.submitting(Drafter.resume)),
        _route(commands.Promote, "propose", changes.submitting(Drafter.promote)),
        _route(commands.Demote, "propose", changes.submitting(Drafter.demote)),
        _route(commands.Import, "propose", changes.import_files),
        _route(commands.Move, "propose", changes.submitting(Drafter.move)),
        _route(commands.ImportCommit, "decide", changes.import_commit),
        _route(commands.RecordDiskEdit, "propose", changes.record_disk_edit),
        _route(commands.Approve, "decide", reviews.approve),
        _route(commands.Reject, "decide", reviews.reject),
        _route(commands.RequestChanges, "decide", reviews.request_changes),
        _route(commands.Comment, "propose", reviews.comment),
        _route(commands.RecordCheck, "check", reviews.record_check),
        _route(commands.Amend, "propose", reviews.amend),
        _route(commands.Supersede, "propose", reviews.supersede),
        _route(commands.Withdraw, "propose", reviews.withdraw),
        _route(commands.DeclareTools, "propose", settings.declare_tools),
        _route(commands.RecordPublication, "propose", settings.record_publication),
        _route(commands.TrackSources, "decide", settings.track_sources),
        _route(commands.ImportEntry, "decide", settings.import_entry),
        _route(commands.SetPolicy, "administer", settings.set_policy),
        _route(commands.Purge, "administer", settings.purge),
    ]
)
