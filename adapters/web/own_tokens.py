"""The page on which people make short-lived tokens for their own command line."""

from typing import cast

from starlette.responses import Response

from skilltrail.adapters.web.context import RequestContext, Routes
from skilltrail.adapters.web.state import Flash
from skilltrail.domain.actors import Role
from skilltrail.domain.people import roles_within
from skilltrail.domain.tokens import OWN_TOKEN_HOURS


def own_tokens(context: RequestContext) -> Response:
    """The form, and the person's tokens that are in force."""
    return _page(context)


def make_token(context: RequestContext) -> Response:
    """Shows the secret in the answer itself, since a redirect would have to keep it somewhere."""
    hours = context.form.get("hours", "")
    _, secret = context.repository.sign_ins.issue_token(
        cast(Role, context.form.get("role")), int(hours[:9]) if hours.isdecimal() else 0
    )
    return _page(context, secret)


def revoke_token(context: RequestContext) -> Response:
    """Revokes one of them."""
    token = context.repository.sign_ins.revoke_token(context.part("id"))
    return context.go_to("/tokens", Flash("done", f"Revoked {token.id}."))


def _page(context: RequestContext, secret: str | None = None) -> Response:
    return context.page(
        "own_tokens.html",
        tokens=context.repository.sign_ins.own_tokens(),
        roles=roles_within(context.identity.role),
        lifetimes=OWN_TOKEN_HOURS,
        secret=secret,
        store=context.state.origin or str(context.request.base_url).rstrip("/"),
    )


ROUTES: Routes = (
    ("GET", "/tokens", own_tokens, "read"),
    ("POST", "/tokens", make_token, "read"),
    ("POST", "/tokens/{id}/revoke", revoke_token, "read"),
)
