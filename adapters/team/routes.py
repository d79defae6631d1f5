"""The routes: a table of those that answer at once, and those that append to the history or wait for it.

docs/server-api.md says what each takes and answers.
"""

from __future__ import annotations

import asyncio
import time
from base64 import b64encode
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from itertools import islice
from typing import Annotated, Any, NamedTuple

import orjson
from anyio.to_thread import run_sync
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, StrictBool, StrictInt
from starlette.responses import StreamingResponse

from skilltrail.adapters.team.access import SAFE_HEADERS, AccessControl, ApiCall
from skilltrail.adapters.wire import (
    MAX_COMMANDS,
    MAX_USAGE_EVENTS,
    encode_error,
    encode_receipt,
    encode_refusal,
)
from skilltrail.domain.actors import Permission, Role, agent_named
from skilltrail.domain.clock import timestamp
from skilltrail.domain.commands import AnyCommand, Command, Moment
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.events import Frozen
from skilltrail.domain.integrity import BEFORE_ANY_ROW
from skilltrail.domain.scopes import USER, SkillKey
from skilltrail.domain.text.diff import unified
from skilltrail.domain.tree import File, digest_of
from skilltrail.types import Follower, Hosting, Page, Receipt, SkillView

MAX_ENTRIES = 1_000
BatchName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{8,64}$")]
MAX_WAIT_SECONDS = 25.0
# How soon a stream shows a usage event, or ends after its token is revoked.
POLL_SECONDS = 0.25
HEARTBEAT_SECONDS = 15.0
_EVENTS_AT_ONCE = 500


class Endpoint(NamedTuple):
    """A route, and the permission that it takes."""

    method: str
    path: str
    permission: Permission
    # Returns a value for JSON, or an ASGI application. Unless it is async, it runs in a thread.
    handle: Callable[[ApiCall], object]


class _NewToken(Frozen):
    actor: str
    role: Role
    days: StrictInt | None = None


class _NewWebhook(Frozen):
    url: str
    slack: StrictBool = False
    events: list[str] = []


class _UsageBatch(Frozen):
    batch: BatchName
    events: Annotated[list[Any], Field(max_length=MAX_USAGE_EVENTS)]


class _Prune(Frozen):
    before: Moment


class _Rewritten(BaseModel):
    model_config = ConfigDict(extra="allow")

    position: Annotated[PositiveInt, Field(lt=2**63)]
    type: str
    timestamp: str
    agent: str


class _Rewrite(Frozen):
    events: list[_Rewritten]


def _me(call: ApiCall) -> object:
    return {"actor": call.repository.actor.name, "role": call.repository.actor.role}


def _skills(call: ApiCall) -> object:
    return {"skills": list(map(_listed, call.repository.hosting.skills(call.text("scope") or USER)))}


def _skill(call: ApiCall) -> object:
    key = SkillKey(call.text("scope") or USER, call.request.path_params["name"])
    view, files = call.repository.hosting.read(key)
    return {**_listed(view), "files": {path: _shown(file) for path, file in files.items()}}


def _proposals(call: ApiCall) -> object:
    return {"proposals": [proposal.as_dict() for proposal in call.repository.pending(call.text("name"))]}


def _proposal(call: ApiCall) -> object:
    preview = call.repository.preview(call.request.path_params["id"])
    return {**preview.proposal.as_dict(), "diff": unified(preview.before, preview.after)}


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
    return _lines(((digest, b64encode(content).decode()) for digest, content in stored), 16)


def _blob(call: ApiCall) -> object:
    return {"content": b64encode(call.repository.hosting.blob(call.request.path_params["digest"])).decode()}


def _deliver_usage(call: ApiCall) -> object:
    batch = call.parsed(_UsageBatch)
    errors = call.repository.hosting.usage.deliver(batch.batch, batch.events)
    refused = [{"index": index, **encode_refusal(error)[1]} for index, error in errors.items()]
    return {"accepted": len(batch.events) - len(refused), "refused": refused}


def _find_usage(call: ApiCall) -> object:
    filters = call.text("containing") or "", call.text("since"), call.text("until")
    return call.repository.hosting.usage.find(*filters, *_paging(call))._asdict()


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
    return {"pruned": call.repository.hosting.usage.prune(timestamp(call.parsed(_Prune).before))}


def _rewrite_usage(call: ApiCall) -> object:
    events = call.parsed(_Rewrite).events
    call.repository.hosting.usage.rewrite({event.position: event.model_dump() for event in events})
    return {"rewritten": len(events)}


def _tokens(call: ApiCall) -> object:
    return {"tokens": [token.as_dict() for token in call.repository.tokens.list()]}


