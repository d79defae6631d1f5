"""Editing a proposal's files on the page."""

import re

import pytest

from tests.web.visitor import words


@pytest.fixture
def save(reviewer):
    def send(proposal, fields=None, **options):
        address = f"/proposals/{proposal}/edit"
        return words(reviewer.post(address, reviewer.form(address) | (fields or {}), **options))

    return send


def field(reviewer, proposal, kind):
    return re.search(f'name="({kind}-\\w+)"', reviewer.get(f"/proposals/{proposal}/edit").text)[1]


def test_saving_no_change_says_so_and_writes_nothing(save, repository, proposal):
    assert "Not saved. You have changed nothing." in save(proposal)
    assert len(repository.thread(proposal)) == 1


def test_save_and_approve_with_no_change_is_a_plain_approval(save, repository, proposal):
    assert "Approved: patch deploy." in save(proposal, {"approve": "1"})
    assert [entry.event for entry in repository.thread(proposal)] == ["proposed", "approved", "patched"]


def test_an_edit_that_undoes_the_proposal_makes_no_identical_revision(reviewer, repository, proposal):
    repository.change_policy(lambda policy: policy.with_self_approval(True))
    assert "nothing to change" in words(reviewer.edit(proposal, "60 seconds", "30 seconds"))
    assert repository.find("deploy").revision == 1


def test_the_editor_s_polling_does_not_replace_the_news_of_an_approval(reviewer, repository, proposal):
    repository.change_policy(lambda policy: policy.with_self_approval(True))
    address = f"/proposals/{proposal}/edit"
    reviewer.post(address, reviewer.form(address) | {"approve": "1"}, follow_redirects=False)
    reviewer.get(address, headers={"x-live": "1"})
    assert "Approved: patch deploy." in reviewer.read("/")


def test_a_reviewer_adds_uploads_and_removes_files(save, reviewer, repository, proposal):
    save(proposal, {"path": "references/notes.md", "text": "One.\r\nTwo.\r\n"})
    save(proposal, {"path": "assets/"}, files={"upload": ("logo.png", b"\x89PNG\0")})
    files = repository.proposed_files(proposal)
    assert files["references/notes.md"].content == b"One.\nTwo.\n"
    assert files["assets/logo.png"].content == b"\x89PNG\0"
    save(proposal, {field(reviewer, proposal, "remove"): "on"})
    assert sorted(repository.proposed_files(proposal)) == ["SKILL.md", "assets/logo.png"]


@pytest.mark.parametrize(("path", "cause"), [("", "needs a path"), ("SKILL.md", "already"), ("../x", "../x")])
def test_a_new_file_that_is_refused_keeps_its_text(save, repository, proposal, path, cause):
    assert re.search(f"Not saved.*{cause}.*My notes", save(proposal, {"path": path, "text": "My notes"}))
    assert len(repository.thread(proposal)) == 1


def test_a_file_that_the_proposal_leaves_alone_can_be_opened(reviewer, repository, proposal):
    repository.write_file("deploy", "references/a.md", "Old words.\n", approve=True)
    assert "Old words." not in reviewer.read(f"/proposals/{proposal}/edit")
    form = reviewer.form(f"/proposals/{proposal}/edit?open=references/a.md")
    reviewer.edit(proposal, "Old words", "New words", form, approve=False)
    assert repository.proposed_files(proposal)["references/a.md"].content == b"New words.\n"


@pytest.mark.parametrize("side", ["current", "proposed"])
@pytest.mark.parametrize(
    ("current", "proposed"), [(b"\0b", b"\0c"), (b"text", b"\0c"), (b"\0b", None), (None, b"\0c")]
)
def test_a_conflict_without_lines_is_resolved_by_choosing_a_side(
    save, reviewer, repository, bot, proposal, current, proposed, side
):
    def change(author, content, **options):
        if content is None:
            return author.remove_file("deploy", "assets/a.bin", **options)
        return author.write_file("deploy", "assets/a.bin", content, **options)

    repository.reject(proposal)
    change(repository, b"\0a", approve=True)
    stale = bot.patch("deploy", "30", "60").id
    bot.amend(stale, {"assets/a.bin": proposed})
    change(repository, current, approve=True)
    assert "one side has to be chosen" in reviewer.read(f"/proposals/{stale}")
    assert "Your edit is saved." in save(stale, {field(reviewer, stale, "side"): side})
    repository.approve(stale, expect=repository.preview(stale).seen)
    file = repository.files("deploy").get("assets/a.bin")
    assert (file and file.content) == (current if side == "current" else proposed)


def test_an_upload_does_not_discard_what_was_typed_for_the_same_file(save, reviewer, repository, proposal):
    box, upload = field(reviewer, proposal, "file"), {"upload": ("SKILL.md", b"Uploaded.\n")}
    before = repository.proposed_files(proposal)
    assert "SKILL.md has both typed text and an upload" in save(proposal, {box: "Typed.\n"}, files=upload)
    assert repository.proposed_files(proposal) == before
