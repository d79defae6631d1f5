"""Managing the webhooks that a store's server sends events to."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from urllib.parse import urlsplit

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.webhooks import SendResult, Webhook, topics_like
from skilltrail.service.library import Library
from skilltrail.service.ports import WebhookStore


class Notifications:
    """The webhooks of a store, be it held here or behind a server. All but `delivering` is for admins."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def add(self, url: str, *, slack: bool = False, events: Sequence[str] = ()) -> tuple[Webhook, str]:
        """A webhook for the events from now on that match a glob, and its secret, which is given once."""
        webhooks = self._for_admin()
        globs = [events] if isinstance(events, str) else [*events]
        for glob in globs:
            if not (glob.isprintable() and topics_like(glob)):
                raise InvalidInputError(
                    f"No event of the history is like {glob[:40]!r}; try skill:proposed, or skill:*."
                )
        return webhooks.add(_checked_url(url.strip()), slack, globs, self._library.actor)

    def remove(self, webhook_id: str) -> Webhook:
        """Forgets a webhook, and what it has not been sent yet."""
        return self._for_admin().remove(_checked_id(webhook_id))

    def test(self, webhook_id: str) -> SendResult:
        """Sends a test message now. If that is taken, a webhook that was failing or has ended carries on."""
        return self._for_admin().test(_checked_id(webhook_id))

    def delivering(self, page: str, *, is_public: bool = True) -> AbstractContextManager[None]:
        """A block in which this process sends the notifications, whenever no other one does.

        Links lead to `page`. Unless that `is_public`, one that another server has stated comes first.
        """
        return self._library.store.webhooks.delivering(page.rstrip("/"), is_public)

    def list(self) -> list[Webhook]:
        """Every webhook with its lag, oldest first."""
        return self._for_admin().list()

    def _for_admin(self) -> WebhookStore:
        self._library.actor.require("administer", "manage notifications")
        return self._library.store.webhooks


def _checked_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = re.fullmatch("[!-~]{1,2000}", url) and "@" not in parts.netloc and parts.port != 0
        if is_plain and parts.scheme in ("http", "https") and (parts.hostname or "").encode("idna"):
            return url
    # The URL may be a credential, so it is not repeated.
    raise InvalidInputError(
        "A webhook's URL looks like https://example.com/hook, in ASCII and with no user or password."
    )


def _checked_id(webhook_id: str) -> str:
    if not re.fullmatch("whk-[0-9a-f]{12}", webhook_id):
        raise InvalidInputError(
            "A webhook's id looks like whk-0123456789ab; `skilltrail notify list` shows them."
        )
    return webhook_id
