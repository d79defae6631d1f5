"""The path of an approved skill holds the approved files: on a new machine, and while the store is down."""

import re
from pathlib import Path

import pytest

from skilltrail.projections.folders import atomic
from skilltrail.service import folder_backlog
from tests.support import files_holding
from tests.team.conftest import land
from tests.team.places import eventually

NAMES = ["bake", "deploy", "paint", "sail", "weld"]
UNREVIEWED = "---\nname: sail\ndescription: Mine.\n---\nUNREVIEWED\n"


@pytest.fixture
def library(server, monkeypatch):
    """Five skills count as many, and the thread that writes folders is not due."""
    for name in NAMES:
        land(server, name, f"How to {name} things.\n")
    monkeypatch.setattr(folder_backlog, "FEW", 2)
    monkeypatch.setattr(folder_backlog, "START_SECONDS", 600)
    return server


@pytest.fixture
def skills(tmp_path):
    return tmp_path / "new/skills"


def written(skills):
    return sorted(path.parent.name for path in skills.glob("*/SKILL.md"))


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def text_in_prompt(manager, name):
    (location,) = re.findall("<location>(.*?)<", manager.to_prompt([name]))
    return Path(location).read_text()


def proposed(place):
    reviewer = place.open("user:approver", "authors")
    return [
        {path: file.content.decode() for path, file in reviewer.proposed_files(it.id).items()}
        for it in reviewer.pending()
    ]


@pytest.mark.parametrize("path", ["SKILL.md", "references/note.md"])
@pytest.mark.parametrize("is_next_process", [False, True])
def test_what_is_put_in_an_unwritten_folder_becomes_a_proposal(library, skills, path, is_next_process):
    agent = library.manager("agent:bot", "new")
    put(skills / "sail" / path, UNREVIEWED)
    if is_next_process:
        agent.close()
        agent = library.manager("agent:bot", "new")

    approved = text_in_prompt(agent, "sail")
    assert approved.endswith("How to sail things.\n")
    assert files_holding(skills, "UNREVIEWED") == []
    assert proposed(library) == [{"SKILL.md": approved, path: UNREVIEWED}]


def test_it_waits_for_review_also_while_approval_is_off(library, skills):
    put(skills / "sail/SKILL.md", UNREVIEWED)
    library.open("user:ada", "new", write_approval=False)
    assert (skills / "sail/SKILL.md").read_text().endswith("How to sail things.\n")
    assert proposed(library) == [{"SKILL.md": UNREVIEWED}]


@pytest.mark.parametrize("intruder", ["a reader's text", "a file", "a link", "a link inside"])
def test_what_cannot_be_a_proposal_is_set_aside(library, skills, tmp_path, intruder):
    put(theirs := tmp_path / "theirs/SKILL.md", UNREVIEWED)
    library.token("user:rea", "reader" if intruder == "a reader's text" else "contributor")
    skills.mkdir(parents=True)
    if intruder == "a link":
        (skills / "sail").symlink_to(theirs.parent)
    elif intruder == "a link inside":
        (skills / "sail").mkdir()
        (skills / "sail/SKILL.md").symlink_to(theirs)
    else:
        put(skills / ("sail" if intruder == "a file" else "sail/SKILL.md"), UNREVIEWED)

    assert text_in_prompt(library.manager("user:rea", "new"), "sail").endswith("How to sail things.\n")
    (kept,) = tmp_path.glob("new/set-aside/*/*")
    assert (kept / "SKILL.md" if kept.is_dir() else kept).read_text() == theirs.read_text() == UNREVIEWED


def test_a_checkout_in_a_skills_place_is_named_in_a_warning(library, skills, caplog):
    put(skills / "sail/.git/HEAD", "ref: refs/heads/main\n")
    library.manager("agent:bot", "new")
    assert f"{skills / 'sail'} is tracked by git" in caplog.text


def test_a_skill_that_is_handed_out_has_those_that_it_links_to(library, skills):
    land(library, "first", "Then read [the second](../second/SKILL.md), or ../nothing.\n")
    land(library, "second", "Go [back](../first/SKILL.md).\n")
    proposal = library.open("user:bob", "authors").write_file("second", "scripts/go.sh", "cat ../../weld/*\n")
    library.open("user:ada", "authors").approve(proposal.id)
    library.manager("agent:bot", "new").to_prompt(["first"])
    assert written(skills) == ["first", "second", "weld"]


def test_links_are_followed_from_a_folder_that_another_process_wrote(library, skills, monkeypatch):
    land(library, "first", "Then read [on](../weld/SKILL.md).\n")
    with monkeypatch.context() as killed_early:
        killed_early.setattr(folder_backlog.FolderPlan, "linked_names", lambda *_: set())
        library.manager("agent:bot", "new").to_prompt(["first"])
    agent = library.manager("agent:bot", "new")
    assert "weld" not in written(skills)
    agent.to_prompt(["first"])
    assert "weld" in written(skills)


def test_each_later_process_writes_more(library, skills):
    counts = []
    for _ in range(4):
        library.manager("agent:bot", "new").close()
        counts.append(len(written(skills)))
    assert counts == [0, 2, 4, 5]


def test_verify_counts_only_written_folders_and_its_advice_works(library, skills):
    library.manager("user:ada", "new").to_prompt(["bake"])
    examiner = library.open("user:ada", "new", as_found=True)
    assert (examiner.verify().ok, examiner.verify().folders) == (True, 1)

    put(skills / "sail/references/note.md", "A note.\n")
    assert "references/note.md was added. `skilltrail reload`" in examiner.verify().problem
    library.manager("user:ada", "new").reload()
    assert examiner.verify().ok


@pytest.mark.parametrize("is_written", [True, False])
def test_with_the_server_down_an_edit_is_named_undone_and_proposed_later(
    library, skills, monkeypatch, caplog, is_written
):
    monkeypatch.setattr(atomic, "GRACE_SECONDS", 0)
    proposal = library.open("user:bob", "authors").write_file("sail", "references/old.md", "Knots.\n")
    library.open("user:ada", "authors").approve(proposal.id)
    agent = library.manager("agent:bot", "new")
    if is_written:
        agent.to_prompt(["sail"])
        (skills / "sail/references/old.md").unlink()
    library.stop()
    put(skills / "sail/SKILL.md", UNREVIEWED)
    put(skills / "sail/references/new.md", "Knots.\n")

    agent.reload()
    agent.reload()
    assert text_in_prompt(agent, "sail").endswith("How to sail things.\n")
    assert [it.name for it in skills.glob("sail/references/*")] == ["old.md"]
    assert caplog.text.count(f"{skills / 'sail'} was edited on disk while the store is down") == 1

    library.start()
    eventually(lambda: agent.reload() and proposed(library))
    untouched = {} if is_written else {"references/old.md": "Knots.\n"}
    assert proposed(library) == [{"SKILL.md": UNREVIEWED, "references/new.md": "Knots.\n", **untouched}]
    assert files_holding(skills, "UNREVIEWED") == list(skills.parent.rglob("*+deferred")) == []
