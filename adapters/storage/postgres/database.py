"""PostgreSQL URLs, and connections that are safe across threads and fork, with no wait that has no end."""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow, dict_row, tuple_row

from skilltrail.adapters.storage.shared.upstream import TIMEOUT, is_readable, pop_each
from skilltrail.adapters.storage.sqlite import LOCK_TIMEOUT_SECONDS
from skilltrail.domain.errors import InvalidInputError, StoreError, UnreachableError
from skilltrail.domain.secrets.values import REDACTED
from skilltrail.logs import log
from skilltrail.projections.database import Arguments, Row

# Also the spellings of other tools, such as postgresql+psycopg://.
_SCHEME = r"(?i:postgres(?:ql)?(?:\+\w+)?)://"
_URL = (
    _SCHEME
    + r"(?P<rest>(?:(?P<user>[^@/]*)@)?(?P<hosts>[^@/?]*)(?:/(?P<database>[^@/?]*))?(?:\?(?P<query>.*))?)"
)
# The options that choose a database, as opposed to a way of reaching it.
_PLACING = ("host", "hostaddr", "port", "dbname", "service")
T = TypeVar("T")

SCHEMA = "skilltrail"
IDLE_CONNECTIONS = 8
_SESSION = f"""SET search_path = {SCHEMA}; SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '{LOCK_TIMEOUT_SECONDS:.0f}s';
    -- A client that freezes with the write lock must not hold up the team for good.
    SET idle_in_transaction_session_timeout = '60s';
    -- What is acknowledged is on disk, whatever the database's default.
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off'"""
# A failure to connect carries no code. These are refusals, where any other is an outage.
_REFUSAL = "authentication|does not exist|pg_hba.conf|password|SSL was required|certificate|invalid"


class PostgresUrl(NamedTuple):
    """A parsed URL: what libpq is given, what may be shown, and what must not be."""

    conninfo: str
    # Without credentials.
    name: str
    passwords: tuple[str, ...]

    def __repr__(self) -> str:
        return self.name

    def without_passwords(self, text: str) -> str:
        """The text with this URL's passwords redacted."""
        for password in self.passwords:
            text = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", REDACTED, text)
        return text


def read_postgres_url(url: str) -> PostgresUrl:
    """Parses a URL, or raises an error that does not repeat it."""
    parts = re.fullmatch(_URL, url)
    options = dict(
        option.partition("=")[::2] for option in ((parts and parts["query"]) or "").split("&") if option
    )
    # libpq would take part of such a password for a host or a port, and repeat it in its messages.
    if not parts or any("@" in key for key in options) or not all(map(_is_host, parts["hosts"].split(","))):
        raise malformed_url()
    user, _, password = (parts["user"] or "").partition(":")
    # With no database named, libpq takes the user's name.
    database = parts["database"] or ("" if "dbname" in options else options.get("user", user))
    placing = "&".join(f"{key}={options[key]}" for key in _PLACING if key in options)
    name = f"postgresql://{parts['hosts']}/{database}{'?' * bool(placing)}{placing}"
    given = [password, *(value for key, value in options.items() if "password" in key or "secret" in key)]
    passwords = {spelling for text in given if text for spelling in (text, unquote(text))}
    return PostgresUrl(f"postgresql://{parts['rest']}", name, tuple(sorted(passwords, key=len, reverse=True)))


def malformed_url() -> InvalidInputError:
    """The error for a URL that cannot be read."""
    return InvalidInputError(
        "The PostgreSQL URL cannot be read; write postgresql://USER@HOST:5432/DATABASE?sslmode=require, "
        "with options that libpq knows, and percent-encode any @, / or % in a password."
    )


def _is_host(text: str) -> bool:
    return re.fullmatch(r"(?:\[[^]]*\]|[^:]*)(?::\d*)?", text) is not None


