import asyncio
import json
from pathlib import Path

import pytest

from skilltrail.domain.errors import ConflictError, InvalidInputError, NotAllowedError, NotFoundError
from skilltrail.domain.evals.report import MAX_REPORT_BYTES
from skilltrail.domain.leaks import Leak
from tests.cli.terminal import Terminal
from tests.evals.support import BODY, KNOWING, OPTIONS, SELF_GRADED, WORDS, add_skill, cases_text, python
from tests.support import files_holding, made_up_token
from tests.systems import needs_posix_shell, needs_terminal


def recorded(repository, proposal):
    return repository.eval_report(repository.review_state(proposal).checks[-1].position)


def test_a_harmful_edit_is_worse_after_one_round_and_cannot_land(cli, repository, harmful):
    repository.change_policy(lambda policy: policy.requiring_check("*", "evals"))
    ran = cli("eval", harmful, *OPTIONS, "--json")
    assert "up to 100 runs" in ran.err
    assert (ran.status, ran.json["verdict"], ran.json["runs"], ran.json["broken"]) == (1, "worse", 20, WORDS)
    assert (ran.json["baseline"]["tokens"], ran.json["proposed"]["tokens"]) == (120, 80)
    case = recorded(repository, harmful).cases[0]
    assert (case.baseline.run.answer, case.proposed.run.answer) == ("I know alpha.", "What is alpha?")
    assert repository.review_state(harmful).missing_checks == ("evals",)


def test_a_rewording_is_unclear_and_passes(cli, repository, bot):
    add_skill(repository)
    proposal = bot.patch("words", "Know:", "Remember:").id
    ran = cli("eval", proposal, *OPTIONS, "--runs", 2)
    assert ran.status == 0
    assert "Unclear: 100% to 100% on 10 cases, 2 runs a side." in ran.out
    assert "too few runs to rule out a large fall; use --runs 5." in ran.err
    assert repository.review_state(proposal).evidence == {"evals": "passed"}


def test_a_case_that_broke_is_named_though_the_mean_rose(repository, bot):
    add_skill(repository, "Know: alpha\n")
    report = repository.evaluate(bot.patch("words", ": alpha", ": " + " ".join(WORDS[1:])).id, **SELF_GRADED)
    assert (report.verdict, report.passed, report.broken) == ("better", True, ("alpha",))
    assert "Cases that broke: alpha." in repository.review_state("words").checks[-1].summary


def test_a_name_is_compared_with_no_skill_and_records_nothing(repository, harmful):
    async def inside_an_event_loop():
        return repository.evaluate("words", **SELF_GRADED)

    report = asyncio.run(inside_an_event_loop())
    assert (report.verdict, report.proposal, report.baseline.label) == ("better", None, "no skill")
    assert list(repository.history(event="checked")) == []


def test_a_new_skill_sits_its_own_cases_and_the_report_says_so(repository, bot):
    proposal = bot.create("words", BODY).id
    bot.write_file("words", "evals/evals.json", cases_text(), revises=proposal)
    report = repository.evaluate("words", **SELF_GRADED)
    assert (report.verdict, report.proposal, report.baseline.label) == ("better", proposal, "no skill")
    assert "its author wrote these cases" in report.summary


def test_a_proposal_does_not_set_its_own_exam(repository, bot, harmful):
    bot.write_file("words", "evals/evals.json", cases_text(["brief"]), revises=harmful)
    report = repository.evaluate(harmful, **SELF_GRADED)
    assert (report.verdict, [case.id for case in report.cases]) == ("worse", WORDS)
    assert [(case.id, case.proposed.mean) for case in report.added] == [("brief", 1)]


def test_added_cases_alone_never_make_a_proposal_better(repository, bot):
    repository.create("words", "Nothing.\n", approve=True)
    proposal = bot.patch("words", "Nothing.\n", BODY).id
    bot.write_file("words", "evals/evals.json", cases_text(), revises=proposal)
    report = repository.evaluate(proposal, **SELF_GRADED)
    assert (report.verdict, report.cases, len(report.added)) == ("unclear", (), 10)


