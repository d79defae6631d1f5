"""A text is planted wherever one can be kept, and after a purge no byte of any home or database has it."""

import json
from pathlib import Path

import pytest

from skilltrail import SkillRepository
from skilltrail.domain.leaks import Leak
from tests.delivery.with_git import commit_all, git
from tests.support import BODY, files_holding, write_skill
from tests.team.places import cluster, place_of


def plant_in_a_release(place, word):
    """A revision, its channel's folders, and the indexes that are made from it."""
    ada, bob = place.open("user:ada"), place.open("user:bob")
    cases = json.dumps({"evals": [{"prompt": f"Deploy with {word}.", "assertions": ["It is deployed."]}]})
    for change in (
        lambda: ada.create("deploy", f"{BODY}Use {word}.\n", description=f"Deploy with {word}."),
        lambda: ada.write_file("deploy", "evals/evals.json", cases),
        lambda: ada.promote("deploy", "production", reason=f"Now with {word}."),
        lambda: ada.create("notes", "Take notes."),
    ):
        bob.approve(change().id)
    ada.sync("production", channel="production")
    assert files_holding(place.open("agent:bot", "other", channel="production").served_folder("user"), word)
    assert [skill.name for skill in ada.search(word)] == ["deploy"]
    ada.suspend("notes", reason=f"It had {word}.")


def plant_in_a_review(place, word):
    """What people, checks and evals say of a proposal, and what is worked out for its reviewer."""
    bob, bot = place.open("user:bob"), place.open("agent:bot", "other")
    key = bot.edit("deploy", description="Ship it.", reason=f"Without {word}.").id
    bot.write_file("deploy", f"assets/{word}.txt", "A file.", revises=key)
    preview = bob.preview(key)
    bob.comment(key, f"Why {word}?", path=f"assets/{word}.txt", line=1)
    report = json.dumps({"output": word})
    bob.record_check(key, "smoke", passed=False, digest=preview.proposal.digest, summary=word, report=report)
    bob.evaluate(key, runner=f"echo {word}; echo '{{\"score\": 1}}'", self_graded=True, runs=1)
    bob.request_changes(key, reason=f"Drop {word}.")
    bob.findings(preview), bob.findings_of_each(bob.pending())
    with bot.unread_feedback() as feedback:
        assert word in str(feedback)
    bot.withdraw(key, reason=f"For {word}.")
    bob.reject(bot.patch("deploy", "30", "10").id, reason=f"Ask {word}.")
    repeated = bot.patch("deploy", "30", "10")
    assert word in repeated.note  # A server keeps its answers.
    bot.withdraw(repeated.id)
    # An agent's machine notes which files it has read.
    bob.approve(bot.write_file("deploy", f"references/{word}.md", "Read me.").id)
    bot.files("deploy")
    bob.approve(bot.remove_file("deploy", f"references/{word}.md").id)


def plant_in_an_import(place, word):
    """A source's address, and a commit's subject and author."""
    ada, source = place.open("user:ada"), Path(f"../{word}").resolve()
    git(".", "init", source)
    for body in ("First.", "Second."):
        write_skill(source, "imported", body)
        git(source, "add", "--all")
        git(source, "commit", f"--message=Add {word}", f"--author={word} <ada@example.com>")
    ada.import_skills(source, history=True)
    place.open("user:bob").approve("imported")


def plant_in_the_usage(place, word):
    """A run's id, which the index of uses has too, and the folder that a machine last said it holds."""
    agent = place.manager("agent:bot", "other")
    agent.get_instructions("deploy", run_id=word)
    agent.observe("bot", [{"tool": "read", "input": {"key": word}, "succeeded": True}], task=word)
    agent.close()
    assert [run.run_id for run in place.open("user:ada").runs("deploy")] == [word]
    with SkillRepository(**place.settings("user:bob", "third")) as bob:
        bob.sync(f"{word}-skills", only=["imported"])
    (kept,) = place.open("user:ada").plan_purge(Leak(word)).kept
    assert "Stop syncing that folder" in kept
    with SkillRepository(**place.settings("user:bob", "third")) as bob:
        bob.stop_syncing(f"{word}-skills")


@pytest.mark.parametrize("kind", ["local", "postgres", "server", "server-on-postgres"])
def test_a_purge_leaves_no_byte_of_a_text_anywhere(kind, home, tmp_path):
    word = f"plugh{len(kind)}xyzzq"  # One that an index keeps as it is.
    with place_of(kind, home) as place:
        machines = {"other": "agent:bot", "third": "user:bob", "new": "user:bob"}
        if kind == "local":
            place.settings = lambda actor, _=None: {"home": str(home), "actor": actor}
        for plant in (plant_in_a_release, plant_in_a_review, plant_in_an_import, plant_in_the_usage):
            plant(place, word)
        ada = place.open("user:ada")
        ada.change_policy(lambda policy: policy.with_self_approval(True))
        page = ada.library_search()
        assert page.search(word).total

        assert ada.purge(Leak(word)).kept == []

        for machine, actor in machines.items():  # The last starts from a server's snapshot and index.
            assert place.open(actor, machine).search("deploy")
        assert page.search(word).total == 0
        assert ada.verify().problem is None
        assert "Use (erased)." in Path("production/deploy/SKILL.md").read_text()
        ada.backup("backup.jsonl")
        assert [path for path in files_holding(tmp_path, word) if not path.startswith(word)] == []
        if "postgres" in kind:
            cluster().run("CHECKPOINT")
            assert files_holding(Path(cluster().folder, "data/base"), word) == []


def test_the_plan_names_a_checks_report(repository, cli):
    proposal = repository.create("deploy", BODY)
    for name, report in (("smoke", '"The plover egg."'), ("lint", '"Fine."')):
        repository.record_check(proposal.id, name, passed=True, digest=proposal.digest, report=report)
    Path("leak").write_text("plover egg")
    steps = cli("purge", "--text-file", "leak", "--dry-run", "--json").json["steps"]
    assert steps[1:] == [f"That includes the report of the check 'smoke' on {proposal.id}."]


def test_purging_one_sources_address_leaves_what_was_asked_of_the_others(repository, tmp_path):
    write_skill(tmp_path / "tagged", "deploy")
    commit_all(tmp_path / "tagged")
    git(tmp_path / "tagged", "tag", "v1")
    repository.import_skills(f"{tmp_path / 'tagged'}#v1", approve=True)
    repository.import_skills(write_skill(tmp_path / "plover-egg", "notes").parent, approve=True)
    write_skill(tmp_path / "tagged", "deploy", "Not released.")
    commit_all(tmp_path / "tagged")
    repository.purge(Leak("plover-egg"))
    assert repository.outdated(["deploy"]) == []
