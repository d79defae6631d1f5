"""A team server's tokens and webhooks, as its clients reach them."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any, NoReturn

from skilltrail.adapters.storage.server.transport import Transport
from skilltrail.adapters.wire import from_fields
from skilltrail.domain.actors import ROLES, Actor, Role
from skilltrail.domain.errors import NotAllowedError, StoreError
from skilltrail.domain.tokens import Token
from skilltrail.domain.webhooks import SendResult, Webhook


def bearer_of(transport: Transport) -> Actor:
    """Whom the server takes the transport's token for."""
    me = transport.get("/v1/me")
    if not isinstance(me, dict) or not me.keys() >= {"actor", "role"}:
        raise StoreError(f"{transport.name} is not a Skilltrail server; check SKILLTRAIL_STORE.")
    if me["role"] not in ROLES:
        raise StoreError(f"{transport.name} gives this token a role of a later release; upgrade this client.")
    return Actor(me["actor"], True, me["role"], me.get("token"), me.get("channel"))


class ServerTokens:
    """The TokenStore of a team server."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    @property
    def sign_ins(self) -> NoReturn:
        raise NotAllowedError("A server keeps its sign-ins itself; open its page.")

    def identify(self, secret: str) -> Actor | None:
        # The address was allowed when our own transport was made.
        with closing(Transport(self._transport.name, secret, allow_http=True)) as theirs:
            try:
                return bearer_of(theirs)
            except NotAllowedError:
                return None

    def issue(
        self, actor: str, role: Role, days: int | None, channel: str | None, by: Actor
    ) -> tuple[Token, str]:
        wanted = {"actor": actor, "role": role, "days": days} | ({"channel": channel} if channel else {})
        issued = self._transport.send("POST", "/v1/tokens", wanted)
        return _token(issued), issued["secret"]

    def issuer(self, token_id: str) -> str | None:
        issuer: str | None = self._transport.get(f"/v1/tokens/{token_id}/issuer")["issuer"]
        return issuer

    def revoke(self, token_id: str, by: Actor) -> Token:
        return _token(self._transport.send("DELETE", f"/v1/tokens/{token_id}", None))

    def list(self) -> list[Token]:
        return [_token(fields) for fields in self._transport.get("/v1/tokens")["tokens"]]


def _token(fields: dict[str, Any]) -> Token:
    return from_fields(Token, fields)


class ServerWebhooks:
    """The WebhookStore of a team server."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def add(self, url: str, slack: bool, events: Sequence[str], by: Actor) -> tuple[Webhook, str]:
        added = self._transport.send("POST", "/v1/webhooks", {"url": url, "slack": slack, "events": events})
        return _webhook(added), added["secret"]

    def remove(self, webhook_id: str) -> Webhook:
        return _webhook(self._transport.send("DELETE", f"/v1/webhooks/{webhook_id}", None))

    def test(self, webhook_id: str) -> SendResult:
        answer = self._transport.send("POST", f"/v1/webhooks/{webhook_id}/test", None)
        return from_fields(SendResult, answer)

    def delivering(self, page: str, is_public: bool) -> NoReturn:
        raise NotAllowedError("A server sends its notifications itself.")

    def list(self) -> list[Webhook]:
        return [_webhook(fields) for fields in self._transport.get("/v1/webhooks")["webhooks"]]


def _webhook(fields: dict[str, Any]) -> Webhook:
    return from_fields(Webhook, fields)._replace(events=tuple(fields["events"]))
