"""Editors that save while their folder is being synced."""

import sys

import pytest

from benchmarks import racing_editor
from skilltrail.projections.folders import atomic
from skilltrail.service.delivery.syncing import sync_skills
from tests.support import BODY, files_holding, processes


@pytest.fixture
def document(repository, anywhere, replacing):
    repository.create("deploy", BODY, approve=True)
    sync_skills(repository, anywhere)
    return anywhere / "deploy/SKILL.md"


@pytest.fixture(params=["swapped in one step", "moved aside, then linked"])
def replacing(request, monkeypatch):
    """The second way is that of systems other than Linux."""
    if request.param != "swapped in one step":
        monkeypatch.setattr(atomic, "_renameat2", lambda: None)


def test_an_editor_racing_two_syncing_processes_loses_no_save(home, anywhere):
    result = racing_editor.race(home, anywhere, racing_editor.in_every_way, 300, processes())
    assert (result.lost, result.approved_is_back) == (0, True)
    # Windows tells an editor that the file is in use while another process reads or moves it.
    assert result.refused == 0 or sys.platform == "win32"
    assert result.proposals > 0


@pytest.mark.parametrize("name", ["SKILL.md.tmp.12.34", ".SKILL.md.a1b2", "tmpx8f2k1", "sedA1b2C3"])
def test_a_temporary_file_stays_for_the_rename_that_ends_the_save(repository, document, name):
    staged = document.with_name(name)
    staged.write_text(document.read_text().replace("30", "60"))
    sync_skills(repository)
    staged.replace(document)
    sync_skills(repository)
    assert list(repository.preview("deploy").after) == ["SKILL.md"]


def test_a_file_caught_emptied_becomes_a_proposal_when_it_is_written(repository, document, home, no_grace):
    if sys.platform != "linux":
        pytest.skip("Only Linux tells whether a file is still open.")
    text = document.read_text()
    with document.open("w") as editor:
        sync_skills(repository)
        sync_skills(repository)
        editor.write(text.replace("30", "60"))
    sync_skills(repository)
    assert b"Wait 60" in repository.preview("deploy").after["SKILL.md"].content
    assert not (home / "set-aside").exists()


def test_what_is_still_written_to_a_file_that_was_set_aside_is_kept(repository, document, home, request):
    with document.open("wb", buffering=0) as editor:
        editor.write(b"\xff")
        sync_skills(repository)
        editor.write(b"The rest.")
    request.getfixturevalue("no_grace")
    sync_skills(repository)
    assert len(files_holding(home / "set-aside", "The rest.")) == 1


def test_an_edit_is_set_aside_once(repository, document, home, no_grace):
    document.write_bytes(b"\xff")
    sync_skills(repository)
    sync_skills(repository)
    assert len(list((home / "set-aside").iterdir())) == 1
    assert sorted(path.name for path in document.parents[1].iterdir()) == [
        ".gitignore",
        ".skilltrail-owner",
        "deploy",
    ]
