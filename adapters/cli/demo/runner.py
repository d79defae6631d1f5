"""The demo's runner: a program that stands in for an agent, so that an eval needs no model.

It files a pull request's title under the heading in SKILL.md whose line shares the most words with it.
Then it grades that answer by the `evals.json` beside it.
"""

import json
import os
import re
import sys


def heading_for(title: str, skill: str) -> str:
    """The best of the skill's lines that read "- Heading: what belongs there"."""
    lines = re.findall(r"^- (.+?): (.+)$", skill, re.MULTILINE)
    shared = {heading: len(_words(title) & _words(belongs)) for heading, belongs in lines}
    return max(shared, key=shared.__getitem__) if any(shared.values()) else "No heading fits."


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _read(folder: str, name: str) -> str:
    with open(os.path.join(folder, name), encoding="utf-8") as file:
        return file.read()


if __name__ == "__main__":
    folder = os.environ["SKILL_DIR"]
    print(answer := heading_for(sys.stdin.read(), folder and _read(folder, "SKILL.md")))
    cases = json.loads(_read(os.path.dirname(__file__), "evals.json"))
    expected = {case["id"]: case["expected_output"] for case in cases}
    print(json.dumps({"score": int(answer == expected[os.environ["SKILLTRAIL_CASE"]])}))
