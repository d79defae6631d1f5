"""The audit's lists as files: their columns, and CSV whose cells no spreadsheet runs."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from skilltrail.domain.text.display import spreadsheet_cell

LOG_FIELDS = (
    *("position", "event", "timestamp", "id", "action", "name", "actor", "revision", "reason", "scope"),
    *("digest", "authenticated", "approved_by", "edited_by"),
)
USE_FIELDS = (
    *("agent", "reference", "channel", "uses", "first_used", "last_used", "digest"),
    *("proposed_by", "approved_by", "edited_by", "authenticated", "landed_at", "id"),
)
RUN_FIELDS = ("run_id", "time", "outcome", "agent", "uses", "last_used", "skills")
HOLDER_FIELDS = (
    *("machine", "actor", "kind", "place", "channel", "scope", "name"),
    *("revision", "served", "lags", "reported_at"),
)
_ROWS_AT_ONCE = 500


def csv_chunks(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """The text of a table, some rows at a time."""
    remaining = chain([header], rows)
    while some := list(islice(remaining, _ROWS_AT_ONCE)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_cell, row) for row in some)
        yield text.getvalue()


def cells(fields: Sequence[str], records: Iterable[Mapping[str, object]]) -> Iterator[list[object]]:
    """Each record's values for these columns."""
    return ([record.get(field) for field in fields] for record in records)
