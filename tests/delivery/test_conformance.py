"""What Skilltrail creates is accepted by the format's reference validator and by the MCP SDK."""

from pathlib import Path

import pytest
from mcp.extensions.skills.catalog import SkillCatalog
from skills_ref import read_properties, validate

from skilltrail.service.delivery.export import export_skill
from skilltrail.service.delivery.syncing import sync_skills
from tests.support import BODY, files_under

CREATED = {
    "plain": (BODY, {}),
    "categorised": (BODY, {"category": "ops: night\nshift"}),
    "numeric-category": (BODY, {"category": "2024"}),
    "punctuated": (BODY, {"description": "Use when: asked # twice, [a] {b} 'c' \"d\" \\ é 日本"}),
    "dashes": (BODY, {"description": "Before --- after"}),
    "dashes-in-body": ("Split it --- then join it.\n\n---\n\nMore.\n", {}),
    "two-lines": (BODY, {"description": "One.\nTwo."}),
    "true": (BODY, {"description": "null"}),
    "123": (BODY, {"description": "4.5"}),
    "long": ("word " * 2_000, {}),
    "heading-only": ("# Title\n", {}),
    "windows": ("\ufeff" + BODY.replace("\n", "\r\n"), {}),
    "supplied": (
        "---\ndescription: Mine.\nlicense: MIT\nmetadata:\n  a: b\n---\nText.\n",
        {"category": "ops"},
    ),
}


def check(folder):
    assert validate(folder) == []
    files = {path: content for path, (content, _) in files_under(folder).items()}
    assert SkillCatalog({f"{folder.name}/{path}": content for path, content in files.items()})


@pytest.mark.parametrize("name", CREATED)
def test_a_created_skill_is_valid_and_reads_the_same_to_the_reference(repository, name):
    content, fields = CREATED[name]
    repository.create(name, content, approve=True, **fields)
    sync_skills(repository, "out")
    check(Path("out", name))
    assert read_properties(Path("out", name)).description == repository.find(name).description


def test_a_skill_stays_valid_through_changes_and_export(repository):
    repository.create("deploy", BODY, category="ops", approve=True)
    repository.edit("deploy", "New text.\n", approve=True)
    repository.patch("deploy", "New", "Newer", approve=True)
    repository.write_file("deploy", "scripts/run.sh", "echo", executable=True, approve=True)
    check(Path(export_skill(repository, "deploy", "out").path))
