"""`import --history`: skills arrive with the commits that changed them."""

import shutil
import subprocess

import pytest

from skilltrail import SkillRepository
from skilltrail.adapters.sources import history_import
from skilltrail.domain.errors import NotAllowedError
from tests.delivery.test_git import git
from tests.delivery.test_git_commits import commit, origin
from tests.support import BODY, files_holding, made_up_token, write_skill
from tests.systems import native, remove_repository
from tests.team.places import place_of

__all__ = ["origin"]
pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed.")


def edit(origin, line, name="deploy", subject="Change"):
    with open(origin / "skills" / name / "SKILL.md", "a") as file:
        file.write(f"{line}\n")
    return commit(origin, subject)


def commits_of(repository, name="deploy"):
    return [entry.commit.id for entry in repository.history(name) if entry.commit]


def assert_equals_plain_imports(repository, origin, name, names_then=()):
    for entry in repository.history(name, event="commit_imported"):
        with SkillRepository(store=":memory:") as plain:
            plain.import_skills(f"{origin}#{entry.commit.id}", approve=True)
            (then,) = {skill.name for skill in plain.active()} & {name, *names_then}
            assert repository.files(name, entry.revision) == plain.files(then)


@pytest.fixture
def three(origin):
    return [commit(origin, "Add deploy"), edit(origin, "Second."), edit(origin, "Third.")]


@pytest.mark.parametrize("kind", ["url", "bare", "checkout", "folder", "sha256"])
def test_each_commit_that_changed_a_skill_is_a_revision(repository, origin, kind):
    if kind == "sha256":
        remove_repository(origin / ".git")
        git(origin, "init", "--object-format=sha256")
    first = commit(origin, "Add deploy")
    write_skill(origin / "skills", "other")
    commit(origin)
    second = edit(origin, "Second.", subject="Say more")
    git(origin, "clone", "--bare", ".", "../bare.git")
    sources = {"bare": origin.parent / "bare.git", "checkout": origin, "folder": origin / "skills/deploy"}
    report = repository.import_skills(sources.get(kind, origin.as_uri()), history=True, approve=True)
    assert report.past["deploy"] == ([first, second], [])
    entries = list(repository.history("deploy", event="commit_imported"))
    assert [(it.reason, it.commit.author, it.approved_by) for it in entries] == [
        ("Add deploy", "Ada", ()),
        ("Say more", "Ada", ()),
    ]
    blamed = [line.as_dict()["commit"] for line in repository.blame("deploy")]
    assert (set(blamed[:-1]), blamed[-1]) == ({first}, second)
    assert repository.find("deploy").revision == 2


def test_the_past_follows_renames_and_leaves_a_reused_folder_its_own(repository, origin):
    first = commit(origin)
    git(origin, "mv", "skills/deploy", "skills/ship")
    write_skill(origin / "skills", "ship")
    renamed = commit(origin)
    write_skill(origin / "skills", "deploy", "Another skill.\n")
    reused = commit(origin)
    git(origin, "mv", "skills", "plugins")
    commit(origin)
    repository.import_skills(origin.as_uri(), history=True, approve=True)
    assert (commits_of(repository, "ship"), commits_of(repository)) == ([first, renamed], [reused])
    assert_equals_plain_imports(repository, origin, "ship", ["deploy"])


def test_the_past_reaches_back_to_the_lone_file_that_became_the_skill(repository, origin):
    git(origin, "add", "-A")
    git(origin, "mv", "skills/deploy/SKILL.md", "draft.md")
    first = commit(origin)
    original = (origin / "draft.md").read_bytes()
    git(origin, "mv", "draft.md", "skills/deploy.md")
    (origin / "skills/deploy.md").write_bytes(original + b"Second.\n")
    second = commit(origin)
    git(origin, "mv", "skills/deploy.md", "skills/deploy/SKILL.md")
    commit(origin)
    third = edit(origin, "Third.")
    repository.import_skills(origin, history=True, approve=True)
    assert commits_of(repository) == [first, second, third]
    assert repository.files("deploy", 1) == {"SKILL.md": (original, False)}


def test_a_skill_that_was_deleted_and_is_back_keeps_its_past(repository, origin, three):
    shutil.rmtree(origin / "skills")
    commit(origin)
    write_skill(origin / "skills", "deploy")
    back = commit(origin)
    repository.import_skills(origin, history=True, approve=True)
    assert commits_of(repository) == [*three, back]


@pytest.mark.parametrize("length", [9, 40, None])
def test_the_past_ends_at_the_version_that_is_asked_for(repository, origin, three, length):
    git(origin, "tag", "v2", three[1])
    repository.import_skills(f"{origin.as_uri()}#{three[1][:length] if length else 'v2'}", history=True)
    assert commits_of(repository) == three[:2]


