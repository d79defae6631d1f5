"""Times an agent on a channel against one without, each as a new process.

    python -m benchmarks.channels [--skills 2000]

Every skill is promoted, and one in ten has a later revision. The two agents take turns, and each figure is a
median. The first round, in which the channel's folder is written, does not count.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.machine import Machine, milliseconds, print_table
from benchmarks.pinning import write_skills
from skilltrail import SkillRepository

CHANNEL = "production"
ROUNDS = 9
AGENT = """import json, sys, time
started = time.perf_counter()
from skilltrail import SkillManager
manager = SkillManager(actor="agent:bot", channel=sys.argv[1] or None)
manager.to_prompt()
figures = {"Start, and the first prompt": time.perf_counter() - started}
assert len(manager) == int(sys.argv[2])

def timed(job, count):
    times = []
    for _ in range(count):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return sorted(times)[count // 2]

figures["`reload()`"] = timed(manager.reload, 9)
figures["`get_instructions()`"] = timed(lambda: manager.get_instructions("skill-0"), 99)
print(json.dumps(figures))
"""


def fill(machine: Machine, skills: int) -> None:
    write_skills(source := machine.user / "source", skills)
    with SkillRepository(home=machine.home, store="local", actor="user:ada") as repository:
        repository.import_skills(source, approve=True)
        for number, skill in enumerate(repository.active()):
            repository.promote(skill.name, CHANNEL, approve=True)
            if number % 10 == 0:
                repository.write_file(skill.name, "references/later.md", "Not promoted yet.", approve=True)


def run_agent(machine: Machine, channel: str, skills: int) -> dict[str, float]:
    command = [sys.executable, "-c", AGENT, channel, str(skills)]
    done = subprocess.run(command, env=machine.variables, cwd=machine.work, capture_output=True, check=True)
    figures: dict[str, float] = json.loads(done.stdout)
    return figures


def main(skills: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        machine = Machine(Path(scratch), Path(scratch, "bytecode"))
        machine.compile()
        fill(machine, skills)
        runs = [[run_agent(machine, it, skills) for it in ("", CHANNEL)] for _ in range(ROUNDS + 1)][1:]
        figures = {
            title: [median(run[side][title] for run in runs) for side in (0, 1)] for title in runs[0][0]
        }
    rows = (
        (title, milliseconds(1000 * without), milliseconds(1000 * on), f"{on / without:.2f}")
        for title, (without, on) in figures.items()
    )
    print_table((f"{skills:,} skills", "no channel, ms", "on a channel, ms", "ratio"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skills", type=int, default=2000)
    main(parser.parse_args().skills)
