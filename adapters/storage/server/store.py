"""A store behind a team server. The server decides; this machine reads from its copy."""

from __future__ import annotations

import os
import threading
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlencode

import orjson

from skilltrail.adapters.api_version import API_VERSION
from skilltrail.adapters.storage.server import bootstrap
from skilltrail.adapters.storage.server.admin import ServerTokens, ServerWebhooks, bearer_of
from skilltrail.adapters.storage.server.transport import Transport
from skilltrail.adapters.storage.shared.replica import ReplicaEventStore, ReplicaStore
from skilltrail.adapters.storage.shared.upstream import (
    ALL_BLOBS,
    SHORT_TIMEOUT,
    TIMEOUT,
    retry_while_uncertain,
)
from skilltrail.adapters.wire import MAX_COMMANDS, decode_page, decode_receipt, frames, from_fields
from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import (
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
    SkillError,
    StoreError,
    UnreachableError,
)
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tokens import token_digest
from skilltrail.logs import log
from skilltrail.projections.database import short_lock_timeout
from skilltrail.projections.gaps import Gaps
from skilltrail.projections.usage import Totals, UsageFilter, UsageState
from skilltrail.projections.use_index import UseCount, UseQuery
from skilltrail.service.ports import EventStore, Page, Receipt, Request, StoredRow, TokenStore, WebhookStore

if TYPE_CHECKING:
    from skilltrail.domain.commands import AnyCommand

T = TypeVar("T")

# A longer batch goes in several requests, so that no client holds the history's lock for long.
_REQUEST_BYTES = 4 * 2**20


class _BehindError(Exception):
    """A change was prepared on views that lacked news of its skill. The server has not run it."""


class _Attempt(threading.local):
    """Whether a thread's next command was prepared without asking for news, and whether it left an event."""

    is_optimistic = False
    is_recorded = False


