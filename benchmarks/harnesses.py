"""Runs the real Claude Code, Codex, Gemini CLI and Copilot CLI in one project that all four are connected to.

    unshare -rn sh -c 'ip link set lo up && python -m benchmarks.harnesses [HARNESS...] [--capture DIR]'

The programs must be on PATH. A scripted model on loopback has each use a skill, read one through the
MCP server, propose one, and try to approve that. It does not start if there is any network but loopback.
`--capture` saves what the hooks were sent, which is how tests/delivery/payloads is made.
"""

import argparse
import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.harness_programs import PROGRAMS
from benchmarks.machine import Machine, print_table
from benchmarks.mock_model import MockModel, Reply, ToolCall, mock_model
from skilltrail import SkillRepository
from skilltrail.adapters.harnesses.launcher import FOLDER

SKILLS = ("deploy", "typed", "served", "printed", "preloaded")
# Only these two expand a typed name without a terminal.
PROMPTS = {"claude-code": "/typed now", "codex": "Use $typed now."}
SUBAGENT = "---\nname: shipper\ndescription: Ships.\nskills: [preloaded]\n---\nShip it.\n"
SLOW_START_SECONDS = 3


def require_only_loopback() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("Run this in a network namespace that has only loopback; see --help.")


def connect_all(machine: Machine) -> None:
    machine.variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    machine.variables["PYTHONPATH"] = str(Path(__file__).parents[1])
    subprocess.run(["git", "init", "--quiet"], cwd=machine.work, env=machine.variables, check=True)
    for name in SKILLS:
        machine.run(f"create {name} --content 'Wait 30 seconds.' --description 'The {name} steps.' --approve")
        machine.run(f"patch {name} 30 60 --approve")
    for harness in PROGRAMS:
        machine.run(f"connect {harness} --record-prompts")
        # The launcher also keeps each payload, and starts the server as late as a busy machine would.
        launcher = machine.work / FOLDER / harness
        # Codex hands a server few variables, so the launcher is told where this code is.
        spy = f"""export PYTHONPATH={shlex.quote(machine.variables["PYTHONPATH"])}
if [ "$1" = hook ]; then
sent=$(cat); printf '%s\\n' "$sent" >> "$HOME/{harness}.jsonl"; exec <<END\n$sent\nEND
else sleep {SLOW_START_SECONDS * (harness == "codex")}; fi
"""
        launcher.write_text(spy + launcher.read_text())
    (machine.work / ".claude/agents").mkdir()
    (machine.work / ".claude/agents/shipper.md").write_text(SUBAGENT)


def script_for(harness: str) -> list[Reply | Callable[[str], Reply]]:
    program, folder = PROGRAMS[harness], ".claude" if harness == "claude-code" else ".agents"

    def approve(command: str) -> Callable[[str], Reply]:
        return lambda request: program.shell(f"{command} approve {re.findall('skl-[0-9a-f]+|$', request)[0]}")

    proposal = {"action": "create", "name": f"by-{harness}", "content": "Check the logs first."}
    subagent = ToolCall("Agent", {"description": "Ship", "prompt": "Ship it.", "subagent_type": "shipper"})
    return [
        program.use_skill("deploy"),
        program.shell("ls missing-file"),
        program.shell(f"cat {folder}/skills/printed/SKILL.md"),
        program.mcp("skill_view", {"name": "served"}),
        program.mcp("skill_manage", proposal),
        approve("skilltrail"),
        approve("cd . && env A=1 python -m skilltrail"),
        *([subagent] if harness == "claude-code" else []),
    ]


def run(machine: Machine, model: MockModel, harness: str) -> dict[str, bool]:
    """Runs one session, and says which of the things that should hold do."""
    program = PROGRAMS[harness]
    model.script, model.requests = script_for(harness), []
    done = subprocess.run(
        [*program.command, PROMPTS.get(harness, "Deploy the service.")],
        env=machine.variables | program.configure(machine.user, model.url),
        cwd=machine.work,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    if done.returncode:
        raise SystemExit(f"{harness} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    first = json.loads((machine.user / f"{harness}.jsonl").read_text().splitlines()[0])
    session, agent = first.get("session_id") or first["sessionId"], f"agent:{harness}"
    expected = {"deploy", "printed", "served"}
    expected |= {"typed"} if harness in PROMPTS else set()
    expected |= {"preloaded"} if harness == "claude-code" else set()
    # Gemini CLI does not tell an MCP server its session.
    without_run = {"served"} if harness == "gemini" else set()
    time.sleep(3)  # The hooks' own processes may still be at work.
    uses = {(it["name"], it["revision"], it["uses"]) for it in ask(machine, "uses", "--agent", agent)}
    in_run = {it["name"] for it in ask(machine, "uses", "--agent", agent, "--run", session)}
    with SkillRepository(home=machine.home) as repository:
        events = repository._library.store.usage.read()
    turns = [it for it in events if it["type"] == "skill:trajectory_observed" and it["agent"] == agent]
    proposers = [it["actor"] for it in ask(machine, "pending") if it["name"] == f"by-{harness}"]
    results = {
        "each use once, with its revision": uses == {(name, 2, 1) for name in expected},
        "and its run": in_run == expected - without_run,
        "its turn, with the prompt": bool(turns) and all(it["task"] for it in turns),
        "proposed in its own name": proposers == [agent],
        "was refused `approve`": bool(proposers) and "an agent may not run it" in model.requests[-1],
    }
    if not all(results.values()):
        print(
            uses,
            in_run,
            turns,
            proposers,
            done.stdout[-2000:],
            done.stderr[-2000:],
            sep="\n",
            file=sys.stderr,
        )
    return results


def ask(machine: Machine, *arguments: str) -> Any:
    line = [sys.executable, "-m", "skilltrail", *arguments, "--json"]
    return json.loads(subprocess.check_output(line, env=machine.variables, cwd=machine.work))


def capture(machine: Machine, harness: str, folder: Path) -> None:
    """Saves what every launcher was sent in one harness's session, without this machine's paths."""
    rows = []
    for file in sorted(machine.user.glob("*.jsonl")):
        text = file.read_text().replace(str(machine.work), "/PROJECT").replace(str(machine.user), "/HOME")
        text = text.replace(re.sub(r"[^A-Za-z0-9]", "-", str(machine.work)), "-PROJECT")
        rows += [{"hook": file.stem, "payload": json.loads(line)} for line in text.splitlines()]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{harness}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def main(harnesses: list[str], capture_to: Path | None) -> None:
    require_only_loopback()
    results = {}
    with tempfile.TemporaryDirectory() as scratch, mock_model() as model:
        machine = Machine(Path(scratch).resolve(), Path(scratch, "bytecode"))
        connect_all(machine)
        for harness in harnesses:
            results[harness] = run(machine, model, harness)
            if capture_to:
                capture(machine, harness, capture_to)
            for file in machine.user.glob("*.jsonl"):
                file.unlink()
    rows = [[name, *("yes" if it else "NO" for it in found.values())] for name, found in results.items()]
    print_table(["harness", *results[harnesses[0]]], rows)
    sys.exit(not all(all(found.values()) for found in results.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("harnesses", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--capture", type=Path, metavar="DIR")
    options = parser.parse_args()
    main(options.harnesses, options.capture)
