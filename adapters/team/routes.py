"""The routes that read and change the history."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated, Any

import orjson
from pydantic import Field, StrictBool
from starlette.responses import StreamingResponse

from skilltrail.adapters.team.access import SAFE_HEADERS, ApiCall
from skilltrail.adapters.team.limits import LIMITS
from skilltrail.domain import commands
from skilltrail.domain.actors import agent_named
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.events import Frozen
from skilltrail.domain.integrity import BEFORE_ANY_ROW
from skilltrail.domain.scopes import USER, SkillKey
from skilltrail.domain.text.diff import unified
from skilltrail.domain.tree import File, digest_of
from skilltrail.projections.skills import SkillView
from skilltrail.service.audit.inquiring import selection_of
from skilltrail.service.policy import policy_in
from skilltrail.service.ports import Receipt, Request
from skilltrail.service.preconditions import submit_from_client
from skilltrail.service.tracing import record_use

MAX_ENTRIES = 1_000
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{8,64}$")]


class CommandBatch(Frozen):
    model_config = commands.Command.model_config

    commands: Annotated[
        list[Annotated[commands.AnyCommand, Field(discriminator="type")]],
        Field(min_length=1, max_length=LIMITS.commands),
    ]
    request_id: Name | None = None
    # A person's token is being used by an agent, which gets no more than an agent's rights.
    for_agent: StrictBool = False


def me(call: ApiCall) -> object:
    actor = call.repository.actor
    return {"actor": actor.name, "role": actor.role}


def skills(call: ApiCall) -> object:
    views = call.repository.views
    return {"skills": [_listed(skill) for skill in sorted(views.skills.active(call.text("scope") or USER))]}


def skill(call: ApiCall) -> object:
    repository = call.repository
    key = SkillKey(call.text("scope") or USER, call.request.path_params["name"])
    view = repository.views.skills.get(key)
    if view is None or view.status != "active":
        raise NotFoundError(f"Skill {key.name[:80]!r} not found; GET /v1/skills lists them.")
    files = repository.contents().files(view.tree)
    repository.seen.note_files(repository.actor, key, files, view.tree)
    if repository.actor.is_agent:
        record_use(repository, key, view.revision, view.tree)
    return {**_listed(view), "files": {path: _shown(file) for path, file in files.items()}}


def proposals(call: ApiCall) -> object:
    return {"proposals": [proposal.as_dict() for proposal in call.repository.pending(call.text("name"))]}


def proposal(call: ApiCall) -> object:
    preview = call.repository.preview(call.request.path_params["id"])
    return {**preview.proposal.as_dict(), "diff": unified(preview.before, preview.after)}


def policy(call: ApiCall) -> object:
    return policy_in(call.repository.views).model_dump()


def log(call: ApiCall) -> object:
    filters = {name: call.text(name) for name in ("name", "actor", "event", "since", "until")}
    wanted = selection_of(call.repository, **filters)
    wanted = wanted._replace(
        scope=call.text("scope") or wanted.scope, id=call.text("id"), after=call.number("after", 0)
    )
    entries = call.repository.trail.entries(wanted, limit=call.number("limit", MAX_ENTRIES, MAX_ENTRIES))
    return {"entries": [entry.as_dict() for entry in entries]}


def execute(call: ApiCall, batch: CommandBatch) -> Receipt:
    repository = call.repository
    if batch.for_agent:
        repository = repository.acting_as(agent_named("any"))
    request = Request(batch.request_id, digest_of(call.body)) if batch.request_id else None
    return submit_from_client(repository, batch.commands, request)


def records(call: ApiCall) -> object:
    """By default also any that someone has put before the first."""
    rows = call.repository.store.event_store.rows(call.number("after", BEFORE_ANY_ROW))
    return _lines(((*row[:-1], b64encode(row[-1]).decode()) for row in rows), 500)


def blobs(call: ApiCall) -> object:
    stored = call.repository.store.event_store.blobs()
    return _lines(((digest, b64encode(content).decode()) for digest, content in stored), 16)


def blob(call: ApiCall) -> object:
    content = call.repository.store.event_store.blob(call.request.path_params["digest"])
    if content is None:
        raise NotFoundError("The history holds no such content; it may have been erased.")
    return {"content": b64encode(content).decode()}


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
