"""Commands of the learning loop."""

from pathlib import Path

import click

from skilltrail.adapters.cli.candidates import say_candidates
from skilltrail.adapters.cli.changes import WAITING_FOR_REVIEW, report
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.output import label_of, say, say_json
from skilltrail.adapters.learning.log_files import observe_logs
from skilltrail.adapters.learning.models import author_for
from skilltrail.domain.actors import agent_named
from skilltrail.domain.defaults import MIN_RUNS, UNUSED_DAYS
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.text.display import counted


@click.command("observe")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--agent", metavar="NAME", help="Whose runs they are. [as the log says, the actor, or default]")
@click.option("--record-prompts", is_flag=True, help="Keep the start of each prompt, as the run's task.")
@json_option
@pass_app
def observe_command(
    app: App, files: tuple[Path, ...], agent: str | None, record_prompts: bool, as_json: bool
) -> None:
    """Read an agent's runs from the logs of a harness or a model's API.

    A run that was read before is not counted again. If any file is bad, nothing is recorded.
    """
    repository = app.repository
    own = repository.actor.name if repository.actor.is_agent else "default"
    actor = agent_named(own if agent is None else agent)
    counts = observe_logs(
        repository, actor, files, record_prompts=record_prompts, agents_in_log=agent is None
    )
    candidates = [candidate for each in counts for candidate in repository.learning.candidates(each)]
    if as_json:
        names = [each.name for each in counts]
        say_json(
            {
                "agent": names[0] if len(names) == 1 else None,
                "agents": names,
                "observed": sum(it.observed for it in counts.values()),
                "known": sum(it.known for it in counts.values()),
                "candidates": [candidate.as_dict() for candidate in candidates],
            }
        )
        return
    for each, (observed, known) in counts.items():
        say(
            f"Observed {counted(observed, 'new run')} of {each.name}"
            + (f" ({known:,} known)." if known else ".")
        )
    if candidates:
        say_candidates(candidates)


@click.command("learn")
@click.argument("agent", required=False)
@click.option("--model", metavar="NAME", help="Have this model draft the candidates. [SKILLTRAIL_MODEL]")
@click.option(
    "--min-runs",
    type=click.IntRange(1),
    default=MIN_RUNS,
    metavar="N",
    help=f"In how many runs a pattern must occur. [{MIN_RUNS}]",
)
@json_option
@pass_app
def learn_command(app: App, agent: str | None, model: str | None, min_runs: int, as_json: bool) -> None:
    """Propose skills from the observed runs of one agent, or of all."""
    learning = app.repository.learning
    observed, actor = learning.observed_agents(), None if agent is None else agent_named(agent)
    if actor and actor.name not in observed:
        others = f"choose from {', '.join(observed)}" if observed else "start with `skilltrail observe FILE`"
        raise NotFoundError(f"No run of {actor.name} was observed; {others}.")
    for each in [actor] if actor else map(agent_named, observed):
        learning.learn(each, author_for(model), min_runs)
    candidates = learning.candidates(actor)
    if as_json:
        say_json([candidate.as_dict() for candidate in candidates])
    elif candidates:
        say_candidates(candidates)
    elif observed:
        say(f"No candidates: nothing new recurs in {min_runs} runs or more, and works in half of them.")
    else:
        say("No runs were observed yet; read an agent's logs with `skilltrail observe FILE`.")


@click.command("curate")
@click.option(
    "--unused-days",
    type=float,
    default=UNUSED_DAYS,
    show_default=True,
    metavar="N",
    help="How long a skill may go unused.",
)
@json_option
@pass_app
def curate_command(app: App, unused_days: float, as_json: bool) -> None:
    """Propose rolling back what does worse, and archiving what goes unused."""
    suggestions = app.repository.learning.curate(unused_days=unused_days)
    if as_json:
        say_json([suggestion.as_dict() for suggestion in suggestions])
        return
    for outcome, reason in suggestions:
        name = label_of(outcome.key, app.repository.actor.name)
        say(f"{outcome.id} is pending: {outcome.action} {name}. {reason}")
    say(WAITING_FOR_REVIEW if suggestions else "There is nothing to propose.")


@click.command("share")
@name_argument
@click.argument("agent")
@reason_option
@json_option
@pass_app
def share_command(app: App, name: str, agent: str, reason: str | None, as_json: bool) -> None:
    """Propose that another agent get a learned skill."""
    outcome = app.repository.learning.share(name, agent_named(agent), reason=reason)
    report(outcome, app.repository, as_json=as_json)
