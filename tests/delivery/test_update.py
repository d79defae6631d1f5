"""Following a source: `outdated`, `update`, and what an import remembers for them."""

import shutil

import pytest

from skilltrail import SkillRepository
from skilltrail.domain import commands
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.tree import File
from skilltrail.projections.entries import Selection
from skilltrail.service.upkeep.purge_plans import Leak
from tests.delivery.test_git import git, origin, pytestmark  # noqa: F401
from tests.support import BODY, files_holding, made_up_token, skill_text, write_skill
from tests.systems import remove_repository
from tests.team.places import place_of

NEWER = BODY.replace("team", "owner")
REVIEW = "# Review\n\nRead the diff.\nRun the tests.\nAsk one question.\nSay thanks.\n"


def save(folder, subject="Change"):
    git(folder, "add", "-A")
    git(folder, "-c", "user.name=Ada", "-c", "user.email=ada@example.com", "commit", "-m", subject)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def hub(request):
    """`acme/skills`, with `deploy` and `review`."""
    folder = request.getfixturevalue("origin")
    write_skill(folder / "skills", "review", REVIEW, description="Review a change.")
    save(folder)
    return folder


def change(hub, body=NEWER, name="deploy", subject="Tell the owner"):
    write_skill(hub / "skills", name, body)
    return save(hub, subject)


def rename(hub, old="deploy", new="ship", body=NEWER):
    shutil.rmtree(hub / "skills" / old)
    return change(hub, body, new, f"Rename {old}")


def update(repository, *names, **options):
    reports = repository.update(names, **{"approve": True} | options)
    return {it.name: it.status for report in reports for it in report.results}


def outdated(repository):
    return {row.name: row.status for row in repository.outdated()}


def text_of(repository, name):
    return repository.files(name)["SKILL.md"].content.decode()


def live(repository):
    return {skill.name for skill in repository.active()}


def merged(name):
    return skill_text(name, NEWER.replace("30", "60"))


def test_the_selection_is_remembered_until_all_are_asked_for(cli, repository, hub):
    cli("import", "acme/skills", "--skill", "deploy", "--approve")
    change(hub)
    assert update(repository) == {"deploy": "imported"}
    assert "1 other skill left out" in cli("import", "acme/skills", "--approve").err
    assert live(repository) == {"deploy"}

    cli("import", "acme/skills", "--all", "--approve")
    change(hub, "Page someone.\n", "alert")
    assert outdated(repository) == {"alert": "new"}
    assert update(repository) == {"alert": "imported", "deploy": "unchanged", "review": "unchanged"}


def test_each_skill_follows_the_version_that_was_asked_for(repository, hub):
    git(hub, "branch", "stable")
    repository.import_skills("acme/skills", approve=True)
    repository.import_skills("acme/skills#stable", only=["deploy"], approve=True)
    change(hub)
    change(hub, REVIEW + "Leave.\n", "review")
    assert update(repository) == {"deploy": "unchanged", "review": "imported"}

    git(hub, "branch", "--force", "stable")
    assert [(it.name, it.ref) for it in repository.outdated()] == [("deploy", "stable")]


def test_outdated_changes_nothing_and_update_takes_only_what_is_named(cli, repository, hub):
    repository.import_skills("acme/skills", approve=True)
    change(hub)
    shutil.rmtree(hub / "skills/review")
    save(hub)
    position = repository.trail.position()

    rows = {it["name"]: (it["source"], it["status"]) for it in cli("outdated", "--json").json}

    source = "https://github.com/acme/skills"
    assert rows == {"deploy": (source, "changed"), "review": (source, "removed")}
    assert repository.trail.position() == position
    assert [it["status"] for it in cli("update", "deploy", "--json").json] == ["pending"]
    assert outdated(repository) == {"deploy": "pending", "review": "removed"}
    assert update(repository) == {"deploy": "imported", "review": "archived"}
    position = repository.trail.position()
    assert (update(repository), repository.trail.position()) == ({"deploy": "unchanged"}, position)


def test_a_skill_that_follows_no_source_is_refused_by_name(repository):
    repository.create("own", BODY, approve=True)
    with pytest.raises(NotFoundError, match="follows no source"):
        repository.update(["own"])


def test_what_was_deleted_here_does_not_come_back(repository, hub):
    repository.import_skills("acme/skills", approve=True)
    repository.delete("deploy", hard=True, approve=True)
    change(hub)
    assert update(repository) == {"review": "unchanged"}


