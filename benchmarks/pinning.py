"""Times the commands on a pinned folder in a git repository, each as a new process.

    python -m benchmarks.pinning [--skills 200]

Each skill has a SKILL.md of 6 kB and two more files. A command is the median of five runs.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from benchmarks.machine import Machine, milliseconds, print_table, typical

CHECK_MS = 150
ROUNDS = 5
FOLDER = ".claude/skills"


def write_skills(folder: Path, count: int) -> None:
    for name in (f"skill-{number}" for number in range(count)):
        steps = "".join(
            f"{step}. Do this step of {name}, and check what it printed.\n" for step in range(110)
        )
        files = {
            "SKILL.md": f"---\nname: {name}\ndescription: The steps of {name}.\n---\n\n{steps}",
            "references/notes.md": steps[:3000],
            "scripts/run.sh": f"echo {name}\n",
        }
        for path, text in files.items():
            (folder / name / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / name / path).write_text(text)


def main(skills: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        machine = Machine(Path(scratch), Path(scratch, "bytecode"))
        machine.compile()
        write_skills(machine.work / FOLDER, skills)
        machine.run(f"import {FOLDER} --approve")
        machine.run(f"sync --to {FOLDER} --pin")
        for command in (["init", "--quiet"], ["add", "--all"]):
            subprocess.run(["git", *command], cwd=machine.work, env=machine.variables, check=True)
        lines = {
            "`sync --check`, with no store": (f"--home {scratch}/none sync --check", CHECK_MS),
            "`sync --check`, with the local store": ("sync --check", CHECK_MS),
            "`sync`": ("sync", ""),
            "`sync --update`": ("sync --update", ""),
        }
        rows = [
            (title, milliseconds(typical(machine.run(line) for _ in range(ROUNDS)).ms), str(goal))
            for title, (line, goal) in lines.items()
        ]
    print_table((f"{skills:,} skills", "ms", "goal"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skills", type=int, default=200)
    main(parser.parse_args().skills)