def _issue_token(call: ApiCall) -> object:
    wanted = call.parsed(_NewToken)
    token, secret = call.repository.tokens.issue(wanted.actor, wanted.role, days=wanted.days)
    return {**token.as_dict(), "secret": secret}


def _revoke_token(call: ApiCall) -> object:
    return call.repository.tokens.revoke(call.request.path_params["id"]).as_dict()


def _webhooks(call: ApiCall) -> object:
    return {"webhooks": [webhook.as_dict() for webhook in call.repository.notifications.list()]}


def _add_webhook(call: ApiCall) -> object:
    wanted = call.parsed(_NewWebhook)
    webhook, secret = call.repository.notifications.add(wanted.url, slack=wanted.slack, events=wanted.events)
    return {**webhook.as_dict(), "secret": secret}


def _remove_webhook(call: ApiCall) -> object:
    return call.repository.notifications.remove(call.request.path_params["id"]).as_dict()


def _test_webhook(call: ApiCall) -> object:
    return call.repository.notifications.test(call.request.path_params["id"]).as_dict()


ENDPOINTS = (
    Endpoint("GET", "/v1/me", "read", _me),
    Endpoint("GET", "/v1/skills", "read", _skills),
    Endpoint("GET", "/v1/skills/{name}", "read", _skill),
    Endpoint("GET", "/v1/proposals", "read", _proposals),
    Endpoint("GET", "/v1/proposals/{id}", "read", _proposal),
    Endpoint("GET", "/v1/log", "read", _log),
    Endpoint("GET", "/v1/policy", "read", _policy),
    Endpoint("GET", "/v1/records", "read", _records),
    Endpoint("GET", "/v1/blobs", "review", _blobs),
    Endpoint("GET", "/v1/blobs/{digest}", "review", _blob),
    Endpoint("POST", "/v1/usage", "read", _deliver_usage),
    Endpoint("GET", "/v1/usage", "read", _find_usage),
    Endpoint("GET", "/v1/usage/position", "read", _usage_position),
    Endpoint("GET", "/v1/usage/totals", "read", _usage_totals),
    Endpoint("GET", "/v1/usage/key", "propose", _usage_key),
    Endpoint("GET", "/v1/usage/state", "review", _usage_state),
    Endpoint("POST", "/v1/usage/prune", "administer", _prune_usage),
    Endpoint("POST", "/v1/usage/rewrite", "administer", _rewrite_usage),
    Endpoint("GET", "/v1/tokens", "administer", _tokens),
    Endpoint("POST", "/v1/tokens", "administer", _issue_token),
    Endpoint("DELETE", "/v1/tokens/{id}", "administer", _revoke_token),
    Endpoint("GET", "/v1/webhooks", "administer", _webhooks),
    Endpoint("POST", "/v1/webhooks", "administer", _add_webhook),
    Endpoint("DELETE", "/v1/webhooks/{id}", "administer", _remove_webhook),
    Endpoint("POST", "/v1/webhooks/{id}/test", "administer", _test_webhook),
)


def _paging(call: ApiCall) -> tuple[int, int]:
    return call.number("after", 0), call.number("limit", MAX_ENTRIES, MAX_ENTRIES)


def _lines(values: Iterable[object], at_once: int) -> StreamingResponse:
    def chunks() -> Iterator[bytes]:
        remaining = iter(values)
        while some := list(islice(remaining, at_once)):
            yield b"".join(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE) for value in some)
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


class _CommandBatch(Frozen):
    model_config = Command.model_config

    commands: Annotated[
        list[Annotated[AnyCommand, Field(discriminator="type")]], Field(min_length=1, max_length=MAX_COMMANDS)
    ]
    request_id: BatchName | None = None
    # A person's token is being used by an agent, which gets no more than an agent's rights.
    for_agent: StrictBool = False


