"""Commands for a team."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.output import say, say_json, say_notice, say_result, say_table, short_time
from skilltrail.adapters.cli.server import DEFAULT_HOST, DEFAULT_PORT, port_option, serve
from skilltrail.domain.actors import ROLES, Role, actor_named, is_agent
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.tokens import Token
from skilltrail.domain.webhooks import Webhook

if TYPE_CHECKING:
    from skilltrail.domain.policy import Policy


@click.command("serve")
@port_option(DEFAULT_PORT)
@click.option("--host", default=DEFAULT_HOST, metavar="ADDRESS", help="Listen here. [127.0.0.1]")
@click.option(
    "--public-url",
    metavar="URL",
    help="The team's address for this server, such as that of a TLS proxy. No link then signs you in.",
)
@click.option(
    "--trusted-proxy",
    "proxies",
    multiple=True,
    envvar="SKILLTRAIL_TRUSTED_PROXIES",
    metavar="NETWORK",
    help="Believe X-Forwarded-For from here too; it can be repeated. [SKILLTRAIL_TRUSTED_PROXIES]",
)
@click.option(
    "--log/--no-log", default=None, help="Write a JSON log to standard error. [on with --public-url]"
)
@pass_app
def serve_command(
    app: App, port: int, host: str, public_url: str | None, proxies: tuple[str, ...], log: bool | None
) -> None:
    """Serve the review page and the team's API, and send notifications."""
    if public_url == "":
        # An unset variable must not make a service print a link that signs its reader in.
        raise click.BadParameter("it is empty.", param_hint="--public-url")
    logged = bool(public_url) if log is None else log
    serve(app, port, host, public_url, oidc=os.environ, proxies=proxies, logged=logged)


@click.group("token")
def token_command() -> None:
    """Make, list and revoke the tokens of a team server."""


@token_command.command("create")
@click.argument("actor")
@click.option("--role", type=click.Choice(ROLES), help="[agent for an agent:NAME, else reader]")
@click.option("--days", type=int, metavar="N", help="Expire after this long. [never]")
@click.option("--channel", metavar="NAME", help="Serve its bearer this channel, and no other.")
@json_option
@pass_app
def create(
    app: App, actor: str, role: Role | None, days: int | None, channel: str | None, as_json: bool
) -> None:
    """Make a token for ACTOR, such as user:ada or agent:deployer. Only its secret goes to standard output."""
    token, secret = app.repository.tokens.issue(
        actor, role or ("agent" if is_agent(actor) else "reader"), days=days, channel=channel
    )
    if as_json:
        say_json({**token.as_dict(), "secret": secret})
        return
    bound = f" in the channel {token.channel}" if token.channel else ""
    say(f"Made {token.id} for {token.actor}, as {token.role}{bound}. Its secret is shown only now:", err=True)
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
        header = "ID", "ACTOR", "ROLE", "STATUS", "MADE", "BY", "EXPIRES", "CHANNEL"
        say_table(header, list(map(_row, tokens)))
    else:
        say("There are no tokens yet; `skilltrail token create user:NAME --role admin` makes the first.")


@token_command.command("revoke")
@click.argument("token_id", metavar="ID")
@json_option
@pass_app
def revoke(app: App, token_id: str, as_json: bool) -> None:
    """Revoke a token. It is refused from its next request on."""
    votes = app.repository.tokens.votes(token_id)  # First, since the token may be the one in use.
    token = app.repository.tokens.revoke(token_id)
    if as_json:
        say_json({**token.as_dict(), "pending": [vote.id for vote in votes]})
        return
    say(f"Revoked {token.id} of {token.actor}.")
    if votes:
        say("What it did to these waiting proposals stands; if it was stolen, reject them.", colour="yellow")
    for vote in votes:
        say(f"  {vote.id} ({vote.name}): {vote.event.replace('_', ' ')}")


def _row(token: Token) -> tuple[str | None, ...]:
    made, expires = short_time(token.created_at), token.expires_at and short_time(token.expires_at)
    return token.id, token.actor, token.role, token.status, made, token.created_by, expires, token.channel


@click.group("notify")
def notify_command() -> None:
    """Have `serve` send events to a webhook or to Slack."""


@notify_command.command("add")
@click.argument("url")
@click.option("--slack", is_flag=True, help="URL is a Slack incoming webhook.")
@click.option(
    "--event",
    "events",
    multiple=True,
    metavar="GLOB",
    help="Send only such events; it can be repeated. [all, or for Slack those that need a person]",
)
@json_option
@pass_app
def add_webhook(app: App, url: str, slack: bool, events: tuple[str, ...], as_json: bool) -> None:
    """Send the events from now on to URL. Only the secret that signs them goes to standard output."""
    webhook, secret = app.repository.notifications.add(url, slack=slack, events=events)
    if as_json:
        say_json({**webhook.as_dict(), "secret": secret})
        return
    say(f"Added {webhook.id}. While `skilltrail serve` runs, it sends events to {webhook.address}.", err=True)
    if not slack:
        say("The secret that signs them is shown only now:", err=True)
        say(secret)


@notify_command.command("list")
@json_option
@pass_app
def list_webhooks(app: App, as_json: bool) -> None:
    """List the webhooks, and how far behind each is."""
    webhooks = app.repository.notifications.list()
    if as_json:
        say_json([webhook.as_dict() for webhook in webhooks])
    elif webhooks:
        say_table(("ID", "TO", "EVENTS", "STATUS", "BEHIND", "ERROR"), list(map(_webhook_row, webhooks)))
    else:
        say("There are no webhooks yet; `skilltrail notify add URL` adds one.")


