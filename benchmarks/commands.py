"""Times every command as a new process, and the hook, the tools and the MCP calls, on real skills.

    python -m benchmarks.commands DATA_DIR [--sizes 20 7145] [--seed N] [--cpu]

A command with a goal is the median of three runs. The others work on the whole library, and run once.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import tempfile
from contextlib import chdir
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import anyio

from benchmarks.calls import time_mcp, time_tools
from benchmarks.data import rows, write_library
from benchmarks.machine import Cost, Machine, milliseconds, print_table, typical
from benchmarks.peer_jobs import PATCHED_TEXT
from skilltrail import SkillManager

EVERYDAY_MS, DECIDING_MS, AGENT_MEGABYTES = 150, 300, 100
ROUNDS = 3
# Each round's run uses up to so many skills.
USES = 200

# In each line {n} is the round, {skill} a real skill of that round's own, and {task} a real task.
EVERYDAY = (
    "--help",
    "status",
    "pending",
    "list",
    "show {skill}",
    "search {task}",
    "log --limit 20",
    "log {skill}",
    "blame {skill}",
    "diff mine-{n}@1",
    "uses",
    "uses {skill}",
    "uses --run run-{n}",
    "uses {skill} --runs",
    "holders {skill}",
    "channels",
    "channels mine-{n}",
    "thread waiting-{n}",
    "diff waiting-{n} --stat",
    "notify list",
    "stats",
    "stats {skill}",
    "reload",
    "sync",
    "lint {skill}",
    "bundle list",
    "export {skill}",
    "policy",
    "token list",
)
DECIDING = (
    "create new-{n} --file new.md",
    "diff new-{n}",
    "comment new-{n} Why? --path SKILL.md --line 5",
    "request-changes new-{n} -m Shorter.",
    "check new-{n} --name tests -- true",
    "approve new-{n}",
    "patch new-{n} 'step 0' 'step 1'",
    "reject new-{n}",
    "edit new-{n} --content Shorter. --approve",
    "rollback new-{n} --approve",
    "promote new-{n} --to production --approve",
    "suspend new-{n}",
    "resume new-{n} --approve",
    "write-file {skill} references/notes.md --content Notes. --approve",
    "remove-file {skill} references/notes.md --approve",
    "archive new-{n} --approve",
    "restore new-{n} --approve",
    "delete new-{n} --approve",
    "import one/single-{n} --approve",
    "move single-{n} moved-{n} --approve",
)
WHOLE = (
    "log",
    "outdated",
    "check --waiting --name lint -- true",
    "approve --all --yes",
    "tail --no-follow",
    "observe runs.jsonl --agent bot",
    "learn bot",
    "curate",
    "prune --before yesterday",
    "connect codex --dry-run",
    "checkout copy",
    "verify",
    "backup backup.jsonl",
    "rebuild",
    "delete mine-0 --hard --approve",
    "purge mine-1@1 --yes",
)
HOOKS = ("SessionStart", "PostToolUse", "Stop")
AGENT = """from skilltrail import SkillManager
manager = SkillManager(); manager.discover(); manager.to_prompt(); manager.select({task!r})
manager.get_instructions({skill!r}); assert manager.create_skill("embedded", "Do it.")["success"]"""


class Figure(NamedTuple):
    value: float
    goal: float | None = None

    def __str__(self) -> str:
        missed = self.goal is not None and self.value > self.goal
        return f"**{milliseconds(self.value)}** (goal {self.goal})" if missed else milliseconds(self.value)


class Trial:
    """One library on one machine. Its stages run in the order in which they are written."""

    def __init__(self, machine: Machine, tasks: list[str], *, by_cpu: bool) -> None:
        self.machine, self.tasks, self.by_cpu = machine, tasks, by_cpu
        self.names: list[str] = []
        self.figures: dict[str, Figure] = {}

    def note(self, title: str, cost: Cost, goal: int | None = None) -> None:
        self.figures[title] = Figure(cost.cpu_ms if self.by_cpu else cost.ms, goal)

    def first_times(self, skills: list[dict[str, Any]]) -> None:
        run = self.machine.run
        write_library(skills, self.machine.work / "library")
        self.note("First sight of a folder: `reload --dirs`", run("reload --dirs library"))
        self.note("`lint` of the folder", run("lint library", may_fail=True))
        # A few of the real skills are refused, so the exit status is not zero.
        self.note("`import --approve`", imported := run("import library --approve", may_fail=True))
        self.figures["Its peak memory, MB"] = Figure(imported.megabytes)
        self.note("First `sync --to`", run("sync --to ~/.claude/skills"))
        self.note("First `search`", run("search testing"))

    def fill_queue(self, runs: list[dict[str, Any]]) -> None:
        work = self.machine.work
        (work / "new.md").write_text(PATCHED_TEXT)
        (work / "runs.jsonl").write_text("\n".join(map(json.dumps, runs)))
        text = "---\nname: single-{}\ndescription: Check the output.\n---\n" + PATCHED_TEXT
        write_library(
            ({"folder": f"single-{n}", "text": text.format(n)} for n in range(ROUNDS)), work / "one"
        )
        with SkillManager(approved_only=True) as manager:
            self.names = list(manager.catalog.offer.skills)
            repository = manager.repository
            for n in range(ROUNDS):
                repository.create(f"mine-{n}", PATCHED_TEXT, approve=True)
                repository.patch(f"mine-{n}", "step 0", "step 1", approve=True)
                repository.write_file(self.names[-1 - n], "references/waiting.md", self.tasks[n])
                repository.create(f"waiting-{n}", self.tasks[n])
                repository.comment(f"waiting-{n}", "Is this needed?")
                repository.promote(f"mine-{n}", "production", approve=True)
                for name in self.names[:USES]:
                    manager.catalog.record_use(manager.catalog.offer.skills[name], f"run-{n}")

    def commands(self) -> None:
        # Files that were just written are read again at the next look, and only then trusted.
        self.machine.run("status")
        for lines, goal in ((EVERYDAY, EVERYDAY_MS), (DECIDING, DECIDING_MS)):
            for line in lines:
                self.note(_title(line), typical(self._run(line, n) for n in range(ROUNDS)), goal)

    def hooks(self) -> None:
        for hook in HOOKS:
            event = {"hook_event_name": hook, "tool_name": "Skill", "tool_input": {"skill": self.names[0]}}
            given = json.dumps(event if hook == "PostToolUse" else {"hook_event_name": hook})
            costs = (self.machine.run("hook claude-code", given=given) for _ in range(ROUNDS))
            self.note(f"Hook `{hook}`", typical(costs), EVERYDAY_MS)

    def calls(self) -> None:
        given = self.machine, self.names, self.tasks
        for title, ms in (time_tools(*given) | anyio.run(time_mcp, *given)).items():
            self.figures[title] = Figure(ms, None if title.startswith("MCP:") else EVERYDAY_MS)
        agent = self.machine.python("-c", AGENT.format(task=self.tasks[0], skill=self.names[0]))
        self.figures["An embedding agent's peak memory, MB"] = Figure(agent.megabytes, AGENT_MEGABYTES)

    def whole_library(self) -> None:
        for line in WHOLE:
            self.note(_title(line), self.machine.run(line))
        self.note("`search` after that", self.machine.run("search testing"))
        self.note("`load`", self.machine.run("--home loaded load backup.jsonl"))

    def _run(self, line: str, n: int) -> Cost:
        task = " ".join(filter(str.isalnum, self.tasks[n].split()[:12]))
        filled = line.format(n=n, skill=self.names[n], task=task)
        return self.machine.run(filled, may_fail=line.startswith("lint"))


def _title(line: str) -> str:
    shown = line.format(n="N", skill="NAME", task="TEXT")
    return f"`{shown}`"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=(20, 7145))
    parser.add_argument("--seed", type=int, default=0, help="picks the skills and the tasks")
    parser.add_argument("--cpu", action="store_true", help="give commands' CPU time, for a busy machine")
    options = parser.parse_args()
    rng, skills = random.Random(options.seed), list(rows(options.data, "skills"))
    tasks = rng.sample([task["text"] for task in rows(options.data, "tasks")], 20)
    runs = list(islice(rows(options.data, "openai-messages"), 20))
    columns = []
    with tempfile.TemporaryDirectory() as scratch:
        for size in options.sizes:
            machine = Machine(Path(scratch, str(size)), Path(scratch, "bytecode"))
            machine.compile()
            trial = Trial(machine, tasks, by_cpu=options.cpu)
            with chdir(machine.work), patch.dict(os.environ, machine.variables, clear=True):
                trial.first_times(rng.sample(skills, size))
                trial.fill_queue(runs)
                trial.commands()
                trial.hooks()
                trial.calls()
                trial.whole_library()
            columns.append(trial.figures)
    print_table(
        ["ms", *(f"{size:,} skills" for size in options.sizes)],
        ([title, *(str(column[title]) for column in columns)] for title in columns[0]),
    )


if __name__ == "__main__":
    main()
