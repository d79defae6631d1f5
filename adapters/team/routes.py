"""The table of the routes that answer at once.

docs/reference/server-api.md says what each takes and answers.
"""

from __future__ import annotations

from base64 import b64encode
from collections.abc import AsyncIterator, Callable, Iterable
from itertools import islice, starmap
from typing import Annotated, Any, Literal, NamedTuple

import orjson
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, StrictBool, StrictInt
from starlette.responses import StreamingResponse

from skilltrail.adapters.team.access import SAFE_HEADERS, ApiCall, BatchName
from skilltrail.adapters.team.spool import in_turn
from skilltrail.adapters.wire import (
    MAX_USAGE_EVENTS,
    encode_refusal,
)
from skilltrail.domain.actors import Permission, Role
from skilltrail.domain.clock import timestamp
from skilltrail.domain.commands import Moment
from skilltrail.domain.events import Frozen
from skilltrail.domain.integrity import BEFORE_ANY_ROW
from skilltrail.domain.scopes import USER, SkillKey
from skilltrail.domain.text.diff import unified
from skilltrail.domain.tree import File
from skilltrail.types import SkillView

MAX_ENTRIES = 1_000


class Endpoint(NamedTuple):
    """A route, and the permission that it takes."""

    method: str
    path: str
    permission: Permission
    # Returns a value for JSON, or an ASGI application. Unless it is async, it runs in a thread.
    handle: Callable[[ApiCall], object]
    # Another permission that will do.
    or_else: Permission | None = None


class NewToken(Frozen):
    """A token to issue. Without `days`, it never expires."""

    actor: str
    role: Role
    days: StrictInt | None = None
    channel: str | None = None


class NewWebhook(Frozen):
    """A webhook to add. Its `events` are globs."""

    url: str
    slack: StrictBool = False
    events: list[str] = []


class UsageBatch(Frozen):
    """Usage events, under a name that makes it safe to send them again."""

    batch: BatchName
    events: Annotated[list[Any], Field(max_length=MAX_USAGE_EVENTS)]


class UseCountQuery(Frozen):
    """Which uses to count, and by what."""

    by: Literal["revision", "day", "run"] = "revision"
    names: Annotated[tuple[str, ...], Field(max_length=MAX_ENTRIES)] = ()
    agents: Annotated[tuple[str, ...], Field(max_length=MAX_ENTRIES)] = ()
    digest: str | None = None
    run_id: str | None = None
    since: str | None = None
    until: str | None = None


class Prune(Frozen):
    """The time before which usage events are removed."""

    before: Moment


class RewrittenEvent(BaseModel):
    """What takes the place of the usage event at a position."""

    model_config = ConfigDict(extra="allow")

    position: Annotated[PositiveInt, Field(lt=2**63)]
    type: str
    timestamp: str
    agent: str


class Rewrite(Frozen):
    """Usage events to replace, as part of a purge."""

    events: list[RewrittenEvent]


def _me(call: ApiCall) -> object:
    actor = call.repository.actor
    return {"actor": actor.name, "role": actor.role, "token": actor.token, "channel": actor.channel}


def _skills(call: ApiCall) -> object:
    skills = call.repository.hosting.skills(call.text("scope") or USER, call.text("channel"))
    return {"skills": list(map(_listed, skills))}


def _skill(call: ApiCall) -> object:
    key = SkillKey(call.text("scope") or USER, call.request.path_params["name"])
    view, files = call.repository.hosting.read(key, call.text("channel"))
    return {**_listed(view), "files": {path: _shown(file) for path, file in files.items()}}


def _proposals(call: ApiCall) -> object:
    return {"proposals": [proposal.as_dict() for proposal in call.repository.pending(call.text("name"))]}


def _proposal(call: ApiCall) -> object:
    preview = call.repository.preview(call.request.path_params["id"])
    return {**preview.proposal.as_dict(), "diff": unified(preview.before, preview.after)}


def _thread(call: ApiCall) -> object:
    return {"entries": [entry.as_dict() for entry in call.repository.thread(call.request.path_params["id"])]}


def _review(call: ApiCall) -> object:
    repository = call.repository
    proposal = repository.preview(call.request.path_params["id"], shown=False).proposal
    state = repository.review_state(proposal).as_dict()
    refusal = repository.approval_refusal(proposal.id)
    return {"id": proposal.id, "digest": proposal.digest, **state, "approval_refusal": refusal}


def _checks(call: ApiCall) -> object:
    repository = call.repository
    checked = [it for it in repository.thread(call.request.path_params["id"]) if it.event == "checked"]
    results = [
        {**result._asdict(), "digest": entry.digest, "report": repository.check_report(result)}
        for entry in checked
        for result in repository.checks(entry.key, str(entry.digest))
        if result.position == entry.position
    ]
    return {"checks": results}


