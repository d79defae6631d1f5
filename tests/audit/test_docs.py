import re
from pathlib import Path
from typing import get_args

import pytest

from skilltrail.domain.event_types import EVENT_TYPES
from skilltrail.domain.events import AnyEvent, Change

DOCS = Path(__file__).parents[2] / "docs/reference"
KINDS = get_args(get_args(AnyEvent)[0])


@pytest.mark.parametrize("page", ["auditing.md", "events.md"])
def test_the_examples_run(story, cli, capsys, page):
    head = cli("backup", "skills.jsonl", "--json").json["head"]
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)), names)
    names["manager"].close()
    names.clear()  # A signal's receiver lives as long as its name, and would print in later tests.
    assert (head if page == "events.md" else "Wait 90 seconds.") in capsys.readouterr().out


def test_every_event_and_field_is_documented():
    types = {kind.model_fields["type"].default for kind in KINDS}
    fields = {field for kind in (*KINDS, Change) for field in kind.model_fields}
    assert types | fields <= set(re.findall(r"`(\w+)`", (DOCS / "events.md").read_text("utf-8")))


def test_the_log_can_be_filtered_by_every_event():
    assert {kind.model_fields["type"].default for kind in KINDS} == {*EVENT_TYPES, "entry_imported"}