class ChangeNotifier:
    """Wakes the requests that wait for the history to grow. One task watches the store for all of them."""

    def __init__(self, hosting: Hosting) -> None:
        self._hosting = hosting
        self._position = 0
        self.is_closed = False
        self._waiting: dict[asyncio.Future[None], int] = {}
        self._watcher: asyncio.Task[None] | None = None

    async def after(self, position: int, seconds: float) -> None:
        """Returns when the history has passed the position or been replaced, or the time is up."""
        woken = asyncio.get_running_loop().create_future()
        self._waiting[woken] = position
        if self._watcher is None or self._watcher.done():
            self._position = -1
            self._watcher = asyncio.create_task(self._watch())
        try:
            self.announce(self._position)
            await asyncio.wait([woken], timeout=seconds)
        finally:
            del self._waiting[woken]

    def announce(self, position: int, replaced: bool = False) -> None:
        """Wakes those that wait for this position, or all if the history was replaced."""
        self._position = position if replaced else max(position, self._position)
        for woken, seen in self._waiting.items():
            if (replaced or seen < self._position) and not woken.done():
                woken.set_result(None)

    async def close(self) -> None:
        """Wakes every request, and stops watching."""
        self.is_closed = True
        if self._watcher:
            self.announce(self._position, replaced=True)
            await self._watcher

    async def _watch(self) -> None:
        while self._waiting:
            try:
                self.announce(*await asyncio.to_thread(self._hosting.wait, self._position, POLL_SECONDS))
            except SkillError:
                await asyncio.sleep(POLL_SECONDS)  # Those who wait meet the error themselves.


class StreamRoutes:
    """The handlers of commands, of a replica's long poll, and of the event stream."""

    def __init__(self, access: AccessControl, changes: ChangeNotifier) -> None:
        self._access, self._changes = access, changes
        # One commit wakes every replica. In a thread each, they would only fight for the interpreter.
        self._woken_in_turn = asyncio.Lock()

    async def commands(self, call: ApiCall) -> object:
        """Runs a batch of any commands, and wakes those that wait."""
        receipt = await run_sync(self._execute, call)
        if receipt.positions:
            self._changes.announce(receipt.positions[-1])
        return encode_receipt(receipt)

    async def history(self, call: ApiCall) -> object:
        """A page for a replica, which may wait for there to be one."""
        after, wait = call.number("after", 0), _seconds(call.text("wait"))
        if wait:
            with self._access.kept_open(call):
                await self._changes.after(after, wait)
        async with self._woken_in_turn if wait else nullcontext():
            page = await run_sync(self._page, call, after, bool(wait))
        return {
            "anchor": page.anchor,
            "records": [state.decode() for state in page.states],
            "blobs": {digest: b64encode(content).decode() for digest, content in page.blobs.items()},
            "more": page.more,
        }

    async def events(self, call: ApiCall) -> object:
        """Both logs as server-sent events."""
        self._access.check_room(call)
        after = call.request.headers.get("last-event-id") or call.text("after")
        follower = await run_sync(call.repository.follow, after, call.text("type") or "skill:*")
        headers = {**SAFE_HEADERS, "X-Accel-Buffering": "no"}
        return StreamingResponse(self._stream(call, follower), 200, headers, "text/event-stream")

    def _execute(self, call: ApiCall) -> Receipt:
        batch, repository = call.parsed(_CommandBatch), call.repository
        if not repository.actor.may("review"):
            self._access.writes.owe(call.key, len(batch.commands) - 1)
        if batch.for_agent:
            repository = repository.acting_as(agent_named("any"))
        return repository.hosting.submit(batch.commands, batch.request_id, digest_of(call.body))

    def _page(self, call: ApiCall, after: int, has_waited: bool) -> Page:
        if has_waited:
            self._access.identify(call.request)  # The token may have been revoked meanwhile.
        return call.repository.hosting.page(after, sync=not has_waited)

    async def _stream(self, call: ApiCall, follower: Follower) -> AsyncIterator[bytes]:
        try:
            with self._access.kept_open(call):
                spoke_at = -HEARTBEAT_SECONDS
                while not self._changes.is_closed:
                    if time.monotonic() - spoke_at >= HEARTBEAT_SECONDS:
                        # With the id, a client that drops before its first event still resumes from here.
                        yield b"id: %s\n\n" % str(follower.cursor).encode()
                        spoke_at = time.monotonic()
                    if chunk := await run_sync(self._next_events, call, follower):
                        yield chunk
                    else:
                        await self._changes.after(follower.cursor.history, POLL_SECONDS)
        except SkillError as error:
            yield b"event: error\ndata: %s\n\n" % orjson.dumps(encode_error(error))

    def _next_events(self, call: ApiCall, follower: Follower) -> bytes:
        hosting = self._access.identify(call.request).repository.hosting
        return b"".join(
            b"id: %s\nevent: %s\ndata: %s\n\n"
            % (event["cursor"].encode(), event["type"].encode(), orjson.dumps(event))
            for event in islice(hosting.poll(follower), _EVENTS_AT_ONCE)
        )


def _seconds(text: str | None) -> float:
    with suppress(ValueError):
        if (seconds := float(text or 0)) >= 0:
            return min(seconds, MAX_WAIT_SECONDS)
    raise InvalidInputError("wait must be a number of seconds.")
