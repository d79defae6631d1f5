import json
from pathlib import Path

import pytest

from skilltrail import SkillManager
from tests.support import write_skill

PDF = "Merge, split and fill in PDF documents and forms."
DCF = "Build a discounted cash flow (DCF) valuation model for a company."


def write_with(parent, name, fields, body="Do the work."):
    """A skill with more frontmatter than a name and a description."""
    text = f"---\nname: {name}\ndescription: About {name}.\n{fields}\n---\n\n{body}\n"
    return write_skill(parent, name, files={"SKILL.md": text})


def call(tool, *arguments, **keywords):
    return json.loads(tool(*arguments, **keywords))


def approve_folder(cli, folder):
    assert cli("import", folder, "--approve").status == 0


@pytest.fixture
def skills(tmp_path):
    """A folder of two source skills."""
    folder = tmp_path / "skills"
    write_skill(
        folder, "pdf", "Use qpdf to merge pages.", description=PDF, files={"scripts/fill.py": "fill()"}
    )
    write_skill(folder, "valuation", "Start from the revenue drivers.", description=DCF)
    return folder


@pytest.fixture
def found(manager, skills):
    """A manager that has discovered them."""
    manager.discover([skills], include_defaults=False)
    return manager


@pytest.fixture
def person():
    """Someone else's manager, as in another process."""
    with SkillManager(write_approval=False, actor="user:grace") as opened:
        yield opened


@pytest.fixture
def here():
    return Path.cwd()
