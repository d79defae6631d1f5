"""The Python API's reference against the facade."""

import re
from pathlib import Path

from skilltrail import SkillRepository

REFERENCE = Path(__file__).parents[1] / "docs/reference/python-api.md"


def test_the_reference_names_every_call_of_the_facade():
    named = set(re.findall(r"[`.](\w+)", REFERENCE.read_text(encoding="utf-8")))
    assert [name for name in dir(SkillRepository) if name[0] != "_" and name not in named] == []
