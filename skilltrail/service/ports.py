"""What the service needs from the outside. The adapters provide it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from skilltrail import domain
from skilltrail.domain.actors import Actor, Role
from skilltrail.domain.errors import SkillError
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.database import Database
from skilltrail.projections.folders.plan import Places
from skilltrail.projections.usage import UsageLog
from skilltrail.projections.views import Views

if TYPE_CHECKING:
    from skilltrail.domain.commands import AnyCommand
    from skilltrail.domain.events import PersonRegistered
    from skilltrail.domain.records import Head, Record, StoredRecord
    from skilltrail.domain.skill import Skill
    from skilltrail.domain.tokens import Token
    from skilltrail.domain.webhooks import SendResult, Webhook

T = TypeVar("T")

# A record as stored: position, stream, version, topic and state.
StoredRow = tuple[int, str, int, str, bytes]
# A page of the history ends at whichever comes first.
PAGE_RECORDS = 500
PAGE_BYTES = 8 * 2**20


class EventStore(Protocol):
    """The history itself: records and blobs."""

    def transaction(self) -> AbstractContextManager[None]:
        """Holds the history's one write lock. On entry the views are level with the history."""

    def head(self) -> Head: ...

    def load(self, key: SkillKey) -> Skill: ...

    def append(self, batch: Sequence[StoredRecord], blobs: Mapping[str, bytes]) -> None: ...

    def blob(self, digest: str) -> bytes | None: ...

    def states(self, after: int = 0) -> Iterator[bytes]:
        """The records after a position, byte for byte as stored."""
        return (row[-1] for row in self.rows(after))

    def records(self, after: int = 0) -> Iterator[Record]:
        """The same, decoded."""
        return map(domain.records.read_record, self.states(after))

    def rows(self, after: int = 0) -> Iterator[StoredRow]: ...

    def blobs(self) -> Iterator[tuple[str, bytes]]:
        """Every digest and its content, as stored."""


class Page(NamedTuple):
    """The records after a position, and their blobs, as of one moment: what a replica pulls."""

    # The hash of the record at that position. None if the history is shorter.
    anchor: str | None
    states: Sequence[bytes] = ()
    blobs: Mapping[str, bytes] = {}
    more: bool = False


class Receipt(NamedTuple):
    """A result for each command, and the positions of the records that they appended."""

    results: list[Outcome | SkillError]
    positions: range
    erased: bool = False


class Request(NamedTuple):
    """Names a batch of commands, so that sending it again does not apply it again."""

    id: str
    # Tells a retry from another batch that was given the same id.
    fingerprint: str = ""


class Requests(Protocol):
    """The receipts of named batches. Used inside the event store's transaction."""

    def recall(self, actor: Actor, request: Request) -> Receipt | None: ...

    def remember(self, actor: Actor, request: Request, receipt: Receipt) -> None: ...


class SignInStore(Protocol):
    """Where sign-ins are kept, with their tokens. `service.team.sign_ins` has the rules."""

    def start(self, token_id: str, ends: str) -> str:
        """Returns the new sign-in's secret."""

    def find(self, secret: str) -> Token | None:
        """The token of a sign-in that has not ended, whatever that token's status."""

    def end(self, secret: str) -> None: ...

    def register(self, decide: Callable[[], PersonRegistered | None], by: Actor) -> None:
        """Calls `decide` under the history's lock, and appends its event."""

    def tokens_of(self, actor: str) -> list[Token]: ...

    def issue(
        self, actor: str, role: Role, expires_at: str, by: Actor, parent: Token | None = None
    ) -> tuple[Token, str]: ...


class TokenStore(Protocol):
    """Where tokens are kept. `service.team.tokens` has checked the arguments; a server knows `by` itself."""

    @property
    def sign_ins(self) -> SignInStore: ...

    def identify(self, secret: str) -> Actor | None: ...

    def issue(
        self, actor: str, role: Role, days: int | None, channel: str | None, by: Actor
    ) -> tuple[Token, str]: ...

    def issuer(self, token_id: str) -> str | None: ...

    def revoke(self, token_id: str, by: Actor) -> Token: ...

    def list(self) -> list[Token]: ...


