"""What projections need of the SQLite database that they are kept in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

Row = tuple[Any, ...]
Arguments = Sequence[object] | Mapping[str, object]


class Database(Protocol):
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
