"""The settings of an OpenID Connect provider, from the environment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, Json, SecretStr, ValidationError

from skilltrail.adapters.loopback import is_loopback
from skilltrail.domain.actors import Role
from skilltrail.domain.errors import InvalidInputError

PREFIX = "SKILLTRAIL_OIDC_"


def _encrypted(url: str) -> str:
    parts = urlsplit(url)
    host = parts.hostname
    if not (host and (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(host)))):
        raise ValueError("it must be an https URL")
    return url


def _for_people(role: Role) -> Role:
    if role == "agent":
        raise ValueError("the role agent is not for people")
    return role


class OidcSettings(BaseModel):
    """Each field is the variable SKILLTRAIL_OIDC_<FIELD>."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    issuer: Annotated[str, AfterValidator(_encrypted)]
    client_id: str
    client_secret: SecretStr
    # By group.
    roles: Json[Annotated[dict[str, Annotated[Role, AfterValidator(_for_people)]], Field(min_length=1)]]
    groups_claim: str = "groups"
    name_claim: str = "email"
    # By default "openid email profile", and "groups" if the provider has that scope.
    scopes: str | None = None


def read_oidc_settings(environment: Mapping[str, str]) -> OidcSettings | None:
    """None unless one of the variables is set."""
    given = {
        name.removeprefix(PREFIX).lower(): value.strip()
        for name, value in environment.items()
        if name.startswith(PREFIX) and value.strip()
    }
    if path := given.pop("client_secret_file", None):
        given["client_secret"] = Path(path).read_text("utf-8-sig").strip()
    try:
        return OidcSettings.model_validate(given) if given else None
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ")
        raise InvalidInputError(
            f"Cannot use {PREFIX}{str(problem['loc'][0]).upper()}: {cause[0].lower()}{cause[1:]}; "
            "see docs/how-to/sign-in.md."
        ) from None
