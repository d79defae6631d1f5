"""The usage log behind a team server."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from skilltrail.adapters.storage.shared.upstream import SHORT_TIMEOUT
from skilltrail.adapters.team.transport import Transport
from skilltrail.domain.errors import NotAllowedError
from skilltrail.domain.scopes import SkillKey
from skilltrail.logs import log
from skilltrail.projections.usage import Totals, UsageFilter, UsageState


class ServerUsage:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def deliver(self, batch: str, events: Sequence[Mapping[str, Any]], timeout: float) -> None:
        refused = self._transport.send("POST", "/v1/usage", {"batch": batch, "events": events}, timeout)[
            "refused"
        ]
        if refused:
            log.warning("The server did not take %d usage events. %s", len(refused), refused[0]["message"])

    def find(self, wanted: UsageFilter, after: int, limit: int) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        while len(found) < limit:
            query = {**wanted._asdict(), "after": after, "limit": limit - len(found)}
            page = self._transport.get("/v1/usage", query)
            found += page["events"]
            if not page["more"]:
                break
            after = page["position"]
        return found

    def position(self) -> int:
        return int(self._transport.get("/v1/usage/position", None, SHORT_TIMEOUT)["position"])

    def totals(self, key: SkillKey | None) -> list[Totals]:
        answer = self._transport.get("/v1/usage/totals", key and key._asdict(), SHORT_TIMEOUT)
        return [Totals(**totals) for totals in answer["totals"]]

    def hash_key(self) -> bytes:
        return bytes.fromhex(self._transport.get("/v1/usage/key", None, SHORT_TIMEOUT)["key"])

    def state(self) -> UsageState:
        state = self._transport.get("/v1/usage/state")
        return UsageState(
            state["position"], bytes.fromhex(state["key"]), [Totals(**t) for t in state["totals"]]
        )

    def prune(self, before: str) -> int:
        return int(self._transport.send("POST", "/v1/usage/prune", {"before": before}, 600)["pruned"])

    def rewrite(self, events: Mapping[int, Mapping[str, Any]]) -> None:
        changed = [{**event, "position": position} for position, event in events.items()]
        self._transport.send("POST", "/v1/usage/rewrite", {"events": changed}, 600)

    def restore(self, state: UsageState, events: Iterable[Mapping[str, Any]]) -> None:
        raise NotAllowedError("A server takes no ready-made usage log; load into its own store.")
