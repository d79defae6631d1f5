"""The review page, as an ASGI application."""

from collections.abc import Iterable

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from skilltrail.adapters.extras import needs_extra
from skilltrail.adapters.web import audit, editor, evals, own_tokens, proposals, queue, skills
from skilltrail.adapters.web.auth import MAX_FORM_BYTES, Auth
from skilltrail.adapters.web.oidc_settings import OidcSettings
from skilltrail.adapters.web.security import SecurityMiddleware, origin_of
from skilltrail.adapters.web.sessions import Identify, Sessions
from skilltrail.adapters.web.state import FOLDER, AppState, Reopen
from skilltrail.domain.errors import InvalidInputError
from skilltrail.repository import SkillRepository

ROUTES = (
    *queue.ROUTES,
    *proposals.ROUTES,
    *editor.ROUTES,
    *evals.ROUTES,
    *skills.ROUTES,
    *audit.ROUTES,
    *own_tokens.ROUTES,
)


def review_app(
    repository: SkillRepository,
    identify: Identify,
    *,
    public_url: str | None = None,
    hosts: Iterable[str] = (),
    reopen: Reopen | None = None,
    oidc: OidcSettings | None = None,
) -> Starlette:
    """The review page. People sign in with a token that `identify` knows, or through the provider `oidc`.

    It answers to loopback names, to `hosts`, and to the host of `public_url`. Its `AppState` is
    `state.shared`. `reopen` opens the same store again for `verify`; without it, pages wait for that.
    """
    origin = origin_of(public_url) if public_url else None
    state = AppState(repository, reopen, origin)
    sessions = Sessions(repository, identify, secure=bool(origin and origin.startswith("https:")))
    auth = Auth(state, sessions, has_provider=bool(oidc))

    def refused(_: Request, error: Exception) -> Response:
        status = error.status_code if isinstance(error, HTTPException) else 500
        return auth.problem(_REFUSALS.get(status, "The server cannot use that request."), status)

    app = Starlette(
        routes=[*_routes(auth), *(_provider_routes(auth, oidc, origin) if oidc else ())],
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


def _provider_routes(auth: Auth, settings: OidcSettings, origin: str | None) -> list[BaseRoute]:
    if not origin:
        raise InvalidInputError("An identity provider sends people back to one address; give --public-url.")
    with needs_extra("oidc"):
        from skilltrail.adapters.web.oidc import Provider

    provider, secure = Provider(settings, f"{origin}/sign-in/callback"), origin.startswith("https:")
    # Every server has the client's secret, so one can finish a sign-in that another began.
    cookie = Middleware(
        SessionMiddleware,
        secret_key=settings.client_secret.get_secret_value(),
        session_cookie="__Host-skilltrail-oidc" if secure else "skilltrail-oidc",
        max_age=600,
        https_only=secure,
    )
    return [
        Route("/sign-in/provider", auth.to_provider(provider), middleware=[cookie]),
        Route("/sign-in/callback", auth.from_provider(provider), middleware=[cookie]),
    ]
