"""The skill that both demos evaluate: its text, its cases, two edits, and a folder to run them in."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

from skilltrail.adapters.shell_line import shell_line
from skilltrail.repository import SkillRepository

NAME = "release-notes"
DESCRIPTION = "Write release notes from merged pull requests."
TEXT = """# Release notes

List each pull request merged since the last tag under its heading:
- Features: what we add or support
- Fixes: what we fix or correct
- Breaking changes: what we remove or rename

Ask a maintainer to read the notes before publishing.
"""
CASES = [
    {"id": id, "prompt": title, "expected_output": heading}
    for id, title, heading in (
        ("theme", "Add a dark theme", "Features"),
        ("crash", "Fix a crash on empty files", "Fixes"),
        ("flag", "Remove the --legacy flag", "Breaking changes"),
        ("config", "Rename the config file", "Breaking changes"),
        ("leak", "Stop a token leak in the logs", "Security"),
        ("upload", "Close a vulnerability in uploads", "Security"),
    )
]
CASES_FILE = "evals.json"
RUNNER = shell_line(sys.executable, "runner.py")


class ExampleEdit(NamedTuple):
    """An agent's patch of the skill."""

    old: str
    new: str
    reason: str

    def propose(self, agent: SkillRepository) -> str:
        """Returns the proposal's id."""
        return str(agent.patch(NAME, self.old, self.new, reason=self.reason).id)


HASTY = ExampleEdit(
    "Ask a maintainer to read the notes before publishing.", "Publish at once.", "Saves a day."
)
PLAUSIBLE = ExampleEdit(
    "\n- Breaking changes: what we remove", ", remove", "Fewer headings are easier to scan."
)
GOOD = ExampleEdit("- Fixes:", "- Security: any leak or vulnerability\n- Fixes:", "A leak went unlisted.")


@contextmanager
def temporary_home() -> Iterator[str]:
    """A home that is gone after the block. Meanwhile the working folder has the runner and the cases."""
    with tempfile.TemporaryDirectory(prefix="skilltrail-demo-") as folder, chdir(folder):
        shutil.copy(Path(__file__).with_name("runner.py"), folder)
        Path(CASES_FILE).write_text(json.dumps(CASES, indent=2) + "\n", encoding="utf-8")
        yield str(Path(folder, "home"))
