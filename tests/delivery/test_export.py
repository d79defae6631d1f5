import zipfile
from hashlib import sha256
from pathlib import Path

import pytest

from skilltrail import SkillRepository
from skilltrail.adapters.sources.imports import import_skills
from skilltrail.domain.tree import File
from skilltrail.service.delivery.export import export_skill, packed
from tests.support import BODY, files_under


@pytest.fixture
def deploy(repository):
    repository.create("deploy", BODY, approve=True)
    return repository.write_file("deploy", "scripts/é.sh", b"\0\r\n", executable=True, approve=True)


def test_a_skill_file_has_the_same_bytes_on_every_machine():
    files = {"scripts/run.sh": File(b"echo\n", executable=True), "SKILL.md": File(b"Text.\n")}
    assert (
        sha256(packed("deploy", files)).hexdigest()
        == "7444d0fa49e82f989aa8ae9e7551586f42465ed8ba4bc297811ee6d0fc135efe"
    )


def test_a_skill_file_imports_as_the_same_revision(cli, deploy):
    cli("export", "deploy")
    with zipfile.ZipFile("deploy.skill") as archive:
        assert archive.namelist() == ["deploy/SKILL.md", "deploy/scripts/é.sh"]
    with SkillRepository(store=":memory:") as other:
        import_skills(other, "deploy.skill", approve=True)
        assert other.find("deploy").tree == deploy.digest


@pytest.mark.parametrize("to", ["out", "out/deploy"])
def test_a_folder_is_named_after_its_skill_and_exporting_again_is_no_error(cli, deploy, home, to):
    assert [cli("export", "deploy", "--to", to).status for _ in range(2)] == [0, 0]
    assert files_under("out") == files_under(home / "skills")


def test_an_earlier_revision_can_be_exported(repository, deploy):
    assert list(files_under(export_skill(repository, "deploy@1", "out").path)) == ["SKILL.md"]


def test_nothing_is_overwritten_unasked(cli, deploy):
    cli("export", "deploy@1")
    cli("export", "deploy@1", "--to", "out")
    before = files_under(Path())
    assert [cli("export", "deploy", *more).status for more in ((), ("--to", "out", "--force"))] == [1, 1]
    assert files_under(Path()) == before
    assert cli("export", "deploy", "--force").status == 0


def test_a_failed_export_names_its_true_cause(cli, repository, tmp_path):
    repository.create("draft", "Not yet.")
    assert "approve it first" in cli("export", "draft").err
    repository.approve("draft")
    too_long = tmp_path / f"{'x' * 300}.skill"
    assert f"{too_long}: " in cli("export", "draft", "--to", too_long).err
