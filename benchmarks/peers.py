"""Times the everyday jobs in Skilltrail and in its peers, in one run, through their public interfaces.

    python -m benchmarks.peers DATA_DIR [--environments DIR] [--sizes 20 200 7145] [--seed N]

Each side is installed in an environment of its own, Skilltrail from this checkout, with bytecode compiled.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.data import rows, write_library
from benchmarks.machine import milliseconds
from benchmarks.peer_jobs import timed

HERE = Path(__file__).parent
PEERS = {"praisonaiagents": "praisonaiagents==1.7.17", "swarms": "swarms==16.0.3"}
# Each job's title, and the ratio to reach on 20, 200 and 7,145 skills.
JOBS = {
    "start": ("New process: import, `discover()`, `to_prompt()`, approved skills", (1, 2, 40)),
    "start on sources": ("The same, on a source folder seen before", (1, 2, 20)),
    "reload": ("`reload()` with nothing changed", (10, 20, 50)),
    "prompt": ("`to_prompt()`", (2, 10, 10)),
    "whole prompt": ("`to_prompt()` with the budget off", (2, 10, 10)),
    "instructions": ("`get_instructions()`, with the use recorded", (2, 2, 2)),
    "patch": ("Propose a patch to a 6 KB skill and approve it", (2, 2, 2)),
    "create": ("Propose a new skill, as the queue fills to 100", (2, 2, 2)),
    "select": ("`prompt_for_task()`", (2, 8, 100)),
}
SIZES = (20, 200, 7145)
# The peers must not reach for the network while they are timed.
QUIET = {
    "DO_NOT_TRACK": "1",
    "PRAISONAI_TELEMETRY_DISABLED": "true",
    "SWARMS_TELEMETRY_ON": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


class Side:
    """One package, in its own environment, with a home of its own."""

    def __init__(self, package: str, environments: Path, scratch: Path) -> None:
        self.package = package
        self.python = environments / package / "bin" / "python"
        self.home = Path(tempfile.mkdtemp(dir=scratch))
        (self.home / "work").mkdir()

    def run(self, *arguments: object, given: str = "") -> str:
        variables = {"PATH": os.environ["PATH"], "HOME": str(self.home), **QUIET}
        command = [self.python, *map(str, arguments)]
        done = subprocess.run(
            command, input=given, env=variables, cwd=self.home / "work", capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"{self.package} failed:\n{done.stderr[-2000:]}")
        return done.stdout

    def job(self, **request: object) -> dict[str, float]:
        given = json.dumps({"package": self.package, **request})
        self.run(HERE / "peer_jobs.py", self.home / "figures.json", given=given)
        figures: dict[str, float] = json.loads((self.home / "figures.json").read_text())
        return figures

    def start(self, discover: str) -> float:
        code = (
            f"from {self.package} import SkillManager; m = SkillManager(); {discover}; assert m.to_prompt()"
        )
        self.run("-c", code)
        return timed(lambda _: self.run("-c", code), range(15))

    def managing(self, library: Path) -> dict[str, float]:
        sources = self.start(f"m.discover([{str(library)!r}], include_defaults=False)")
        if self.package == "skilltrail":
            self.run("-m", "skilltrail", "import", library, "--approve")
        else:
            shutil.copytree(library, self.home / ".praisonai/skills")
        return {"start on sources": sources, "start": self.start("m.discover()"), **self.job(job="managing")}


def install(environments: Path) -> None:
    for package, requirement in {**PEERS, "skilltrail": str(HERE.parent)}.items():
        python = environments / package / "bin" / "python"
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", environments / package], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", requirement], check=True)


def measure(
    skills: list[dict[str, Any]], tasks: list[str], environments: Path, scratch: Path
) -> dict[str, tuple[float, float]]:
    """For each job: the peer's median and ours."""
    library = write_library(skills, scratch / f"library-{len(skills)}")
    theirs = Side("praisonaiagents", environments, scratch).managing(library)
    ours = Side("skilltrail", environments, scratch).managing(library)
    for figures, package in ((theirs, "swarms"), (ours, "skilltrail")):
        figures |= Side(package, environments, scratch).job(job="selecting", folder=str(library), tasks=tasks)
    theirs["whole prompt"] = theirs["prompt"]
    return {job: (theirs[job], ours[job]) for job in JOBS}


def cell(job: str, size: int, theirs: float, ours: float) -> str:
    goal = dict(zip(SIZES, JOBS[job][1], strict=True)).get(size, 0)
    ratio = theirs / ours
    shown = f"{ratio:.1f}x" if ratio < 100 else f"{ratio:,.0f}x"
    return f"{milliseconds(theirs)} / {milliseconds(ours)} = {shown}" + f" (goal {goal}x)" * (ratio < goal)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--environments", type=Path, default=HERE.parent / ".venv-peers")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--seed", type=int, default=0, help="picks the skills and the tasks")
    arguments = parser.parse_args()
    environments = arguments.environments.resolve()
    install(environments)
    rng = random.Random(arguments.seed)
    skills = list(rows(arguments.data, "skills"))
    tasks = rng.sample([task["text"] for task in rows(arguments.data, "tasks")], 200)
    # Nothing is deleted until the end, since ext4 is slow to make files just after many were removed.
    with tempfile.TemporaryDirectory() as scratch:
        results = {
            size: measure(rng.sample(skills, size), tasks, environments, Path(scratch))
            for size in arguments.sizes
        }
    print("| peer's ms / ours |", " | ".join(f"{size:,} skills" for size in results), "|")
    print("|---" * (len(results) + 1) + "|")
    for job, (title, _) in JOBS.items():
        print(f"| {title} |", " | ".join(cell(job, size, *results[size][job]) for size in results), "|")


if __name__ == "__main__":
    main()
