import pytest

from skilltrail.domain.commands import Create
from tests.support import BODY, made_up_token, skill_text, write_skill
from tests.web.skills.forms import Form

EDIT, ADD = "/skills/deploy/edit", "/skills/deploy/add"
REMOVE = "/skills/deploy/remove?path=references/notes.md"


def content(repository, path="SKILL.md"):
    return repository.files("deploy")[path].content


def test_a_contributor_proposes_a_new_skill(contributor, repository):
    form = Form(contributor, "/new")
    assert "Proposed" in form.send(name="deploy", description="Ship it.", **{"file-text": "One.\r\nTwo.\r\n"})
    [proposal] = repository.pending()
    repository.approve(proposal.id)
    assert (proposal.actor, repository.find("deploy").description) == ("user:lin", "Ship it.")
    assert content(repository).endswith(b"\nOne.\nTwo.\n")


def test_a_refused_new_skill_comes_back_as_it_was_typed(contributor, deploy):
    form = Form(contributor, "/new")
    assert "already exists" in form.send(name="deploy", description="Ship it.", **{"file-text": "My text."})
    assert 'value="Ship it."' in form.answer.text
    assert "My text.</textarea>" in form.answer.text


def test_an_edit_starts_from_the_revision_that_was_shown(contributor, repository, deploy):
    form = Form(contributor, EDIT).replace("Build the", "Pull the")
    repository.patch("deploy", "the team", "everyone", approve=True)
    contributor.get(EDIT)
    form.send()
    repository.approve("deploy")
    assert content(repository).endswith(
        b"Pull the image.\nWait 30 seconds.\nCheck the logs.\nTell everyone.\n"
    )


def test_an_edit_that_overlaps_a_later_one_waits_with_its_text(reviewer, repository, deploy, self_approval):
    form = Form(reviewer, EDIT).replace("30 seconds", "40 seconds")
    repository.patch("deploy", "30 seconds", "50 seconds", approve=True)
    assert "40 seconds" in form.send(approve="1")
    assert repository.pending()[0].stale
    assert b"50 seconds" in content(repository)


def test_a_removal_does_not_take_a_later_change_with_it(reviewer, repository, deploy, self_approval):
    form = Form(reviewer, REMOVE)
    repository.patch("deploy", "quota", "limit", file_path="references/notes.md", approve=True)
    form.send(approve="1")
    assert b"limit" in content(repository, "references/notes.md")
    Form(reviewer, REMOVE).send(approve="1")
    assert list(repository.files("deploy")) == ["SKILL.md"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("path", ["SKILL.md", "references/a.md"])
def test_saving_no_change_records_nothing_and_an_edit_keeps_the_other_bytes(
    reviewer, repository, self_approval, tmp_path, path, encoding
):
    text = skill_text("deploy").replace("\n", "\r\n").replace("logs.\r", "logs.")
    repository.import_skills(
        write_skill(tmp_path, "deploy", files={path: text.encode(encoding)}), approve=True
    )
    position = repository.trail.position()
    assert "Not saved. " + path + " is just as it was" in Form(reviewer, f"{EDIT}?path={path}").send(
        approve="1"
    )
    assert repository.trail.position() == position
    Form(reviewer, f"{EDIT}?path={path}").replace("30", "60").send(approve="1")
    assert content(repository, path) == text.replace("30", "60").encode(encoding)


def test_a_change_that_someone_else_just_made_is_no_new_revision(reviewer, repository, deploy, self_approval):
    form = Form(reviewer, EDIT).replace("30", "60")
    repository.patch("deploy", "30", "60", approve=True)
    assert "changes nothing" in form.send(approve="1")
    assert (repository.find("deploy").revision, repository.pending()) == (3, [])


def test_files_are_typed_uploaded_and_replaced(reviewer, repository, deploy, self_approval):
    typed = {"file-text": "#!/bin/sh\r\ntrue\r\n", "executable": "on"}
    Form(reviewer, ADD).send(folder="scripts", name="go.sh", approve="1", **typed)
    Form(reviewer, ADD).send(("logo.png", b"\x89PNG\r\n\0"), folder="assets", approve="1")
    assert repository.files("deploy")["scripts/go.sh"] == (b"#!/bin/sh\ntrue\n", True)
    assert content(repository, "assets/logo.png") == b"\x89PNG\r\n\0"
    Form(reviewer, f"{EDIT}?path=assets/logo.png").send(("other.png", b"\0\1"), approve="1")
    assert content(repository, "assets/logo.png") == b"\0\1"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "notes.md"}, "is there already"),
        ({"name": "../../x"}, "not a plain path"),
        ({"name": ""}, "needs a name"),
        ({"name": "a.md", "upload": ("a.md", b"x")}, "one or the other"),
    ],
)
def test_a_refused_file_gets_its_cause_and_keeps_its_text(contributor, repository, deploy, fields, cause):
    form = Form(contributor, ADD)
    assert cause in form.send(folder="references", **{"file-text": "My text."}, **fields)
    assert "My text.</textarea>" in form.answer.text
    assert repository.pending() == []


