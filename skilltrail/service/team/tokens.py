"""Managing the tokens of a store's server."""

import re

from skilltrail.domain.actors import Actor, Role, actor_named, check_role_fits
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.tokens import Token, is_token
from skilltrail.service.library import Library

MAX_DAYS = 36_500


class Tokens:
    """The tokens of a store, be it held here or behind a server. All but `identify` is for admins."""

    def __init__(self, library: Library) -> None:
        self._store = library.store.tokens
        self._actor = library.actor

    def identify(self, secret: str) -> Actor | None:
        """The bearer of a secret, or None if its token is unknown, expired or revoked."""
        return self._store.identify(secret) if is_token(secret) else None

    def issue(self, actor: str, role: Role, *, days: int | None = None) -> tuple[Token, str]:
        """A new token and its secret, which cannot be had again."""
        self._actor.require("administer", "manage tokens")
        name = actor_named(actor).name
        check_role_fits(name, role)
        if days is not None and not 0 < days <= MAX_DAYS:
            raise InvalidInputError(f"A token lasts 1 to {MAX_DAYS:,} days; leave that out for no end.")
        return self._store.issue(name, role, days, self._actor)

    def revoke(self, token_id: str) -> Token:
        """Revokes a token, from its next request on."""
        self._actor.require("administer", "manage tokens")
        if not re.fullmatch("tok-[0-9a-f]{12}", token_id):
            # What was given may be the secret itself, so it is not repeated.
            raise InvalidInputError(
                "A token's id looks like tok-0123456789ab; `skilltrail token list` shows them."
            )
        return self._store.revoke(token_id, self._actor)

    def list(self) -> list[Token]:
        """Every token, oldest first."""
        self._actor.require("administer", "manage tokens")
        return self._store.list()


def tokens_of(library: Library) -> Tokens:
    """The tokens of the library's store."""
    return Tokens(library)
