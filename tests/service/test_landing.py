"""What lands where two changes meet: imports, edits on disk, merges and a reviewer's edits."""

import json
from enum import Enum
from pathlib import Path

import pytest

from skilltrail import SkillManager, SkillRepository, import_skills, skill_tools
from skilltrail.domain.errors import AlreadyDecidedError, ConflictError, InvalidInputError, StaleError
from tests.support import BODY, files_holding, skill_text, write_skill


def text(repository, path="SKILL.md"):
    return repository.files("deploy", repository.find("deploy").revision)[path].content.decode()


def purge(cli, leak):
    Path("leak.txt").write_text(leak)
    return cli("purge", "--text-file", "leak.txt", "--yes")


@pytest.fixture
def upstream(repository, tmp_path):
    def bring(body, **options):
        write_skill(tmp_path / "up", "deploy", body)
        return import_skills(repository, tmp_path / "up", **options).results[0]

    bring(BODY, approve=True)
    return bring


def test_the_next_version_of_a_source_takes_the_place_of_a_pending_one(repository, upstream):
    buggy, mended = upstream(f"{BODY}A bug.\n"), upstream(BODY.replace("30", "60"))
    with pytest.raises(AlreadyDecidedError, match="superseded"):
        repository.approve(buggy.id)
    repository.approve(mended.id)
    assert text(repository) == skill_text("deploy", BODY.replace("30", "60"))


def test_a_source_that_takes_a_change_back_leaves_nothing_pending(repository, upstream):
    upstream(f"{BODY}A bug.\n")
    assert (upstream(BODY).status, repository.pending()) == ("unchanged", [])


def test_a_local_change_that_the_source_adopts_and_then_drops_is_dropped(repository, upstream):
    repository.patch("deploy", "30", "60", approve=True)
    upstream(BODY.replace("30", "60"), approve=True)
    upstream(BODY, approve=True)
    assert text(repository) == skill_text("deploy")


def test_importing_again_keeps_a_reviewers_edit_of_that_version(repository, upstream):
    proposal = upstream(f"{BODY}Cut this.\nKeep this.\n").id
    repository.amend(proposal, {"SKILL.md": skill_text("deploy", f"{BODY}Keep this.\n").encode()})
    assert upstream(f"{BODY}Cut this.\nKeep this.\n").id == proposal


def test_an_update_leaves_an_archived_skill_archived_and_keeps_its_patch_for_later(repository, upstream):
    repository.patch("deploy", "30", "60", approve=True)
    repository.archive("deploy", approve=True)
    newer = BODY.replace("team", "owner")
    upstream(newer, approve=True)
    assert repository.active() == []
    repository.restore("deploy", approve=True)
    upstream(newer, approve=True)
    assert text(repository) == skill_text("deploy", newer.replace("30", "60"))


def test_a_decided_proposal_shows_only_its_own_change(repository, manager, upstream):
    repository.patch("deploy", "30", "60", approve=True)
    repository.approve(upstream(BODY.replace("team", "owner")).id)
    repository.approve(repository.edit("deploy", BODY.replace("the image", "it"), base=1).id)
    for entry in manager.history("deploy", diffs=True)[6:]:
        changed = [line for line in (entry["diff"] or "").splitlines() if line[:1] in "+-"]
        assert not [line for line in changed if "seconds" in line]


@pytest.fixture
def on_disk(repository, home):
    repository.create("deploy", skill_text("deploy"), approve=True)

    def save(path, content):
        (home / "skills/deploy" / path).parent.mkdir(exist_ok=True)
        (home / "skills/deploy" / path).write_text(content)
        repository.check_folders()

    return save


def test_an_edit_on_disk_does_not_drop_an_earlier_one_that_it_lacks(repository, on_disk):
    on_disk("references/notes.md", "Notes.")
    on_disk("SKILL.md", skill_text("deploy", f"{BODY}More.\n"))
    for proposal in repository.pending():
        repository.approve(proposal.id)
    assert (text(repository, "references/notes.md"), text(repository)[-6:]) == ("Notes.", "More.\n")


@pytest.mark.parametrize("first", [["diff", "deploy"], ["pending"]])
def test_a_name_does_not_approve_the_edit_that_replaced_another(repository, on_disk, cli, first):
    on_disk("SKILL.md", skill_text("deploy", BODY.replace("30", "60")))
    cli(*first)
    on_disk("SKILL.md", skill_text("deploy", BODY.replace("30", "60") + "Unseen.\n"))
    assert (len(repository.pending()), cli("approve", "deploy").status) == (1, 1)
    assert "Unseen." in cli("diff", "deploy").out
    assert cli("approve", "deploy").status == 0