class ServerStore(ReplicaStore):
    """A replica of a team server's store, which sends its commands to the server."""

    def __init__(self, transport: Transport, folder: str, *, as_found: bool = False) -> None:
        self.transport = transport
        self._attempt = _Attempt()
        bearer = bearer_of(transport) if bootstrap.is_needed(folder) else None
        if bearer:
            bootstrap.start_from_snapshot(transport, folder, self._schema(), _audience_of(bearer))
        self.is_new = bootstrap.is_recent(folder)
        super().__init__(folder, max_pending=0, as_found=as_found)  # The server has the cap.
        self._bearer = bearer = self._identify(bearer)
        sender = f"{bearer.role} {bearer.name}"
        self.connect(_ServerHistory(transport), ServerUsage(transport), _audience_of(bearer), sender)

    @property
    def tokens(self) -> TokenStore:
        return ServerTokens(self.transport)

    @property
    def webhooks(self) -> WebhookStore:
        return ServerWebhooks(self.transport)

    @property
    def event_store(self) -> EventStore:
        return ReplicaEventStore(self._upstream, self._replicator)

    def actor_for(self, asserted: Actor) -> Actor:
        return self._bearer.acting_as(asserted)

    def optimistically(self, change: Callable[[], T]) -> T:
        before = self._replicator.progress()
        try:
            return self._attempt_on_copy(change)
        except StoreError:
            raise
        except _BehindError:
            pass
        except SkillError:
            if self._attempt.is_recorded:  # As a refused approval is. A second try would be recorded too.
                raise
            self.refresh()
            if self._replicator.progress() == before:
                raise
        with self._as_it_is():
            return change()

    def execute(self, batch: Sequence[AnyCommand], actor: Actor, request: Request | None = None) -> Receipt:
        results: list[Outcome | SkillError] = []
        written: list[range] = []
        erased = False
        is_optimistic, self._attempt.is_optimistic = self._attempt.is_optimistic, False
        watched = _depends_on(batch[0]) if is_optimistic and batch else None
        self._confirm_up()
        for part in _in_parts(batch):
            body = {"request_id": os.urandom(16).hex(), "for_agent": actor.is_agent, "commands": part}
            try:
                receipt = self._post(body, watched)
            except InvalidInputError as error:
                receipt = Receipt([error] * len(part), range(0))
            except UnreachableError as error:
                if not written:
                    raise
                raise UnreachableError(
                    f"{self.transport.name} went away after {len(results):,} of {len(batch):,} commands, "
                    "which stand; repeat this when it is back.",
                    uncertain=True,
                ) from error
            results += receipt.results
            written += filter(None, [receipt.positions])
            erased |= receipt.erased
            self._attempt.is_recorded |= bool(receipt.positions)
        return Receipt(results, range(written[0].start, written[-1].stop) if written else range(0), erased)

    def search_segments(self, suffix: str) -> Iterator[bytes]:
        def download() -> list[bytes]:
            with self.transport.download(f"/v1/search-index?format={suffix}") as answer:
                return list(frames(answer.read))

        with suppress(SkillError):
            yield from self._breaker.call(download)

    def scrub(self) -> None:
        super().scrub()
        bootstrap.remove_drafts(self._folder)

    def _attempt_on_copy(self, change: Callable[[], T]) -> T:
        self._attempt.is_optimistic, self._attempt.is_recorded = True, False
        try:
            with self._as_it_is():
                return change()
        finally:
            self._attempt.is_optimistic = False

    @contextmanager
    def _as_it_is(self) -> Iterator[None]:
        """Asks for no news, and afterwards passes on what a command's answer has brought."""
        try:
            with self._without_refresh():
                yield
        finally:
            with short_lock_timeout():
                self._notify_watcher()

    def _post(self, body: Mapping[str, object], unless_changed: str | None) -> Receipt:
        """One round trip, since the answer brings what the replica lacks."""
        before = self._replicator.progress()
        query: dict[str, object] = {"after": before.pulled or 0}
        if unless_changed:
            query |= {"unless_changed": unless_changed, "since": before.head}

        def send() -> Any:
            target = f"/v1/commands?{urlencode(query, errors='replace')}"
            # To a second try, the first one's events would look like someone else's.
            query.pop("unless_changed", None)
            return self.transport.send("POST", target, body)

        answer = retry_while_uncertain(send)
        # The write stands, even if the server has gone away since.
        with suppress(SkillError):
            if "page" in answer:
                self._replicator.take(decode_page(answer["page"]), before, TIMEOUT)
            else:
                self._replicator.catch_up(TIMEOUT)
        if not answer["results"]:
            raise _BehindError
        return decode_receipt(answer)

    def _identify(self, bearer: Actor | None) -> Actor:
        """What a token stands for never changes, so it is kept for when the server is down."""
        database, digest = self.database, token_digest(self.transport.token)
        # The first release's table ends at the role.
        for _, name, *rest in database.rows("SELECT * FROM bearers WHERE token_digest = ?", (digest,)):
            return Actor(name, True, *rest)
        bearer = bearer or bearer_of(self.transport)
        with database.write():
            present = {name for (name,) in database.rows("SELECT name FROM pragma_table_info('bearers')")}
            for column in (it for it in ("token", "channel") if it not in present):
                database.run(f"ALTER TABLE bearers ADD COLUMN {column} TEXT")
            row = digest, bearer.name, bearer.role, bearer.token, bearer.channel
            database.run("INSERT OR REPLACE INTO bearers VALUES (?,?,?,?,?)", row)
        return bearer


def _audience_of(bearer: Actor) -> str:
    return ALL_BLOBS if bearer.may("review") else f"for {bearer.name}"


def _depends_on(command: AnyCommand) -> str | None:
    """The name whose news could have changed the command. A plain patch is applied to the latest text."""
    return None if command.type == "patch" and command.base is None else command.key.name


def _in_parts(batch: Sequence[AnyCommand]) -> Iterator[list[orjson.Fragment]]:
    part: list[orjson.Fragment] = []
    size = 0
    for command in batch:
        encoded = _encoded(command)
        if part and (size + len(encoded) > _REQUEST_BYTES or len(part) == MAX_COMMANDS):
            yield part
            part, size = [], 0
        part.append(orjson.Fragment(encoded))
        size += len(encoded)
    if part:
        yield part


