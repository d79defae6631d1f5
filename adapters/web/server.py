"""Running the review page and the team server on a port."""

import ipaddress
import secrets
import socket
from collections.abc import Sequence

import uvicorn

from skilltrail.adapters.team.server import TeamApp
from skilltrail.adapters.web.app import review_app
from skilltrail.adapters.web.oidc_settings import OidcSettings
from skilltrail.adapters.web.security import origin_of
from skilltrail.adapters.web.state import AppState, Reopen
from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import InvalidInputError
from skilltrail.repository import SkillRepository

_EVERY_ADDRESS = ("0.0.0.0", "::")


class WebServer:
    """The page and the team's API on a port, 0 for any. It listens from the moment that it is made.

    With a `public_url` only the team's tokens sign in: a printed one would be kept in a service's log,
    and would let its reader past the team's policy. A client's address is taken from X-Forwarded-For
    only if the request comes from this machine or from one of `proxies`.
    """

    def __init__(
        self,
        repository: SkillRepository,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        public_url: str | None = None,
        reopen: Reopen | None = None,
        oidc: OidcSettings | None = None,
        proxies: Sequence[str] = (),
    ) -> None:
        self._owner = repository.actor
        self._tokens = repository.tokens
        self._token = None if public_url else secrets.token_urlsafe(24)
        name = "127.0.0.1" if host in _EVERY_ADDRESS else host
        page = review_app(
            repository, self._identify, public_url=public_url, hosts=[name], reopen=reopen, oidc=oidc
        )
        self.state: AppState = page.state.shared
        # uvicorn's access log would hold the token of the sign-in link.
        config = uvicorn.Config(
            TeamApp(repository, page),
            access_log=False,
            log_config=None,
            log_level="warning",
            forwarded_allow_ips=["127.0.0.1", "::1", *map(_network, proxies)],
            server_header=False,
            timeout_graceful_shutdown=2,
            ws="none",
        )
        self._uvicorn = uvicorn.Server(config)
        self._socket = _listen(host, port)
        authority = f"[{name}]" if ":" in name else name
        self.address = f"http://{authority}:{self._socket.getsockname()[1]}"
        self.link = f"{origin_of(public_url)}/" if public_url else f"{self.address}/?token={self._token}"

    def run(self) -> None:
        """Until `stop`, or a signal."""
        with self._socket:
            self._uvicorn.run([self._socket])

    def stop(self) -> None:
        """Makes `run` return. Any thread may call it."""
        self._uvicorn.should_exit = True

    def _identify(self, token: str) -> Actor | None:
        if self._token and secrets.compare_digest(token.encode(errors="replace"), self._token.encode()):
            return self._owner
        return self._tokens.identify(token)


def _network(text: str) -> str:
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        raise InvalidInputError("A trusted proxy is an address or a network, like 10.0.0.0/8.") from None


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, UnicodeError) as error:
        raise InvalidInputError(
            f"Cannot listen on {host[:80]} port {port} ({error}); choose another --host or --port."
        ) from None
    # Connections inherit this. Without it a page's body can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
