"""Where each channel points."""

from typing import NamedTuple

from skilltrail.domain.scopes import SkillKey
from skilltrail.service.audit.revisions import key_of
from skilltrail.service.library import Library


class Release(NamedTuple):
    """One skill's latest revision, and the one that each channel points at."""

    scope: str
    name: str
    latest: int
    channels: dict[str, int]
    # No channel serves it for now, wherever it points.
    suspended: bool


def releases(library: Library, name: str | None = None) -> list[Release]:
    """Those of the active skills in reach, by name, or that of one."""
    view = library.views.skills
    if name is None:
        scopes = (it for it in view.scopes() if not SkillKey(it, "").is_source and library.in_reach(it))
        skills = [skill for scope in scopes for skill in view.active(scope)]
    else:
        skills = list(filter(None, [view.get(key_of(library, name))]))
    return [
        Release(
            *skill.key,
            skill.revision,
            {channel: pointer.revision for channel, pointer in sorted(skill.pointers.items())},
            bool(skill.suspended),
        )
        for skill in sorted(skills, key=lambda it: (it.name, it.scope))
        if skill.status == "active"
    ]