@notify_command.command("remove")
@click.argument("webhook_id", metavar="ID")
@json_option
@pass_app
def remove_webhook(app: App, webhook_id: str, as_json: bool) -> None:
    """Stop sending to a webhook, and forget its address and secret."""
    webhook = app.repository.notifications.remove(webhook_id)
    say_result(as_json, webhook.as_dict(), f"Removed {webhook.id}, to {webhook.address}.")


@notify_command.command("test")
@click.argument("webhook_id", metavar="ID")
@json_option
@pass_app
def try_webhook(app: App, webhook_id: str, as_json: bool) -> None:
    """Send a test message now. Exits with 1 unless the receiver takes it."""
    result = app.repository.notifications.test(webhook_id)
    if as_json:
        say_json(result.as_dict())
    if result.error:
        raise click.ClickException(f"The test message to {webhook_id} failed. {result.error}")
    if not as_json:
        say(f"The receiver of {webhook_id} took the test message.")


def _webhook_row(webhook: Webhook) -> tuple[object, ...]:
    to = f"Slack at {webhook.address}" if webhook.slack else webhook.address
    events = " ".join(webhook.events) or ("default" if webhook.slack else "all")
    return webhook.id, to, events, webhook.status, webhook.lag, webhook.error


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
    for shortfall in app.repository.policy_shortfalls():
        say_notice(shortfall)
    if as_json or click.get_current_context().meta[_AS_JSON]:
        say_json(policy.model_dump())
        return
    counts = [f"{count} for {pattern}" for pattern, count in policy.approvals.items()]
    say(f"Approving one's own text: {_SAID[policy.self_approval]}")
    say(f"Approvals needed: {', '.join([*counts, 'else 1' if counts else '1'])}")
    say(f"Locked against agents: {', '.join(policy.locked) or 'nothing'}")
    say(f"Owners, of whom one must approve: {_by_pattern(policy.owners, ' or ') or 'none'}")
    say(f"Checks that must pass: {_by_pattern(policy.checks, ' and ') or 'none'}")


def _by_pattern(rules: Mapping[str, Sequence[str]], joiner: str) -> str:
    return "; ".join(f"{joiner.join(names)} for {pattern}" for pattern, names in rules.items())


@policy_command.command("self-approval")
@click.argument("choice", type=click.Choice(list(_SELF_APPROVAL)))
@reason_option
@json_option
@pass_app
def self_approval(app: App, choice: str, reason: str | None, as_json: bool) -> None:
    """Allow or forbid approving one's own text. That includes edits on disk and in review."""
    _change(app, lambda policy: policy.with_self_approval(_SELF_APPROVAL[choice]), reason, as_json)


@policy_command.command("approvals")
@click.argument("pattern")
@click.argument("count", type=int)
@reason_option
@json_option
@pass_app
def approvals(app: App, pattern: str, count: int, reason: str | None, as_json: bool) -> None:
    """Require COUNT people's approval for the skills that match. 1 removes the rule."""
    _change(app, lambda policy: policy.requiring(pattern, count), reason, as_json)


@policy_command.command("lock")
@click.argument("pattern")
@reason_option
@json_option
@pass_app
def lock(app: App, pattern: str, reason: str | None, as_json: bool) -> None:
    """Keep agents from proposing against the skills that match."""
    _change(app, lambda policy: policy.locking(pattern), reason, as_json)


@policy_command.command("unlock")
@click.argument("pattern")
@reason_option
@json_option
@pass_app
def unlock(app: App, pattern: str, reason: str | None, as_json: bool) -> None:
    """Remove a lock."""
    _change(app, lambda policy: policy.unlocking(pattern), reason, as_json)


@policy_command.command("owners")
@click.argument("pattern")
@click.argument("actors", metavar="ACTOR...", nargs=-1)
@click.option("--remove", is_flag=True, help="Take these owners away, or with no ACTOR all of PATTERN's.")
@reason_option
@json_option
@pass_app
def owners(
    app: App, pattern: str, actors: tuple[str, ...], remove: bool, reason: str | None, as_json: bool
) -> None:
    """Require the approval of one of these people. They replace the pattern's earlier owners."""
    if not (actors or remove):
        raise click.UsageError("Name the owners, such as user:ada, or give --remove.")

    def change(policy: Policy) -> Policy:
        return policy.owned_by(pattern, _remaining_owners(policy, pattern, actors) if remove else actors)

    _change(app, change, reason, as_json)


def _remaining_owners(policy: Policy, pattern: str, actors: Sequence[str]) -> list[str]:
    present = policy.owners.get(pattern, ())
    leaving = {actor_named(actor).name for actor in actors} or set(present)
    if not (present and leaving.issubset(present)):
        raise NotFoundError(f"{pattern[:80]!r} has no such owner; `skilltrail policy` shows the owners.")
    return [name for name in present if name not in leaving]


@policy_command.command("require")
@click.argument("pattern")
@click.argument("check")
@click.option("--remove", is_flag=True, help="No longer require it.")
@reason_option
@json_option
@pass_app
def require(app: App, pattern: str, check: str, remove: bool, reason: str | None, as_json: bool) -> None:
    """Require that CHECK has passed, for the skills that match."""
    _change(app, lambda policy: policy.requiring_check(pattern, check, not remove), reason, as_json)


def _change(app: App, change: Callable[[Policy], Policy], reason: str | None, as_json: bool) -> None:
    app.repository.change_policy(change, reason=reason)
    click.get_current_context().invoke(show, as_json=as_json)
