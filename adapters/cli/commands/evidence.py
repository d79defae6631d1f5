"""Commands that gather evidence on a proposal: checks and evals."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import TYPE_CHECKING, Any

import click

from skilltrail.adapters.cli.completion import proposal_ids
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_error, say_json, say_notice, say_text
from skilltrail.domain.defaults import CHECK_SECONDS, EVAL_JOBS, EVAL_RUNS, EVAL_SECONDS
from skilltrail.domain.errors import NO_ACCESS, SkillError
from skilltrail.domain.evals.exam import NoCasesError
from skilltrail.domain.review import EVALS
from skilltrail.domain.text.display import counted

if TYPE_CHECKING:
    from skilltrail.types import EvalProgress

# Whether a proposal passed, and the result for --json.
_Result = tuple[bool, dict[str, Any]]

_waiting_option = click.option(
    "--waiting", is_flag=True, help="In place of an ID: every proposal that has no result yet."
)
_COUNT = click.IntRange(1)
_SECONDS = click.FloatRange(0, min_open=True)


@click.command("check")
@click.argument("words", metavar="ID -- COMMAND...", nargs=-1, shell_complete=proposal_ids)
@click.option("--name", "check", metavar="NAME", required=True, help="What policy and reviewers call it.")
@_waiting_option
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=_SECONDS,
    default=CHECK_SECONDS,
    help=f"Then it fails. [{CHECK_SECONDS}]",
)
@json_option
@pass_app
def check_command(
    app: App, words: tuple[str, ...], check: str, waiting: bool, timeout: float, as_json: bool
) -> int:
    """Run a command on a proposal, and record whether it passed.

    SKILL_DIR is a copy of the skill as it would land, and BASE_SKILL_DIR one of what it would replace.
    Exit status 0 passes. The command gets none of Skilltrail's credentials, but this is no sandbox.
    """
    if not (command := words if waiting else words[1:]):
        raise click.UsageError("Give an ID or --waiting, and after `--` the command to run.")

    def run(proposal: str) -> _Result:
        done = app.repository.run_check(proposal, check, command, timeout=timeout)
        if not as_json:
            if done.summary:
                say_text(done.summary)
            verdict, colour = ("passed", "green") if done.passed else ("failed", "red")
            say(f"The check '{check}' {verdict} on {done.id} ({done.name}).", colour=colour)
        return done.passed, done._asdict()

    return _run_on(app, None if waiting else words[0], check, run, as_json)


@click.command("eval")
@click.argument("target", metavar="ID_OR_NAME", required=False, shell_complete=proposal_ids)
@click.option("--model", metavar="MODEL", help="The pydantic-ai model to test the skill on.")
@click.option("--runner", metavar="COMMAND", help="Or a shell command that answers the prompt on its input.")
@click.option("--judge", metavar="MODEL", help="The model that grades. [--model, or SKILLTRAIL_MODEL]")
@click.option("--self-graded", is_flag=True, help='The runner\'s last line is like {"score": 0.5}.')
@click.option(
    "--runs", metavar="N", type=_COUNT, default=EVAL_RUNS, help=f"The most for a case and side. [{EVAL_RUNS}]"
)
@click.option(
    "--jobs", "-j", metavar="N", type=_COUNT, default=EVAL_JOBS, help=f"How many at once. [{EVAL_JOBS}]"
)
@click.option(
    "--timeout", metavar="SECONDS", type=_SECONDS, default=EVAL_SECONDS, help=f"For one run. [{EVAL_SECONDS}]"
)
@click.option(
    "--fresh", is_flag=True, help="Make kept runs anew, as after the model behind a runner has changed."
)
@_waiting_option
@json_option
@pass_app
def eval_command(app: App, /, target: str | None, waiting: bool, as_json: bool, **options: Any) -> int:
    """Test whether a change makes a skill better or worse.

    It runs the skill's cases with and without a proposal, and records the check `evals`. A skill's name
    compares that skill with no skill.
    """
    from skilltrail.adapters.cli.evals import say_report  # It loads pydantic, which `--help` can do without.

    if waiting == (target is not None):
        raise click.UsageError("Give one of a proposal's id, a skill's name and --waiting.")

    if target is not None:
        _say_what_waits(app, target)

    def run(target: str) -> _Result:
        with _progress_bar() as progress:
            report = app.repository.evaluate(target, progress=progress, **options)
        if not as_json:
            say_report(report)
        return report.passed, report.model_dump(mode="json")

    return _run_on(app, target, EVALS, run, as_json)


def _say_what_waits(app: App, target: str) -> None:
    """Other commands take a skill's name for its proposal, so this is said before any run is paid for."""
    has_landed = any(skill.revision for skill in app.repository.named(target))
    if has_landed and (waiting := app.repository.pending_ids(target)):
        commands = " or ".join(f"`skilltrail eval {id}`" for id in waiting[:3])
        say_notice(
            f"This compares the approved '{target}' with no skill. For what is proposed, run {commands}."
        )


def _run_on(app: App, target: str | None, check: str, run: Callable[[str], _Result], as_json: bool) -> int:
    """Runs on the target or, with none, on whatever waits for the check. Returns the exit status."""
    with _interrupted_by_sigterm():
        results = list(_each_waiting(app, check, run)) if target is None else [run(target)]
    if as_json:
        say_json([value for _, value in results] if target is None else results[0][1])
    elif not results:
        say(f"No proposal waits for the check '{check}'.")
    return int(not all(passed for passed, _ in results))


def _each_waiting(app: App, check: str, run: Callable[[str], _Result]) -> Iterator[_Result]:
    """One proposal that cannot be checked does not keep the others waiting."""
    repository = app.repository
    waiting = repository.unchecked(check)
    for it in repository.pending():
        if it not in waiting and repository.review_state(it).evidence.get(check) == "failed":
            say_notice(
                f"The check '{check}' failed earlier on {it.id} ({it.name}); give that id to run it again."
            )
    for proposal in waiting:
        try:
            yield run(proposal.id)
        except NO_ACCESS:
            raise
        except NoCasesError as error:
            say_notice(f"Skipped {proposal.id}: {error}")
            yield True, {"id": proposal.id, "skipped": str(error)}
        except SkillError as error:
            say_error(f"{proposal.id}: {error}")
            yield False, {"id": proposal.id, "error": str(error)}


@contextmanager
def _progress_bar() -> Iterator[EvalProgress]:
    with ExitStack() as stack:
        bars: list[Any] = []

        def show(made: int, most: int) -> None:
            if made:
                bars[0].update(1)
                return
            plan = f"Making up to {counted(most, 'run')}, and fewer if the verdict is clear sooner."
            say(plan if most else "Making 0 runs: all were kept from before.", err=True)
            hidden = not (most and sys.stderr.isatty())
            bar = click.progressbar(
                length=most, label="Running", file=sys.stderr, show_pos=True, hidden=hidden
            )
            bars.append(stack.enter_context(bar))

        yield show


@contextmanager
def _interrupted_by_sigterm() -> Iterator[None]:
    """Commands run in groups of their own, which a cancelled CI job would otherwise leave running."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        # The event loop's handler, while there is one, cancels the runs in good order.
        if callable(handler := signal.getsignal(signal.SIGINT)):
            handler(number, frame)

    # A job in the background starts with SIGINT ignored, and the event loop would then set no handler.
    handlers = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: interrupt}
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