def test_a_promotion_is_held_against_what_its_channel_serves(repository, harmful):
    repository.promote("words", "production", approve=True)
    repository.approve(harmful)
    report = repository.evaluate(repository.promote("words", "production").id, **SELF_GRADED)
    assert (report.verdict, report.baseline.label) == ("worse", "revision 2")


def test_runs_are_paid_for_once(repository, bot, harmful, calls):
    assert [repository.evaluate(harmful, **SELF_GRADED).runs for _ in range(2)] == [20, 0]
    other = bot.patch("words", BODY, "Be long.\n").id
    assert (repository.evaluate(other, **SELF_GRADED).runs, calls()) == (10, 30)
    assert repository.evaluate(other, **SELF_GRADED, fresh=True).runs == 20
    assert repository.evaluate(other, runner=f"cd . && {KNOWING}", self_graded=True).runs == 20


@needs_posix_shell
def test_a_changed_script_gets_none_of_the_old_runs_and_a_growing_log_costs_none(repository, harmful):
    def evaluate():
        return repository.evaluate(harmful, runner=f"sh run.sh {Path.cwd()}/log", self_graded=True, runs=1)

    Path("run.sh").write_text(f'echo ran >> "$1"\n{KNOWING}')
    assert [(it.verdict, it.runs) for it in (evaluate(), evaluate())] == [("worse", 20), ("worse", 0)]
    Path("run.sh").write_text("""echo '{"score": 1}'""")
    assert evaluate().verdict == "unclear"


@needs_posix_shell
def test_evaluating_again_does_not_hide_that_a_change_makes_runs_fail(repository, harmful, calls):
    # Of the runs without the words, only every third finishes.
    runner = """grep -q Know "$SKILL_DIR/SKILL.md" ||
    { echo >> "$CALLS"; [ $(($(wc -l < "$CALLS") % 3)) = 0 ]; } && echo '{"score": 1}'"""
    for _ in range(4):
        report = repository.evaluate(harmful, runner=runner, self_graded=True, jobs=1, runs=1)
        assert report.fault.startswith("Clearly more runs fail")


@pytest.mark.parametrize("again", [{"runs": 1}, {"runs": 1, "fresh": True}, {"runs": 1, "jobs": 1}])
def test_a_lower_limit_does_not_turn_a_fall_into_a_pass(repository, bot, again):
    add_skill(repository)
    proposal = bot.patch("words", "alpha bravo charlie ", "").id
    reports = [repository.evaluate(proposal, **SELF_GRADED, **options) for options in ({}, again)]
    assert [(it.verdict, it.rounds) for it in reports] == [("worse", 2)] * 2


def test_a_lower_limit_does_not_clear_a_crash(repository, bot):
    add_skill(repository)
    proposal = bot.patch("words", "alpha ", "").id
    runner = python("""import os
assert input() in open(os.environ["SKILL_DIR"] + "/SKILL.md").read().split()
print('{"score": 1}')""")
    for runs in (5, 2):
        assert not repository.evaluate(proposal, runner=runner, self_graded=True, runs=runs).passed


def test_every_kept_round_counts(repository, bot):
    add_skill(repository)
    proposal = bot.patch("words", "Know", "Learn").id
    reports = [repository.evaluate(proposal, **SELF_GRADED, runs=runs) for runs in (2, 1)]
    assert [(it.rounds, it.runs) for it in reports] == [(2, 40), (2, 0)]


@pytest.mark.parametrize(
    ("cases", "runs", "advice"), [(1, 2, "add 9 cases and use --runs 5."), (4, 5, "large fall; add 6 cases.")]
)
def test_the_advice_leads_to_ten_cases_and_five_runs(repository, bot, cases, runs, advice):
    add_skill(repository, cases=cases_text(WORDS[:cases]))
    proposal = bot.patch("words", "Know", "Learn").id
    assert repository.evaluate(proposal, **SELF_GRADED, runs=runs).summary.endswith(advice)


