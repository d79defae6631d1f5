"""Managing tokens through a server, as its admin."""

from __future__ import annotations

from typing import Any

from skilltrail.adapters.storage.server.transport import Transport
from skilltrail.domain.actors import Role
from skilltrail.service.team.tokens import Token, check_token_id


class ServerTokens:
    """The calls of `Tokens`, made over a server's API."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def issue(self, actor: str, role: Role, *, days: int | None = None) -> tuple[Token, str]:
        issued = self._transport.send("POST", "/v1/tokens", {"actor": actor, "role": role, "days": days})
        return _token(issued), issued["secret"]

    def revoke(self, token_id: str) -> Token:
        check_token_id(token_id)
        return _token(self._transport.send("DELETE", f"/v1/tokens/{token_id}", None))

    def list(self) -> list[Token]:
        return [_token(fields) for fields in self._transport.get("/v1/tokens")["tokens"]]


def _token(fields: dict[str, Any]) -> Token:
    return Token._make(fields[name] for name in Token._fields)
