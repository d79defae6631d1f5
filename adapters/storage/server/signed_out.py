"""This machine's copy of a server's store while the token is refused or missing, as in an outage."""

from typing import NoReturn

from skilltrail.adapters.storage.server.store import ServerStore
from skilltrail.adapters.storage.server.transport import Transport
from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import UnreachableError
from skilltrail.domain.tokens import PREFIX, token_digest


class SignedOutTransport(Transport):
    """A server's address. Nothing is ever sent to it."""

    def __init__(self, url: str, token: str) -> None:
        super().__init__(url, PREFIX + "0" * 64, allow_http=True)
        self.token = token

    def _connect(self, timeout: float) -> NoReturn:
        raise UnreachableError(f"{self.name} takes nothing without a good token.")


class SignedOutStore(ServerStore):
    """A replica that asks its server nothing. Uses wait in the outbox for another token of the same actor."""

    def __init__(self, transport: SignedOutTransport, folder: str, agent: str) -> None:
        self._agent = agent
        super().__init__(transport, folder, as_found=True)

    def refresh(self) -> None:
        """There is no news to be had."""

    def _identify(self, bearer: Actor | None) -> Actor:
        """For an unknown token: the only actor that this home has had a token of, or else the agent."""
        rows = self.database.rows("SELECT * FROM bearers")
        known = {digest: Actor(name, True, *rest) for digest, name, *rest in rows}
        if own := known.get(token_digest(self.transport.token)):
            return own
        actors = {it.name: it for it in known.values()}
        name = min(actors) if len(actors) == 1 else self._agent
        return actors.get(name) or Actor(name, True, "agent")
