"""People who sign in through an identity provider: their names in the history, and their roles."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from skilltrail.domain.actors import ROLES, Actor, Role, actor_named
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.tree import digest_of

PROVIDER_PREFIX = "oidc:"
_LONGEST_LABEL = 100


class Person(NamedTuple):
    """Someone whom a provider vouches for. The first two fields say who it is; a label can change hands."""

    # OpenID Connect's `iss` and `sub`.
    provider: str
    subject: str
    # Such as an e-mail address.
    label: str = ""
    is_label_verified: bool = True

    @property
    def voucher(self) -> Actor:
        """The provider, as the actor of the events that let this person in."""
        return Actor(PROVIDER_PREFIX + urlsplit(self.provider).netloc)

    def names(self) -> list[str]:
        """The names that suit this person, the best first. No other person's list has the last."""
        mark = digest_of(f"{self.provider} {self.subject}".encode())[:16]
        with suppress(InvalidInputError):
            # Without the mark's sign, no label can spell the marked name of somebody else.
            if label := self.label.strip().lower().replace("#", "")[:_LONGEST_LABEL]:
                plain = actor_named(f"user:{label}").name
                return [plain, f"{plain}#{mark}"] if self.is_label_verified else [f"{plain}#{mark}"]
        return [f"user:#{mark}"]


def role_for(groups: Collection[str], roles: Mapping[str, Role]) -> Role | None:
    """Of the roles that these groups are given, the one with the most permissions."""
    given = {role for group, role in roles.items() if group in groups}
    return max((role for role in ROLES if role in given), key=lambda role: len(ROLES[role]), default=None)


def roles_within(role: Role) -> list[Role]:
    """The roles for people that allow nothing more than this one does."""
    return [other for other, granted in ROLES.items() if other != "agent" and granted <= ROLES[role]]
