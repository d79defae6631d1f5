from __future__ import annotations

from pathlib import Path

import click

from skilltrail.adapters.cli.candidates import say_candidates
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_json
from skilltrail.adapters.learning.log_files import observe_logs
from skilltrail.domain.actors import agent_named
from skilltrail.domain.text.display import counted


@click.command("observe")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--agent", metavar="NAME", help="Whose runs they are. [the actor if an agent, or default]")
@click.option("--record-prompts", is_flag=True, help="Keep the start of each prompt, as the run's task.")
@json_option
@pass_app
def command(
    app: App, files: tuple[Path, ...], agent: str | None, record_prompts: bool, as_json: bool
) -> None:
    """Read an agent's runs from OpenAI, Anthropic or Claude Code logs.

    A run that was read before is not counted again. If any file is bad, nothing is recorded.
    """
    repository = app.repository
    own = repository.actor.name if repository.actor.is_agent else "default"
    actor = agent_named(own if agent is None else agent)
    observed, known = observe_logs(repository, actor, files, record_prompts=record_prompts)
    candidates = repository.learning.candidates(actor)
    if as_json:
        shown = [candidate.as_dict() for candidate in candidates]
        say_json({"agent": actor.name, "observed": observed, "known": known, "candidates": shown})
        return
    say(
        f"Observed {counted(observed, 'new run')} of {actor.name}"
        + (f" ({known:,} known)." if known else ".")
    )
    if candidates:
        say_candidates(candidates)
