"""The everyday jobs, written once for Skilltrail and its peers. Run as a script by `benchmarks.peers`.

It needs only the standard library, since it also runs in the peers' own environments.
"""

import json
import sys
import time
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

PATCHED = "patched-skill"
PATCHED_TEXT = "Take step 0.\n" + "".join(
    f"{n}. Check the output, and write down what it shows.\n" for n in range(120)
)


def timed(job: Callable[[Any], object], inputs: Iterable[Any], seconds: float = 3.0) -> float:
    """The median in milliseconds, of as many inputs as fit in the time, and at least three."""
    times: list[float] = []
    for item in inputs:
        started = time.perf_counter()
        job(item)
        times.append(time.perf_counter() - started)
        if len(times) >= 3 and sum(times) > seconds:
            break
    return 1000 * median(times)


def succeeded(answer: dict[str, Any]) -> dict[str, Any]:
    if not answer["success"]:
        raise SystemExit(answer["error"])
    return answer


def managing(package: str) -> dict[str, float]:
    manager = import_module(package).SkillManager()
    manager.discover()
    names = manager.skill_names[:200]
    figures = {
        "reload": timed(lambda _: manager.reload(), range(200)),
        "prompt": timed(lambda _: manager.to_prompt(), range(200)),
        "instructions": timed(manager.get_instructions, (names * 20)[:400]),
    }
    if package == "skilltrail":
        manager.prompt_budget = None
        figures["whole prompt"] = timed(lambda _: manager.to_prompt(), range(200))

    def patch(step: int) -> None:
        proposal = succeeded(manager.patch_skill(PATCHED, f"Take step {step}.", f"Take step {step + 1}."))
        succeeded(manager.approve(proposal["id"]))

    succeeded(manager.create_skill(PATCHED, PATCHED_TEXT, propose=False))
    figures["patch"] = timed(patch, range(300))
    figures["create"] = timed(lambda n: succeeded(manager.create_skill(f"new-{n}", PATCHED_TEXT)), range(100))
    return figures


def selecting(package: str, folder: str, tasks: list[str]) -> dict[str, float]:
    manager = import_module(package).SkillsManager(skills_dir=folder)
    manager.prompt_for_task("Both sides read the folder on their first call.")
    return {"select": timed(manager.prompt_for_task, tasks, seconds=10)}


if __name__ == "__main__":
    request = json.load(sys.stdin)
    job = managing if request.pop("job") == "managing" else selecting
    # Not on standard output, where the peers log.
    Path(sys.argv[1]).write_text(json.dumps(job(**request)))