def test_a_name_with_a_proposal_says_so_before_any_run(cli, harmful):
    first_line = cli("eval", "words", *OPTIONS).err.splitlines()[0]
    assert f"with no skill. For what is proposed, run `skilltrail eval {harmful}`" in first_line


def test_a_malformed_file_in_a_proposal_fails_the_check_with_the_cause(cli, repository, bot):
    add_skill(repository)
    proposal = bot.write_file("words", "evals/evals.json", '{"evals":[').id
    assert [cli("eval", "--waiting", *OPTIONS).status for _ in range(2)] == [1, 0]
    [result] = bot.review_state(proposal).checks
    assert result.verdict == "failed"
    assert result.summary.startswith("Not run: evals/evals.json: Line 1")
    assert recorded(repository, proposal).rounds == 0


def test_a_required_eval_with_no_cases_fails_and_says_the_way_out(cli, repository, bot):
    repository.create("words", BODY, approve=True)
    cli("policy", "require", "*", "evals")
    proposal = bot.patch("words", "Know", "Learn").id
    ran = cli("eval", "--waiting", *OPTIONS)
    assert (ran.status, "add cases to the skill, or narrow that rule" in ran.out) == (1, True)
    assert repository.review_state(proposal).evidence == {"evals": "failed"}
    bot.write_file("words", "evals/evals.json", cases_text(["alpha"]), revises=proposal)
    assert cli("eval", "--waiting", *OPTIONS).status == 0
    assert repository.review_state(proposal).missing_checks == ()


@pytest.mark.parametrize(
    ("options", "cases", "words"),
    [
        ((*OPTIONS, "--model", "test"), {}, "not both"),
        (("--runner", "echo hello", "--self-graded"), {}, "The runner failed: The last line is not JSON"),
        (("--runner", "exit 1", "--self-graded"), {}, "Unclear: no score on 1 case"),
        (OPTIONS, {"files": ["evals/evals.json"]}, "must not see 'evals/evals.json', which holds cases"),
    ],
)
def test_a_message_names_the_true_cause(cli, repository, options, cases, words):
    add_skill(repository, cases=cases_text(["alpha"], **cases))
    ran = cli("eval", "words", *options)
    assert words in ran.out + ran.err


def test_a_change_to_the_cases_alone_runs_each_once(repository, bot):
    add_skill(repository)
    proposal = bot.write_file("words", "evals/evals.json", cases_text([*WORDS, "kilo"])).id
    report = repository.evaluate(proposal, **SELF_GRADED)
    assert (report.verdict, report.passed, report.runs) == ("unclear", True, 11)
    assert report.notes == ("The agent gets the same files on both sides, so they share their runs.",)


def test_an_interrupted_eval_goes_on_where_it_stopped(repository, harmful):
    def interrupt(made, _):
        if made == 7:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        repository.evaluate(harmful, **SELF_GRADED, jobs=1, progress=interrupt)
    assert repository.review_state(harmful).checks == ()
    assert repository.evaluate(harmful, **SELF_GRADED).runs == 13


@needs_terminal
def test_a_terminal_gets_a_progress_bar(harmful):
    terminal = Terminal("eval", harmful, *OPTIONS)
    try:
        for text in ("up to 100 runs", "20/100", "Worse: 100% to 0%"):
            terminal.wait_for(text)
    finally:
        terminal.close()


def test_a_verdict_does_not_carry_over_to_what_was_revised_meanwhile(repository, bot, harmful):
    def revise(made, _):
        if made == 1:
            bot.patch("words", "brief", "short", revises=harmful)

    with pytest.raises(ConflictError, match="run the check again"):
        repository.evaluate(harmful, **SELF_GRADED, progress=revise)
    assert list(repository.history(event="checked")) == []