@pytest.mark.parametrize("command", ["outdated", "update"])
def test_a_source_that_cannot_be_reached_gets_one_sentence_and_stops_no_other(cli, hub, tmp_path, command):
    cli("import", "acme/skills", "--approve")
    cli("import", write_skill(tmp_path / "other", "notes"), "--approve")
    write_skill(tmp_path / "other", "notes", NEWER)
    remove_repository(hub)

    ran = cli(command)

    (sentence,) = ran.err.splitlines()
    assert (ran.status, "could not fetch https://github.com/acme/skills" in sentence) == (1, True)
    assert "notes" in ran.out


def as_the_last_release_did(repository, address, commit):
    files = {"SKILL.md": File(skill_text("deploy").encode())}
    fields = {"files": files, "source": address, "source_version": commit, "mode": "approve"}
    repository._library.run(commands.Import(name="deploy", **fields))


@pytest.mark.parametrize("address", ["https://github.com/acme/skills", "{url}", "{url}/skills", "{path}"])
def test_a_skill_with_nothing_remembered_is_updated_without_its_neighbours(repository, hub, address):
    commit = None if address == "{path}" else git(hub, "rev-parse", "HEAD")
    address = address.format(url=hub.as_uri().removesuffix(".git"), path=hub)
    as_the_last_release_did(repository, address, commit)
    for body in (NEWER, BODY):
        change(hub, body)
        assert update(repository) == {"deploy": "imported"}
        assert text_of(repository, "deploy") == skill_text("deploy", body)


def test_such_a_skill_from_another_branch_waits_for_a_person(repository, hub):
    change(hub)
    git(hub, "switch", "-c", "beta", "HEAD~")
    as_the_last_release_did(repository, "https://github.com/acme/skills", change(hub, REVIEW, "other"))
    git(hub, "switch", "main")
    assert update(repository) == update(repository) == {"deploy": "pending"}


@pytest.mark.parametrize("happening", ["changed", "new", "removed", "renamed"])
def test_what_was_rejected_stays_away_until_the_source_changes_that_skill(cli, repository, hub, happening):
    repository.import_skills("acme/skills", approve=True)
    name = {"new": "alert", "renamed": "ship"}.get(happening, "deploy")
    if happening == "removed":
        git(hub, "rm", "-r", "skills/deploy")
        save(hub)
    elif happening == "renamed":
        rename(hub)
    else:
        change(hub, name=name)
    update(repository, approve=False)
    (proposal,) = repository.pending()
    repository.reject(proposal.id)
    change(hub, REVIEW + "Leave.\n", "review")

    for command in (["update"], ["import", "acme/skills"]):
        assert cli(*command, "--approve").status == 0
        assert (live(repository), text_of(repository, "deploy")) == (
            {"deploy", "review"},
            skill_text("deploy"),
        )
        assert (repository.pending(), outdated(repository)) == ([], {})

    change(hub, NEWER + "Rest.\n", name)
    assert update(repository)[name] == ("imported" if happening in ("removed", "renamed") else "pending")


@pytest.mark.parametrize("command", [["update"], ["import", "acme/skills"]])
@pytest.mark.parametrize("refusal", ["rejected", "purged while pending", "purged once live"])
def test_the_version_after_a_refused_one_waits_for_a_person(cli, repository, hub, refusal, command):
    repository.import_skills("acme/skills", approve=True)
    change(hub, BODY + "LEAKEDTEXT\n")
    update(repository, approve=refusal == "purged once live")
    if refusal == "rejected":
        repository.reject("deploy")
    else:
        if refusal == "purged once live":
            repository.edit("deploy", BODY, approve=True)
        repository.purge(Leak("LEAKEDTEXT"))

    for body in (NEWER, NEWER, "First.\n" + NEWER):
        write_skill(hub / "skills", "review", REVIEW + str(repository.trail.position()))
        change(hub, body + "LEAKEDTEXT\n")
        assert "an earlier version" in cli(*command, "--approve").err
        assert [it.name for it in repository.pending()] == ["deploy"]
        assert "LEAKEDTEXT" not in text_of(repository, "deploy")

    change(hub, BODY + "Rest.\n")
    update(repository)
    repository.amend("deploy", {"SKILL.md": skill_text("deploy", BODY + "Rest.\n").encode()}, approve=True)
    change(hub)
    assert update(repository)["deploy"] == "imported"


def test_a_rename_does_not_bring_in_what_was_rejected(repository, hub):
    repository.import_skills("acme/skills", approve=True)
    change(hub)
    update(repository, approve=False)
    repository.reject("deploy")
    rename(hub)
    update(repository)
    assert [it.name for it in repository.pending()] == ["ship"]
    assert text_of(repository, "ship") == skill_text("ship")


