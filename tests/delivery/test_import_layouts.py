"""Importing untidy repositories: nested skills, fixtures, and links to shared files."""

import pytest

from skilltrail.adapters.sources.imports import import_skills
from tests.delivery.test_git import commit, origin, pytestmark  # noqa: F401
from tests.support import BODY, files_holding, skill_text, write_skill
from tests.systems import native


@pytest.fixture
def checkout(request):
    return request.getfixturevalue("origin")


@pytest.fixture(params=["git", "checkout"])
def bring(request, repository, checkout):
    """Commits what is there, and imports a part of it."""

    def bring(part="", **options):
        (checkout / "count").write_text(str(repository._library.views.position()) + part + str(options))
        commit(checkout)
        source = f"acme/skills/{part}" if request.param == "git" else checkout / part
        return import_skills(repository, source, approve=True, **options)

    return bring


def statuses(report):
    return {result.name: result.status for result in report.results}


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_a_skill_added_at_the_top_hides_and_archives_nothing(repository, bring, checkout):
    write_skill(checkout / "skills/deploy/steps", "verify")
    bring()
    write(checkout / "SKILL.md", skill_text("all"))
    assert statuses(bring()) == {"all": "imported", "deploy": "unchanged", "verify": "unchanged"}
    assert set(repository.files("all")) == {"SKILL.md", "count"}
    assert set(repository.files("deploy")) == {"SKILL.md"}


def test_each_skill_md_that_is_left_out_is_named_with_its_cause(repository, bring, checkout):
    causes = {
        "tests/fixtures/alpha": "test fixture",
        "skills/deploy/templates/beta": "under templates/ of another skill",
        ".backup/gamma": "hidden",
        "node_modules/delta": "not live",
        "1/2/3/4/5/6/7/8/deep": "8 folders deep",
        "mirror/of/deploy": "also the name",
    }
    for place in causes:
        write(checkout / place / "SKILL.md", skill_text(place.rpartition("/")[2]))
    write_skill(checkout / "skills", "tests")

    report = bring()

    assert statuses(report) == {"deploy": "imported", "tests": "imported"}
    assert len(report.remarks) == len(causes)
    for place, cause in causes.items():
        assert any(it.path.endswith((place, native(place))) and cause in it.reason for it in report.remarks)
    assert set(repository.files("deploy")) == {"SKILL.md", "templates/beta/SKILL.md"}


@pytest.mark.parametrize("asking", [{"only": ["alpha"]}, {"part": "tests/alpha"}])
def test_a_fixture_comes_in_when_asked_for_and_is_then_kept_up(bring, checkout, asking):
    write_skill(checkout / "tests", "alpha")
    assert statuses(bring(**asking)) == {"alpha": "imported"}
    write_skill(checkout / "tests", "alpha", BODY.replace("30", "60"))
    assert statuses(bring(only="*")) == {"alpha": "imported", "deploy": "imported"}


@pytest.mark.parametrize("part", ["", "skills/deploy"])
def test_a_link_to_a_shared_file_or_folder_is_copied_in(repository, bring, checkout, part):
    write(checkout / "shared/run.sh", "echo run")
    (checkout / "shared/run.sh").chmod(0o755)
    write(checkout / "docs/guide/a.md", "A.")
    write(checkout / "notes/b.md", "B.")
    link(checkout / "docs/guide/b.md", "../../notes/b.md")
    link(checkout / "common", "shared")
    link(checkout / "skills/deploy/scripts/run.sh", "../../../common/run.sh")
    link(checkout / "skills/deploy/references", "../../docs/guide")

    assert bring(part).remarks == []

    files = repository.files("deploy")
    assert {path: tuple(file) for path, file in files.items() if path != "SKILL.md"} == {
        "scripts/run.sh": (b"echo run", True),
        "references/a.md": (b"A.", False),
        "references/b.md": (b"B.", False),
    }


@pytest.mark.parametrize(
    "target",
    [
        "../../.env",
        "../../.git/config",
        "../../.git",
        "../../ignored.txt",
        "../../../outside.txt",
        "../..",
        "link",
    ],
)
def test_a_link_to_what_is_not_shared_is_named_and_not_followed(repository, bring, checkout, target):
    for path in (".env", "ignored.txt", "../outside.txt"):
        write(checkout / path, "Private.")
    write(checkout / ".gitignore", "ignored.txt\n")
    link(checkout / "skills/deploy/link", target)

    (remark,) = bring().remarks

    assert list(repository.files("deploy")) == ["SKILL.md"]
    assert "not followed" in remark.reason


def test_a_shared_folder_comes_without_its_private_files(repository, bring, checkout, home):
    for path, text in {"shared/a.md": "A.", "shared/.env": "Private.", ".env": "Private."}.items():
        write(checkout / path, text)
    link(checkout / "shared/settings", "../.env")
    link(checkout / "skills/deploy/shared", "../../shared")
    bring()
    assert set(repository.files("deploy")) == {"SKILL.md", "shared/a.md"}
    assert files_holding(home, "Private.") == []


def test_a_part_of_a_plain_folder_keeps_the_shared_files_of_its_source(repository, tmp_path):
    write(tmp_path / "theirs/shared.md", "Shared.")
    link(write_skill(tmp_path / "theirs", "deploy") / "shared.md", "../shared.md")
    import_skills(repository, tmp_path / "theirs", approve=True)
    assert statuses(import_skills(repository, tmp_path / "theirs/deploy")) == {"deploy": "unchanged"}
    assert repository.files("deploy")["shared.md"].content == b"Shared."
