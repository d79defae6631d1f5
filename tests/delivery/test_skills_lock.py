"""Skills that `npx skills` installed follow the source in its lock."""

import json
import shutil
from pathlib import Path

import pytest

from skilltrail.adapters.sources.skills_lock import installer_hash
from skilltrail.domain.tree import File
from tests.delivery.test_git import git, origin, pytestmark  # noqa: F401
from tests.delivery.test_update import NEWER, change, hub, live, merged, outdated, rename, text_of, update  # noqa: F401
from tests.support import BODY, skill_text, write_skill

LOCK = Path("skills-lock.json")


@pytest.fixture
def source(request):
    return request.getfixturevalue("hub")


def install(body=BODY, **entry):
    write_skill(".agents/skills", "deploy", body)
    Path(".claude/skills").mkdir(parents=True)
    Path(".claude/skills/deploy").symlink_to("../../.agents/skills/deploy")
    stated = {
        "source": "acme/skills",
        "sourceType": "github",
        "skillPath": "skills/deploy/SKILL.md",
        "computedHash": installer_hash({"SKILL.md": File(skill_text("deploy").encode())}),
    }
    LOCK.write_text(json.dumps({"version": 1, "skills": {"deploy": stated | entry}}))


def test_the_hash_is_the_one_that_the_installer_computes():
    paths = ("SKILL.md", "a-b.md", "a_b.md", "a/b.md", "a.md", "B.md", "b.md", "10.md", "scripts/run.sh")
    assert (
        installer_hash({path: File(path.encode()) for path in paths})
        == "2acff9d23fe3bb16c8cb2df7d579533abe0952a637d8ee6daab41030fb78ddb2"
    )


@pytest.mark.parametrize("folder", [".claude/skills", ".agents/skills", ".agents/skills/deploy", "."])
def test_edits_to_the_installed_copy_survive_updates_from_the_real_source(repository, source, folder):
    install(BODY.replace("30", "60"))
    repository.import_skills(folder, approve=True)
    assert outdated(repository) == {}
    change(source)
    assert [(it.name, it.source) for it in repository.outdated()] == [
        ("deploy", "https://github.com/acme/skills")
    ]

    update(repository, approve=False)
    (proposal,) = repository.pending()
    assert proposal.reason.endswith("Upstream commits:\n- Tell the owner")
    repository.approve(proposal.id)

    assert text_of(repository, "deploy") == merged("deploy")
    assert repository.import_skills(folder, approve=True).counts() == {"unchanged": 1}
    change(source, NEWER + "Rest.\n")
    assert update(repository) == {"deploy": "imported"}
    assert text_of(repository, "deploy") == merged("deploy") + "Rest.\n"


def test_a_copy_that_was_pinned_since_follows_its_source_too(cli, repository, source):
    install(BODY.replace("30", "60"))
    cli("init")
    cli("import", ".agents/skills", "--approve")
    assert cli("sync", "--to", ".agents/skills", "--pin").status == 0
    change(source)
    assert update(repository) == {"deploy": "imported"}
    cli("sync", "--update")
    assert Path(".claude/skills/deploy/SKILL.md").read_text() == merged("deploy")


def test_they_survive_a_rename_there(repository, source):
    install(BODY.replace("30", "60"))
    repository.import_skills(".claude/skills", approve=True)
    rename(source)
    update(repository)
    assert (live(repository), text_of(repository, "ship")) == ({"ship"}, merged("ship"))


def test_the_locks_version_is_followed(repository, source):
    git(source, "tag", "v1")
    install(ref="v1")
    repository.import_skills(".claude/skills", approve=True)
    change(source)
    assert update(repository) == {"deploy": "unchanged"}


def test_a_copy_whose_original_is_not_to_be_found_is_replaced_only_by_a_person(repository, source):
    install(BODY.replace("30", "60"), computedHash="0" * 64)
    repository.import_skills(".claude/skills", approve=True)
    change(source)
    assert update(repository) == {"deploy": "pending"}


def test_the_import_fetches_nothing_and_says_where_updates_come_from(cli, source, monkeypatch, tmp_path):
    install()
    monkeypatch.setenv("GIT_TRACE", str(trace := tmp_path / "trace"))
    trace.touch()
    ran = cli("import", ".claude/skills", "--approve")
    assert "updates come from https://github.com/acme/skills" in ran.err
    assert "fetch" not in trace.read_text().replace(str(tmp_path), "")


def test_the_source_of_a_rejected_copy_is_never_asked(repository, source):
    install()
    repository.import_skills(".claude/skills")
    repository.reject("deploy")
    shutil.rmtree(source)
    assert repository.update(approve=True) == []


@pytest.mark.parametrize(
    "entry",
    [
        {"source": None},
        {"ref": "--all"},
        {"sourceType": "node_modules"},
        {"source": "a/b\nc"},
        {"ref": 7},
        {"skillPath": "../SKILL.md"},
    ],
)
def test_an_entry_that_names_no_usable_source_leaves_the_skill_with_its_copy(cli, repository, source, entry):
    install(**entry)
    assert "'deploy' follows its installed copy only" in cli("import", ".claude/skills", "--approve").err
    change(source)
    assert (live(repository), outdated(repository)) == ({"deploy"}, {})


@pytest.mark.parametrize(
    "text", ["<<<<<<< HEAD\n{}", "", "[]", '{"version": 2, "skills": {}}', '{"version": 1}']
)
def test_a_damaged_lock_gets_one_sentence_and_changes_nothing(cli, repository, text):
    install()
    LOCK.write_text(text)
    ran = cli("import", ".claude/skills", "--approve")
    (sentence,) = ran.err.splitlines()
    assert (ran.status, repository.trail.position()) == (1, 0)
    assert "skills-lock.json cannot be read" in sentence


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_lock_that_windows_saved_is_read(repository, source, encoding):
    install()
    LOCK.write_text(json.dumps(json.loads(LOCK.read_text()), indent=2), encoding, newline="\r\n")
    repository.import_skills(".claude/skills", approve=True)
    change(source)
    assert outdated(repository) == {"deploy": "changed"}
