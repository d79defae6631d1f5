import json
from pathlib import Path

import pytest

from skilltrail.domain.errors import NotAllowedError
from skilltrail.domain.evals.case_changes import case_changes
from skilltrail.domain.leaks import Leak
from skilltrail.domain.tree import File
from tests.evals.support import BODY, SELF_GRADED, WORDS, add_skill, cases_text, has_ended
from tests.support import made_up_token, skilltrail
from tests.systems import needs_posix_shell
from tests.team.places import SHARED, environment, place_of

BRIEF = ("sh", "-c", 'grep "^Be brief" "$SKILL_DIR/SKILL.md" && grep -c ^Know "$BASE_SKILL_DIR/SKILL.md"')


def test_a_proposal_is_shown_linted_and_exported_as_it_would_land(cli, repository, bot, harmful):
    repository.write_file("words", "references/later.md", "Landed since.", approve=True)
    assert "Be brief." in cli("show", harmful).out
    shown = cli("show", harmful, "references/later.md", "--json").json
    assert (shown["content"], shown["id"], shown["revision"]) == ("Landed since.", harmful, None)
    assert cli("export", harmful, "--to", "out", "--json").json["digest"] == repository.pending()[0].digest
    assert "Be brief." in Path("out/words/SKILL.md").read_text()
    assert Path("out/words/references/later.md").exists()

    assert cli("lint", harmful, "--strict").status == 0
    bot.write_file("words", "evals/evals.json", "[{}]", revises=harmful)
    ran = cli("lint", harmful, "--strict")
    assert (ran.status, "evals/evals.json: Case 1 has no prompt" in ran.out) == (1, True)


def test_a_stale_proposal_is_neither_exported_nor_checked(cli, repository, harmful):
    repository.patch("words", BODY, "Other.\n", approve=True)
    assert "cannot land as it is" in cli("export", harmful, "--to", "out").err
    assert "cannot land as it is" in cli("check", harmful, "--name", "t", "--", "true").err
    assert "as it was proposed" in cli("show", harmful).err
    assert repository.unchecked("t") == []


@needs_posix_shell
def test_a_commands_exit_status_is_the_verdict(cli, repository, harmful):
    assert cli("check", harmful, "--name", "tests", "--", "sh", "-c", "echo 2 failed; exit 4").status == 1
    assert cli("check", harmful, "--name", "tests", "--", *BRIEF).status == 0
    results = [(it.verdict, it.summary) for it in repository.review_state(harmful).checks]
    assert results == [("failed", "2 failed\nIt exited with status 4."), ("passed", "Be brief.\n1")]


@needs_posix_shell
def test_a_check_changes_only_its_copy_and_keeps_no_secret(repository, harmful):
    digest = repository.pending()[0].digest
    done = repository.run_check(
        harmful, "t", ["sh", "-c", f'rm "$SKILL_DIR/SKILL.md"; echo {made_up_token()}']
    )
    assert (done.passed, done.summary, done.digest) == (True, "[REDACTED]", digest)


@needs_posix_shell
def test_a_check_that_hangs_fails_and_is_stopped(repository, harmful):
    done = repository.run_check(harmful, "t", ["sh", "-c", "sleep 60 & echo $! > pid; wait"], timeout=1)
    assert (done.passed, done.summary, has_ended("pid")) == (False, "It was stopped after 1 second.", True)


@pytest.mark.parametrize(
    ("name", "program", "cause"),
    [
        ("evals", "touch", "skilltrail eval"),
        ("Unit Tests", "touch", "A check is named by"),
        ("t", "./no", "./no"),
    ],
)
def test_a_check_that_cannot_be_made_records_nothing(cli, repository, harmful, name, program, cause):
    ran = cli("check", harmful, "--name", name, "--", program, "ran")
    assert (ran.status, cause in ran.err, Path("ran").exists()) == (1, True, False)
    assert repository.review_state(harmful).checks == ()


@pytest.mark.parametrize("kind", SHARED)
def test_an_evals_report_reaches_another_machine_and_a_purge_its_runs(kind, home):
    with place_of(kind, home) as place:
        bot, ada = place.open("agent:bot"), place.open("user:ada")
        ci = place.open("user:ci", None if kind == "local" else "ci")
        add_skill(bot, reviewer=ada)
        proposal = bot.patch("words", BODY, "Be brief.\n").id
        report = ci.evaluate(proposal, **SELF_GRADED)
        assert ada.eval_report(ada.review_state(proposal).checks[-1].position) == report
        assert list(Path(ci.home).rglob("cache/evals/*"))
        ada.reject(proposal)
        ada.purge(Leak("What is charlie?"))
        assert ci.pending() == []
        assert list(Path(ci.home).rglob("cache/evals/*")) == []


@needs_posix_shell
def test_a_ci_job_checks_whatever_waits_and_cannot_approve(home, monkeypatch):
    with place_of("server", home) as server:
        token = server.token("user:ci", "checker")
        bot, ada = server.open("agent:bot"), server.open("user:ada")
        add_skill(bot, reviewer=ada)
        good, bad = (bot.patch("words", "Know:", text).id for text in ("Be brief:", "Be long:"))
        bot.archive("words")
        for name, value in environment(server.settings("user:ci", "ci")).items():
            monkeypatch.setenv(name, value)
        command = (
            "check",
            "--waiting",
            "--name",
            "t",
            "--json",
            "--",
            *BRIEF[:2],
            f"env >> seen; {BRIEF[2]}",
        )
        ran = skilltrail(*command)
        assert ran.err == ""
        assert (ran.status, [(it["id"], it["passed"]) for it in ran.json]) == (
            1,
            [(good, True), (bad, False)],
        )
        assert token not in Path("seen").read_text()
        bot.patch("words", "long", "brief now", revises=bad)
        ran = skilltrail(*command)
        assert (ran.status, [it["id"] for it in ran.json]) == (0, [bad])
        with pytest.raises(NotAllowedError):
            server.open("user:ci", "ci").approve(good)


def test_changing_or_removing_a_case_is_a_finding(repository, bot):
    add_skill(repository)
    eased = cases_text([*WORDS[:-1], "kilo"]).replace("Knows alpha", "Says anything")
    preview = repository.preview(bot.write_file("words", "evals/evals.json", eased).id)
    messages = [it.message for it in repository.findings(preview) if it.kind == "eval-case"]
    assert messages == ["Changes the eval case 'alpha'.", "Removes the eval case 'juliett'."]


def test_adding_a_case_is_no_finding_but_easing_an_input_or_spoiling_the_file_is():
    def files(prompts, data=b"1"):
        cases = json.dumps([{"prompt": prompt} for prompt in prompts]).encode()
        return {"evals/evals.json": File(cases), "evals/files/in.csv": File(data)}

    assert list(case_changes(files("ab"), files("cab"))) == []
    assert [path for _, path in case_changes(files("a"), files("a", b"2"))] == ["evals/files/in.csv"]
    assert "cannot be read. Case 1 has no prompt" in next(case_changes(files("a"), files([""])))[0]
