"""Times `import --approve` and `sync` of a folder of skills beside `skills add --copy`, in one run.

    python -m benchmarks.installer FOLDER [--rounds 5]

FOLDER is a checkout of a repository of skills, such as NVIDIA/skills. It needs `node` and `npm`. The peer is
installed first and run directly, so its time has none of the look-up that `npx` would add.
"""

from __future__ import annotations

import argparse
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from benchmarks.machine import Cost, Machine, milliseconds, print_table, typical

PEER = "skills@1.7.4"
GOAL = 1.5
# The peer must not reach for the network while it is timed.
QUIET = {"DO_NOT_TRACK": "1", "DISABLE_TELEMETRY": "1"}
TARGET = ".claude/skills"


def install_peer(folder: Path) -> Path:
    subprocess.run(["npm", "install", "--silent", "--prefix", folder, PEER], check=True)
    return folder / "node_modules/.bin/skills"


def theirs(machine: Machine, peer: Path, source: Path) -> Cost:
    machine.variables |= QUIET
    return machine.time(str(peer), "add", str(source), *shlex.split("--copy -y -a claude-code --skill '*'"))


def ours(machine: Machine, source: Path) -> tuple[Cost, Cost]:
    return machine.run(f"import {shlex.quote(str(source))} --approve"), machine.run(f"sync --to {TARGET}")


def delivered(machine: Machine) -> str:
    skills = [it.parent for it in (machine.work / TARGET).glob("*/SKILL.md")]
    files = sum(len(names) for skill in skills for _, _, names in os.walk(skill))
    return f"{len(skills):,} skills, {files:,} files"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    source = options.folder.resolve()
    # Nothing is deleted until the end, since ext4 is slow to make files just after many were removed.
    with tempfile.TemporaryDirectory() as scratch:
        peer, bytecode = install_peer(Path(scratch, "peer")), Path(scratch, "bytecode")
        Machine(Path(scratch, "compiling"), bytecode).compile()
        rounds = []
        for number in range(options.rounds):
            one, other = (Machine(Path(scratch, f"{side}-{number}"), bytecode) for side in ("theirs", "ours"))
            added = theirs(one, peer, source)
            imported, synced = ours(other, source)
            peak = max(imported.megabytes, synced.megabytes)
            both = Cost(imported.ms + synced.ms, imported.cpu_ms + synced.cpu_ms, peak)
            rounds.append((added, imported, synced, both))
        costs = [typical(column) for column in zip(*rounds, strict=True)]
        titles = "`skills add --copy`", "`import --approve`", "`sync`", "Both"
        results = delivered(one), "", "", delivered(other)
    print_table(
        ["", "ms", "CPU ms", "peak MB", "delivered"],
        (
            [title, *map(milliseconds, cost), it]
            for title, cost, it in zip(titles, costs, results, strict=True)
        ),
    )
    print(f"{costs[0].ms / costs[-1].ms:.2f} times as fast (goal {GOAL})")


if __name__ == "__main__":
    main()
