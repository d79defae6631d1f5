"""What a change starts from when its author is served a channel, and so may not know the latest revision."""

from typing import TypeVar, cast

from skilltrail.domain import commands
from skilltrail.domain.errors import ConflictError, NotFoundError
from skilltrail.domain.tree import DOCUMENT
from skilltrail.projections.past import PastViews
from skilltrail.projections.skills import SkillView
from skilltrail.service.library import Library

C = TypeVar("C", bound=commands.Command)


def with_channel_base(library: Library, command: C) -> C:
    """A change that starts from the revision which its author had, so that it undoes nothing newer.

    Raises for an agent's change that has no such revision, or that cannot be merged by its nature.
    """
    channel, actor = library.channel, library.actor
    if not channel or not isinstance(command, commands.ChangeCommand) or command.revises:
        return command
    skill = library.store.views.skills.get(command.key)
    if not skill or skill.status != "active" or skill.key.is_source:
        return command
    pointer = skill.pointers.get(channel)
    if isinstance(command, commands.FileCommand | commands.Patch) and command.base is None:
        if pointer:
            base = _revision_had(library, command, skill, channel)
            return cast("C", command.model_copy(update={"base": base}))
        if actor.is_agent:
            raise NotFoundError(f"Skill '{skill.name}' is not in the channel {channel}; go on without it.")
    takes_back = isinstance(command, commands.Rollback | commands.Archive | commands.Delete)
    if takes_back and actor.is_agent and (pointer and pointer.tree) != skill.tree:
        raise ConflictError(
            f"That would take back revision {skill.revision} of '{skill.name}', which the channel {channel} "
            "does not serve; tell the user what is wrong, or propose a patch."
        )
    return command


def _revision_had(
    library: Library, command: commands.FileCommand | commands.Patch, skill: SkillView, channel: str
) -> int:
    served, views = skill.pointers[channel].revision, library.store.views
    if isinstance(command, commands.Patch):
        return served  # It names the text that it replaces.
    read = library.seen.file(library.actor, skill.key, getattr(command, "file_path", DOCUMENT))
    if read and (revision := (it := views.audit.revision_with(skill.key, read.digest)) and it.revision):
        # An earlier process of the same name may have been on a channel that is further ahead.
        return revision if read.in_session else min(revision, served)
    # It may have read the file itself, at any time since it learned where that is.
    located = library.seen.located_at(library.actor)
    then = PastViews(views, located).skills.get(skill.key) if located else None
    return min(served, pointer.revision) if then and (pointer := then.pointers.get(channel)) else served
