"""PostgreSQL's errors as ours: with the way out, and without the password."""

from __future__ import annotations

import psycopg

from skilltrail.adapters.storage.postgres.url import PostgresUrl
from skilltrail.domain.errors import InvalidInputError, StoreError
from skilltrail.service.ports import UnreachableError

# A failure to connect carries no code. These are refusals, where any other is an outage.
_REFUSALS = (
    "authentication",
    "does not exist",
    "pg_hba.conf",
    "password",
    "SSL was required",
    "certificate",
    "invalid",
)


def translate_error(url: PostgresUrl, error: Exception, *, connected: bool) -> Exception:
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
    if not connected and any(refusal in str(error) for refusal in _REFUSALS):
        return StoreError(f"{name} refused the connection ({_cause(url, error)}); check the URL.")
    if isinstance(error, psycopg.OperationalError | psycopg.errors.IdleInTransactionSessionTimeout):
        return unreachable(url, error)
    return StoreError(f"{name} failed ({_cause(url, error)}); check the database's log.")


def unreachable(url: PostgresUrl, error: Exception, *, uncertain: bool = False) -> UnreachableError:
    message = f"{url.name} cannot be reached ({_cause(url, error)}); check that it is running."
    return UnreachableError(message, uncertain)


def _cause(url: PostgresUrl, error: Exception) -> str:
    line = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:")
    return url.without_passwords(line.strip())
