"""What each route takes and answers, for the OpenAPI description."""

from typing import Any, NamedTuple

from pydantic import BaseModel

from skilltrail.adapters.team import answers, routes
from skilltrail.adapters.team.answers import ApiEntry, ApiTotals, Files, wrapper
from skilltrail.adapters.team.metrics import MEDIA_TYPE
from skilltrail.adapters.team.streams import CommandBatch
from skilltrail.domain.policy import Policy

_LINES, _BINARY, _EVENTS = "application/x-ndjson", "application/octet-stream", "text/event-stream"
_Entries = wrapper("Entries", entries=list[ApiEntry])


class Operation(NamedTuple):
    """One route's description."""

    summary: str
    # The model of a JSON answer, or the media type of another.
    answer: type[BaseModel] | str
    # The query's parameters, as in "name limit:integer". Without a type, each is text.
    query: str = ""
    body: type[BaseModel] | None = None


class _JsonRpc(BaseModel, extra="allow", title="JsonRpc"):
    """A message of the Model Context Protocol."""

    jsonrpc: str


class _OpenApi(BaseModel, extra="allow", title="OpenApi"):
    """An OpenAPI description."""

    openapi: str
    paths: dict[str, Any]


OPERATIONS = {
    "GET /health": Operation("Whether the store answers", wrapper("Health", status=str)),
    "GET /metrics": Operation("Prometheus metrics", MEDIA_TYPE.partition(";")[0]),
    "GET /v1/openapi.json": Operation("This description", _OpenApi),
    "GET /v1/me": Operation("Whom the token stands for", answers.ApiBearer),
    "GET /v1/skills": Operation(
        "The served skills", wrapper("Skills", skills=list[answers.ApiSkill]), "scope channel"
    ),
    "GET /v1/skills/{name}": Operation("A skill and its files", answers.ApiSkillWithFiles, "scope channel"),
    "GET /v1/proposals": Operation(
        "The queue", wrapper("Proposals", proposals=list[answers.ApiProposal]), "name"
    ),
    "GET /v1/proposals/{id}": Operation("A proposal and its diff", answers.ApiProposalWithDiff),
    "GET /v1/proposals/{id}/thread": Operation("A proposal's events", _Entries),
    "GET /v1/proposals/{id}/review": Operation("What a proposal still needs", answers.ApiReview),
    "GET /v1/proposals/{id}/checks": Operation(
        "A proposal's checks", wrapper("Checks", checks=list[answers.ApiCheckReport])
    ),
    "GET /v1/proposals/{id}/files": Operation(
        "The files as they would land", wrapper("ProposedFiles", id=str, digest=str | None, files=Files)
    ),
    "GET /v1/proposals/{id}/interdiff": Operation(
        "What changed since this actor last looked", wrapper("Interdiff", changes=list[ApiEntry], diff=str)
    ),
    "POST /v1/commands": Operation(
        "Run commands in one commit",
        answers.ApiReceipt,
        "after:integer unless_changed since:integer",
        CommandBatch,
    ),
    "GET /v1/log": Operation(
        "The audit trail", _Entries, "name scope id actor event since until after:integer limit:integer"
    ),
    "GET /v1/policy": Operation("The policy", Policy),
    "GET /v1/events": Operation("Both logs as server-sent events", _EVENTS, "after type"),
    "POST /mcp": Operation("MCP over streamable HTTP", _EVENTS, body=_JsonRpc),
    "GET /v1/history": Operation(
        "The next records for a replica", answers.ApiPage, "after:integer wait:number"
    ),
    "GET /v1/snapshot": Operation("A SQLite file for a new replica to start from", _BINARY),
    "GET /v1/search-index": Operation("The search index, for a new replica", _BINARY, "format"),
    "GET /v1/records": Operation("Every record as it is stored", _LINES, "after:integer"),
    "GET /v1/blobs": Operation("Every blob", _LINES),
    "GET /v1/blobs/{digest}": Operation("One blob in base64", wrapper("Blob", content=str)),
    "POST /v1/usage": Operation(
        "Deliver usage events",
        wrapper("Delivery", accepted=int, refused=list[answers.ApiRefusedEvent]),
        body=routes.UsageBatch,
    ),
    "GET /v1/usage": Operation(
        "Find usage events",
        wrapper("UsagePage", events=list[answers.ApiUsageEvent], position=int, more=bool),
        "containing since until after:integer limit:integer",
    ),
    "POST /v1/usage/count": Operation(
        "Count uses", wrapper("UseTable", columns=list[str], rows=list[list[Any]]), body=routes.UseCountQuery
    ),
    "GET /v1/usage/holdings": Operation(
        "What machines hold", wrapper("Holdings", reports=list[dict[str, Any]])
    ),
    "GET /v1/usage/gaps": Operation("What the usage log lacks", wrapper("UsageGaps", gaps=dict[str, str])),
    "GET /v1/usage/position": Operation("The usage log's end", wrapper("UsagePosition", position=int)),
    "GET /v1/usage/totals": Operation(
        "Uses by revision", wrapper("UsageTotals", totals=list[ApiTotals]), "name scope"
    ),
    "GET /v1/usage/key": Operation("The key that tool inputs are hashed with", wrapper("UsageKey", key=str)),
    "GET /v1/usage/state": Operation(
        "The usage log's state", wrapper("UsageState", position=int, key=str, totals=list[ApiTotals])
    ),
    "POST /v1/usage/prune": Operation(
        "Remove old usage events", wrapper("Pruned", pruned=int), body=routes.Prune
    ),
    "POST /v1/usage/rewrite": Operation(
        "Replace usage events", wrapper("Rewritten", rewritten=int), body=routes.Rewrite
    ),
    "GET /v1/tokens": Operation("Every token", wrapper("Tokens", tokens=list[answers.ApiToken])),
    "POST /v1/tokens": Operation("Issue a token", answers.ApiIssuedToken, body=routes.NewToken),
    "GET /v1/tokens/{id}/issuer": Operation("Who issued a token", wrapper("Issuer", issuer=str | None)),
    "DELETE /v1/tokens/{id}": Operation("Revoke a token", answers.ApiToken),
    "GET /v1/webhooks": Operation("Every webhook", wrapper("Webhooks", webhooks=list[answers.ApiWebhook])),
    "POST /v1/webhooks": Operation("Add a webhook", answers.ApiAddedWebhook, body=routes.NewWebhook),
    "DELETE /v1/webhooks/{id}": Operation("Remove a webhook", answers.ApiWebhook),
    "POST /v1/webhooks/{id}/test": Operation("Send a test message", answers.ApiSendResult),
}