def test_what_would_be_refused_costs_no_run(repository, bot, harmful, calls):
    with pytest.raises(NotAllowedError):
        bot.evaluate(harmful, **SELF_GRADED)
    for options in ({}, {"runner": KNOWING}, {**SELF_GRADED, "judge": "test"}, {**SELF_GRADED, "runs": 21}):
        with pytest.raises(InvalidInputError):
            repository.evaluate(harmful, **options)
    with pytest.raises(ConflictError, match="out of use"):
        repository.evaluate(bot.archive("words").id, **SELF_GRADED)
    bot.write_file("words", "evals/evals.json", "[{}]", revises=harmful)
    assert "evals/evals.json: Case 1 has no prompt" in repository.evaluate(harmful, **SELF_GRADED).fault
    assert calls() == 0


def test_a_proposal_that_mends_the_cases_can_be_evaluated(repository, bot):
    add_skill(repository, cases="[{")
    proposal = bot.write_file("words", "evals/evals.json", cases_text(["alpha"])).id
    report = repository.evaluate(proposal, **SELF_GRADED, runs=1)
    assert (report.passed, report.runs) == (True, 1)
    assert "The approved cases cannot be read" in report.summary


def test_with_no_case_to_run_it_says_what_would_help(repository):
    add_skill(repository, cases=cases_text(["alpha"], files=["evals/gone.csv"]))
    with pytest.raises(
        NotFoundError, match=r"no input file 'evals/gone\.csv'.*Write some in evals/evals\.json"
    ):
        repository.evaluate("words", **SELF_GRADED)


@needs_posix_shell
def test_output_is_redacted_and_the_report_stays_readable(repository, harmful, home, monkeypatch):
    monkeypatch.setenv("LEAKED", made_up_token())
    runner = f"""printf '%s\\nCookie: a=b\\\\\\\\password="\\n' "$LEAKED"; {KNOWING}"""
    report = repository.evaluate(harmful, runner=runner, self_graded=True)
    assert report.cases[0].proposed.run.answer.startswith("[REDACTED]\n")
    assert recorded(repository, harmful).sides == report.sides
    assert files_holding(home, made_up_token()) == []


@pytest.mark.parametrize("how", ["text", "skill", "hard delete"])
def test_erasing_reaches_the_runs_and_the_report(repository, harmful, home, how):
    repository.evaluate(harmful, **SELF_GRADED)
    repository.reject(harmful)
    assert any("evals" in path for path in files_holding(home, "What is charlie?"))
    if how == "hard delete":
        repository.delete("words", hard=True, approve=True)
    else:
        repository.purge(Leak("What is charlie?") if how == "text" else "words")
    assert files_holding(home, "What is charlie?") == []
    assert repository.verify().ok
    with pytest.raises(NotFoundError, match="purged"):
        repository.eval_report(next(repository.history(event="checked")).position)


def test_long_answers_are_cut_to_fit_the_report(repository, bot):
    add_skill(repository, cases=cases_text([f"w{n}" for n in range(12)]))
    proposal = bot.patch("words", "Know", "Say").id
    runner = python("""print("\\U0001f600" * 9000); print('{"score": 1}')""")
    repository.evaluate(proposal, runner=runner, self_graded=True, runs=1)
    text = repository.check_report(repository.review_state(proposal).checks[-1])
    assert MAX_REPORT_BYTES / 2 < len(text.encode()) <= MAX_REPORT_BYTES
    assert json.loads(text)["cases"][-1]["proposed"]["run"]["answer"].endswith("…")


def test_whatever_waits_is_evaluated_once(cli, repository, bot, harmful):
    caseless = bot.create("other", "Text.").id
    ran = cli("eval", "--waiting", *OPTIONS, "--json")
    assert (ran.status, ran.json[0]["verdict"], ran.json[1]["id"]) == (1, "worse", caseless)
    again = cli("eval", "--waiting", *OPTIONS)
    assert (again.status, "has no cases to run" in again.err, "Worse" in again.out) == (0, True, False)
