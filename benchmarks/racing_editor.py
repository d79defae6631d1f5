"""An editor races two syncing processes: how many of its saves are lost?

Run as `python -m benchmarks.racing_editor [SAVES] [FOLDER]`. A FOLDER on another device than the
temporary one, such as /dev/shm, puts the synced folder there.
"""

from __future__ import annotations

import logging
import multiprocessing
import os
import random
import re
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.synchronize import Barrier, Event
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from skilltrail import SkillRepository
from skilltrail.projections.entries import Selection
from skilltrail.projections.folders.atomic import GRACE_SECONDS
from skilltrail.service.delivery.syncing import sync_skills

if TYPE_CHECKING:  # Windows has no fork server.
    from multiprocessing.context import ForkServerContext, SpawnContext

Save = Callable[[Path, bytes, bytes], None]


def by_appending(path: Path, _: bytes, line: bytes) -> None:
    with path.open("ab") as file:
        file.write(line)


def in_place(path: Path, text: bytes, line: bytes) -> None:
    path.write_bytes(text + line)


def by_renaming(path: Path, text: bytes, line: bytes) -> None:
    staged = path.with_name(f"{path.name}.tmp.{os.urandom(4).hex()}")
    with staged.open("wb", buffering=0) as file:
        file.write(text + line)
        os.fsync(file.fileno())
    staged.replace(path)


def with_a_backup(path: Path, text: bytes, line: bytes) -> None:
    backup = path.with_name(f"{path.name}~")
    with suppress(FileNotFoundError):
        path.replace(backup)
    path.write_bytes(text + line)
    backup.unlink(missing_ok=True)


STYLES: tuple[Save, ...] = (by_appending, in_place, by_renaming, with_a_backup)


def in_every_way(path: Path, text: bytes, line: bytes) -> None:
    random.Random(line).choice(STYLES)(path, text, line)


class Result(NamedTuple):
    # Saves that are nowhere, and saves that the editor was refused.
    lost: int
    refused: int
    # Saves that are in no proposal, but in the folder for what cannot be one.
    set_aside: int
    proposals: int
    approved_is_back: bool


def race(
    home: Path, target: Path, save: Save, saves: int, context: SpawnContext | ForkServerContext
) -> Result:
    """Each save adds a numbered line to what the editor finds in the file, so none overwrites another."""
    with SkillRepository(home=home) as repository:
        repository.create("deploy", "Build the image.\n", approve=True)
        sync_skills(repository, target)
    document = target / "deploy" / "SKILL.md"
    approved = document.read_bytes()
    ready, done = context.Barrier(3), context.Event()
    syncers = [context.Process(target=_keep_syncing, args=(home, ready, done)) for _ in range(2)]
    for syncer in syncers:
        syncer.start()
    try:
        ready.wait(60)
        refused = _edit(document, approved, save, saves)
    finally:
        done.set()
        for syncer in syncers:
            syncer.join()
    if any(syncer.exitcode for syncer in syncers):
        raise RuntimeError("A syncing process failed.")
    return _count(home, document, approved, set(range(saves)) - refused, len(refused))


def _keep_syncing(home: Path, ready: Barrier, done: Event) -> None:
    logging.disable(logging.WARNING)
    with SkillRepository(home=home) as repository:
        ready.wait(60)
        while not done.is_set():
            sync_skills(repository)


def _edit(document: Path, approved: bytes, save: Save, saves: int) -> set[int]:
    pauses, refused = random.Random(0), set()
    for number in range(saves):
        text = approved
        try:
            with suppress(FileNotFoundError):
                text = document.read_bytes()
            save(document, text, b"save %d.\n" % number)
        except OSError:
            refused.add(number)
        time.sleep(pauses.uniform(0, 0.006))
    return refused


def _count(home: Path, document: Path, approved: bytes, saved: set[int], refused: int) -> Result:
    with SkillRepository(home=home) as repository:
        repository.check_folders()
        time.sleep(GRACE_SECONDS)
        repository.check_folders()
        proposals = repository.trail.entries(Selection(event="proposed", actor="disk"))
        files = (file for entry in proposals for file in repository.contents().files(entry.digest).values())
        proposed = {number for file in files for number in _numbers(file.content)}
    kept = {n for path in home.glob("set-aside/*/*") for n in _numbers(path.read_bytes())} - proposed
    return Result(
        len(saved - proposed - kept), refused, len(kept), len(proposals), document.read_bytes() == approved
    )


def _numbers(content: bytes) -> list[int]:
    return [int(number) for number in re.findall(rb"save (\d+)\.", content)]


def main(saves: str = "1500", folder: str | None = None) -> None:
    logging.disable(logging.WARNING)
    for save in (*STYLES, in_every_way):
        with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory(dir=folder) as project:
            target = Path(project, "skills").resolve()
            result = race(Path(home), target, save, int(saves), multiprocessing.get_context("spawn"))
        print(f"{save.__name__:14} {saves} saves: {result}")


if __name__ == "__main__":
    main(*sys.argv[1:])
