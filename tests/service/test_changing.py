"""What a change may and may not do."""

import pytest

from skilltrail import SkillRepository
from skilltrail.domain import errors
from skilltrail.domain.text.document import read_document
from skilltrail.projections.entries import Selection
from tests.support import BODY, files_holding, files_under, made_up_token, skill_text, write_skill
from tests.systems import EXECUTABLE


@pytest.fixture(autouse=True)
def deploy(repository):
    repository.create("deploy", BODY, propose=False)


@pytest.fixture
def refused(repository):
    """Checks that a call is refused with a message, and that it records nothing."""

    def check(message, call, *arguments, **options):
        position = repository._library.views.position()
        with pytest.raises(errors.SkillError, match=message):
            call(*arguments, **options)
        assert repository._library.views.position() == position

    return check


def test_a_direct_write_shows_that_nobody_approved_it(repository):
    (entry,) = repository.trail.entries(Selection())
    assert (entry.event, entry.id, entry.approved_by) == ("created", None, ())


def test_a_patch_never_matches_other_words(repository, refused):
    refused("Wait 30 seconds", repository.patch, "deploy", "Wait 90 seconds", "Wait")


def test_a_patch_must_match_once_unless_it_replaces_all(repository, refused):
    refused("3", repository.patch, "deploy", " the ", " a ")
    refused("empty", repository.patch, "deploy", "", "x")
    assert repository.patch("deploy", " the ", " a ", replace_all=True).replacements == 3


def test_a_change_cannot_break_the_frontmatter_rename_the_skill_or_remove_its_document(repository, refused):
    refused("frontmatter", repository.patch, "deploy", "---\nname", "name")
    refused("rename", repository.patch, "deploy", "name: deploy", "name: other")
    refused("rename", repository.edit, "deploy", skill_text("other"))
    refused("frontmatter", repository.write_file, "deploy", "SKILL.md", "Bare text.")
    refused("must keep", repository.remove_file, "deploy", "SKILL.md")


def test_a_change_cannot_spoil_the_frontmatter_for_other_tools_either(repository, refused):
    refused("rename", repository.patch, "deploy", "name: deploy", "name: Ship It")
    refused("rename", repository.edit, "deploy", skill_text("Ship It"))
    refused("take the name", repository.patch, "deploy", "name: deploy\n", "")
    refused("take the description", repository.patch, "deploy", "description:", "descriptio:")
    refused("break the frontmatter", repository.patch, "deploy", "description: ", "description: [")


def test_a_frontmatter_that_came_untidy_can_still_be_changed(repository, cli, tmp_path):
    document = skill_text("My Notes", description="Use when: asked")
    cli("import", write_skill(tmp_path, "notes", files={"SKILL.md": document}), "--approve")
    assert repository.patch("notes", "asked", "told").status == "pending"
    assert repository.patch("notes", "My Notes", "notes").status == "pending"


def test_an_edit_keeps_the_name_and_description_that_its_frontmatter_leaves_out(repository):
    description = "Use it to ship."
    repository.edit("deploy", description=description, propose=False)
    repository.edit("deploy", "---\nlicense: MIT\n---\nShip it.", propose=False)
    document = read_document(repository.files("deploy")["SKILL.md"].content, "")
    assert document.fields == {"name": "deploy", "license": "MIT", "description": description}


def test_a_patch_keeps_the_mode_and_the_line_ends(repository, home):
    repository.write_file("deploy", "scripts/run.sh", b"one\r\ntwo\r\n", executable=True, propose=False)
    repository.patch("deploy", "one\ntwo", "one\nthree", file_path="scripts/run.sh", propose=False)
    assert files_under(home / "skills/deploy")["scripts/run.sh"] == (b"one\r\nthree\r\n", EXECUTABLE)


def test_a_newline_or_colon_stays_its_fields_text(repository):
    repository.create("odd", BODY, description="Use: now\nname: evil", category="a\nhooks: x", propose=False)
    document = read_document(repository.files("odd")["SKILL.md"].content, "")
    assert (document.name, document.description) == ("odd", "Use: now\nname: evil")
    assert document.fields["metadata"] == {"category": "a\nhooks: x"}


@pytest.mark.parametrize(
    "path",
    [
        *("../x", "scripts/../../x", "/etc/x", "C:/x", "scripts/C:x", "scripts\\x", "scripts/%2e%2e/x"),
        *("scripts/%41", "scripts//x", "scripts/", "", "scripts/a\0b", "scripts/a\nb", "scripts/\u202ex"),
        *("notes.md", "docs/x.md", "scripts/.git/config", "scripts/" + "x" * 300, "scripts/\udc80"),
    ],
)
def test_a_path_that_is_not_plainly_inside_the_skill_is_refused(repository, refused, path):
    refused(None, repository.write_file, "deploy", path, "text")


@pytest.mark.parametrize("rival", ["scripts/Tool/RUN.sh", "scripts/tool/other.sh", "scripts/Tool"])
def test_paths_that_some_disk_would_take_for_one_are_refused(repository, refused, rival):
    repository.write_file("deploy", "scripts/Tool/run.sh", "text", propose=False)
    refused("one name", repository.write_file, "deploy", rival, "text")


