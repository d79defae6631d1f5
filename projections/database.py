"""What projections need of the SQLite database that they are kept in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

Row = tuple[Any, ...]
Arguments = Sequence[object] | Mapping[str, object]

_is_short: ContextVar[bool | None] = ContextVar("short_lock_timeout", default=None)


class Database(Protocol):
    """A SQL database whose statements take `?` for an argument."""

    def rows(self, sql: str, arguments: Arguments = ()) -> list[Row]: ...

    def value(self, sql: str, arguments: Arguments = ()) -> Any:
        """The first column of the first row, or None."""

    def run(self, sql: str, arguments: Arguments = ()) -> int:
        """Returns the id of the row that was inserted last."""

    def run_many(self, sql: str, rows: Iterable[Arguments]) -> None: ...

    def write(self, *, durable: bool = True) -> AbstractContextManager[None]:
        """A re-entrant transaction that takes the write lock first, and rolls back on any exception."""

    def read(self) -> AbstractContextManager[None]:
        """Queries inside see one state of the database."""


@contextmanager
def short_lock_timeout(short: bool = True) -> Iterator[None]:
    """A block whose writes give up early on a lock whose holder seems stuck.

    It is for the writes that a reader makes in passing. The outermost caller decides.
    """
    token = _is_short.set(short if _is_short.get() is None else _is_short.get())
    try:
        yield
    finally:
        _is_short.reset(token)


def has_short_lock_timeout() -> bool:
    """Whether the caller is inside `short_lock_timeout`."""
    return bool(_is_short.get())


def not_as_defined(database: Database, tables: Mapping[str, str]) -> list[str]:
    """The tables that are missing, or whose columns are not those given."""
    found: dict[str, str] = dict(database.rows("SELECT name, sql FROM sqlite_master WHERE type = 'table'"))
    return [
        table
        for table, columns in tables.items()
        if found.get(table, "").split() != f"CREATE TABLE {table} {columns}".split()
    ]


def has_table(database: Database, name: str) -> bool:
    """Whether a table is there. Some are made only when they are first written."""
    return bool(database.value("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))
