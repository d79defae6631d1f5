"""Publishing a long history to git: python -m benchmarks.publishing DATA_DIR [--changes N] [--skills N]

It needs no data. Each figure is the whole command, as a new process, with a bare repository on this disk.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.synthetic import build_store, skill_name
from skilltrail import SkillRepository

EVENTS_PER_CHANGE = 3


def publish(label: str, home: Path, remote: Path, expected: int) -> None:
    command = [sys.executable, "-m", "skilltrail", "--home", str(home), "--store", "local", "publish"]
    started = time.perf_counter()
    done = subprocess.run([*command, str(remote), "--json"], check=True, stdout=subprocess.PIPE)
    elapsed = time.perf_counter() - started
    assert json.loads(done.stdout)["commits"] == expected
    print(f"{label:<20}{elapsed:>7.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="Not used.")
    parser.add_argument("--changes", type=int, default=10_000)
    parser.add_argument("--skills", type=int, nargs="+", default=[200, 1_000])
    options = parser.parse_args()
    for skills in options.skills:
        with tempfile.TemporaryDirectory() as scratch:
            home = build_store(Path(scratch, "home"), options.changes * EVENTS_PER_CHANGE, skills)
            remote = Path(scratch, "skills.git")
            print(f"{options.changes:,} changes to {skills:,} skills")
            publish("all of them", home, remote, options.changes)
            publish("nothing new", home, remote, 0)
            with SkillRepository(home=home, store="local") as repository:
                repository.patch(skill_name(0), "Wait", "Pause", approve=True)
            publish("one more", home, remote, 1)


if __name__ == "__main__":
    main()