def test_with_approval_off_an_edit_from_an_old_read_merges_or_waits(repository):
    repository.create("deploy", BODY, approve=True)
    with SkillManager(write_approval=False, actor="agent:bot") as agent:
        agent.get_instructions("deploy")
        repository.patch("deploy", "team.", "team.\nNever on Fridays.", approve=True)
        assert "status" not in agent.edit_skill("deploy", BODY.replace("the image", "it"))
        assert agent.edit_skill("deploy", "Ship it.")["status"] == "pending"
    assert "Build it.\n" in text(repository)
    assert "Never on Fridays.\n" in text(repository)


def test_a_source_skill_that_changed_since_it_was_read_must_be_read_again():
    document = write_skill("mine", "deploy") / "SKILL.md"
    with SkillManager(write_approval=False) as manager:
        manager.discover("mine")
        manager.get_instructions("deploy")
        document.write_text(skill_text("deploy", f"{BODY}Mine.\n"))
        assert "read it again" in manager.edit_skill("deploy", "Ship it.")["error"]
        manager.reload()
        assert manager.edit_skill("deploy", manager.get_instructions("deploy") + "\nYours.")["success"]
    assert document.read_text().endswith("Mine.\nYours.\n")


FIELDS = "---\nname: deploy\ndescription: Deploy.\nallowed-tools:\n  - Read\n  - Grep\nmodel: a\n---\nGo.\n"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            ("name: deploy\n", "name: deploy\ndisable-model-invocation: true\n"),
            ("model: a\n", "model: a\ndisable-model-invocation: false\n"),
        ),
        (("  - Grep\n", "  - Grep\n  - Glob\n"), ("  - ", "    - ")),
        (("description: Deploy.\n", "description: Deploy.\nx: &a 1\n"), ("model: a\n", "model: a\nx: 2\n")),
    ],
)
def test_a_merge_that_spoils_the_frontmatter_is_a_conflict_to_resolve(repository, ours, theirs):
    repository.create("deploy", FIELDS, approve=True)
    proposal = repository.edit("deploy", FIELDS.replace(*theirs)).id
    repository.edit("deploy", FIELDS.replace(*ours), approve=True)
    with pytest.raises(StaleError):
        repository.approve(proposal)
    assert list(repository.preview(proposal).conflicts) == ["SKILL.md"]
    repository.amend(proposal, {"SKILL.md": FIELDS.replace(*theirs).encode()})
    repository.approve(proposal)
    assert text(repository) == FIELDS.replace(*theirs)


def test_a_merge_that_spoils_a_data_file_is_a_conflict(repository):
    path, base = "assets/a.yaml", "a: 1\nb: 2\nc: 3\n"
    ours, theirs = f"x: 1\n{base}", f"{base}x: 2\n"
    repository.create("deploy", BODY, approve=True)
    repository.write_file("deploy", path, base, approve=True)
    proposal = repository.write_file("deploy", path, theirs).id
    repository.write_file("deploy", path, ours, approve=True)
    assert list(repository.preview(proposal).conflicts) == [path]


@pytest.mark.parametrize(
    "slip",
    [
        ("Deploy the service.", "Use when: x"),
        ("description: Deploy the service.\n", ""),
        ("name: deploy\n", "name: deploy\nname: deploy\n"),
        ("# Deploy\n", "<<<<<<<\n# Deploy\n"),
        ("# Deploy\n", "# Deploy\n>>>>>>> prop\n"),
    ],
)
def test_a_reviewers_edit_passes_the_checks_of_a_patch(repository, slip):
    repository.create("deploy", skill_text("deploy"), approve=True)
    proposal = repository.patch("deploy", "30", "60").id
    with pytest.raises((InvalidInputError, ConflictError)):
        repository.amend(proposal, {"SKILL.md": skill_text("deploy").replace(*slip).encode()})


def test_a_generated_description_follows_the_body_until_someone_writes_one(repository):
    repository.create("deploy", "Wait 30 seconds.", approve=True)
    repository.patch("deploy", "30", "60", approve=True)
    assert repository.find("deploy").description == "Wait 60 seconds."
    repository.edit("deploy", "Ship it.", approve=True)
    assert repository.find("deploy").description == "Ship it."
    repository.edit("deploy", description="For releases.", approve=True)
    repository.patch("deploy", "Ship", "Send", approve=True)
    assert text(repository) == skill_text("deploy", "Send it.\n", "For releases.")


