"""The shapes of the API's answers, for its OpenAPI description. A test holds real answers against them."""

from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model

from skilltrail.domain import results, review, tokens, webhooks
from skilltrail.domain.actors import Role
from skilltrail.domain.events import Frozen
from skilltrail.types import HistoryEntry, PendingProposal, Totals


def _fields_of(kind: type, *, without: tuple[str, ...] = ()) -> Any:
    """A base class that has the fields of a named tuple."""
    hints: dict[str, Any] = {name: it for name, it in get_type_hints(kind).items() if name not in without}
    return create_model(kind.__name__, __base__=Frozen, **hints)


def wrapper(title: str, /, **fields: Any) -> type[BaseModel]:
    """The model of an answer that only wraps a few values."""
    return create_model(title, __base__=Frozen, **fields)


class ApiRefusal(Frozen):
    """A refusal. `error` names a subclass of SkillError."""

    error: str
    message: str
    retry_after: float | None = None
    uncertain: bool | None = None


class ApiBearer(Frozen):
    """Whom a token stands for."""

    actor: str
    role: Role
    token: str
    channel: str | None


class ApiSkill(Frozen):
    """A skill that is served."""

    name: str
    scope: str
    description: str
    revision: int
    digest: str


class ApiTextFile(Frozen):
    """A file in UTF-8."""

    text: str
    executable: bool


class ApiBinaryFile(Frozen):
    """Any other file."""

    base64: str
    executable: bool


Files = dict[str, ApiTextFile | ApiBinaryFile]


class ApiSkillWithFiles(ApiSkill):
    """A skill, and its files by path."""

    files: Files


class ApiProposal(_fields_of(PendingProposal, without=("candidate", "tree"))):  # type: ignore[misc]
    """A proposal that waits. Its `digest` is what approving would land."""

    status: Literal["pending"]
    stale: bool


class ApiProposalWithDiff(ApiProposal):
    """A proposal, and the unified diff of what approving would do."""

    diff: str


class ApiEntry(_fields_of(HistoryEntry, without=("details",))):  # type: ignore[misc]
    """An event of the history. Each type of event adds fields of its own."""

    model_config = ConfigDict(extra="allow")


class ApiCheckResult(_fields_of(review.CheckResult)):  # type: ignore[misc]
    """One run of a check."""


class ApiCheckReport(ApiCheckResult):
    """One run of a check, with the digest that it ran on, and the text of its `report`."""

    digest: str


class ApiReview(Frozen):
    """What a proposal has, and what it still needs."""

    id: str
    digest: str | None
    approvals_needed: int
    approved_by: list[str]
    voided: list[str]
    revoked: list[str]
    changes_requested_by: list[str]
    edited_by: list[str]
    missing_owners: list[list[str]]
    missing_checks: list[str]
    needs: list[str]
    comments: int
    revisions: int
    checks: list[ApiCheckResult]
    approval_refusal: str | None


class ApiPage(Frozen):
    """Records as they are stored, and their new blobs in base64, by digest."""

    anchor: str | None
    records: list[str]
    blobs: dict[str, str]
    more: bool


class ApiOutcome(_fields_of(results.Outcome, without=("destination",))):  # type: ignore[misc]
    """How a command came out."""

    destination: str | None = None


class ApiReceipt(Frozen):
    """A result for each command, and the positions of the first and the last event that they wrote."""

    results: list[ApiOutcome | ApiRefusal]
    first: int
    position: int
    erased: bool
    page: ApiPage | None = None


class ApiRefusedEvent(ApiRefusal):
    """Why one usage event of a batch was not taken."""

    index: int


class ApiUsageEvent(Frozen):
    """A use, an outcome or a run. Each type adds fields of its own."""

    model_config = ConfigDict(extra="allow")

    type: str
    timestamp: str
    agent: str
    position: int


class ApiTotals(_fields_of(Totals)):  # type: ignore[misc]
    """The uses and outcomes of one revision."""


class ApiToken(_fields_of(tokens.Token)):  # type: ignore[misc]
    """A token, without its secret."""

    status: Literal["active", "expired", "revoked"]


class ApiIssuedToken(ApiToken):
    """A new token. Its secret cannot be had again."""

    secret: str


class ApiWebhook(_fields_of(webhooks.Webhook)):  # type: ignore[misc]
    """A webhook, and how far behind it is."""

    status: Literal["active", "failing", "ended"]


class ApiAddedWebhook(ApiWebhook):
    """A new webhook. The secret that signs its messages cannot be had again."""

    secret: str


class ApiSendResult(_fields_of(webhooks.SendResult)):  # type: ignore[misc]
    """What became of a test message."""

    delivered: bool