@pytest.mark.parametrize("is_purged", [False, True])
def test_an_import_brings_back_a_deleted_skill_only_by_name(cli, repository, hub, is_purged):
    repository.import_skills("acme/skills", approve=True)
    if is_purged:
        repository.purge("deploy")
    else:
        repository.delete("deploy", hard=True, approve=True)
    change(hub)

    assert "it was deleted here" in cli("import", "acme/skills", "--approve").err
    assert (live(repository), repository.pending()) == ({"review"}, [])
    cli("import", "acme/skills", "--skill", "deploy", "--approve")
    assert "deploy" in live(repository) | {it.name for it in repository.pending()}


def test_an_update_leaves_alone_the_project_that_a_skill_was_moved_from(cli, hub, tmp_path, monkeypatch):
    for project in ("first", "second"):
        (tmp_path / project / ".skilltrail").mkdir(parents=True)
        monkeypatch.chdir(tmp_path / project)
        cli("init")
    monkeypatch.chdir(tmp_path / "first")
    with SkillRepository() as first:
        first.import_skills("acme/skills", approve=True)
        first.move("deploy", "user/deploy", approve=True)
        position = first.trail.position()
    change(hub)
    change(hub, "Page someone.\n", "alert")

    monkeypatch.chdir(tmp_path / "second")
    with SkillRepository() as second:
        assert update(second) == {"deploy": "imported"}
        assert {it.scope for it in second.trail.stream(Selection(after=position))} == {"user"}
    monkeypatch.chdir(tmp_path / "first")
    with SkillRepository() as first:
        assert update(first)["alert"] == "imported"


@pytest.mark.parametrize("command", ["outdated", "update"])
def test_a_name_that_a_skill_has_left_says_where_it_went(cli, repository, hub, command):
    repository.import_skills("acme/skills", approve=True)
    repository.move("deploy", "user/mine", approve=True)
    assert "was moved to 'user/mine'" in cli(command, "deploy").err


@pytest.mark.parametrize("source", ["acme/skills", "{path}"])
def test_a_forgotten_source_is_passed_over_until_it_is_imported_again(cli, repository, hub, tmp_path, source):
    source = source.format(path=hub)
    cli("import", source, "--approve")
    hub.rename(tmp_path / "away")
    assert cli("update").status == cli("update", "--forget", "acme/other").status == 1

    assert cli("update", "--forget", source, "--json").json["skills"] == ["deploy", "review"]

    assert (cli("update").status, outdated(repository), live(repository)) == (0, {}, {"deploy", "review"})
    (tmp_path / "away").rename(hub)
    cli("import", source, "--approve")
    change(hub)
    assert outdated(repository) == {"deploy": "changed"}


@pytest.mark.parametrize("command", [["update"], ["update", "--approve"]])
def test_a_conflict_points_to_review_and_never_to_rejecting(cli, repository, hub, command):
    cli("import", "acme/skills", "--approve")
    cli("patch", "deploy", "team", "channel", "--approve")
    change(hub)
    ran = cli(*command)
    assert "skilltrail review" in ran.out + ran.err
    assert "reject" not in (ran.out + ran.err).lower()


def test_a_rejection_can_be_taken_back(repository, hub):
    repository.import_skills("acme/skills", only=["deploy"], approve=True)
    change(hub)
    update(repository, approve=False)
    repository.reject("deploy")
    assert update(repository) == {"deploy": "rejected"}
    assert update(repository, include_rejected=True) == {"deploy": "imported"}


@pytest.mark.parametrize("source", ["acme/skills", "{path}"])
def test_a_reviewer_sees_the_subjects_of_the_skills_commits(cli, repository, hub, source):
    repository.import_skills(source.format(path=hub), approve=True)
    change(hub)
    change(hub, REVIEW + "Leave.\n", "review", "Not about it")
    change(hub, NEWER + "Rest.\n", subject=f"Rest \x1b[2J {made_up_token()}")
    update(repository, "deploy", approve=False, reason="Monthly.")

    shown = cli("diff", "deploy").out

    assert ": Monthly.\n  | Upstream commits:\n  | - Rest " in shown
    assert "\n  | - Tell the owner\n" in shown
    assert not any(text in shown for text in ("Not about it", "\x1b", made_up_token()))


