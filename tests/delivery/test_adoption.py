"""From one person's folder of skills to a team's store."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.delivery.with_git import commit_all, git
from tests.support import BODY, write_skill
from tests.systems import IS_WINDOWS

FOLDER = Path(".claude/skills")


def test_a_rejection_in_another_tools_log_blocks_no_change(repository, tmp_path):
    skills = tmp_path / "praison/skills"
    write_skill(skills, "deploy")
    line = {"event": "rejected", "timestamp": "2026-01-02T03:04:05", "id": "skl-ab", "action": "patch"}
    lines = (json.dumps(line | {"name": name}) for name in ("deploy", "spam"))
    (skills / ".skill_audit.log").write_text("\n".join(lines))
    report = repository.import_skills(skills.parent, approve=True)
    assert (report.counts(), report.audit_entries) == ({"imported": 1}, 2)
    assert [repository.create("spam", BODY).note, repository.patch("deploy", "30", "60").note] == [None, None]


def test_a_pinned_folder_goes_with_its_history_to_another_store(cli, tmp_path):
    cli("create", "deploy", "--content", BODY, "--approve")
    cli("sync", "--to", FOLDER, "--pin")
    assert "is kept by the store in" in cli("--home", tmp_path / "other", "sync", "--to", FOLDER).err
    cli("backup", "skills.jsonl")
    moved = "--home", tmp_path / "moved"
    cli(*moved, "load", "skills.jsonl")
    cli(*moved, "patch", "deploy", "30", "60", "--approve")
    assert "deploy: revision 1 to 2" in cli(*moved, "sync", "--update").out
    assert "not kept now" in cli("status").out


def test_connecting_to_another_stores_lock_promises_no_update(cli, tmp_path):
    cli("create", "deploy", "--content", BODY, "--approve")
    cli("sync", "--to", FOLDER, "--pin")
    (FOLDER / ".skilltrail-owner").unlink()
    ran = cli("--home", tmp_path / "other", "connect", "claude-code")
    assert ("made with another store" in ran.err, "Approvals reach" in ran.out) == (True, False)


def test_pinning_removes_an_owner_file_that_was_committed(repository):
    repository.create("deploy", BODY, approve=True)
    repository.sync(FOLDER)
    commit_all(Path.cwd(), "--force")
    repository.sync(FOLDER, pin=True)
    commit_all(Path.cwd())
    assert "owner" not in git(".", "ls-files")
    repository.patch("deploy", "30", "60", approve=True)
    assert [it.after for it in repository.sync(update=True)[0].changes] == [2]
    assert "owner" not in git(".", "status", "--porcelain")


def test_an_adopted_folder_on_another_machine_is_no_source(repository, tmp_path):
    for folder, name in (("ada/.claude/skills", "deploy"), ("vendor/skills", "notes")):
        repository.import_skills(write_skill(tmp_path / folder, name).parent, approve=True)
        shutil.rmtree(tmp_path / folder)
    assert [(it.name, it.status) for it in repository.outdated()] == [("notes", "unreachable")]


def test_a_vendored_skill_follows_the_repository_that_it_is_named_in(repository, tmp_path):
    upstream = tmp_path / "upstream"
    for folder in (upstream, FOLDER):
        write_skill(folder, "deploy")
    repository.import_skills(FOLDER, approve=True)
    repository.create("notes", BODY, approve=True)
    repository.export("notes", upstream / "notes")
    commit_all(upstream)
    remarks = repository.import_skills(upstream.as_uri(), only=["deploy", "notes"]).remarks
    assert ["will not follow" in it.reason for it in remarks] == [False, True]

    repository.patch("deploy", "Tell", "Thank", approve=True)
    write_skill(upstream, "deploy", BODY.replace("30", "60"))
    commit_all(upstream)
    assert [(it.name, it.status) for it in repository.outdated()] == [("deploy", "changed")]
    repository.update(approve=True)
    assert b"Wait 60 seconds.\nCheck the logs.\nThank" in repository.files("deploy")["SKILL.md"].content


@pytest.mark.skipif(IS_WINDOWS, reason="There the archive is refused whole.")
def test_a_colon_in_an_archives_file_name_stops_only_its_own_skill(repository):
    with zipfile.ZipFile("skills.zip", "w") as archive:
        for name in ("good", "odd"):
            archive.write(write_skill("source", name) / "SKILL.md", f"{name}/SKILL.md")
        archive.writestr("odd/references/a:b.md", "Text.")
    results = {it.name: it for it in repository.import_skills("skills.zip").results}
    assert (results["good"].status, "on Windows" in results["odd"].message) == ("pending", True)
