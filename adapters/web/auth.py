"""Signing in and out, and letting a signed-in person through to a page."""

from __future__ import annotations

import math
import re
from collections.abc import Awaitable, Callable
from secrets import compare_digest
from typing import TYPE_CHECKING

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from skilltrail.adapters.team.access import CALLER
from skilltrail.adapters.team.throttle import ANONYMOUS, AnonymousLimit
from skilltrail.adapters.web.context import (
    Form,
    Page,
    RequestContext,
    Sent,
    Upload,
    address_of,
    status_of,
    typed_texts,
)
from skilltrail.adapters.web.filters import link
from skilltrail.adapters.web.sessions import Session, Sessions
from skilltrail.adapters.web.state import AppState
from skilltrail.adapters.wire import TooManyRequestsError
from skilltrail.domain.actors import Permission
from skilltrail.domain.errors import SkillError, StoreError, without_command
from skilltrail.domain.limits import MAX_FILES
from skilltrail.logs import log

if TYPE_CHECKING:
    from skilltrail.adapters.web.oidc import Provider

Endpoint = Callable[[Request], Awaitable[Response]]

MAX_FORM_BYTES = 16 * 2**20
# It waits in a cookie while the person is at the provider.
_LONGEST_ADDRESS = 1_000


class Auth:
    """Turns pages into endpoints that check the session, the form's key and the role."""

    def __init__(self, state: AppState, sessions: Sessions, *, has_provider: bool = False) -> None:
        self._state, self._sessions, self._has_provider = state, sessions, has_provider
        self._anonymous = AnonymousLimit(ANONYMOUS, "Wait a moment, and sign in again.")

    def to(self, page: Page, needs: Permission = "read") -> Endpoint:
        """The endpoint for a page, which is for those who have the permission that it `needs`."""
        return self._endpoint(lambda request, sent: self._admit(request, sent, page, needs))

    def sign_in(self) -> Endpoint:
        """The endpoint that shows the sign-in form, and takes it."""

        def answer(request: Request, sent: Sent) -> Response:
            if request.method == "POST":
                return self._sign_in(request, sent.form.get("token", ""), sent.form.get("next", "/"))
            asked = request.query_params
            return self._sign_in_page(asked.get("next", "/"), refused="refused" in asked)

        return self._endpoint(answer)

    def sign_out(self) -> Endpoint:
        """The endpoint that ends the session. It takes no form key, since an older tab has an older one."""

        def answer(request: Request, _: Sent) -> Response:
            if session := self._session(request):
                self._sessions.end(session)
            response = RedirectResponse("/sign-in", 303)
            self._sessions.set_cookie(request, response, None)
            return response

        return self._endpoint(answer)

    def to_provider(self, provider: Provider) -> Endpoint:
        """The endpoint that sends the browser to the identity provider."""

        async def answer(request: Request, _: Sent) -> Response:
            address = request.query_params.get("next", "/")
            request.session["next"] = address if len(address) <= _LONGEST_ADDRESS else "/"
            return await provider.redirect(request)

        return self._limited(answer)

    def from_provider(self, provider: Provider) -> Endpoint:
        """The endpoint that the provider sends it back to."""

        async def answer(request: Request, _: Sent) -> Response:
            person, role = await provider.identify(request)
            session = Session(*await run_in_threadpool(self._state.repository.sign_ins.admit, person, role))
            return self._signed_in(request, session, request.session.pop("next", "/"))

        return self._limited(answer)

    def problem(self, message: str, status: int, unsent: Form | None = None) -> Response:
        """An error page, made without the store, which may be what failed."""
        return self._plain("problem.html", status, message=message, unsent=typed_texts(unsent or {}))

    def _endpoint(self, answer: Callable[[Request, Sent], Response]) -> Endpoint:
        return self._limited(lambda request, sent: run_in_threadpool(answer, request, sent))

    def _limited(self, answer: Callable[[Request, Sent], Awaitable[Response]]) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            sent = await _read(request)
            try:
                async with self._anonymous.turn(request):
                    response = await answer(request, sent)
            except SkillError as error:
                if isinstance(error, StoreError):
                    log.warning("%s", error)
                response = self.problem(without_command(error), status_of(error), sent.form)
            if CALLER in request.scope:
                self._anonymous.passed(request)
            elif response.status_code in (303, 401, 403):
                response = self._counted(request, response)
            return response

        return endpoint

    def _counted(self, request: Request, refusal: Response) -> Response:
        """Past the rate a page keeps its content, so that someone at the same address can still sign in."""
        try:
            self._anonymous.failed(request)
        except TooManyRequestsError as error:
            if isinstance(refusal, RedirectResponse):
                refusal = self.problem(str(error), 429)
            refusal.status_code = 429
            refusal.headers["Retry-After"] = str(math.ceil(error.retry_after))
        return refusal

    def _admit(self, request: Request, sent: Sent, page: Page, needs: Permission) -> Response:
        is_form, form = request.method == "POST", sent.form
        if not is_form and "token" in request.query_params:
            return self._sign_in(request, request.query_params["token"], address_of(request))
        if not (session := self._session(request)):
            return self._sign_in_page(
                form.get("came_from", "/") if is_form else address_of(request), unsent=form
            )
        if is_form and not compare_digest(form.get("form_key", "").encode(), session.form_key.encode()):
            message = "That form is from an earlier sign-in, so nothing was done; open the page again."
            return self.problem(message, 403, form)
        session.identity.require(needs, "do that")
        notice = session.notice
        response = page(RequestContext(self._state, request, sent, session))
        if session.notice != notice:
            self._sessions.save_notice(request, response, session)
        return response

    def _sign_in(self, request: Request, token: str, address: str) -> Response:
        """Always a redirect, which takes the token out of the address bar."""
        if session := self._sessions.start(token.strip()):
            return self._signed_in(request, session, address)
        return RedirectResponse(link("/sign-in", refused=1, next=address), 303)

    def _signed_in(self, request: Request, session: Session, address: str) -> Response:
        request.scope[CALLER] = session.identity
        is_ours = re.fullmatch(r"/(?![/\\])[!-~]*", address)
        response = RedirectResponse(address if is_ours else "/", 303)
        self._sessions.set_cookie(request, response, session.secret)
        return response

    def _sign_in_page(self, address: str, *, refused: bool = False, unsent: Form | None = None) -> Response:
        values = {"next": address, "refused": refused, "has_provider": self._has_provider}
        return self._plain("sign_in.html", 401, unsent=typed_texts(unsent or {}), **values)

    def _plain(self, template: str, status: int, **values: object) -> Response:
        page = self._state.templates.get_template(template)
        return HTMLResponse(page.render({"context": None, "notice": None, "unsent": (), **values}), status)

    def _session(self, request: Request) -> Session | None:
        if session := self._sessions.find(request):
            request.scope[CALLER] = session.identity
        return session


async def _read(request: Request) -> Sent:
    # An editor has a text box and a choice for each file.
    fields = 2 * MAX_FILES + 20
    async with request.form(max_files=MAX_FILES, max_fields=fields, max_part_size=MAX_FORM_BYTES) as sent:
        files = [value for _, value in sent.multi_items() if isinstance(value, UploadFile)]
        return Sent(
            {name: value for name, value in sent.items() if isinstance(value, str)},
            [Upload(file.filename, await file.read()) for file in files if file.filename],
        )
