"""A repository on this machine, as its system spells the path."""

import os
from pathlib import Path

import pytest

from skilltrail.adapters.sources.git_address import canonical, parse_git_address
from skilltrail.adapters.sources.tracked_sources import includes
from skilltrail.service.delivery.source_tracker import Tracker
from tests.support import write_skill


@pytest.mark.parametrize("name", ["repo", "my skills", "100%"])
def test_a_path_with_a_version_is_a_repository_on_this_machine(name):
    (folder := Path(name).resolve()).mkdir()

    address = parse_git_address(f"{folder}#v1")

    assert (address.url, address.ref) == (folder.as_uri(), "v1")
    assert canonical(address.url) == os.path.realpath(folder)
    assert parse_git_address(f"{address.url}#v1").url == address.url


def test_a_drive_is_no_host():
    assert parse_git_address(r"C:\missing#v1") is None
    assert parse_git_address("C:/missing#v1") is None


def test_a_folder_of_a_repository_is_within_it():
    assert includes("https://example.com/ops", "https://example.com/ops/skills")
    assert not includes("https://example.com/ops", "https://example.com/ops-two")


def test_a_skills_place_in_its_source_is_recorded_as_every_system_reads_it(repository):
    write_skill("source/skills/ops", "deploy")

    repository.import_skills("source", approve=True)

    [source] = Tracker(repository._library, "user").sources
    assert source.places == {"deploy": "skills/ops/deploy"}
