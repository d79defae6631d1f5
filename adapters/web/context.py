"""One request from someone who is signed in: what they sent, and the ways to answer."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from skilltrail.adapters.web.filters import skill_link, words
from skilltrail.adapters.web.sessions import Session
from skilltrail.adapters.web.state import AppState, Flash
from skilltrail.domain.actors import Permission
from skilltrail.domain.errors import (
    ConflictError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
    SkillError,
    StoreError,
)
from skilltrail.domain.results import Outcome
from skilltrail.types import Options, PendingProposal

Form = Mapping[str, str]
FILE_FIELD = "file-"
_STATUSES = {NotAllowedError: 403, NotFoundError: 404, ConflictError: 409, StoreError: 503}


class Paging(NamedTuple):
    """Which page of a list is shown, counting from 1."""

    number: int
    size: int
    total: int

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size


class Upload(NamedTuple):
    """A file that was sent with a form."""

    name: str
    content: bytes


class Sent(NamedTuple):
    """A request's body."""

    form: Form
    uploads: list[Upload]


class RequestContext:
    """What a page is given: the request, and the repository acting as whoever sent it."""

    def __init__(self, state: AppState, request: Request, sent: Sent, session: Session) -> None:
        self.state = state
        self.request = request
        self.form, self.uploads = sent
        self.session = session
        self.identity = session.identity
        self.repository = state.repository.acting_as(self.identity)
        # Read first: a change made while the page is put together then still counts as news.
        self.version = state.version()

    @property
    def may_decide(self) -> bool:
        return self.identity.may("decide")

    def is_author_of(self, proposal: PendingProposal) -> bool:
        """Whether this person proposed it, and so may revise or withdraw it."""
        return (proposal.seen_by or proposal.actor) == self.identity.name

    @property
    def address(self) -> str:
        """Where this page can be asked for again. Empty for the answer to a form."""
        return address_of(self.request) if self.request.method == "GET" else ""

    @property
    def came_from(self) -> str:
        """The page that the person opened. For the answer to a form, the one that had the form."""
        return self.address or self.form.get("came_from", "/")

    @property
    def is_background(self) -> bool:
        """Whether a script asks, in which case nobody has looked at the answer."""
        return "x-live" in self.request.headers

    def address_with(self, name: str, value: int | str) -> str:
        """This page's address, with one parameter set."""
        return f"{self.request.url.path}?{urlencode({**self.request.query_params, name: value})}"

    def part(self, name: str) -> str:
        """A part of the path."""
        return str(self.request.path_params[name])

    def query(self, name: str) -> str:
        """A parameter of the address, or an empty text."""
        return self.request.query_params.get(name, "").strip()

    def number(self, name: str) -> int | None:
        """A whole number from the path or the parameters."""
        text = str(self.request.path_params.get(name, self.query(name)))
        if text and not (text.isdecimal() and len(text) < 16):
            raise InvalidInputError(f"In this address, {name} must be a whole number.")
        return int(text) if text else None

    def paging(self, size: int, total: int) -> Paging:
        """The page that was asked for, or the last."""
        paging = Paging(self.number("page") or 1, size, total)
        return paging._replace(number=min(paging.number, paging.last))

    def reason(self) -> str | None:
        """The form's reason."""
        return self.form.get("reason", "").strip() or None

    def options(self) -> Options:
        """A form's change is a proposal, which its author also approves if the form says so."""
        return Options(
            propose=True,
            approve="approve" in self.form,
            reason=self.reason(),
            allow_secrets="allow_secrets" in self.form,
        )

    def page(self, template: str, status: int = 200, **values: object) -> Response:
        """Renders a template."""
        notice = None
        if not self.is_background:
            notice, self.session.notice = self.session.notice, None
        html = self.state.templates.get_template(template).render(context=self, notice=notice, **values)
        return HTMLResponse(html, status)

    def go_to(self, address: str, notice: Flash | None = None) -> Response:
        """Redirects, with a message for the next page."""
        if not self.is_background:
            self.session.notice = notice
        return RedirectResponse(address, 303)

    def report(self, outcome: Outcome, address: str) -> Response:
        """Goes to `address`, or to the proposal if it is still pending, and says what happened."""
        what = f"{words(outcome.action).lower()} {outcome.name}"
        match outcome.status:
            case "pending":
                saved = f"Proposed: {what}. {outcome.note or 'It waits for review.'}"
                return self.go_to(f"/proposals/{outcome.id}", Flash("done", saved))
            case "applied":
                timeline = skill_link(outcome.key, "timeline")
                verb = "Approved" if outcome.id else "Done"
                return self.go_to(address, Flash("done", f"{verb}: {what}.", timeline))
            case "unchanged":
                return self.go_to(address, Flash("warning", f"That changes nothing in {outcome.name}."))
        return self.go_to(
            address, Flash("done", f"{words(outcome.status)}: {what}.", f"/proposals/{outcome.id}")
        )


Page = Callable[[RequestContext], Response]
# A module's pages: the method, the path, the function, and the permission that it takes.
Routes = Sequence[tuple[str, str, Page, Permission]]


def address_of(request: Request) -> str:
    """A request's address on this server, without any token."""
    url = request.url.remove_query_params("token")
    return "/" + url.path.lstrip("/\\") + (f"?{url.query}" if url.query else "")


def typed_texts(form: Form) -> list[str]:
    """What someone wrote in a form, to hand back when it cannot be taken."""
    return [text for name, text in form.items() if text and name.startswith((FILE_FIELD, "text", "reason"))]


def status_of(error: SkillError) -> int:
    """The HTTP status for an error."""
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
