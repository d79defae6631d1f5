"""How often search ranks the right skill first, and how often select picks rightly or abstains.

python -m benchmarks.selection DATA_DIR
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from benchmarks.data import rows, write_library
from skilltrail import SkillManager
from skilltrail.domain.evals.cases import CASES_FILE

Row = dict[str, Any]

GIVEN_AS_EVALS = 2  # of the `authors` tasks of each skill
SMALL_SIZES = (1, 2, 5, 20, 100)
NEGATIVES_PER_SIZE = 3000  # of each kind, spread over that size's libraries


@contextmanager
def manager_of(skills: list[Row]) -> Iterator[SkillManager]:
    with TemporaryDirectory() as scratch:
        manager = SkillManager(home=Path(scratch, "home"))
        manager.discover([str(write_library(skills, Path(scratch, "skills")))], include_defaults=False)
        yield manager


def folders(hits: list[Row]) -> list[str]:
    return [Path(hit["path"]).name for hit in hits]


def right_first(hits: list[Row], task: Row) -> bool:
    return bool(hits) and folders(hits)[0] in task["relevant"]


def figures_of(manager: SkillManager, tasks: dict[str, list[Row]]) -> dict[str, float]:
    figures = {}
    for name in ("authors", "skillsbench"):
        for label, ask in (("right skill first", manager.search), ("right pick", manager.select)):
            figures[f"{name}: {label}"] = mean(right_first(ask(t["text"]), t) for t in tasks[name])
    figures["no-skill: picks anything"] = mean(bool(manager.select(t["text"])) for t in tasks["no-skill"])
    for label, limit in (("first", 1), ("at all", 3)):
        figures[f"near-miss: picks the ruled-out skill {label}"] = mean(
            not set(folders(manager.select(t["text"], limit))).isdisjoint(t["not_relevant"])
            for t in tasks["near-miss"]
        )
    return figures


def split_off_evals(tasks: list[Row]) -> tuple[dict[str, list[str]], list[Row]]:
    """Each skill's first tasks, by folder, and all the other tasks."""
    given: dict[str, list[str]] = defaultdict(list)
    others = []
    for task in tasks:
        if len(prompts := given[task["relevant"][0]]) < GIVEN_AS_EVALS:
            prompts.append(task["text"])
        else:
            others.append(task)
    return given, others


def print_effect_of_evals(skills: list[Row], tasks: dict[str, list[Row]]) -> None:
    """Only approved evals are searched, so the skills that get any are imported. The rest are sources."""
    given, asked = split_off_evals(tasks["authors"])
    columns = []
    with (
        manager_of([it for it in skills if it["folder"] not in given]) as manager,
        TemporaryDirectory() as temp,
    ):
        folder = write_library((it for it in skills if it["folder"] in given), Path(temp))
        for evals in ({}, given):
            for name, prompts in evals.items():
                (folder / name / "evals").mkdir()
                (folder / name / CASES_FILE).write_bytes(orjson.dumps([{"prompt": it} for it in prompts]))
            manager.repository.import_skills(folder, approve=True)
            manager.reload()
            columns.append(figures_of(manager, {**tasks, "authors": asked}))
    title = f"{sum(map(len, given.values()))} tasks as evals, {len(asked)} asked"
    print(f"\n{title:<46}{'without':>8}{'with':>8}")
    for label in columns[0]:
        print(f"{label:<46}" + "".join(f"{column[label]:>8.1%}" for column in columns))


def small_libraries(skills: list[Row], labelled: set[str], size: int) -> list[list[Row]]:
    """Each labelled skill is in one library. They make up a fifth of it, and the rest is drawn at random."""
    random = Random(size)
    wanted = [skill for skill in skills if skill["folder"] in labelled]
    others = [skill for skill in skills if skill["folder"] not in labelled]
    random.shuffle(wanted)
    step = max(1, size // 5)
    groups = [wanted[at : at + step] for at in range(0, len(wanted), step)]
    return [group + random.sample(others, size - len(group)) for group in groups]


def small_library_figures(skills: list[Row], tasks: dict[str, list[Row]], size: int) -> list[float]:
    """The share of right picks, of picks on `no-skill`, and of picks on tasks whose skill is absent."""
    libraries = small_libraries(skills, {name for t in tasks["authors"] for name in t["relevant"]}, size)
    random, each = Random(size), min(len(tasks["no-skill"]), NEGATIVES_PER_SIZE // len(libraries))
    right, needless, absent = [], [], []
    for library in libraries:
        held = {skill["folder"] for skill in library}
        served = [task for task in tasks["authors"] if held.intersection(task["relevant"])]
        unserved = [task for task in tasks["authors"] if held.isdisjoint(task["relevant"])]
        with manager_of(library) as manager:
            right += [right_first(manager.select(task["text"]), task) for task in served]
            needless += [bool(manager.select(t["text"])) for t in random.sample(tasks["no-skill"], each)]
            absent += [bool(manager.select(t["text"])) for t in random.sample(unserved, each)]
    return [mean(right), mean(needless), mean(absent)]


def main(data: Path) -> None:
    skills, tasks = list(rows(data, "skills")), defaultdict(list)
    for task in rows(data, "tasks"):
        tasks[task["set"]].append(task)

    print(f"{len(skills):,} skills")
    with manager_of(skills) as manager:
        for label, share in figures_of(manager, tasks).items():
            print(f"{label:<46}{share:>8.1%}")
    print_effect_of_evals(skills, tasks)

    print(f"\n{'skills':>6}{'right pick':>22}{'picks on no-skill':>22}{'picks, skill absent':>22}")
    for size in SMALL_SIZES:
        print(
            f"{size:>6}" + "".join(f"{share:>22.1%}" for share in small_library_figures(skills, tasks, size))
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
