"""Joins an eval to the runner and the judge that a caller names."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict, Unpack

from skilltrail.adapters.evals.command_runner import CommandRunner, SelfGrader
from skilltrail.adapters.event_loop import wait_for
from skilltrail.adapters.extras import needs_extra
from skilltrail.adapters.model_choice import chosen_model
from skilltrail.domain.defaults import EVAL_JOBS, EVAL_RUNS, EVAL_SECONDS
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.evals.report import EvalReport
from skilltrail.service.evals.evaluation import EvalLimits, Evaluation
from skilltrail.service.evals.runs import EvalProgress, Judge, Runner
from skilltrail.service.library import Library

if TYPE_CHECKING:
    from pydantic_ai.models import Model


class EvalOptions(TypedDict, total=False):
    """How an eval is run. Give `model` or `runner`. `judge` is by default `model`, or SKILLTRAIL_MODEL."""

    model: Model | str | None
    runner: str | None
    judge: Model | str | None
    self_graded: bool
    runs: int
    jobs: int
    timeout: float
    fresh: bool
    progress: EvalProgress


def evaluate(library: Library, target: str, **options: Unpack[EvalOptions]) -> EvalReport:
    """Runs an eval of a proposal, or of `NAME[@REV]` against no skill."""
    if unknown := options.keys() - EvalOptions.__optional_keys__:
        raise TypeError(f"An eval has no option {min(unknown)!r}.")
    limits = EvalLimits(
        options.get("runs", EVAL_RUNS), options.get("jobs", EVAL_JOBS), options.get("timeout", EVAL_SECONDS)
    )
    evaluation = Evaluation(library, target, _runner(options), _judge(options), limits)
    return wait_for(
        evaluation.run(options.get("progress", lambda *_: None), fresh=options.get("fresh", False))
    )


def _runner(options: EvalOptions) -> Runner:
    model, command = options.get("model"), (options.get("runner") or "").strip()
    if model and command:
        raise InvalidInputError("An eval tests one agent; give --model or --runner, not both.")
    if not (model or command):
        raise InvalidInputError("An eval needs an agent to test; give one of --model and --runner.")
    if not model:
        return CommandRunner(command)
    with needs_extra("llm"):
        from skilltrail.adapters.evals.model_agents import ModelRunner
    return ModelRunner(model)


def _judge(options: EvalOptions) -> Judge:
    model = options.get("judge") or options.get("model")
    if options.get("self_graded"):
        if model:
            raise InvalidInputError("Only a runner can grade itself; leave out --model and --judge.")
        return SelfGrader()
    if not (model := chosen_model(model)):
        raise InvalidInputError("A runner's answers need a grade; give --judge MODEL, or --self-graded.")
    with needs_extra("llm"):
        from skilltrail.adapters.evals.model_agents import ModelJudge
    return ModelJudge(model)
