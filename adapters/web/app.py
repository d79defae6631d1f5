"""The review page, as an ASGI application."""

from collections.abc import Iterable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from skilltrail.adapters.web import audit, editor, evals, proposals, queue, skills
from skilltrail.adapters.web.auth import MAX_FORM_BYTES, Auth
from skilltrail.adapters.web.security import SecurityMiddleware, origin_of
from skilltrail.adapters.web.state import FOLDER, AppState, Identify, Reopen
from skilltrail.repository import SkillRepository

ROUTES = (*queue.ROUTES, *proposals.ROUTES, *editor.ROUTES, *evals.ROUTES, *skills.ROUTES, *audit.ROUTES)


def review_app(
    repository: SkillRepository,
    identify: Identify,
    *,
    public_url: str | None = None,
    hosts: Iterable[str] = (),
    reopen: Reopen | None = None,
) -> Starlette:
    """The review page. It acts as whoever `identify` says a token stands for, asking at every request.

    It answers to loopback names, to `hosts`, and to the host of `public_url`. Its `AppState` is
    `state.shared`. `reopen` opens the same store again for `verify`; without it, pages wait for that.
    """
    origin = origin_of(public_url) if public_url else None
    state = AppState(repository, identify, reopen, secure=bool(origin and origin.startswith("https:")))
    auth = Auth(state)

    def refused(_: Request, error: Exception) -> Response:
        status = error.status_code if isinstance(error, HTTPException) else 500
        return auth.problem(_REFUSALS.get(status, "The server cannot use that request."), status)

    app = Starlette(
        routes=_routes(auth),
        middleware=[
            Middleware(SecurityMiddleware, hosts, origin),
            Middleware(RequestBodyLimitMiddleware, MAX_FORM_BYTES),
        ],
        exception_handlers={HTTPException: refused},
    )
    # Behind a TLS proxy that redirect would lead to plain HTTP.
    app.router.redirect_slashes = False
    app.state.shared = state
    return app


_REFUSALS = {
    404: "There is no page at this address.",
    405: "This address only takes a form; open the page that has it.",
    413: f"The form has more than {MAX_FORM_BYTES:,} bytes; go back, and edit less at a time.",
}


def _routes(auth: Auth) -> list[BaseRoute]:
    return [
        *(Route(path, auth.to(page, needs), methods=[method]) for method, path, page, needs in ROUTES),
        Route("/sign-in", auth.sign_in(), methods=["GET", "POST"]),
        Route("/sign-out", auth.sign_out(), methods=["POST"]),
        Mount("/static", StaticFiles(directory=FOLDER / "static")),
    ]
