"""Names that Windows cannot have are refused on every system, and a history that holds one carries on."""

import os
import zipfile
from pathlib import Path

import pytest

from skilltrail import SkillRepository
from skilltrail.domain import paths
from skilltrail.domain.errors import InvalidInputError
from tests.support import BODY, files_under, skill_text, write_skill
from tests.systems import IS_WINDOWS, names_unchecked, needs_any_file_name

RESERVED = [
    "aux.md",
    "NUL",
    "Com1.tar.gz",
    "con/a.md",
    "lpt¹",
    "prn .md",
    "a:b.md",
    "why?.md",
    "end.",
    "end /a",
]
ORDINARY = ["auxiliary.md", "con-text.md", "my.aux", "com10.md", "a.con/b", ".gitkeep", "a b.md"]


@pytest.fixture
def deploy(repository):
    repository.create("deploy", BODY, approve=True)


@pytest.mark.parametrize("name", RESERVED)
def test_a_file_with_a_reserved_name_is_refused(repository, deploy, name):
    with pytest.raises(InvalidInputError, match=r"on Windows|not a plain path"):
        repository.write_file("deploy", f"references/{name}", "Text.")
    assert not paths.is_portable(name)


@pytest.mark.parametrize("name", ORDINARY)
def test_a_name_that_is_only_like_one_is_written(repository, deploy, name):
    repository.write_file("deploy", f"references/{name}", "Text.", approve=True)
    assert files_under(repository.folder_of(repository.find("deploy").key))[f"references/{name}"] == (
        b"Text.",
        False,
    )


@pytest.mark.parametrize("name", ["con", "aux.v2", "deploy."])
def test_no_skill_or_channel_gets_a_reserved_name(repository, deploy, name):
    with pytest.raises(InvalidInputError, match="on Windows"):
        repository.create(name, BODY)
    with pytest.raises(InvalidInputError, match="on Windows"):
        repository.move("deploy", name)
    with pytest.raises(InvalidInputError, match="on Windows"):
        repository.promote("deploy", to=name)


def test_an_import_names_the_file(cli):
    with zipfile.ZipFile("deploy.zip", "w") as archive:
        archive.writestr("deploy/SKILL.md", skill_text("deploy"))
        archive.writestr("deploy/aux.md", "Text.")

    ran = cli("import", "deploy.zip", "--approve")

    assert ran.status == 1
    assert "aux.md' could not be written on Windows" in ran.out + ran.err
    assert cli("list", "--json").json == []


@needs_any_file_name
def test_a_source_skill_keeps_its_owners_names():
    folder = write_skill(".claude/skills", "con", files={"aux.md": "Text."})
    with SkillRepository() as repository:
        repository.patch("con", "30", "60", approve=True)
    assert "60 seconds" in (folder / "SKILL.md").read_text()


@pytest.fixture
def earlier(repository):
    """What a release without the rule has stored."""
    with names_unchecked():
        repository.create("con", BODY, approve=True)
        for name in ("deploy", "release"):
            repository.create(name, BODY, approve=True)
        repository.write_file("deploy", "references/aux.md", "Old.", approve=True)


def test_a_history_that_holds_such_names_carries_on(repository, earlier):
    repository.patch("con", "30", "60", approve=True)
    repository.write_file("deploy", "references/aux.md", "New.", approve=True)
    repository.archive("con", approve=True)
    repository.restore("con", approve=True)

    assert "60 seconds" in repository.read_file("con").file.content.decode()
    assert repository.read_file("deploy", "references/aux.md").file.content == b"New."
    problem = repository.verify().problem
    assert "Windows cannot hold" in problem if IS_WINDOWS else problem is None


@pytest.mark.parametrize("options", [[], ["--pin"]])
def test_windows_gets_the_other_skills_and_proposes_no_removal(
    repository, earlier, as_on_windows, cli, options
):
    as_on_windows()

    ran = cli("sync", "--to", "skills", *options)

    assert "Windows cannot hold 'deploy/references/aux.md'" in ran.out + ran.err
    assert [path.parent.name for path in Path("skills").glob("*/SKILL.md")] == ["release"]
    assert cli("pending", "--json").json == []

    repository.remove_file("deploy", "references/aux.md", approve=True)
    repository.move("con", "console", approve=True)
    assert cli("sync", "--to", "skills", *options).status == 0
    assert {"console", "deploy", "release"} <= set(os.listdir("skills"))
