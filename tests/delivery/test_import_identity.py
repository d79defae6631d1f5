"""Which skill an import continues, and what it is called."""

import os
import shutil
import unicodedata
from pathlib import Path

import pytest

from skilltrail.adapters.sources.imports import import_skills
from skilltrail.domain import commands
from skilltrail.domain.names import is_name, skill_name_for
from skilltrail.domain.tree import File
from skilltrail.projections.entries import Selection
from tests.delivery.test_git import commit, git, origin, pytestmark  # noqa: F401
from tests.support import BODY, skill_text, write_skill

NEWER = BODY.replace("team", "owner")
OTHER = BODY.replace("Build the image", "Wipe the disk")


@pytest.fixture
def upstream(request):
    """A checkout with `skills/deploy`, which git also reaches by GitHub's addresses."""
    folder = request.getfixturevalue("origin")
    for host in ("git@github.com:", "ssh://git@github.com/"):
        git(folder, "config", "--global", "--add", f"url.{folder.parent.parent.as_uri()}/.insteadOf", host)
    return folder


@pytest.fixture
def bring(repository):
    def bring(source, **options):
        report = import_skills(repository, source, **{"approve": True} | options)
        return {result.name: result.status for result in report.results}

    return bring


def text_of(repository, name):
    return repository.files(name)["SKILL.md"].content.decode()


def live(repository):
    return {skill.name for skill in repository.active()}


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(
    "spellings",
    [
        ("acme/skills", "https://GitHub.com/acme/skills/"),
        ("acme/skills", "git@github.com:acme/skills.git"),
        ("acme/skills/skills", "ssh://git@github.com/acme/skills.git#main"),
        ("acme/skills", "https://github.com/acme/skills/tree/main/skills/deploy"),
        ("{path}", "{url}"),
        ("{path}/skills", "{path}#main"),
        ("{path}/.git", "{path}/skills/deploy/SKILL.md"),
        ("{relative}", "linked/skills"),
    ],
)
def test_a_source_is_the_same_however_it_is_spelt(repository, bring, upstream, spellings, backwards):
    Path("linked").symlink_to(upstream)
    places = {"path": upstream, "url": upstream.as_uri(), "relative": os.path.relpath(upstream)}
    first, second = (it.format(**places) for it in (reversed(spellings) if backwards else spellings))
    bring(first)
    repository.patch("deploy", "30", "60", approve=True)
    write_skill(upstream / "skills", "deploy", NEWER)
    commit(upstream)

    assert bring(second) == {"deploy": "imported"}
    assert "Wait 60 seconds.\nCheck the logs.\nTell the owner." in text_of(repository, "deploy")
    assert len({it.details["source"] for it in repository.trail.entries(Selection(event="imported"))}) == 1


def test_a_pending_import_lends_its_spelling_to_the_next(repository, bring, upstream):
    bring("acme/skills", approve=False)
    write_skill(upstream / "skills", "deploy", NEWER)
    commit(upstream)
    bring("git@github.com:acme/skills.git")
    assert repository.pending() == []
    (entry,) = repository.trail.entries(Selection(event="imported"))
    assert entry.details["source"] == "https://github.com/acme/skills"


def test_an_update_of_what_a_person_archived_changes_nothing_and_says_so(cli, repository, bring, upstream):
    bring(upstream)
    repository.patch("deploy", "30", "60", approve=True)
    repository.archive("deploy", approve=True)
    write_skill(upstream / "skills", "deploy", NEWER)
    ran = cli("import", upstream, "--approve")
    assert (live(repository), repository.pending()) == (set(), [])
    assert "'deploy' is archived here; restore it" in ran.err


@pytest.mark.parametrize("archived", [False, True])
def test_a_skill_from_another_source_waits_however_alike(repository, bring, tmp_path, archived):
    bring(write_skill(tmp_path / "one", "deploy"))
    if archived:
        repository.archive("deploy", approve=True)
    assert bring(write_skill(tmp_path / "two", "deploy", NEWER)) == {"deploy": "pending"}
    assert repository.trail.revisions(repository.pending()[0].key)[-1].revision == 1


@pytest.mark.parametrize("through_git", [False, True])
def test_a_subfolder_archives_no_sibling(repository, bring, upstream, through_git):
    write_skill(upstream / "more", "review")
    commit(upstream)
    source = "acme/skills" if through_git else upstream
    bring(source)
    assert bring(f"{source}/more") == {"review": "unchanged"}
    assert live(repository) == {"deploy", "review"}


def test_a_folder_archives_nothing_that_came_from_a_part_that_it_passes_over(repository, bring, upstream):
    bring(write_skill(upstream / ".hidden", "review").parent)
    assert bring(upstream) == {"deploy": "imported"}


