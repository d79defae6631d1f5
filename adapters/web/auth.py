"""Signing in and out, and letting a signed-in person through to a page."""

import re
from collections.abc import Awaitable, Callable
from secrets import compare_digest

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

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
from skilltrail.adapters.web.state import LIFETIME_SECONDS, AppState, Session
from skilltrail.domain.actors import Permission
from skilltrail.domain.errors import SkillError
from skilltrail.domain.limits import MAX_FILES

Endpoint = Callable[[Request], Awaitable[Response]]

MAX_FORM_BYTES = 16 * 2**20


class Auth:
    """Turns pages into endpoints that check the session, the form's key and the role."""

    def __init__(self, state: AppState) -> None:
        self._state = state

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
                self._state.sessions.end(session)
            response = RedirectResponse("/sign-in", 303)
            response.delete_cookie(self._cookie(request), secure=self._state.secure, httponly=True)
            return response

        return self._endpoint(answer)

    def problem(self, message: str, status: int, unsent: Form | None = None) -> Response:
        """An error page, made without the store, which may be what failed."""
        return self._plain("problem.html", status, message=message, unsent=typed_texts(unsent or {}))

    def _endpoint(self, answer: Callable[[Request, Sent], Response]) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            sent = await _read(request)
            try:
                return await run_in_threadpool(answer, request, sent)
            except SkillError as error:
                return self.problem(str(error), status_of(error), sent.form)

        return endpoint

    def _admit(self, request: Request, sent: Sent, page: Page, needs: Permission) -> Response:
        is_form, form = request.method == "POST", sent.form
        if not is_form and "token" in request.query_params:
            return self._sign_in(request, request.query_params["token"], address_of(request))
        session = self._session(request)
        identity = self._state.identify(session.token) if session else None
        if not (session and identity):
            return self._sign_in_page(
                form.get("came_from", "/") if is_form else address_of(request), unsent=form
            )
        if is_form and not compare_digest(form.get("form_key", "").encode(), session.form_key.encode()):
            message = "That form is from an earlier sign-in, so nothing was done; open the page again."
            return self.problem(message, 403, form)
        context = RequestContext(self._state, request, sent, session, identity)
        identity.require(needs, "do that")
        return page(context)

    def _sign_in(self, request: Request, token: str, address: str) -> Response:
        """Always a redirect, which takes the token out of the address bar."""
        token = token.strip()
        if not self._state.identify(token):
            return RedirectResponse(link("/sign-in", refused=1, next=address), 303)
        is_ours = re.fullmatch(r"/(?![/\\])[!-~]*", address)
        response = RedirectResponse(address if is_ours else "/", 303)
        session = self._state.sessions.start(token)
        # Lax, so that a link to a proposal works from a chat. No GET changes anything.
        response.set_cookie(
            self._cookie(request), session.id, LIFETIME_SECONDS, secure=self._state.secure, httponly=True
        )
        return response

    def _sign_in_page(self, address: str, *, refused: bool = False, unsent: Form | None = None) -> Response:
        return self._plain(
            "sign_in.html", 401, next=address, refused=refused, unsent=typed_texts(unsent or {})
        )

    def _plain(self, template: str, status: int, **values: object) -> Response:
        page = self._state.templates.get_template(template)
        return HTMLResponse(page.render({"context": None, "notice": None, "unsent": (), **values}), status)

    def _session(self, request: Request) -> Session | None:
        return self._state.sessions.find(request.cookies.get(self._cookie(request), ""))

    def _cookie(self, request: Request) -> str:
        # A browser shares a host's cookies among its ports, so two local servers need two names.
        return "__Host-skilltrail" if self._state.secure else f"skilltrail-{request.url.port or 80}"


async def _read(request: Request) -> Sent:
    # An editor has a text box and a choice for each file.
    fields = 2 * MAX_FILES + 20
    async with request.form(max_files=MAX_FILES, max_fields=fields, max_part_size=MAX_FORM_BYTES) as sent:
        files = [value for _, value in sent.multi_items() if isinstance(value, UploadFile)]
        return Sent(
            {name: value for name, value in sent.items() if isinstance(value, str)},
            [Upload(file.filename, await file.read()) for file in files if file.filename],
        )
