"""Managing the tokens of a store's server."""

import re
from collections.abc import Sequence
from contextlib import suppress

from skilltrail.domain.actors import Actor, Role, actor_named, check_role_fits
from skilltrail.domain.channels import check_channel
from skilltrail.domain.errors import InvalidInputError, UnreachableError
from skilltrail.domain.tokens import Token, is_token
from skilltrail.projections.entries import HistoryEntry
from skilltrail.service.library import Library
from skilltrail.service.ports import TokenStore
from skilltrail.service.review.threads import latest_votes

MAX_DAYS = 36_500


class Tokens:
    """The tokens of a store, be it held here or behind a server. Only admins issue, revoke and list them."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def identify(self, secret: str) -> Actor | None:
        """The bearer of a secret, or None if its token is unknown, expired or revoked."""
        return self._library.store.tokens.identify(secret) if is_token(secret) else None

    def issue(
        self, actor: str, role: Role, *, days: int | None = None, channel: str | None = None
    ) -> tuple[Token, str]:
        """A new token and its secret, which cannot be had again. With a `channel`, it is served no other."""
        tokens, name = self._for_admin(), actor_named(actor).name
        check_role_fits(name, role)
        if days is not None and not 0 < days <= MAX_DAYS:
            raise InvalidInputError(f"A token lasts 1 to {MAX_DAYS:,} days; leave that out for no end.")
        if channel is not None:
            check_channel(channel)
            self._library.store.refresh()
            self._library.warn_if_empty(channel)
        start = self._library.store.views.position()
        token, secret = tokens.issue(name, role, days, channel, self._library.actor)
        self._publish("token_created", token, start)
        return token, secret

    def revoke(self, token_id: str) -> Token:
        """Revokes a token, from its next request on."""
        start = self._library.store.views.position()
        token = self._for_admin().revoke(_checked_id(token_id), self._library.actor)
        self._publish("token_revoked", token, start)
        return token

    def votes(self, token_id: str) -> Sequence[HistoryEntry]:
        """A token's approvals of, and requests for changes to, proposals that still wait."""
        self._for_admin()
        views = self._library.views
        votes = (vote for view in views.proposals.all() for vote in latest_votes(views, view.id))
        return [vote for vote in votes if vote.token == token_id]

    def issuer(self, token_id: str) -> str | None:
        """Who issued the token that an entry names, or None if that is not known. Anyone may ask.

        A token from before the history recorded them is looked up in the store's table.
        """
        if entries := self._library.trail.token_events(_checked_id(token_id)):
            return str(entries[0].detail("issuer"))
        store = self._library.store
        with suppress(UnreachableError):  # The trail stays readable while the store is down.
            return None if store.is_read_only else store.tokens.issuer(token_id)
        return None

    def _for_admin(self) -> TokenStore:
        self._library.actor.require("administer", "manage tokens")
        return self._library.store.tokens

    def _publish(self, event: str, token: Token, after: int) -> None:
        bus = self._library.bus
        # A client that has revoked its own token cannot read the event.
        is_own = token.id == self._library.actor.token
        if bus.has_subscribers and not is_own:
            entries = self._library.trail.token_events(token.id)
            bus.queue(it.as_message() for it in entries if it.event == event and it.position > after)
            bus.flush()

    def list(self) -> list[Token]:
        """Every token, oldest first."""
        return self._for_admin().list()


def _checked_id(token_id: str) -> str:
    if not re.fullmatch("tok-[0-9a-f]{12}", token_id):
        # What was given may be the secret itself, so it is not repeated.
        raise InvalidInputError(
            "A token's id looks like tok-0123456789ab; `skilltrail token list` shows them."
        )
    return token_id
