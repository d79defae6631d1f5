"""Signing in and out, and letting a signed-in person through to a page."""

import re
from collections.abc import Awaitable, Callable
from secrets import compare_digest

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from skilltrail.adapters.web.context import Form, Page, RequestContext, address_of, status_of, typed_files
from skilltrail.adapters.web.state import LIFETIME_SECONDS, AppState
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
        return self._endpoint(lambda request, form: self._admit(request, form, page, needs))

    def sign_in(self) -> Endpoint:
        """The endpoint that shows the sign-in form, and takes it."""

        def answer(request: Request, form: Form) -> Response:
            if request.method == "POST":
                return self._sign_in(request, form.get("token", ""), form.get("next", "/"))
            return self._sign_in_page("/", refused="refused" in request.query_params)

        return self._endpoint(answer)

    def sign_out(self, context: RequestContext) -> Response:
        """Ends the session."""
        self._state.sessions.end(context.session)
        response = RedirectResponse("/sign-in", 303)
        response.delete_cookie(self._cookie(context.request), secure=self._state.secure, httponly=True)
        return response

    def problem(self, message: str, status: int) -> Response:
        """An error page, made without the store, which may be what failed."""
        return self._plain("problem.html", status, message=message)

    def _endpoint(self, answer: Callable[[Request, Form], Response]) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            async with request.form(
                max_files=0, max_fields=MAX_FILES + 9, max_part_size=MAX_FORM_BYTES
            ) as sent:
                form = {name: str(value) for name, value in sent.items()}
            try:
                return await run_in_threadpool(answer, request, form)
            except SkillError as error:
                return self.problem(str(error), status_of(error))

        return endpoint

    def _admit(self, request: Request, form: Form, page: Page, needs: Permission) -> Response:
        is_form = request.method == "POST"
        if not is_form and "token" in request.query_params:
            return self._sign_in(request, request.query_params["token"], address_of(request))
        session = self._state.sessions.find(request.cookies.get(self._cookie(request), ""))
        identity = self._state.identify(session.token) if session else None
        if not (session and identity):
            return self._sign_in_page("/" if is_form else address_of(request), unsent=form)
        if is_form and not compare_digest(form.get("form_key", "").encode(), session.form_key.encode()):
            message = "That form is from an earlier sign-in, so nothing was done; open the page again."
            return self._plain("problem.html", 403, message=message, unsent=typed_files(form))
        context = RequestContext(self._state, request, form, session, identity)
        identity.require(needs, "do that")
        return page(context)

    def _sign_in(self, request: Request, token: str, address: str) -> Response:
        """Always a redirect, which takes the token out of the address bar."""
        token = token.strip()
        if not self._state.identify(token):
            return RedirectResponse("/sign-in?refused", 303)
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
            "sign_in.html", 401, next=address, refused=refused, unsent=typed_files(unsent or {})
        )

    def _plain(self, template: str, status: int, **values: object) -> Response:
        page = self._state.templates.get_template(template)
        return HTMLResponse(page.render({"context": None, "notice": None, "unsent": (), **values}), status)

    def _cookie(self, request: Request) -> str:
        # A browser shares a host's cookies among its ports, so two local servers need two names.
        return "__Host-skilltrail" if self._state.secure else f"skilltrail-{request.url.port or 80}"