def _proposed_files(call: ApiCall) -> object:
    proposal = call.repository.preview(call.request.path_params["id"], shown=False).proposal
    files = {path: _shown(file) for path, file in call.repository.proposed_files(proposal).items()}
    return {"id": proposal.id, "digest": proposal.digest, "files": files}


def _interdiff(call: ApiCall) -> object:
    found = call.repository.interdiff(call.request.path_params["id"])
    return found.as_dict() if found else {"changes": [], "diff": ""}


def _log(call: ApiCall) -> object:
    filters = {name: call.text(name) for name in ("name", "scope", "id", "actor", "event", "since", "until")}
    after, limit = _paging(call)
    return {"entries": [entry.as_dict() for entry in call.repository.hosting.log(after, limit, **filters)]}


def _policy(call: ApiCall) -> object:
    return call.repository.policy().model_dump()


def _records(call: ApiCall) -> object:
    """By default also any that someone has put before the first."""
    rows = call.repository.hosting.rows(call.number("after", BEFORE_ANY_ROW))
    return _lines(((*row[:-1], b64encode(row[-1]).decode()) for row in rows), 500)


def _blobs(call: ApiCall) -> object:
    stored = call.repository.hosting.blobs()
    # Unlike a generator, this keeps no blob while its client is waited for.
    return _lines(starmap(lambda digest, content: (digest, b64encode(content).decode()), stored), 16)


def _blob(call: ApiCall) -> object:
    return {"content": b64encode(call.repository.hosting.blob(call.request.path_params["digest"])).decode()}


def _deliver_usage(call: ApiCall) -> object:
    batch = call.parsed(UsageBatch)
    errors = call.repository.hosting.usage.deliver(batch.batch, batch.events)
    refused = [{"index": index, **encode_refusal(error)[1]} for index, error in errors.items()]
    return {"accepted": len(batch.events) - len(refused), "refused": refused}


def _find_usage(call: ApiCall) -> object:
    filters = call.text("containing") or "", call.text("since"), call.text("until")
    return call.repository.hosting.usage.find(*filters, *_paging(call))._asdict()


def _count_uses(call: ApiCall) -> object:
    return call.repository.hosting.usage.count(**dict(call.parsed(UseCountQuery)))._asdict()


def _usage_gaps(call: ApiCall) -> object:
    return {"gaps": call.repository.hosting.usage.gaps()}


def _holdings(call: ApiCall) -> object:
    return {"reports": call.repository.hosting.usage.reports()}


def _usage_position(call: ApiCall) -> object:
    return {"position": call.repository.hosting.usage.position()}


def _usage_totals(call: ApiCall) -> object:
    key = SkillKey(call.text("scope") or USER, name) if (name := call.text("name")) else None
    return {"totals": [each._asdict() for each in call.repository.hosting.usage.totals(key)]}


def _usage_key(call: ApiCall) -> object:
    return {"key": call.repository.hosting.usage.hash_key().hex()}


def _usage_state(call: ApiCall) -> object:
    position, key, totals = call.repository.hosting.usage.state()
    return {"position": position, "key": key.hex(), "totals": [each._asdict() for each in totals]}


def _prune_usage(call: ApiCall) -> object:
    return {"pruned": call.repository.hosting.usage.prune(timestamp(call.parsed(Prune).before))}


def _rewrite_usage(call: ApiCall) -> object:
    events = call.parsed(Rewrite).events
    call.repository.hosting.usage.rewrite({event.position: event.model_dump() for event in events})
    return {"rewritten": len(events)}


def _tokens(call: ApiCall) -> object:
    return {"tokens": [token.as_dict() for token in call.repository.tokens.list()]}


def _issue_token(call: ApiCall) -> object:
    wanted = call.parsed(NewToken)
    token, secret = call.repository.tokens.issue(
        wanted.actor, wanted.role, days=wanted.days, channel=wanted.channel
    )
    return {**token.as_dict(), "secret": secret}


def _token_issuer(call: ApiCall) -> object:
    return {"issuer": call.repository.tokens.issuer(call.request.path_params["id"])}


def _revoke_token(call: ApiCall) -> object:
    return call.repository.tokens.revoke(call.request.path_params["id"]).as_dict()


def _webhooks(call: ApiCall) -> object:
    return {"webhooks": [webhook.as_dict() for webhook in call.repository.notifications.list()]}