class Connection(psycopg.Connection[DictRow]):
    """A connection that gives up on a silent server."""

    # How long the server may stay silent. libpq itself would wait for a frozen one for ever.
    timeout = TIMEOUT
    is_listening = False
    was_notified = False
    # eventsourcing's recorder, which knows this connection's ids of types.
    recorder: Any = None

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        return super().wait(_with_timeout(gen, self.timeout), *arguments, **options)

    def rows(self, sql: str, arguments: Arguments = ()) -> list[Row]:
        """Takes `?` for an argument, as SQLite does."""
        cursor = self.cursor(row_factory=tuple_row, binary=True)
        cursor.execute(sql.replace("?", "%s"), arguments)
        return cursor.fetchall() if cursor.rownumber is not None else []


class PostgresDatabase:
    """A pool of connections. Inside a transaction, a thread's queries all use that transaction's."""

    def __init__(self, url: PostgresUrl, prepare: Callable[[Connection], None]) -> None:
        self._idle: deque[Connection] = deque()
        self._held = threading.local()
        self._process = os.getpid()
        try:
            self._options = conninfo_to_dict(url.conninfo)
        except (psycopg.Error, UnicodeError):
            raise malformed_url() from None
        self.url = url
        self._prepare = prepare

    def rows(self, sql: str, arguments: Arguments = (), timeout: float = TIMEOUT) -> list[Row]:
        with self.connection(timeout) as connection:
            return connection.rows(sql, arguments)

    def value(self, sql: str, arguments: Arguments = ()) -> Any:
        rows = self.rows(sql, arguments)
        return rows[0][0] if rows else None

    def run(self, sql: str, arguments: Arguments = ()) -> int:
        self.rows(sql, arguments)
        return 0

    def run_many(self, sql: str, rows: Iterable[Arguments]) -> None:
        with self.connection() as connection:
            connection.cursor().executemany(sql.replace("?", "%s"), rows)

    def write(self, *, durable: bool = True) -> AbstractContextManager[None]:
        return self.transaction("BEGIN")

    def read(self) -> AbstractContextManager[None]:
        return self.transaction("BEGIN ISOLATION LEVEL REPEATABLE READ")

    @contextmanager
    def transaction(self, begin: str, timeout: float = TIMEOUT) -> Iterator[None]:
        """A re-entrant transaction that opens with the statement `begin`."""
        with self.connection(timeout) as connection:
            if connection.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                yield
                return
            connection.execute(begin, prepare=False)
            yield
            try:
                connection.commit()
            except psycopg.OperationalError as error:
                raise _unreachable(self.url, error, uncertain=True) from None

    @contextmanager
    def connection(self, timeout: float = TIMEOUT) -> Iterator[Connection]:
        """This thread's connection, with PostgreSQL's errors turned into ours."""
        if held := getattr(self._held, "connection", None):
            yield held
            return
        connection = None
        try:
            connection = self._held.connection = self._take_idle() or self._connect(timeout)
            connection.timeout = timeout
            yield connection
        except BaseException as error:
            if connection:
                connection.close()  # This also rolls back.
            if isinstance(error, psycopg.Error | UnicodeEncodeError):
                raise _translate_error(self.url, error, connected=bool(connection)) from None
            raise
        else:
            if len(self._idle) < IDLE_CONNECTIONS:
                self._idle.append(connection)
            else:
                connection.close()
        finally:
            self._held.connection = None

    def vacuum(self, table: str) -> None:
        """Writes a table anew, since its files keep what was deleted until the space is needed."""
        try:
            with self.connection(timeout=600) as connection:
                # Everyone would queue behind a long wait for this lock.
                connection.execute("SET lock_timeout = '2s'")
                connection.execute(f"VACUUM FULL {table}")
                connection.execute(_SESSION, prepare=False)
        except StoreError as error:
            advice = f"to clear it from the database's files, run VACUUM FULL {SCHEMA}.{table}"
            # A server's log withholds arguments that are plain text.
            log.warning(f"The content is erased; {advice}. %s", error)

    def close(self) -> None:
        self._leave_parents_connections()
        for connection in pop_each(self._idle):
            connection.close()

    __del__ = close

    def _leave_parents_connections(self) -> None:
        # To close them after a fork would end the parent's sessions.
        if self._process != os.getpid():
            _inherited.append(self._idle)
            self._idle, self._process = deque(), os.getpid()

    def _take_idle(self) -> Connection | None:
        self._leave_parents_connections()
        for connection in pop_each(self._idle):
            try:
                # An idle connection is readable only for a notification, or when the server has gone.
                while is_readable(connection.fileno()):
                    connection.pgconn.consume_input()
                return connection
            except psycopg.OperationalError:
                connection.close()
        return None

    def _connect(self, timeout: float) -> Connection:
        defaults: dict[str, Any] = {
            "connect_timeout": min(int(timeout), 5),
            "fallback_application_name": "skilltrail",
        }
        options: dict[str, Any] = defaults | self._options | {"client_encoding": "UTF8"}
        connection = Connection.connect(autocommit=True, row_factory=dict_row, **options)
        try:
            connection.timeout = timeout
            connection.execute(_SESSION, prepare=False)
            self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        return connection


