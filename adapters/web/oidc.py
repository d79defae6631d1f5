"""Asking an OpenID Connect provider who someone is: the authorization code flow with PKCE, by Authlib."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from starlette.requests import Request
from starlette.responses import Response

from skilltrail.adapters.web.oidc_settings import PREFIX, OidcSettings
from skilltrail.domain.actors import Role
from skilltrail.domain.errors import NotAllowedError, StoreError
from skilltrail.domain.people import Person, role_for
from skilltrail.logs import log

_SCOPES = "openid email profile"
_TIMEOUT_SECONDS = 10
# Of the errors that OAuth defines, those that an operator can mend.
_MISCONFIGURED = ("invalid_client", "unauthorized_client", "invalid_scope", "invalid_request")


class Provider:
    """An identity provider. Between the two steps, `request.session` has the state, nonce and verifier."""

    def __init__(self, settings: OidcSettings, callback_url: str) -> None:
        self._settings, self._callback_url = settings, callback_url
        self._client = OAuth().register(
            "provider",
            client_id=settings.client_id,
            client_secret=settings.client_secret.get_secret_value(),
            server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"code_challenge_method": "S256", "timeout": _TIMEOUT_SECONDS},
        )

    async def redirect(self, request: Request) -> Response:
        """Sends the browser to the provider."""
        with self._translated_errors():
            offered = (await self._metadata()).get("scopes_supported", ())
            scopes = self._settings.scopes or _SCOPES + " groups" * ("groups" in offered)
            scope = " ".join(dict.fromkeys(["openid", *scopes.split()]))
            response: Response = await self._client.authorize_redirect(
                request, self._callback_url, scope=scope
            )
        return response

    async def identify(self, request: Request) -> tuple[Person, Role | None]:
        """Whom the provider vouches for, once it has sent the browser back."""
        settings = self._settings
        with self._translated_errors():
            metadata = await self._metadata()
            token = await self._client.authorize_access_token(request)
            # Only with an ID token has Authlib put its verified claims there.
            if "id_token" not in token:
                raise StoreError(f"{settings.issuer} gave no ID token; register an OpenID Connect client.")
            claims = dict(token["userinfo"])
            if "userinfo_endpoint" in metadata and {settings.groups_claim, settings.name_claim} - set(claims):
                claims = {**await self._client.userinfo(token=token), **claims}
        groups = claims.get(settings.groups_claim)
        if groups is None:
            log.warning("A sign-in came with no groups; check SKILLTRAIL_OIDC_GROUPS_CLAIM and _SCOPES.")
        names = [str(group) for group in groups] if isinstance(groups, list) else [groups] if groups else []
        return self._person(claims), role_for(names, settings.roles)

    def _person(self, claims: Mapping[str, Any]) -> Person:
        claim = self._settings.name_claim
        # Some providers have only verified addresses, and do not say so. Some say it as text.
        is_verified = str(claims.get(f"{claim}_verified", True)).lower() == "true"
        return Person(claims["iss"], str(claims["sub"]), str(claims.get(claim) or ""), is_verified)

    async def _metadata(self) -> Mapping[str, Any]:
        metadata: Mapping[str, Any] = await self._client.load_server_metadata()
        if str(metadata.get("issuer")).rstrip("/") != self._settings.issuer.rstrip("/"):
            raise StoreError(f"{self._settings.issuer} calls itself by another name; check {PREFIX}ISSUER.")
        return metadata

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        """An error's description can come from the address bar, so it is neither shown nor logged."""
        issuer = self._settings.issuer
        try:
            yield
        except AuthlibBaseError as error:
            if error.error in _MISCONFIGURED:
                raise StoreError(
                    f"{issuer} refuses this server ({error.error}); check its client's id, secret and scopes."
                ) from None
            raise NotAllowedError("That sign-in was refused, or took too long; please try again.") from None
        except (httpx2.HTTPError, ValueError) as error:
            raise StoreError(
                f"{issuer} does not answer as an identity provider ({type(error).__name__}); try again later."
            ) from None