def test_a_merged_branch_is_one_revision(repository, origin):
    first = commit(origin)
    git(origin, "checkout", "-b", "topic")
    edit(origin, "One.")
    edit(origin, "Two.")
    git(origin, "checkout", "main")
    git(origin, "-c", "user.name=Bob", "-c", "user.email=bob@example.com", "merge", "--no-ff", "topic")
    repository.import_skills(origin, history=True, approve=True)
    assert commits_of(repository) == [first, git(origin, "rev-parse", "HEAD")]


def test_links_private_files_nested_skills_and_modes_are_as_in_a_plain_import(repository, origin):
    skill, shared = origin / "skills/deploy", origin / "shared"
    shared.mkdir()
    (shared / "run.sh").write_text("one\n")
    expected = [commit(origin)]
    (skill / "tools").symlink_to("../../shared")
    expected.append(commit(origin))
    (shared / "run.sh").write_text("two\n")
    expected.append(commit(origin))
    (shared / "run.sh").chmod(0o755)
    expected.append(commit(origin))
    (skill / ".env").write_text("A=1\n")
    (skill / "outside").symlink_to("../../../gitconfig")
    write_skill(skill, "inner")
    nested = commit(origin)
    (skill / "tools").unlink()
    (skill / "tools").mkdir()
    (skill / "tools/run.sh").write_text("three\n")
    expected.append(commit(origin))
    shutil.rmtree(skill / "tools")
    (skill / "tools").write_text("A file now.\n")
    expected.append(commit(origin))
    repository.import_skills(origin.as_uri(), history=True, approve=True)
    assert (commits_of(repository), commits_of(repository, "inner")) == (expected, [nested])
    assert_equals_plain_imports(repository, origin, "deploy")


def test_a_commit_with_a_credential_or_past_a_limit_is_skipped_and_named(cli, repository, origin, home):
    first, token = commit(origin), made_up_token()
    leaked = edit(origin, token)
    write_skill(origin / "skills", "deploy", "x\n" * 2**20)
    large = commit(origin)
    write_skill(origin / "skills", "deploy", BODY + "Clean.\n")
    last = commit(origin, f"Remove {token} \x1b[2J")
    ran = cli("import", origin, "--history", "--approve", "--json")
    assert (ran.status, ran.json[0]["commits"], ran.json[0]["skipped_commits"]) == (
        0,
        [first, last],
        [leaked, large],
    )
    assert f"commit {leaked[:12]} is skipped" in ran.err
    assert f"commit {large[:12]} is skipped" in ran.err
    shown = ran.err + cli("log", "deploy").out
    assert (token in shown, "\x1b" in shown, files_holding(home, token)) == (False, False, [])


def test_a_commit_that_cannot_be_unpacked_is_skipped(repository, origin):
    first = commit(origin)
    blob = git(origin, "rev-parse", "HEAD:skills/deploy/SKILL.md")
    git(origin, "update-index", "--add", "--cacheinfo", f"100644,{blob},skills/deploy/{'n' * 300}")
    git(origin, "-c", "user.name=Ada", "-c", "user.email=ada@example.com", "commit", "-m", "Long")
    bad = git(origin, "rev-parse", "HEAD")
    git(origin, "read-tree", first)
    last = edit(origin, "More.")
    assert repository.import_skills(origin, history=True).past["deploy"] == ([first, last], [bad])


def test_a_skill_that_fails_leaves_no_past(repository, origin, three):
    edit(origin, made_up_token())
    assert repository.import_skills(origin, history=True).counts() == {"failed": 1}
    assert list(repository.history(event="commit_imported")) == []


def test_a_source_without_its_whole_past_is_refused(cli, repository, origin, three, tmp_path):
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--depth=2", origin.as_uri(), "shallow")
    git(tmp_path, "clone", "--filter=blob:none", origin.as_uri(), "partial")
    write_skill(tmp_path / "plain", "deploy")
    for source, cause in (
        (tmp_path / "shallow", "git fetch --unshallow"),
        ((tmp_path / "shallow").as_uri(), "git fetch --unshallow"),
        (tmp_path / "partial", "partial clone"),
        (tmp_path / "plain", "no commits in git"),
        (shutil.make_archive(origin / "skills", "zip", tmp_path / "plain"), "no commits in git"),
    ):
        ran = cli("import", source, "--history", "--approve")
        assert (ran.status, cause in ran.err) == (1, True), ran.err
    assert list(repository.history()) == []


