"""Seeded fuzzing of every reader: any input is read, or refused with a message.

Run as `python -m benchmarks.fuzz [COUNT] [SEED]`, for so many inputs of each kind.
"""

from collections.abc import Callable

from benchmarks.fuzz import files
from benchmarks.fuzz.garble import Result
from benchmarks.fuzz.git_histories import fuzz_commits
from benchmarks.fuzz.requests import fuzz_commands

KINDS: dict[str, Callable[[int, int], Result]] = {
    "SKILL.md files": files.fuzz_documents,
    "logs": files.fuzz_logs,
    "eval files": files.fuzz_eval_files,
    "locks": files.fuzz_locks,
    "installers' locks": files.fuzz_installers_locks,
    "settings files": files.fuzz_settings,
    "commands": fuzz_commands,
    "commits": fuzz_commits,
}
