"""A user's machine in a scratch folder, on which each command is timed as a new process."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

_STOPWATCH = Path(__file__).with_name("stopwatch.py")


class Cost(NamedTuple):
    ms: float
    cpu_ms: float
    megabytes: float


class Machine:
    def __init__(self, folder: Path, bytecode: Path) -> None:
        self.user, self.work, self.home = folder / "user", folder / "work", folder / "home"
        self.user.mkdir(parents=True, exist_ok=True)
        self.work.mkdir(exist_ok=True)
        self.variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.user),
            "SKILLTRAIL_HOME": str(self.home),
            "PYTHONPYCACHEPREFIX": str(bytecode),
        }

    def python(self, *arguments: str, given: str = "", may_fail: bool = False) -> Cost:
        return self.time(sys.executable, *arguments, given=given, may_fail=may_fail)

    def time(self, *arguments: str, given: str = "", may_fail: bool = False) -> Cost:
        command = [sys.executable, "-S", str(_STOPWATCH), *arguments]
        done = subprocess.run(
            command, input=given, env=self.variables, cwd=self.work, capture_output=True, text=True
        )
        if done.returncode and (not may_fail or "Traceback" in done.stderr):
            raise SystemExit(f"{shlex.join(arguments)} failed:\n{done.stderr[-2000:]}")
        return Cost(*map(float, done.stdout.split()))

    def run(self, line: str, *, given: str = "", may_fail: bool = False) -> Cost:
        return self.python("-m", "skilltrail", *shlex.split(line), given=given, may_fail=may_fail)

    def compile(self) -> None:
        """Leaves the bytecode that an installer would have."""
        self.python("-c", _IMPORT_ALL)


_IMPORT_ALL = """import pkgutil, skilltrail
for module in pkgutil.walk_packages(skilltrail.__path__, "skilltrail."):
    try:
        module.name.endswith("__main__") or __import__(module.name)
    except ImportError:
        pass
"""


def typical(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


def milliseconds(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)