def _add_webhook(call: ApiCall) -> object:
    wanted = call.parsed(NewWebhook)
    webhook, secret = call.repository.notifications.add(wanted.url, slack=wanted.slack, events=wanted.events)
    return {**webhook.as_dict(), "secret": secret}


def _remove_webhook(call: ApiCall) -> object:
    return call.repository.notifications.remove(call.request.path_params["id"]).as_dict()


def _test_webhook(call: ApiCall) -> object:
    return call.repository.notifications.test(call.request.path_params["id"]).as_dict()


def _large(handle: Callable[[ApiCall], object]) -> Callable[[ApiCall], object]:
    """For a route whose answer holds whole files."""

    async def handle_in_turn(call: ApiCall) -> object:
        return await in_turn(handle, call)

    return handle_in_turn


ENDPOINTS = (
    Endpoint("GET", "/v1/me", "read", _me),
    Endpoint("GET", "/v1/skills", "read", _skills),
    Endpoint("GET", "/v1/skills/{name}", "read", _large(_skill)),
    Endpoint("GET", "/v1/proposals", "read", _proposals),
    Endpoint("GET", "/v1/proposals/{id}", "read", _proposal),
    Endpoint("GET", "/v1/proposals/{id}/thread", "read", _thread),
    Endpoint("GET", "/v1/proposals/{id}/review", "read", _review),
    Endpoint("GET", "/v1/proposals/{id}/checks", "read", _checks),
    Endpoint("GET", "/v1/proposals/{id}/files", "read", _large(_proposed_files)),
    Endpoint("GET", "/v1/proposals/{id}/interdiff", "read", _interdiff),
    Endpoint("GET", "/v1/log", "read", _log),
    Endpoint("GET", "/v1/policy", "read", _policy),
    Endpoint("GET", "/v1/records", "read", _records),
    Endpoint("GET", "/v1/blobs", "review", _blobs),
    Endpoint("GET", "/v1/blobs/{digest}", "review", _large(_blob)),
    Endpoint("POST", "/v1/usage", "read", _deliver_usage),
    Endpoint("GET", "/v1/usage", "read", _find_usage),
    Endpoint("POST", "/v1/usage/count", "read", _count_uses),
    Endpoint("GET", "/v1/usage/holdings", "decide", _holdings),
    Endpoint("GET", "/v1/usage/gaps", "read", _usage_gaps),
    Endpoint("GET", "/v1/usage/position", "read", _usage_position),
    Endpoint("GET", "/v1/usage/totals", "read", _usage_totals),
    Endpoint("GET", "/v1/usage/key", "propose", _usage_key),
    Endpoint("GET", "/v1/usage/state", "decide", _usage_state),
    Endpoint("POST", "/v1/usage/prune", "administer", _prune_usage),
    Endpoint("POST", "/v1/usage/rewrite", "administer", _rewrite_usage),
    Endpoint("GET", "/v1/tokens", "administer", _tokens),
    Endpoint("POST", "/v1/tokens", "administer", _issue_token),
    Endpoint("GET", "/v1/tokens/{id}/issuer", "read", _token_issuer),
    Endpoint("DELETE", "/v1/tokens/{id}", "administer", _revoke_token),
    Endpoint("GET", "/v1/webhooks", "administer", _webhooks),
    Endpoint("POST", "/v1/webhooks", "administer", _add_webhook),
    Endpoint("DELETE", "/v1/webhooks/{id}", "administer", _remove_webhook),
    Endpoint("POST", "/v1/webhooks/{id}/test", "administer", _test_webhook),
)


def _paging(call: ApiCall) -> tuple[int, int]:
    return call.number("after", 0), call.number("limit", MAX_ENTRIES, MAX_ENTRIES)


def _lines(values: Iterable[object], at_once: int) -> StreamingResponse:
    remaining = iter(values)

    def next_chunk() -> bytes:
        return b"".join(
            orjson.dumps(it, option=orjson.OPT_APPEND_NEWLINE) for it in islice(remaining, at_once)
        )

    async def chunks() -> AsyncIterator[bytes]:
        while chunk := await in_turn(next_chunk):
            yield chunk
            del chunk
        yield b"null\n"

    return StreamingResponse(chunks(), headers=SAFE_HEADERS, media_type="application/x-ndjson")


def _listed(view: SkillView) -> dict[str, Any]:
    return {
        "name": view.name,
        "scope": view.scope,
        "description": view.description,
        "revision": view.revision,
        "digest": view.tree,
    }


def _shown(file: File) -> dict[str, Any]:
    try:
        return {"text": file.content.decode(), "executable": file.executable}
    except UnicodeDecodeError:
        return {"base64": b64encode(file.content).decode(), "executable": file.executable}
