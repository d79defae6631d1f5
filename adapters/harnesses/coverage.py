"""What `status` says of connected harnesses: the uses that go unrecorded, and the skills that are hidden."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from skilltrail.adapters.harnesses.definitions import HARNESSES
from skilltrail.adapters.harnesses.harness import Harness
from skilltrail.adapters.harnesses.json_text import JsonText, value_at
from skilltrail.adapters.harnesses.launcher import Launcher
from skilltrail.adapters.harnesses.skill_folders import search_path, skills_in
from skilltrail.domain.errors import SkillError
from skilltrail.domain.text.document import decode

if TYPE_CHECKING:
    from skilltrail.types import Overview, Synced


class Unrecorded(NamedTuple):
    """The uses that a harness makes in a project, and that Skilltrail cannot see."""

    harness: str
    project: str
    uses: str
    # What the user must do before its hooks run, if anything.
    step: str | None


class HiddenSkill(NamedTuple):
    """A skill in the folder `path`, and its namesake in the folder `by`."""

    name: str
    path: str
    by: str


def unrecorded(overview: Overview) -> list[Unrecorded]:
    """One row for each connection."""
    rows = []
    for target in overview.synced:
        for name in (it for it in target.wanted_by if it in HARNESSES and target.is_kept):
            step = awaited_step(name, project := _project_of(target))
            uses = "any use from its folder" if step else HARNESSES[name].unseen
            rows.append(Unrecorded(name, project, uses, step))
    return rows


def awaited_step(name: str, project: str) -> str | None:
    """What the user must do before all of a harness's hooks run in a project, if anything."""
    if not (hooks := HARNESSES[name].hooks):
        return None
    path, launcher, present = os.path.join(project, hooks.file), Launcher(name, ("skilltrail",)), {}
    with suppress(OSError, ValueError, SkillError, RecursionError):
        present = JsonText(decode(Path(path).read_bytes()), comments=True).value
    places = []
    (file,) = (it for it in HARNESSES[name].files(launcher) if it.path == hooks.file)
    for setting in (it for it in file.settings if it.path[0] == "hooks"):
        items = found if isinstance(found := value_at(present, setting.path), list) else []
        if not (ours := [at for at, item in enumerate(items) if launcher.is_hook(item)]):
            return f"run `skilltrail connect {name}` there again"
        places.append((setting.path[-1], ours[0]))
    return hooks.awaited_step(path, places)


def hidden_skills(overview: Overview) -> list[HiddenSkill]:
    """The overview's shadowed skills, and the approved ones that a harness may pass over."""
    passed_over = list(_passed_over(overview.synced))
    # A folder that wins in a harness is not also said to be hidden, as it is from a manager.
    winners = {it.by for it in passed_over}
    shadowed = (HiddenSkill._make(it) for it in overview.shadowed if it.path not in winners)
    return list(dict.fromkeys((*shadowed, *passed_over)))


def _passed_over(synced: Sequence[Synced]) -> Iterator[HiddenSkill]:
    approved = {f"{target.folder}{os.sep}{name}" for target in synced for name in target.skills}
    for target in synced:
        for harness in _readers_of(target):
            parents = search_path(harness, _project_of(target))
            if target.folder in parents and not harness.lists_namesakes:
                del parents[parents.index(target.folder) :]
            for parent in (it for it in parents if it != target.folder):
                for name, folder in skills_in(harness, parent, but=approved):
                    ours = os.path.join(target.folder, name)
                    if ours in approved and os.path.realpath(folder) not in approved:
                        yield HiddenSkill(name, ours, folder)


def _readers_of(target: Synced) -> Iterator[Harness]:
    """Those that are connected, and the one whose own folder it is, however that came to be synced."""
    for name, harness in HARNESSES.items():
        if name in target.wanted_by or (harness.has_own_folder and Path(target.folder).match(harness.folder)):
            yield harness


def _project_of(target: Synced) -> str:
    return os.path.dirname(os.path.dirname(target.folder))
