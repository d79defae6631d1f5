"""The shapes of the API's answers, for its OpenAPI description. A test holds real answers against them."""

from typing import Any, Literal, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model

from skilltrail.domain import results, review, tokens, webhooks
from skilltrail.domain.actors import Role
from skilltrail.domain.events import Frozen
from skilltrail.types import HistoryEntry, PendingProposal


def _fields_of(kind: type, *, without: tuple[str, ...] = ()) -> Any:
    """A base class that has the fields of a named tuple."""
    hints: dict[str, Any] = {name: it for name, it in get_type_hints(kind).items() if name not in without}
    return create_model(kind.__name__, __base__=Frozen, **hints)


def holding(title: str, /, **fields: Any) -> type[BaseModel]:
    """The model of an answer that only wraps a few values."""
    return create_model(title, __base__=Frozen, **fields)


class Refusal(Frozen):
    """A refusal. `error` names a subclass of SkillError."""

    error: str
    message: str
    retry_after: float | None = None
    uncertain: bool | None = None


class Bearer(Frozen):
    """Whom a token stands for."""

    actor: str
    role: Role
    token: str
    channel: str | None


class Skill(Frozen):
    """A skill that is served."""

    name: str
    scope: str
    description: str
    revision: int
    digest: str


class TextFile(Frozen):
    """A file in UTF-8."""

    text: str
    executable: bool


class BinaryFile(Frozen):
    """Any other file."""

    base64: str
    executable: bool


Files = dict[str, TextFile | BinaryFile]


class SkillWithFiles(Skill):
    """A skill, and its files by path."""

    files: Files


class Proposal(_fields_of(PendingProposal, without=("candidate", "tree"))):  # type: ignore[misc]
    """A proposal that waits. Its `digest` is what approving would land."""

    status: Literal["pending"]
    stale: bool


class ProposalWithDiff(Proposal):
    """A proposal, and the unified diff of what approving would do."""

    diff: str


class Entry(_fields_of(HistoryEntry, without=("details",))):  # type: ignore[misc]
    """An event of the history. Each type of event adds fields of its own."""

    model_config = ConfigDict(extra="allow")


class CheckResult(_fields_of(review.CheckResult)):  # type: ignore[misc]
    """One run of a check."""


class CheckReport(CheckResult):
    """One run of a check, with the digest that it ran on, and the text of its `report`."""

    digest: str


class Review(Frozen):
    """What a proposal has, and what it still needs."""

    id: str
    digest: str | None
    approvals_needed: int
    approved_by: list[str]
    voided: list[str]
    changes_requested_by: list[str]
    edited_by: list[str]
    missing_owners: list[list[str]]
    missing_checks: list[str]
    needs: list[str]
    comments: int
    revisions: int
    checks: list[CheckResult]
    approval_refusal: str | None


class Page(Frozen):
    """Records as they are stored, and their new blobs in base64, by digest."""

    anchor: str | None
    records: list[str]
    blobs: dict[str, str]
    more: bool


class Outcome(_fields_of(results.Outcome, without=("destination",))):  # type: ignore[misc]
    """How a command came out."""

    destination: str | None = None


class Receipt(Frozen):
    """A result for each command, and the positions of the first and the last event that they wrote."""

    results: list[Outcome | Refusal]
    first: int
    position: int
    erased: bool
    page: Page | None = None


class RefusedEvent(Refusal):
    """Why one usage event of a batch was not taken."""

    index: int


class UsageEvent(Frozen):
    """A use, an outcome or a run. Each type adds fields of its own."""

    model_config = ConfigDict(extra="allow")

    type: str
    timestamp: str
    agent: str
    position: int


class Totals(Frozen):
    """The uses and outcomes of one revision."""

    scope: str
    name: str
    revision: int
    uses: int
    successes: int
    failures: int
    duration_ms: float
    last_used: str


class Token(_fields_of(tokens.Token)):  # type: ignore[misc]
    """A token, without its secret."""

    status: Literal["active", "expired", "revoked"]


class IssuedToken(Token):
    """A new token. Its secret cannot be had again."""

    secret: str


class Webhook(_fields_of(webhooks.Webhook)):  # type: ignore[misc]
    """A webhook, and how far behind it is."""

    status: Literal["active", "failing", "ended"]


class AddedWebhook(Webhook):
    """A new webhook. The secret that signs its messages cannot be had again."""

    secret: str


class SendResult(_fields_of(webhooks.SendResult)):  # type: ignore[misc]
    """What became of a test message."""

    delivered: bool
