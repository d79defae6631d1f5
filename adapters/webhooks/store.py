"""The webhooks of a store that this process holds itself, in SQLite or PostgreSQL."""

import os
from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from urllib.parse import urlsplit

from skilltrail.adapters.webhooks.messages import trial_message
from skilltrail.adapters.webhooks.post import post
from skilltrail.adapters.webhooks.sender import HEALTHY, Sender, SenderLock
from skilltrail.adapters.webhooks.table import WebhookRow, WebhookTable
from skilltrail.domain.actors import Actor
from skilltrail.domain.clock import now, seconds_since
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.webhooks import SendResult, Webhook
from skilltrail.projections.database import Database
from skilltrail.projections.entries import Selection
from skilltrail.service.ports import Store


class StoredWebhooks:
    """The WebhookStore in a store's `webhooks` table."""

    def __init__(self, store: Store, database: Database, new_lock: Callable[[], SenderLock]) -> None:
        self._store, self._table, self._new_lock = store, WebhookTable(database), new_lock

    def add(self, url: str, slack: bool, events: Sequence[str], by: Actor) -> tuple[Webhook, str]:
        self._store.sync_or_raise()
        webhook_id, secret = f"whk-{os.urandom(6).hex()}", f"whsec_{b64encode(os.urandom(32)).decode()}"
        position = self._store.views.position()
        row = WebhookRow(webhook_id, url, secret, slack, tuple(events), now(), by.name, position)
        self._table.insert(row)
        return self._shown(row), secret

    def remove(self, webhook_id: str) -> Webhook:
        row = self._find(webhook_id)
        self._table.delete(row.id)
        return self._shown(row)

    def test(self, webhook_id: str) -> SendResult:
        row = self._find(webhook_id)
        result = post(row.url, row.secret, f"msg_{os.urandom(16).hex()}", trial_message(slack=row.slack))
        if result.error is None:
            self._table.update(row, **HEALTHY)
        return result

    def delivering(self, page: str, is_public: bool) -> AbstractContextManager[None]:
        return Sender(self._store, self._table, self._new_lock(), page, is_public).running()

    def list(self) -> list[Webhook]:
        self._store.sync_or_raise()
        return [self._shown(row) for row in self._table.all()]

    def _find(self, webhook_id: str) -> WebhookRow:
        if row := self._table.get(webhook_id):
            return row
        raise NotFoundError(f"There is no webhook {webhook_id}; `skilltrail notify list` shows the ids.")

    def _shown(self, row: WebhookRow) -> Webhook:
        views, url = self._store.views, urlsplit(row.url)
        waiting = views.audit.entries(Selection(after=row.position), limit=1)
        return Webhook(
            **{name: value for name, value in row._asdict().items() if name in Webhook._fields},
            address=f"{url.scheme}://{url.netloc}",
            lag=max(0, views.position() - row.position),
            lag_seconds=seconds_since(waiting[0].timestamp) if waiting else 0.0,
        )