@pytest.mark.parametrize(
    ("source", "only"), [("acme/skills", []), ("acme/skills", ["deploy"]), ("acme/skills/skills/deploy", [])]
)
def test_local_changes_follow_a_rename(repository, hub, source, only):
    repository.import_skills(source, only=only, approve=True)
    others = live(repository) - {"deploy"}
    repository.patch("deploy", "30", "60", approve=True)
    rename(hub)
    assert outdated(repository) == {"deploy": "renamed"}

    update(repository)

    assert (live(repository) - others, text_of(repository, "ship")) == ({"ship"}, merged("ship"))
    change(hub, NEWER + "Rest.\n", "ship")
    assert update(repository, "ship") == {"ship": "imported"}
    assert (text_of(repository, "ship"), outdated(repository)) == (merged("ship") + "Rest.\n", {})


def test_a_second_rename_is_followed_before_the_first_one_s_update(repository, hub):
    repository.import_skills("acme/skills", only=["deploy"], approve=True)
    repository.patch("deploy", "30", "60", approve=True)
    rename(hub)
    update(repository, approve=False)
    repository.approve("deploy")
    rename(hub, "ship", "send")
    update(repository)
    assert (live(repository), text_of(repository, "send")) == ({"send"}, merged("send"))


def test_a_rename_to_a_name_that_is_taken_here_changes_neither_skill(repository, hub):
    repository.import_skills("acme/skills", only=["deploy"], approve=True)
    repository.create("ship", REVIEW, approve=True)
    rename(hub)
    assert (update(repository), repository.pending()) == ({"deploy": "failed"}, [])
    repository.move("deploy", "theirs", approve=True)
    assert update(repository) == {"theirs": "imported"}
    assert REVIEW in text_of(repository, "ship")


def test_a_rename_is_followed_by_an_import_of_the_old_name_too(repository, hub):
    repository.import_skills("acme/skills", only=["deploy"], approve=True)
    repository.patch("deploy", "30", "60", approve=True)
    rename(hub)
    repository.import_skills("acme/skills", only=["deploy"], approve=True)
    assert (live(repository), text_of(repository, "ship")) == ({"ship"}, merged("ship"))


def test_a_rename_that_no_commit_records_waits_for_a_person(repository, hub):
    remove_repository(hub / ".git")
    repository.import_skills(hub, only=["deploy"], approve=True)
    repository.patch("deploy", "30", "60", approve=True)
    shutil.rmtree(hub / "skills/deploy")
    write_skill(hub / "skills", "ship", NEWER)

    assert update(repository) == update(repository) == {"deploy": "pending"}
    (proposal,) = repository.pending()
    assert proposal.destination == "user/ship"
    repository.approve(proposal.id)
    assert (update(repository), text_of(repository, "ship")) == ({"ship": "imported"}, merged("ship"))


def test_a_neighbour_that_was_always_there_is_no_new_name(repository, tmp_path):
    folder = write_skill(tmp_path / "theirs", "deploy")
    write_skill(folder.parent, "alike")
    repository.import_skills(folder.parent, only=["deploy"], approve=True)
    shutil.rmtree(folder)
    assert update(repository) == {"deploy": "archived"}


def test_a_skill_that_was_moved_here_keeps_its_name_and_its_source(repository, hub):
    repository.import_skills("acme/skills", approve=True)
    repository.patch("deploy", "30", "60", approve=True)
    repository.move("deploy", "ours", approve=True)
    assert outdated(repository) == {}
    change(hub)
    assert update(repository) == {"ours": "imported", "review": "unchanged"}
    rename(hub, body=NEWER + "Rest.\n")
    update(repository)
    repository.import_skills("acme/skills", approve=True)
    assert (live(repository), text_of(repository, "ours")) == ({"ours", "review"}, merged("ours") + "Rest.\n")
    assert repository.pending() == []


def test_another_skill_of_the_source_never_takes_the_name_that_one_was_moved_to(repository, hub):
    repository.import_skills("acme/skills", approve=True)
    repository.move("deploy", "ours", approve=True)
    change(hub, REVIEW, "ours")
    repository.import_skills("acme/skills", approve=True)
    update(repository)
    assert (text_of(repository, "ours"), repository.pending()) == (skill_text("ours"), [])


def test_a_skill_that_left_its_project_follows_the_version_asked_for_there(cli, hub, tmp_path, monkeypatch):
    git(hub, "branch", "stable")
    cli("init")
    cli("import", "acme/skills#stable", "--skill", "deploy", "--approve")
    assert cli("move", "deploy", "user/deploy", "--approve").status == 0
    change(hub)
    monkeypatch.chdir(tmp_path / "user")
    assert cli("outdated", "--json").json == []
    git(hub, "branch", "--force", "stable")
    cli("update", "--approve")
    with SkillRepository() as repository:
        assert text_of(repository, "user/deploy") == skill_text("deploy", NEWER)


