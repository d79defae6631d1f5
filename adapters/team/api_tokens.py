"""The routes that manage tokens."""

from __future__ import annotations

from pydantic import StrictInt

from skilltrail.adapters.team.access import ApiCall
from skilltrail.domain.actors import Role
from skilltrail.domain.events import Frozen
from skilltrail.service.team.tokens import Tokens


class _NewToken(Frozen):
    actor: str
    role: Role
    days: StrictInt | None = None


def issue(call: ApiCall) -> object:
    wanted = call.parsed(_NewToken)
    token, secret = Tokens(call.repository).issue(wanted.actor, wanted.role, days=wanted.days)
    return {**token.as_dict(), "secret": secret}


def listing(call: ApiCall) -> object:
    return {"tokens": [token.as_dict() for token in Tokens(call.repository).list()]}


def revoke(call: ApiCall) -> object:
    return Tokens(call.repository).revoke(call.request.path_params["id"]).as_dict()
