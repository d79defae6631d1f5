"""A skill whose cases each ask for one word, and a runner that knows the words that its SKILL.md has."""

import json
import os
import sys
import time
from pathlib import Path

from skilltrail.adapters.shell_line import shell_line
from tests.systems import IS_WINDOWS


def python(code):
    """A line for any shell: cmd takes no line break, and has its own way with quotes."""
    return shell_line(
        sys.executable, "-S", "-X", "utf8", "-c", f"exec(bytes.fromhex('{code.encode().hex()}'))"
    )


WORDS = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel", "india", "juliett"]
BODY = f"Know: {' '.join(WORDS)}\n"
# The prompt is the word. CALLS is a file that gets a line for each run.
_IN_SH = """word=$(cat); echo "$SKILLTRAIL_CASE" >> "${CALLS:-/dev/null}"
if [ -n "$SKILL_DIR" ] && grep -qw "$word" "$SKILL_DIR/SKILL.md"
then echo "I know $word."; echo '{"score": 1, "tokens": 120}'
else echo "What is $word?"; echo '{"score": 0, "tokens": 80}'; fi"""
_IN_PYTHON = """import os, sys
word, skill = sys.stdin.read(), os.environ.get("SKILL_DIR")
print(os.environ["SKILLTRAIL_CASE"], file=open(os.environ.get("CALLS", os.devnull), "a"))
if skill and word in open(f"{skill}/SKILL.md").read().replace(".", " ").split():
    print(f"I know {word}.", '{"score": 1, "tokens": 120}', sep="\\n")
else:
    print(f"What is {word}?", '{"score": 0, "tokens": 80}', sep="\\n")"""
# A shell starts sooner than Python.
KNOWING = python(_IN_PYTHON) if IS_WINDOWS else _IN_SH
SELF_GRADED = {"runner": KNOWING, "self_graded": True}
OPTIONS = ("--runner", KNOWING, "--self-graded")


def cases_text(words=WORDS, **fields):
    cases = [{"id": word, "prompt": word, "assertions": [f"Knows {word}"], **fields} for word in words]
    return json.dumps({"evals": cases})


def add_skill(repository, body=BODY, cases=None, reviewer=None):
    reviewer = reviewer or repository
    reviewer.approve(repository.create("words", body).id)
    reviewer.approve(repository.write_file("words", "evals/evals.json", cases or cases_text()).id)


def has_ended(pid_file):
    pid, deadline = int(Path(pid_file).read_text()), time.monotonic() + 10
    while time.monotonic() < deadline:
        try:
            os.kill(pid, 0)
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z"):
                return True
        except ProcessLookupError:
            return True
        except FileNotFoundError:
            pass
        time.sleep(0.02)
    return False