def test_text_is_handed_back_when_the_skill_was_archived_meanwhile(contributor, repository, deploy):
    form = Form(contributor, EDIT).replace("30 seconds", "an hour")
    repository.archive("deploy", approve=True)
    answer = form.send()
    assert "is archived" in answer
    assert "Wait an hour." in answer


def test_only_a_reviewer_can_let_a_credential_in(contributor, reviewer, repository, deploy):
    theirs, own = (Form(it, EDIT).replace("30 seconds", made_up_token()) for it in (contributor, reviewer))
    assert "meant to be there" not in theirs.send()
    assert "meant to be there" in own.send()
    assert "Not saved" in theirs.send(allow_secrets="on")
    assert "Proposed" in own.send(allow_secrets="on")


def test_several_changes_go_into_one_proposal(contributor, repository, deploy):
    Form(contributor, ADD).send(folder="scripts", name="go.sh", **{"file-text": "true"})
    [proposal] = repository.pending()
    assert f"Your proposal {proposal.id}" in contributor.read(EDIT)
    Form(contributor, EDIT).replace("Build the image", "Run scripts/go.sh").send(revises=proposal.id)
    Form(contributor, REMOVE).send(revises=proposal.id)
    assert repository.pending_ids() == [proposal.id]
    repository.approve(repository.preview(proposal.id).proposal.id)
    assert sorted(repository.files("deploy")) == ["SKILL.md", "scripts/go.sh"]
    assert b"Run scripts/go.sh" in content(repository)


def test_a_proposal_s_own_version_of_a_file_is_never_overwritten_unseen(
    contributor, reviewer, repository, deploy
):
    Form(contributor, EDIT).replace("30", "60").send()
    [proposal] = repository.pending()
    assert "has another version of this file" in contributor.read(EDIT)
    assert "Save into" not in contributor.read(EDIT) + reviewer.read(ADD)
    assert "Not saved" in Form(contributor, EDIT).replace("Build", "Pull").send(revises=proposal.id)
    assert repository.pending() == [proposal]


def test_adding_to_a_proposal_does_not_approve_the_rest_of_it(reviewer, repository, deploy, self_approval):
    Form(reviewer, REMOVE).send()
    [proposal] = repository.pending_ids()
    Form(reviewer, EDIT).replace("30", "60").send(revises=proposal, approve="1")
    assert repository.pending_ids() == [proposal]


@pytest.mark.parametrize("scope", ["project:" + "a" * 16, "agent:bot"])
def test_an_edit_goes_to_the_namesake_that_was_shown(contributor, repository, deploy, scope):
    repository._library.run(Create(scope=scope, name="deploy", content="Theirs.", mode="approve"))
    Form(contributor, f"{EDIT}?scope={scope}").replace("Theirs.", "Ours.").send()
    assert [it.scope for it in repository.pending()] == [scope]


def test_an_edit_on_disk_is_not_lost_to_one_in_the_page(reviewer, repository, home, deploy, self_approval):
    form = Form(reviewer, EDIT).replace("Build", "Pull")
    write_skill(home / "skills", "deploy", BODY.replace("the team", "everyone"))
    form.send(approve="1")
    repository.approve("deploy")
    assert b"Pull the image.\nWait 30 seconds.\nCheck the logs.\nTell everyone." in content(repository)