def _encoded(command: AnyCommand) -> bytes:
    """Without the fields that are at their defaults, which a server of an earlier release may not know."""
    try:
        given = command.__pydantic_serializer__.to_json(command, exclude_defaults=True)
        return b'{"type":"%s",%s' % (command.type.encode(), given[1:])
    except ValueError:
        raise InvalidInputError("A file's name is not valid Unicode; rename the file.") from None


class _ServerHistory:
    def __init__(self, transport: Transport) -> None:
        self.name = transport.name
        self.close = transport.close
        self._transport = transport

    def pull(self, after: int, timeout: float, wait: float = 0) -> Page:
        query = {"after": after, "wait": f"{wait:.3f}" if wait else None}
        return decode_page(self._transport.get("/v1/history", query, timeout + wait))

    def rows(self, after: int = 0) -> Iterator[StoredRow]:
        path = f"/v1/records?after={after}" if after >= 0 else "/v1/records"
        for position, stream, version, topic, state in self._transport.lines(path):
            yield position, stream, version, topic, b64decode(state)

    def blob(self, digest: str) -> bytes | None:
        try:
            return b64decode(self._transport.get(f"/v1/blobs/{digest}")["content"])
        except NotFoundError:
            return None

    def blobs(self) -> Iterator[tuple[str, bytes]]:
        return ((digest, b64decode(content)) for digest, content in self._transport.lines("/v1/blobs"))


class ServerUsage:
    """The UpstreamUsage of a team server."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def deliver(self, batch: str, events: Sequence[Mapping[str, Any]], timeout: float) -> None:
        body = {"batch": batch, "events": events}
        if refused := self._transport.send("POST", "/v1/usage", body, timeout)["refused"]:
            is_earlier = self._transport.server_version < API_VERSION
            why = "It runs an earlier release; upgrade the server." if is_earlier else refused[0]["message"]
            log.warning("The server did not take %d usage events. %s", len(refused), why)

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

    def count(self, query: UseQuery) -> list[UseCount]:
        # The first question after an upgrade waits for the index to be made.
        answer = self._transport.send("POST", "/v1/usage/count", query._asdict(), 600)
        return list(map(UseCount._make, answer["rows"]))

    def reports(self) -> list[dict[str, Any]]:
        return list(self._transport.get("/v1/usage/holdings")["reports"])

    def gaps(self) -> Gaps:
        return dict(self._transport.get("/v1/usage/gaps")["gaps"])

    def has_sound_index(self) -> bool:
        """A client cannot tell. That takes verifying the server's own store, as its page does."""
        return True

    def reindex(self) -> None:
        """That takes a rebuild on the server's own store."""

    def position(self) -> int:
        return int(self._transport.get("/v1/usage/position", None, SHORT_TIMEOUT)["position"])

    def totals(self, key: SkillKey | None) -> list[Totals]:
        answer = self._transport.get("/v1/usage/totals", key and key._asdict(), SHORT_TIMEOUT)
        return [from_fields(Totals, totals) for totals in answer["totals"]]

    def hash_key(self) -> bytes:
        return bytes.fromhex(self._transport.get("/v1/usage/key", None, SHORT_TIMEOUT)["key"])

    def state(self) -> UsageState:
        state = self._transport.get("/v1/usage/state")
        totals = [from_fields(Totals, fields) for fields in state["totals"]]
        return UsageState(state["position"], bytes.fromhex(state["key"]), totals)

    def prune(self, before: str) -> int:
        return int(self._transport.send("POST", "/v1/usage/prune", {"before": before}, 600)["pruned"])

    def rewrite(self, events: Mapping[int, Mapping[str, Any]]) -> None:
        changed = [{**event, "position": position} for position, event in events.items()]
        self._transport.send("POST", "/v1/usage/rewrite", {"events": changed}, 600)

    def restore(self, state: UsageState, events: Iterable[Mapping[str, Any]]) -> None:
        raise NotAllowedError("A server takes no ready-made usage log; load into its own store.")
