from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.output import say, say_json

if TYPE_CHECKING:
    from skilltrail.domain.policy import Policy

# A --json before the subcommand counts too.
_AS_JSON = "skilltrail.policy.json"
_SELF_APPROVAL = {"allow": True, "refuse": False, "default": None}
_SAID = {True: "allowed", False: "refused", None: "refused through a server, else allowed (the default)"}


@click.group("policy", invoke_without_command=True)
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """Show or change who may approve what. A PATTERN is a skill's name, or a glob such as 'deploy-*'."""
    context.meta[_AS_JSON] = as_json
    if context.invoked_subcommand is None:
        context.invoke(show, as_json=as_json)


@command.command("show")
@json_option
@pass_app
def show(app: App, as_json: bool) -> None:
    """Show the policy in force."""
    policy = app.repository.policy()
    if as_json or click.get_current_context().meta[_AS_JSON]:
        say_json(policy.model_dump())
        return
    counts = [f"{count} for {pattern}" for pattern, count in policy.approvals.items()]
    say(f"Approving one's own text: {_SAID[policy.self_approval]}")
    say(f"Approvals needed: {', '.join([*counts, 'else 1' if counts else '1'])}")
    say(f"Locked against agents: {', '.join(policy.locked) or 'nothing'}")


@command.command("self-approval")
@click.argument("choice", type=click.Choice(list(_SELF_APPROVAL)))
@reason_option
@pass_app
def self_approval(app: App, choice: str, reason: str | None) -> None:
    """Whether people may approve text that they proposed, edited on disk or edited in review."""
    _change(app, lambda policy: policy.with_self_approval(_SELF_APPROVAL[choice]), reason)


@command.command("approvals")
@click.argument("pattern")
@click.argument("count", type=int)
@reason_option
@pass_app
def approvals(app: App, pattern: str, count: int, reason: str | None) -> None:
    """Require COUNT people's approval for the skills that match. 1 removes the rule."""
    _change(app, lambda policy: policy.requiring(pattern, count), reason)


@command.command("lock")
@click.argument("pattern")
@reason_option
@pass_app
def lock(app: App, pattern: str, reason: str | None) -> None:
    """Keep agents from proposing against the skills that match."""
    _change(app, lambda policy: policy.locking(pattern), reason)


@command.command("unlock")
@click.argument("pattern")
@reason_option
@pass_app
def unlock(app: App, pattern: str, reason: str | None) -> None:
    """Remove a lock."""
    _change(app, lambda policy: policy.unlocking(pattern), reason)


def _change(app: App, change: Callable[[Policy], Policy], reason: str | None) -> None:
    app.repository.change_policy(change, reason=reason)
    click.get_current_context().invoke(show, as_json=False)