class WebhookStore(Protocol):
    """Where webhooks are kept. `service.team.notifications` has checked the arguments, and explains them."""

    def add(self, url: str, slack: bool, events: Sequence[str], by: Actor) -> tuple[Webhook, str]: ...

    def remove(self, webhook_id: str) -> Webhook: ...

    def test(self, webhook_id: str) -> SendResult: ...

    def delivering(self, page: str, is_public: bool) -> AbstractContextManager[None]: ...

    def list(self) -> list[Webhook]: ...


class PullResult(NamedTuple):
    """What came in from other machines, besides new records."""

    erased: bool
    # The shared history is no longer the one that was copied, as after a restore from a backup.
    replaced: bool


class Store(Protocol):
    """Where a history, its views and a usage log are kept."""

    @property
    def views(self) -> Views: ...
    @property
    def usage(self) -> UsageLog: ...
    @property
    def event_store(self) -> EventStore: ...
    @property
    def tokens(self) -> TokenStore: ...
    @property
    def webhooks(self) -> WebhookStore: ...
    @property
    def is_read_only(self) -> bool: ...
    @property
    def is_new(self) -> bool:
        """Whether this machine has only just started from a server's snapshot."""

    @property
    def generation(self) -> int:
        """Changes when the history is replaced. Positions from before then mean nothing."""

    def execute(self, batch: Sequence[AnyCommand], actor: Actor, request: Request | None = None) -> Receipt:
        """One commit. A command that is refused does not stop the others."""

    def scratch_database(self) -> Database:
        """An empty database in memory."""

    def actor_for(self, asserted: Actor) -> Actor:
        """Whom the store takes this process for. A server goes by the token."""

    def refresh(self) -> None:
        """Brings the views level with what other machines have written, unless the store is down."""

    def refreshed(self) -> AbstractContextManager[None]:
        """A block that starts with `refresh`, and in which this thread does not ask the store again."""

    def optimistically(self, change: Callable[[], T]) -> T:
        """Prepares and submits a change without asking a server for news first.

        If there was news that matters, nothing is changed, and `change` is called again on current views.
        """

    def sync_or_raise(self) -> None:
        """Like `refresh`, but it raises if the store does not answer."""

    def repair(self) -> None:
        """Makes the views anew if anything else has changed them. `refresh` does this too."""

    def wait(self, position: int, seconds: float) -> None:
        """Returns once the views are past `position`, or the time is up. An outage is no error."""

    def on_pull(self, on_pull: Callable[[PullResult], None]) -> None:
        """`on_pull` is called when other machines' writes have come in, and again if it raises."""

    def verify_replica(self) -> None:
        """Raises IntegrityError if this machine's copy of a shared history is damaged, or has seen it cut."""

    def accept_loss(self) -> None:
        """Forgets having seen events that the history no longer has. The views must be rebuilt next."""

    def rebuild_views(self) -> int:
        """Returns the number of events. A damaged copy of a shared history is fetched anew first."""

    def scrub(self) -> None:
        """Leaves no trace of erased blobs in the store's files."""

    def write_snapshot(self, path: str, disclosed: Callable[[], Collection[str]] | None) -> None:
        """Writes the file that a replica can start from, with every blob or only those `disclosed`."""

    def search_segments(self, suffix: str) -> Iterator[bytes]:
        """A server's search index, in the format that `suffix` names. Nothing if it cannot be had."""

    def close(self) -> None: ...


class DefaultFolder(NamedTuple):
    """A folder in which skills are looked for unless others are named."""

    path: str
    writable: bool


class Layout(NamedTuple):
    """What is in reach from one working folder."""

    # Each scope's write path, in order of precedence. The last is the user's.
    libraries: dict[str, str]
    # Where new skills go.
    write_scope: str
    defaults: tuple[DefaultFolder, ...]


class Workspace(Places, Protocol):
    """This machine's folders for one store."""

    def layout(self) -> Layout:
        """The same object for as long as nothing about it changes."""

    def scope_at(self, write_path: str) -> tuple[str, str] | None:
        """The scope whose write path this is, and the folder that this store uses for it."""