@pytest.mark.parametrize("repeats", [1, 12])
def test_a_purged_paragraph_leaves_the_generated_description_too(repository, cli, home, repeats):
    paragraph = "\n".join(["The door code is kept by", "Zebulon in the blue safe."] * repeats)
    repository.create("deploy", f"{paragraph}\n\nShip it.", approve=True)
    repository.close()
    assert purge(cli, paragraph).status == 0
    assert files_holding(home, "Zebulon") == []


def test_a_tool_honours_or_refuses_each_argument(repository, manager):
    repository.create("deploy", BODY, approve=True)
    manage = skill_tools(manager).skill_manage
    for action, unused in [("edit", "file_path"), ("archive", "content"), ("edit", "category")]:
        answer = json.loads(manage(action, "deploy", **{"content": "New.", unused: "references/x.md"}))
        assert f"takes no `{unused}`" in answer["error"]
    assert repository.pending() == []
    repository.approve(json.loads(manage("edit", "deploy", "New.", description="For releases."))["id"])
    assert text(repository) == skill_text("deploy", "New.\n", "For releases.")


def test_a_full_queue_does_not_stop_a_person_from_taking_a_change_back(monkeypatch, cli):
    monkeypatch.setenv("SKILL_MAX_PENDING", "1")
    with SkillRepository() as ada, SkillRepository(actor="agent:bot") as bot:
        ada.create("deploy", BODY, approve=True)
        ada.patch("deploy", "30", "60", approve=True)
        cli("policy", "approvals", "*", "2")
        bot.create("filler", BODY)
        with pytest.raises(ConflictError, match="queue is full"):
            bot.rollback("deploy")
        assert [change("deploy", approve=True).status for change in (ada.rollback, ada.archive)] == [
            "pending"
        ] * 2
    assert "needs 1 more approval. Purge again after the approval of skl-" in purge(cli, "Check the logs").err


def test_the_peers_arguments_come_in_the_peers_order(repository, home):
    # As the peer defines it. Importing the peer here would patch `warnings` for every later test.
    level = Enum("EnforcementLevel", {"STRICT": "strict"}).STRICT
    with SkillManager(level) as manager:
        assert manager.create_skill("a", "b", None, False)["status"] == "pending"
        needy = "---\nrequires_tools: [nothing]\n---\nGo."
        assert manager.create_skill("needy", needy, None, False, False, home / "skills")["success"]
        assert manager.get_skill("needy").properties.metadata == {"agent-created": "false"}
        assert manager.to_prompt() == ""
    with pytest.raises(TypeError, match="write_approval"):
        SkillManager(False)


def test_an_edit_on_the_command_line_starts_from_what_show_printed(repository, cli):
    repository.create("deploy", skill_text("deploy"), approve=True)
    cli("show", "deploy")
    cli("--actor", "user:bob", "patch", "deploy", "team.", "team.\nNever on Fridays.", "--approve")
    cli("edit", "deploy", "--content", BODY.replace("30", "60"), "--approve")
    assert text(repository) == skill_text("deploy", BODY.replace("30", "60") + "Never on Fridays.\n")


def test_a_skill_is_found_by_its_own_spelling_everywhere(repository, manager, cli):
    write_skill("up", "周报")
    assert cli("import", "up").status == 0
    assert [cli(command, "周报").status for command in ("diff", "approve", "show", "log", "blame")] == [0] * 5
    assert cli("sync", "--to", "out", "--skill", "周报").status == 0
    assert len(list(Path("out").glob("*/SKILL.md"))) == 1
    manager.reload()
    tools = skill_tools(manager)
    assert (
        json.loads(tools.skill_view("周报"))["instructions"]
        == manager.get_instructions("周报")
        == BODY.strip()
    )
    assert json.loads(tools.skill_manage("patch", "周报", old_string="30", new_string="60"))["success"]
    assert len(manager.list_pending("周报")) == len(manager.history("周报", event="imported")) == 1
    assert repository.find("周报").name in manager.to_prompt(["周报"])


def test_deleting_a_file_that_was_just_updated_is_an_edit(repository, on_disk, home):
    for content in ("One.", "Two."):
        repository.write_file("deploy", "references/n.md", content, approve=True)
    (home / "skills/deploy/references/n.md").unlink()
    repository.check_folders()
    assert "references/n.md" not in repository.preview("deploy").after
