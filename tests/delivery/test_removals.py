"""A file that someone removes from a live folder, where Skilltrail has just written that file."""

from pathlib import Path

from tests.support import BODY


def test_removing_a_file_that_was_just_put_back_is_proposed(repository):
    repository.create("deploy", BODY, approve=True)
    repository.write_file("deploy", "references/notes.md", "Approved.", approve=True)
    repository.sync("live")
    (notes := Path("live/deploy/references/notes.md")).write_text("Edited.")
    repository.check_folders()
    repository.reject("deploy")

    notes.unlink()
    repository.check_folders()

    assert notes.read_text() == "Approved."
    repository.approve("deploy")
    assert list(repository.files("deploy")) == ["SKILL.md"]