def test_a_skill_that_has_a_history_here_is_only_updated(cli, repository, origin):
    commit(origin)
    cli("import", origin, "--approve")
    edit(origin, "More.")
    ran = cli("import", origin, "--history", "--approve")
    assert "'deploy' has a history here already" in ran.err
    assert (commits_of(repository), repository.find("deploy").revision) == ([], 2)


def test_what_is_not_committed_comes_after_the_commits(cli, repository, origin, three):
    write_skill(origin / "skills", "deploy", "Not committed.\n")
    write_skill(origin / "skills", "new")
    ran = cli("import", origin, "--history", "--approve")
    assert native("skills/new: no commit holds it") in ran.err
    assert (commits_of(repository), repository.find("deploy").revision) == (three, 4)


def test_a_dry_run_says_what_the_import_does_and_changes_nothing(cli, repository, origin, three):
    edit(origin, made_up_token())
    git(origin, "checkout", three[-1], "--", ".")
    commit(origin)
    summary = "1 imported, 3 revisions from git, 1 commit skipped."
    assert summary in cli("import", origin, "--history", "--approve", "--dry-run").out
    assert list(repository.history()) == []
    assert summary in cli("import", origin, "--history", "--approve").out


def test_only_the_picked_skills_get_a_past(repository, origin, three):
    write_skill(origin / "skills", "other")
    commit(origin)
    repository.import_skills(origin, only=["other"], history=True)
    assert {entry.name for entry in repository.history(event="commit_imported")} == {"other"}


@pytest.mark.parametrize("approve", [False, True])
def test_a_second_run_adds_nothing(repository, origin, three, approve):
    repository.import_skills(origin.as_uri(), history=True, approve=approve)
    before = list(repository.history())
    report = repository.import_skills(origin.as_uri(), history=True, approve=approve)
    assert (list(repository.history()), report.remarks) == (before, [])


def test_nothing_is_live_until_the_tip_is_approved_and_later_commits_still_join(repository, origin, three):
    repository.import_skills(origin.as_uri(), history=True)
    assert repository.active() == []
    fourth = edit(origin, "Fourth.")
    (result,) = repository.import_skills(origin.as_uri(), history=True).results
    assert (repository.approve(result.id).revision, commits_of(repository)) == (4, [*three, fourth])


def test_the_pasts_of_two_repositories_are_never_joined(repository, origin, three):
    repository.import_skills(origin, history=True)
    remove_repository(origin / ".git")
    git(origin, "init")
    edit(origin, "Elsewhere.")
    (remark,) = repository.import_skills(origin, history=True).remarks
    assert ("has a history here already" in remark.reason, commits_of(repository)) == (True, three)


def test_a_skill_that_someone_is_creating_here_gets_no_past(repository, origin, three):
    repository.create("deploy", "Ours.\n", propose=True)
    (remark,) = repository.import_skills(origin, history=True).remarks
    assert ("has a history here already" in remark.reason, commits_of(repository)) == (True, [])


def test_an_interrupted_run_is_finished_by_the_next(repository, origin, three, monkeypatch):
    batches = history_import._batches

    def interrupted(versions):
        yield next(batches(versions))[:2]
        raise KeyboardInterrupt

    monkeypatch.setattr(history_import, "_batches", interrupted)
    with pytest.raises(KeyboardInterrupt):
        repository.import_skills(origin, history=True, approve=True)
    monkeypatch.setattr(history_import, "_batches", batches)
    assert (commits_of(repository), repository.active()) == (three[:2], [])
    report = repository.import_skills(origin, history=True, approve=True)
    assert (report.past["deploy"].commits, commits_of(repository)) == (three[2:], three)


def test_a_commit_may_have_any_date_and_no_subject_or_author(repository, origin):
    tree = git(origin, "rev-parse", f"{commit(origin)}^{{tree}}")
    text = f"tree {tree}\nauthor  <> 99999999999999 +0000\ncommitter Ada <ada@example.com> 1 +0000\n\n"
    command = ["git", "-C", origin, "hash-object", "-w", "-t", "commit", "--literally", "--stdin"]
    odd = (
        subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout.decode().strip()
    )
    git(origin, "update-ref", "HEAD", odd)
    assert repository.import_skills(origin, history=True).past["deploy"].commits == [odd]


def test_a_team_sees_the_past_and_only_a_reviewer_can_import_it(home, origin, three):
    with place_of("server", home) as place:
        with pytest.raises(NotAllowedError):
            place.open("agent:bot").import_skills(origin.as_uri(), history=True)
        ada = place.open("user:ada")
        assert ada.import_skills(origin.as_uri(), history=True, dry_run=True).past["deploy"].commits == three
        (result,) = ada.import_skills(origin.as_uri(), history=True).results
        bob = place.open("user:bob")
        assert (bob.approve(result.id).revision, commits_of(bob)) == (3, three)