class AdvisoryLock:
    """A lock that ends with its session, which ends when its process dies or stops asking."""

    def __init__(self, url: PostgresUrl, key: int) -> None:
        self._key = key
        # Used by one thread, this pool has one connection.
        self._session = PostgresDatabase(url, _end_if_idle)

    def hold(self) -> bool:
        """Takes the lock if it is free. Returns whether this object has it."""
        return bool(self._session.value("SELECT pg_try_advisory_lock(?)", (self._key,)))

    def release(self) -> None:
        """Lets go, if it is held."""
        self._session.close()


def _end_if_idle(connection: Connection) -> None:
    # PostgreSQL has had this setting since version 14.
    connection.execute(
        "SELECT set_config(name, '60s', false) FROM pg_settings WHERE name = 'idle_session_timeout'"
    )


_inherited: list[deque[Connection]] = []


def _with_timeout(steps: Generator[Any, Any, T], seconds: float) -> Generator[Any, Any, T]:
    try:
        wanted, heard = next(steps), time.monotonic()
        while True:
            if ready := (yield wanted):
                heard = time.monotonic()
            elif time.monotonic() - heard > seconds:
                raise psycopg.OperationalError(f"no answer in {seconds:.0f} seconds")
            wanted = steps.send(ready)
    except StopIteration as done:
        result: T = done.value
        return result


def _translate_error(url: PostgresUrl, error: Exception, *, connected: bool) -> Exception:
    """Our error for one of PostgreSQL's: with the way out, and without the password."""
    name = url.name
    if isinstance(error, UnicodeEncodeError | psycopg.DataError):
        return InvalidInputError("That text holds a character that PostgreSQL cannot store; remove it.")
    if isinstance(error, psycopg.errors.LockNotAvailable):
        return StoreError(f"{name} is locked by a client that does not let go; try again in a minute.")
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return StoreError(
            f"{name} refused ({_cause(url, error)}); the user needs CREATE on the database at first, "
            "and from then on the use of the schema skilltrail and its tables."
        )
    if not connected and re.search(_REFUSAL, str(error)):
        return StoreError(f"{name} refused the connection ({_cause(url, error)}); check the URL.")
    if isinstance(error, psycopg.OperationalError | psycopg.errors.IdleInTransactionSessionTimeout):
        return _unreachable(url, error)
    return StoreError(f"{name} failed ({_cause(url, error)}); check the database's log.")


def _unreachable(url: PostgresUrl, error: Exception, *, uncertain: bool = False) -> UnreachableError:
    message = f"{url.name} cannot be reached ({_cause(url, error)}); check that it is running."
    return UnreachableError(message, uncertain)


def _cause(url: PostgresUrl, error: Exception) -> str:
    line = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:")
    return url.without_passwords(line.strip())
