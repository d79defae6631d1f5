"""Commands that say who is served a skill."""

from typing import Any

import click

from skilltrail.adapters.cli.changes import change_command, outcome_as_dict
from skilltrail.adapters.cli.completion import name_argument, skill_names, suspended_names
from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.delivery import short_path
from skilltrail.adapters.cli.output import label_of, say, say_json, say_notice, say_table
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository


@click.command("promote")
@click.argument("name", metavar="NAME[@REV]", shell_complete=skill_names)
@click.option("--to", metavar="CHANNEL", required=True, help="The channel, such as production.")
@change_command
def promote_command(repository: SkillRepository, name: str, to: str, **options: Any) -> Outcome:
    """Propose that a channel serve a revision, by default the latest."""
    known = sorted({channel for release in repository.releases() for channel in release.channels})
    outcome = repository.promote(name, to, **options)
    if known and to not in known:
        say_notice(f"{to} is a new channel; the others are {', '.join(known)}.")
    return outcome


@click.command("channels")
@click.argument("name", required=False, shell_complete=skill_names)
@json_option
@pass_app
def channels_command(app: App, name: str | None, as_json: bool) -> None:
    """Show the revision that each channel serves."""
    releases = app.repository.releases(name)
    if as_json:
        say_json([release._asdict() for release in releases])
        return
    channels, shared = (
        sorted({it for release in releases for it in release.channels}),
        app.repository.shared_names(),
    )
    if not channels:
        say(f"Nothing is promoted; start with `skilltrail promote {name or 'NAME'} --to production`.")
        return
    rows = (
        (
            (f"{it.scope}/{it.name}" if it.name in shared else it.name) + " (suspended)" * it.suspended,
            it.latest,
            *(it.channels.get(channel, "-") for channel in channels),
        )
        for it in releases
    )
    say_table(("SKILL", "LATEST", *channels), rows)


@click.command("suspend")
@name_argument
@reason_option
@json_option
@pass_app
def suspend_command(app: App, name: str, reason: str | None, as_json: bool) -> None:
    """Stop serving a skill at once, in every channel."""
    repository = app.repository
    outcome = repository.suspend(name, reason=reason)
    copies = repository.unreached_copies(str(outcome.key))
    if as_json:
        unreached = [copy._asdict() for copy in copies]
        say_json(outcome_as_dict(outcome, repository) | {"unreached": unreached})
        return
    done = "Suspended {}" if outcome.status == "applied" else "{} is suspended already"
    name = label_of(outcome.key, repository.actor.name, repository.shared_names())
    say(f"{done.format(name)}. To serve it again: `skilltrail resume {name}`.")
    for kind, place, advice in copies:
        say(f"Not reached ({kind}): {short_path(place)}: {advice}.", colour="yellow")


@click.command("resume")
@click.argument("name", shell_complete=suspended_names)
@change_command
def resume_command(repository: SkillRepository, name: str, **options: Any) -> Outcome:
    """Propose serving a suspended skill again."""
    return repository.resume(name, **options)
