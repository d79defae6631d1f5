"""What the commands that serve the review page have in common."""

import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial

import click

from skilltrail.adapters.cli.context import App
from skilltrail.adapters.cli.output import say
from skilltrail.adapters.extras import needs_extra
from skilltrail.adapters.loopback import LOOPBACK
from skilltrail.adapters.settings import MEMORY

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8747


def port_option(default: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The --port option, with its default."""
    ports = click.IntRange(0, 65_535)
    return click.option(
        "--port", type=ports, default=default, metavar="N", help=f"0 is any free port. [{default}]"
    )


def serve(
    app: App,
    port: int,
    host: str = DEFAULT_HOST,
    public_url: str | None = None,
    *,
    oidc: Mapping[str, str] | None = None,
    proxies: Sequence[str] = (),
    logged: bool = False,
) -> None:
    """Serves the page until Ctrl-C or SIGTERM, and then returns, so that the caller can tidy up.

    `oidc` has the variables that name an identity provider. With `logged`, standard error is a JSON log.
    """
    with needs_extra("web"):
        from skilltrail.adapters.team.request_log import json_log
        from skilltrail.adapters.web.oidc_settings import read_oidc_settings
        from skilltrail.adapters.web.server import WebServer

    reopen = None if app.settings.store == MEMORY else partial(app.open, approved_only=True, as_found=True)
    provider, log = read_oidc_settings(oidc or {}), json_log() if logged else nullcontext()
    with suppress(KeyboardInterrupt), log, app.open(approved_only=True) as repository:
        server = WebServer(
            repository, host, port, public_url=public_url, reopen=reopen, oidc=provider, proxies=proxies
        )
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        warm_up = server.state.warm_up
        warm_up.start()
        warm_up.wait(3)
        if warm_up.running:
            say("Indexing the library; the next start will be quicker.", err=not logged)
            warm_up.wait()
        if public_url:
            say(f"Serving {server.link} from {server.address}")
            through = f"through {provider.issuer}, or " if provider else ""
            say(f"Sign in {through}with a token from `skilltrail token`. Ctrl-C stops the server.")
        else:
            say(f"Review at {server.link}", bold=True)
            say(f"The link signs you in as {repository.actor.name}, until Ctrl-C stops the server.")
        if host not in LOOPBACK and not server.link.startswith("https:"):
            say(
                "Tokens cross the network unencrypted; put a TLS proxy in front.",
                colour="yellow",
                err=not logged,
            )
        page = server.link if public_url else server.address
        with repository.notifications.delivering(page, is_public=bool(public_url)):
            server.run()
