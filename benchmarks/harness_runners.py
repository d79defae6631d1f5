"""Runs `skilltrail eval` with the example runners, in the real Claude Code and Codex.

    unshare -rn sh -c 'ip link set lo up && python -m benchmarks.harness_runners'

A scripted model on loopback loads the skill, and scores 1 only if it is then told to wait 60 seconds. So a
proposal that says 30 must come out worse, though the approved text is also among the user's personal skills.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness_programs import PROGRAMS
from benchmarks.harnesses import ask, require_only_loopback
from benchmarks.machine import Machine, print_table
from benchmarks.mock_model import MockModel, Reply, mock_model

ROOT = Path(__file__).parents[1]
RUNNERS = {"claude-code": "claude_code_runner.sh", "codex": "codex_runner.sh"}
CASES, RUNS = 4, 2


def propose(machine: Machine) -> str:
    cases = json.dumps([{"prompt": f"Deploy service {number}."} for number in range(CASES)])
    machine.run("create deploy --content 'Wait 60 seconds.' --description 'Deploy a service.' --approve")
    machine.run("write-file deploy evals/evals.json --approve", given=cases)
    for folder in (".claude", ".agents"):
        machine.run(f"export deploy --to {machine.user / folder / 'skills'}")
    return str(ask(machine, "patch", "deploy", "60", "30")["id"])


def evaluate(machine: Machine, model: MockModel, harness: str, proposal: str) -> list[str]:
    def grade(request: str) -> Reply:
        return json.dumps({"score": int("Wait 60 seconds" in request)})

    one_run: list[Reply | Callable[[str], Reply]] = [PROGRAMS[harness].use_skill("deploy"), grade]
    model.script = one_run * (2 * CASES * RUNS)
    runner = f"sh {ROOT / 'examples' / RUNNERS[harness]}"
    options = ["--runner", runner, "--self-graded", "--runs", str(RUNS), "--jobs", "1", "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "skilltrail", "eval", proposal, *options],
        env=machine.variables | PROGRAMS[harness].configure(machine.user, model.url),
        cwd=machine.work,
        stdout=subprocess.PIPE,
    )
    report = json.loads(done.stdout)
    return [harness, str(report["runs"]), report["verdict"]]


def main() -> None:
    require_only_loopback()
    with tempfile.TemporaryDirectory() as scratch, mock_model() as model:
        machine = Machine(Path(scratch), Path(scratch, "bytecode"))
        machine.variables["PYTHONPATH"] = str(ROOT)
        proposal = propose(machine)
        rows = [evaluate(machine, model, harness, proposal) for harness in RUNNERS]
    print_table(["harness", "runs", "verdict"], rows)
    sys.exit(any(verdict != "worse" for *_, verdict in rows))


if __name__ == "__main__":
    main()
