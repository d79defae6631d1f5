from __future__ import annotations

import click

from skilltrail.adapters.cli.candidates import say_candidates
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_json
from skilltrail.adapters.learning.models import author_for
from skilltrail.domain.actors import agent_named
from skilltrail.domain.defaults import MIN_RUNS
from skilltrail.domain.errors import NotFoundError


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
def command(app: App, agent: str | None, model: str | None, min_runs: int, as_json: bool) -> None:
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
        say(f"No candidates: nothing new recurs in {min_runs} runs or more.")
    else:
        say("No runs were observed yet; read an agent's logs with `skilltrail observe FILE`.")