def test_a_folder_inside_the_project_stays_the_source_when_the_project_moves(cli, tmp_path, monkeypatch):
    cli("init")
    write_skill("vendor", "deploy")
    cli("import", "vendor", "--approve")
    cli("patch", "deploy", "30", "60", "--approve")
    monkeypatch.chdir(tmp_path)  # Windows moves no folder that a process is in.
    monkeypatch.chdir(shutil.move(tmp_path / "work", tmp_path / "elsewhere"))
    for command, body in ((["import", "vendor"], NEWER), (["update"], NEWER + "Rest.\n")):
        write_skill("vendor", "deploy", body)
        assert [it["status"] for it in cli(*command, "--approve", "--json").json] == ["imported"]
    with SkillRepository() as repository:
        assert text_of(repository, "deploy") == merged("deploy") + "Rest.\n"
        assert {it.details["source"] for it in repository.history(event="imported")} == {"./vendor"}


@pytest.mark.parametrize("known_from", ["git", "a folder", "the last release"])
def test_another_skill_of_the_name_in_another_folder_is_no_move(repository, hub, known_from):
    if known_from == "the last release":
        as_the_last_release_did(repository, "https://github.com/acme/skills", git(hub, "rev-parse", "HEAD"))
    else:
        repository.import_skills("acme/skills" if known_from == "git" else hub, approve=True)
    shutil.rmtree(hub / "skills/deploy")
    write_skill(hub / "b", "deploy", BODY.replace("Build the image", "Wipe the disk"))
    if known_from != "a folder":
        save(hub)
    assert update(repository)["deploy"] == update(repository)["deploy"] == "pending"
    assert text_of(repository, "deploy") == skill_text("deploy")


def test_a_folder_that_git_saw_moved_goes_on(repository, hub):
    repository.import_skills("acme/skills", approve=True)
    git(hub, "mv", "skills", "b")
    save(hub)
    write_skill(hub / "b", "deploy", NEWER)
    save(hub)
    assert update(repository)["deploy"] == "imported"


def test_a_checkout_on_an_older_branch_takes_nothing_back_unasked(repository, hub):
    git(hub, "branch", "older")
    change(hub)
    change(hub, "Page someone.\n", "alert")
    repository.import_skills(hub, approve=True)
    git(hub, "switch", "older")
    expected = {"deploy": "pending", "alert": "pending", "review": "unchanged"}
    assert update(repository) == update(repository) == expected


def test_a_folder_that_was_imported_and_then_pinned_is_no_source_any_more(cli, repository):
    cli("init")
    for name in ("deploy", "review"):
        write_skill(".claude/skills", name)
    cli("import", ".claude/skills", "--approve")
    assert cli("sync", "--to", ".claude/skills", "--pin").status == 0
    for old, new in (("30", "60"), ("60", "90")):
        assert cli("sync", "--update").status == 0
        cli("patch", "deploy", old, new, "--approve")
    assert {it["status"] for it in cli("import", ".claude/skills", "--json").json} == {"unchanged"}
    shutil.rmtree(".claude/skills/review")
    write_skill(".claude/skills", "stray", REVIEW)

    assert (outdated(repository), update(repository)) == ({}, {})
    assert live(repository) == {"deploy", "review"}


def test_a_source_that_was_emptied_archives_nothing(repository, tmp_path):
    folder = write_skill(tmp_path / "theirs", "deploy")
    repository.import_skills(folder.parent, approve=True)
    shutil.rmtree(folder)
    assert (update(repository), live(repository)) == ({"deploy": "unreachable"}, {"deploy"})


def test_a_password_in_the_address_is_not_remembered(repository, hub, home):
    git(
        hub, "config", "--global", f"url.{hub.as_uri()}.insteadOf", "https://ada:hunter2x@example.com/ops.git"
    )
    repository.import_skills("https://ada:hunter2x@example.com/ops.git", approve=True)
    assert files_holding(home, "hunter2x") == []
    assert len([*repository.history(event="sources_tracked")]) == 1


def test_a_teammate_updates_through_a_server(hub, home):
    with place_of("server", home) as server:
        server.open("user:ada").import_skills("acme/skills", only=["deploy"])
        bob, bot = server.open("user:bob", "bobs"), server.open("agent:bot", "bots")
        bob.approve("deploy")
        change(hub)
        assert outdated(bob) == outdated(bot) == {"deploy": "changed"}
        assert update(bot, approve=False) == {"deploy": "pending"}
        assert update(bob) == {"deploy": "imported"}
