"""Sign-ins to the review page, and the short-lived tokens that people make there for themselves.

Every sign-in stands on a token, and ends with it. One through an identity provider gets a token of its own,
so that the history shows who was let in with which role.
"""

from datetime import UTC, datetime, timedelta

from skilltrail.domain.actors import Actor, Role
from skilltrail.domain.clock import timestamp
from skilltrail.domain.errors import InvalidInputError, NotAllowedError, NotFoundError
from skilltrail.domain.events import PersonRegistered
from skilltrail.domain.people import Person, roles_within
from skilltrail.domain.tokens import OWN_TOKEN_HOURS, PROVIDER_SIGN_IN, SIGN_IN, Token
from skilltrail.projections.entries import Selection
from skilltrail.service.library import Library

# Each is an event of the history, to which a reader can otherwise add nothing.
_MOST_OWN_TOKENS = 20


class SignIns:
    """The sign-ins of a store's servers. They are in the store, so every server knows each of them."""

    def __init__(self, library: Library) -> None:
        self._library, self._tokens = library, library.store.tokens

    def start(self, bearer: Actor) -> str:
        """Signs in the bearer of a token that the caller has checked. Returns the secret for a cookie."""
        self._require_the_store()
        return self._tokens.sign_ins.start(str(bearer.token), _in(SIGN_IN))

    def admit(self, person: Person, role: Role | None) -> tuple[str, Actor]:
        """Signs in someone whom a provider has just vouched for. Their sign-ins in any other role end."""
        self._require_the_store()
        store, voucher = self._tokens.sign_ins, person.voucher
        self._library.store.sync_or_raise()
        if role and not self._name_of(person):
            store.register(lambda: self._registration(person), voucher)
        name = self._name_of(person)
        for earlier in store.tokens_of(name) if name else ():
            if earlier.created_by == voucher.name and earlier.status == "active" and earlier.role != role:
                self._tokens.revoke(earlier.id, voucher)
        if not (name and role):
            raise NotAllowedError("None of your groups has a role here; ask an admin to add you to one.")
        token, _ = store.issue(name, role, _in(PROVIDER_SIGN_IN), voucher)
        return store.start(token.id, str(token.expires_at)), token.bearer

    def find(self, secret: str) -> Actor | None:
        """Who is signed in with this secret, or None if that sign-in or its token has ended."""
        token = self._tokens.sign_ins.find(secret)
        return token.bearer if token and token.status == "active" else None

    def end(self, secret: str) -> None:
        """Signs out. The token stays in force."""
        self._tokens.sign_ins.end(secret)

    def issue_token(self, role: Role | None = None, hours: int = OWN_TOKEN_HOURS[-1]) -> tuple[Token, str]:
        """A token in the actor's own name, and its secret. It ends no later than the actor's own does."""
        actor = self._library.actor
        parent = next((it for it in self._own() if it.id == actor.token and it.status == "active"), None)
        if parent is None or parent.parent or actor.is_agent:
            raise NotAllowedError("Only a person can, signed in by the provider or with an admin's token.")
        if (role := role or actor.role) not in roles_within(actor.role):
            raise NotAllowedError(f"Your token can have the role {' or '.join(roles_within(actor.role))}.")
        if not 0 < hours <= OWN_TOKEN_HOURS[-1]:
            raise InvalidInputError(f"Such a token lasts 1 to {OWN_TOKEN_HOURS[-1]} hours.")
        if sum(not it.has_expired for it in self._own() if it.parent) >= _MOST_OWN_TOKENS:
            raise NotAllowedError(f"You have made {_MOST_OWN_TOKENS} tokens; wait until one has expired.")
        ends = min(filter(None, [_in(timedelta(hours=hours)), parent.expires_at]))
        return self._tokens.sign_ins.issue(actor.name, role, ends, actor, parent)

    def own_tokens(self) -> list[Token]:
        """The tokens that the actor made with `issue_token` and that are in force, oldest first."""
        return [it for it in self._own() if it.parent and it.status == "active"]

    def revoke_token(self, token_id: str) -> Token:
        """Revokes one of `own_tokens`."""
        if token_id not in (it.id for it in self.own_tokens()):
            raise NotFoundError("You have no such token in force.")
        return self._tokens.revoke(token_id, self._library.actor)

    def _own(self) -> list[Token]:
        actor = self._library.actor
        return self._tokens.sign_ins.tokens_of(actor.name) if actor.token else []

    def _require_the_store(self) -> None:
        if self._library.actor.authenticated:
            raise NotAllowedError("Only a server can sign people in.")

    def _name_of(self, person: Person) -> str | None:
        return self._registered().get((person.provider, person.subject))

    def _registered(self) -> dict[tuple[str, str], str]:
        entries = self._library.store.views.audit.stream(Selection(event="person_registered"))
        return {(it.detail("provider"), it.detail("subject")): it.detail("person") for it in entries}

    def _registration(self, person: Person) -> PersonRegistered | None:
        """Under the history's lock, so that two servers cannot give one name twice, or one person two."""
        if self._name_of(person):
            return None
        *preferred, unique = person.names()
        name = next((name for name in preferred if not self._is_taken(name)), unique)
        return PersonRegistered(person=name, provider=person.provider, subject=person.subject)

    def _is_taken(self, name: str) -> bool:
        return bool(
            name in self._registered().values()
            or self._library.store.views.audit.knows_actor(name)
            or self._tokens.sign_ins.tokens_of(name)
        )


def _in(time: timedelta) -> str:
    return timestamp(datetime.now(UTC) + time)
