"""Commands for a team."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.output import say, say_json, say_table, short_time
from skilltrail.adapters.cli.server import DEFAULT_HOST, DEFAULT_PORT, port_option, serve
from skilltrail.domain.actors import ROLES, Role, is_agent
from skilltrail.domain.tokens import Token

if TYPE_CHECKING:
    from skilltrail.domain.policy import Policy


@click.command("serve")
@port_option(DEFAULT_PORT)
@click.option("--host", default=DEFAULT_HOST, metavar="ADDRESS", help="Listen here. [127.0.0.1]")
@click.option(
    "--public-url",
    metavar="URL",
    help="The team's address for this server, such as that of a TLS proxy. Only team tokens then sign in.",
)
@pass_app
def serve_command(app: App, port: int, host: str, public_url: str | None) -> None:
    """Serve the review page, and the team's API."""
    serve(app, port, host, public_url)


@click.group("token")
def token_command() -> None:
    """Make, list and revoke the tokens of a team server."""


@token_command.command("create")
@click.argument("actor")
@click.option("--role", type=click.Choice(ROLES), help="[agent for an agent:NAME, else reader]")
@click.option("--days", type=int, metavar="N", help="Expire after this long. [never]")
@json_option
@pass_app
def create(app: App, actor: str, role: Role | None, days: int | None, as_json: bool) -> None:
    """Make a token for ACTOR, such as user:ada or agent:deployer. Only its secret goes to standard output."""
    token, secret = app.repository.tokens.issue(
        actor, role or ("agent" if is_agent(actor) else "reader"), days=days
    )
    if as_json:
        say_json({**token.as_dict(), "secret": secret})
        return
    say(f"Made {token.id} for {token.actor}, as {token.role}. Its secret is shown only now:", err=True)
    say(secret)


@token_command.command("list")
@json_option
@pass_app
def list_(app: App, as_json: bool) -> None:
    """List the tokens, without their secrets."""
    tokens = app.repository.tokens.list()
    if as_json:
        say_json([token.as_dict() for token in tokens])
    elif tokens:
        say_table(("ID", "ACTOR", "ROLE", "STATUS", "MADE", "BY", "EXPIRES"), list(map(_row, tokens)))
    else:
        say("There are no tokens yet; `skilltrail token create user:NAME --role admin` makes the first.")


@token_command.command("revoke")
@click.argument("token_id", metavar="ID")
@json_option
@pass_app
def revoke(app: App, token_id: str, as_json: bool) -> None:
    """Revoke a token. It is refused from its next request on."""
    token = app.repository.tokens.revoke(token_id)
    if as_json:
        say_json(token.as_dict())
    else:
        say(f"Revoked {token.id} of {token.actor}.")


def _row(token: Token) -> tuple[str | None, ...]:
    made, expires = short_time(token.created_at), token.expires_at and short_time(token.expires_at)
    return token.id, token.actor, token.role, token.status, made, token.created_by, expires


# A --json before the subcommand counts too.
_AS_JSON = "skilltrail.policy.json"
_SELF_APPROVAL = {"allow": True, "refuse": False, "default": None}
_SAID = {True: "allowed", False: "refused", None: "refused through a server, else allowed (the default)"}


@click.group("policy", invoke_without_command=True)
@json_option
@click.pass_context
def policy_command(context: click.Context, as_json: bool) -> None:
    """Show or change who may approve what. A PATTERN is a skill's name, or a glob such as 'deploy-*'."""
    context.meta[_AS_JSON] = as_json
    if context.invoked_subcommand is None:
        context.invoke(show, as_json=as_json)


@policy_command.command("show")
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


@policy_command.command("self-approval")
@click.argument("choice", type=click.Choice(list(_SELF_APPROVAL)))
@reason_option
@pass_app
def self_approval(app: App, choice: str, reason: str | None) -> None:
    """Whether people may approve text that they proposed, edited on disk or edited in review."""
    _change(app, lambda policy: policy.with_self_approval(_SELF_APPROVAL[choice]), reason)


@policy_command.command("approvals")
@click.argument("pattern")
@click.argument("count", type=int)
@reason_option
@pass_app
def approvals(app: App, pattern: str, count: int, reason: str | None) -> None:
    """Require COUNT people's approval for the skills that match. 1 removes the rule."""
    _change(app, lambda policy: policy.requiring(pattern, count), reason)


@policy_command.command("lock")
@click.argument("pattern")
@reason_option
@pass_app
def lock(app: App, pattern: str, reason: str | None) -> None:
    """Keep agents from proposing against the skills that match."""
    _change(app, lambda policy: policy.locking(pattern), reason)


@policy_command.command("unlock")
@click.argument("pattern")
@reason_option
@pass_app
def unlock(app: App, pattern: str, reason: str | None) -> None:
    """Remove a lock."""
    _change(app, lambda policy: policy.unlocking(pattern), reason)


def _change(app: App, change: Callable[[Policy], Policy], reason: str | None) -> None:
    app.repository.change_policy(change, reason=reason)
    click.get_current_context().invoke(show, as_json=False)