@pytest.mark.parametrize(
    "name", ["", "Upper", "../x", "a/b", "-x", "x" * 65, "a\n", "a b", None, 7, "\udc80"]
)
def test_a_name_that_cannot_be_a_folders_is_refused(repository, refused, name):
    refused("name", repository.create, name, BODY)


def test_limits_count_bytes(repository, refused):
    refused("limit of 100,000", repository.create, "big", "x" * 5_000_000)
    refused("limit of 100,000", repository.create, "big", "é" * 60_000)
    refused("limit of 1,048,576", repository.write_file, "deploy", "assets/big", "é" * 600_000)


def test_a_skill_over_a_limit_can_shrink_but_not_grow(repository, refused, cli, tmp_path):
    cli("import", write_skill(tmp_path, "big", "Intro.\n" + "x" * 150_000), "--approve")
    refused("limit", repository.patch, "big", "Intro.", "A longer intro.")
    assert repository.patch("big", "Intro.", "Hi.").status == "pending"


def test_a_missing_skill_and_a_name_in_use_are_refused_when_proposed(repository, refused, home):
    write_skill(home / "skills", "dropped")
    write_skill(".claude/skills", "theirs")
    write_skill(".agents/skills/category", "folder", files={"SKILL.md": skill_text("nested")})
    refused("not found", repository.edit, "missing", BODY)
    for name in ("deploy", "dropped", "theirs", "nested"):
        refused("already exists", repository.create, name, BODY)


def test_a_new_skill_that_the_projects_own_would_hide_is_refused(repository, refused, tmp_path, monkeypatch):
    (tmp_path / "work/.skilltrail/skills").mkdir(parents=True)
    repository.create("notes", BODY, propose=False)
    monkeypatch.chdir(tmp_path / "work/.skilltrail")
    refused("already exists", repository.create, "notes", BODY)


def test_a_folder_that_another_store_generated_is_read_only(repository, tmp_path):
    (tmp_path / "work/.skilltrail/skills").mkdir(parents=True)
    repository.create("notes", BODY, propose=False)
    with SkillRepository(store=":memory:") as other, pytest.raises(errors.NotAllowedError, match="read-only"):
        other.patch("notes", "30", "60", propose=False)


def test_a_file_behind_a_link_out_of_a_source_skill_is_refused(repository, tmp_path):
    folder = write_skill(tmp_path / "work/.claude/skills", "theirs")
    earlier = repository.write_file("theirs", "scripts/a.py", "a")
    (folder / "scripts").symlink_to(tmp_path / "user")
    with pytest.raises(errors.ConflictError, match="is a link"):
        repository.write_file("theirs", "scripts/b.py", "b")
    with pytest.raises(errors.ConflictError, match="is a link"):
        repository.approve(earlier.id)


def test_a_source_skill_with_a_credential_is_changed_only_on_a_persons_word(repository, refused):
    folder = write_skill(".claude/skills", "theirs", f"Use {made_up_token()}.")
    refused("credential", repository.patch, "theirs", "Use", "Send")
    with SkillRepository(actor="agent:bot") as agent:
        refused("only a person", agent.patch, "theirs", "Use", "Send", allow_secrets=True)
    repository.patch("theirs", "Use", "Send", allow_secrets=True, approve=True)
    assert "Send" in (folder / "SKILL.md").read_text()


def test_a_folder_that_appears_before_the_approval_is_not_overwritten(repository, home):
    proposal = repository.create("late", BODY)
    before = files_under(write_skill(home / "skills", "late", "Mine."))
    with pytest.raises(errors.ConflictError, match="in the way"):
        repository.approve(proposal.id)
    assert files_under(home / "skills/late") == before
    assert repository.trail.entries(Selection(id=proposal.id))[-1].event == "approval_failed"


def test_a_hard_delete_leaves_the_text_in_no_file(repository, home):
    repository.patch("deploy", "Tell the team", "Tell Zanzibar", propose=False)
    repository.patch("deploy", "30", "60", propose=False)
    assert files_holding(home, "Zanzibar")
    repository.delete("deploy", hard=True, propose=False)
    assert files_holding(home, "Zanzibar") == []
    assert not (home / "skills/deploy").exists()


@pytest.mark.parametrize(
    ("variable", "argument", "propose", "status"),
    [
        (None, None, None, "pending"),
        ("of", None, None, "pending"),
        ("", None, None, "pending"),
        (" OFF ", None, None, "applied"),
        ("0", True, None, "pending"),
        ("1", False, None, "applied"),
        ("0", False, True, "pending"),
        ("1", True, False, "applied"),
    ],
)
def test_the_call_outranks_the_argument_which_outranks_the_variable(
    monkeypatch, variable, argument, propose, status
):
    if variable is not None:
        monkeypatch.setenv("SKILL_WRITE_APPROVAL", variable)
    with SkillRepository(argument) as repository:
        assert repository.create("new", BODY, propose=propose).status == status


def test_an_agent_writes_directly_only_where_its_operator_turned_approval_off():
    with SkillRepository(False, actor="agent:bot") as repository:
        assert repository.patch("deploy", "30", "60").status == "applied"


def test_the_cap_follows_its_variable(monkeypatch):
    monkeypatch.setenv("SKILL_MAX_PENDING", "1")
    with SkillRepository() as repository:
        repository.create("one", BODY)
        with pytest.raises(errors.QueueFullError):
            repository.create("two", BODY)
        assert repository.create("two", BODY, approve=True).status == "applied"