@pytest.mark.parametrize("order", ["by subfolder", "the first leaves", "the second arrives", "its subfolder"])
def test_two_skills_of_one_name_in_a_source_never_overwrite_each_other(repository, bring, upstream, order):
    if order in ("by subfolder", "the first leaves"):
        write_skill(upstream / "another-team", "deploy", OTHER)
        commit(upstream)
    bring("acme/skills/skills" if order == "by subfolder" else "acme/skills")
    if order == "the first leaves":
        shutil.rmtree(upstream / "skills")
    else:
        write_skill(upstream / "a", "deploy", OTHER)
    commit(upstream)

    source = "acme/skills/a" if order in ("by subfolder", "its subfolder") else "acme/skills"
    assert bring(source) == {"deploy": "unchanged" if order == "the second arrives" else "pending"}
    assert "Build the image" in text_of(repository, "deploy")


def test_the_namesake_that_was_chosen_keeps_getting_its_updates(repository, bring, upstream):
    write_skill(upstream / "a", "deploy", OTHER)
    bring(upstream / "skills")
    write_skill(upstream / "skills", "deploy", NEWER)
    assert bring(upstream) == {"deploy": "imported"}
    assert text_of(repository, "deploy") == skill_text("deploy", NEWER)


@pytest.mark.parametrize(("patched", "status"), [(False, "imported"), (True, "pending")])
def test_a_dropped_skill_comes_back_unless_a_local_change_is_lost(
    repository, bring, upstream, patched, status
):
    write_skill(upstream / "skills", "review")
    bring(upstream)
    if patched:
        repository.patch("deploy", "30", "60", approve=True)
    shutil.rmtree(upstream / "skills/deploy")
    bring(upstream)
    if patched:
        repository.approve(repository.pending()[0].id)
    write_skill(upstream / "skills", "deploy", NEWER)
    assert bring(upstream)["deploy"] == status


def test_both_halves_of_what_may_be_a_rename_wait_where_there_are_local_changes(repository, bring, upstream):
    bring(upstream)
    repository.patch("deploy", "30", "60", approve=True)
    shutil.rmtree(upstream / "skills/deploy")
    write_skill(upstream / "skills", "ship", "Written anew.\n", description="Ship it.")

    new, old = import_skills(repository, upstream, approve=True).results

    assert (new.status, old.status, live(repository)) == ("pending", "pending", {"deploy"})
    assert "'deploy' under a new name" in new.message
    assert "renamed" in old.message
    assert bring(upstream / "skills/ship") == {"ship": "pending"}


def test_a_rename_does_not_bring_back_what_a_person_archived(repository, bring, upstream):
    bring(upstream)
    repository.archive("deploy", approve=True)
    shutil.rmtree(upstream / "skills/deploy")
    write_skill(upstream / "skills", "ship")
    assert bring(upstream) == {"ship": "pending"}
    repository.approve(repository.pending()[0].id)
    write_skill(upstream / "skills", "review")
    assert bring(upstream)["review"] == "imported"


def test_every_spelling_has_a_valid_name_of_its_own():
    spellings = [
        "daily-新闻",
        "daily-天气",
        "daily",
        "周报",
        "résumé",
        "resume",
        "C++",
        "C#",
        "x" * 65,
        "x" * 66,
    ]
    names = list(map(skill_name_for, spellings))
    assert all(map(is_name, names))
    assert len(set(names)) == len(spellings)
    assert [skill_name_for(unicodedata.normalize("NFD", it)) for it in spellings] == names
    assert list(map(skill_name_for, ("a_b.c", "My Skill", "daily-新闻"))) == [
        "a_b.c",
        "my-skill",
        "daily-43cf2477",
    ]


def test_names_in_any_script_come_in_apart_and_are_picked_by_their_own_spelling(bring, tmp_path):
    source = tmp_path / "theirs"
    for name in ("daily-新闻", "daily-天气"):
        write_skill(source, name, files={"SKILL.md": "---\ndescription: Daily.\n---\n" + name})
    write_skill(source, "weekly", files={"SKILL.md": skill_text("周报")})
    news, weather, weekly = map(skill_name_for, ("daily-新闻", "daily-天气", "周报"))

    assert bring(source, only=["daily-新闻", "周报"]) == {news: "imported", weekly: "imported"}
    assert bring(source, only="*") == {news: "unchanged", weather: "imported", weekly: "unchanged"}


def test_a_skill_on_record_under_its_ascii_letters_keeps_following_its_folder(repository, bring, tmp_path):
    source = tmp_path / "theirs"
    files = {"SKILL.md": File(skill_text("daily-新闻").encode())}
    repository._library.run(
        commands.Import(scope="user", name="daily", files=files, source=str(source), mode="approve")
    )
    write_skill(source, "daily-新闻", NEWER)
    write_skill(source, "daily-天气", OTHER)

    assert bring(source) == {"daily": "imported", skill_name_for("daily-天气"): "imported"}
    assert text_of(repository, "daily") == skill_text("daily-新闻", NEWER)


def test_no_option_is_ignored(repository, bring, upstream):
    with pytest.raises(TypeError, match="aprove"):
        import_skills(repository, upstream, aprove=True)
    write_skill(upstream / "skills", "review")
    bring(upstream)
    shutil.rmtree(upstream / "skills/review")
    bring(upstream, reason="Ticket 7.")
    (entry,) = repository.trail.entries(Selection(event="archived"))
    assert entry.reason == f"It is gone from {upstream}. Ticket 7."
