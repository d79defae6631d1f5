"""`skilltrail token`."""

from __future__ import annotations

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_json, say_table, short_time
from skilltrail.domain.actors import ROLES, Role, is_agent
from skilltrail.domain.tokens import Token


@click.group("token")
def command() -> None:
    """Make, list and revoke the tokens of a team server."""


@command.command("create")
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


@command.command("list")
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


@command.command("revoke")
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
