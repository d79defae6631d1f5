"""Printing an eval's report."""

from collections.abc import Sequence

from skilltrail.adapters.cli.output import one_line, say, say_notice, say_table
from skilltrail.domain.evals.report import CaseResult, CaseSide, EvalReport, SideSummary, percent

_COLOURS = {"better": "green", "worse": "red", "unclear": "yellow"}


def say_report(report: EvalReport) -> None:
    """The cases, both sides' totals, what broke and why, and last the verdict."""
    labels = report.baseline.label.upper(), report.proposed.label.upper()
    for title, cases in (("CASE", report.cases), ("ADDED CASE", report.added)):
        if cases:
            say_table((title, *labels, "", "PROMPT"), map(_case_row, cases))
            say()
    if report.rounds:
        headings = "SIDE", "SCORE", "FINISHED", "SECONDS A RUN", "TOKENS A RUN"
        say_table(headings, map(_side_row, report.sides))
        say()
    _say_broken(report.cases)
    for note in report.notes:
        say_notice(note)
    say(report.headline, colour=_COLOURS[report.verdict] if report.passed else "red", bold=True)
    if report.proposal:
        outcome = "passed" if report.passed else "failed"
        say(f"The check 'evals' {outcome} on {report.proposal} ({report.name}).")
    else:
        say(
            f"That is {report.proposed.label} against no skill; to evaluate a change, give its proposal's id."
        )


def _case_row(case: CaseResult) -> tuple[str, ...]:
    return (
        case.id,
        _score(case.baseline),
        _score(case.proposed),
        "broke" * case.broke,
        one_line(case.prompt, 50),
    )


def _score(side: CaseSide) -> str:
    failed = side.scores.count(None)
    return percent(side.mean) + f" ({failed} failed)" * bool(failed)


def _side_row(side: SideSummary) -> tuple[str, ...]:
    return (
        side.label,
        percent(side.score),
        f"{side.finished} of {side.finished + side.failed}",
        "unknown" if side.seconds is None else f"{side.seconds:.1f}",
        "unknown" if side.tokens is None else f"{side.tokens:,.0f}",
    )


def _say_broken(cases: Sequence[CaseResult]) -> None:
    for case in cases:
        run = case.proposed.run
        causes = [f"{it.assertion} ({it.evidence})" for it in run.grades if not it.passed]
        if case.broke and (cause := run.error or next(iter(causes), None)):
            say(f"Case {case.id} now fails: {one_line(cause, 200)}")
