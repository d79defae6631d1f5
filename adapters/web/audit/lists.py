"""What the audit's lists share: filters that survive every click, and downloads."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import orjson
from starlette.responses import Response, StreamingResponse

from skilltrail.adapters.reports import cells, csv_chunks
from skilltrail.adapters.web.context import RequestContext
from skilltrail.adapters.web.filters import link
from skilltrail.domain.errors import InvalidInputError

PAGE = 50
_FILTERS = ("name", "actor", "event", "run", "on", "since", "until")
_LINES_AT_ONCE = 500


class Filters:
    """The filters in an address. A list goes by those that it `takes`, and hands all on to the others."""

    def __init__(self, context: RequestContext, *takes: str) -> None:
        self._given = {name: context.query(name) or None for name in (*_FILTERS, "by")}
        self._path = context.request.url.path
        self.takes = takes
        self.values: dict[str, Any] = {name: self._given[name] for name in takes}

    def __bool__(self) -> bool:
        return any(self.values.values())

    @property
    def carried(self) -> dict[str, str]:
        """Those that this list has no field for."""
        return {name: value for name, value in self._given.items() if value and name not in self.takes}

    def link(self, path: str | None = None, **changes: str | None) -> str:
        """The address of this list or another, with the same filters but for `changes`."""
        # A grouping belongs to its own list.
        given = self._given | ({"by": None} if path not in (None, self._path) else {}) | changes
        if path == "/audit" and (name := given["name"]):
            given["name"] = re.sub("@[^/]*$", "", name)  # The history is that of a whole skill.
        return link(path or self._path, **given)

    def download_link(self, **options: str | None) -> str:
        """The address of this list as a file. It names only the filters that the file goes by."""
        return link(self._path, **{name: self._given[name] for name in self.takes}, **options)


def download(
    context: RequestContext, name: str, fields: Sequence[str], records: Iterable[Mapping[str, object]]
) -> Response:
    """The records in the address's `format`, streamed. JSON Lines has every field, and CSV has `fields`."""
    match kind := context.query("format"):
        case "csv":
            # Without the mark, Excel reads the file in the machine's own encoding.
            chunks, media_type = chain("\ufeff", csv_chunks(fields, cells(fields, records))), "text/csv"
        case "jsonl":
            chunks, media_type = chain(_json_lines(records)), "application/x-ndjson"
        case _:
            raise InvalidInputError("In this address, format must be csv or jsonl.")
    headers = {"content-disposition": f'attachment; filename="skilltrail-{name}.{kind}"'}
    return StreamingResponse(chunks, headers=headers, media_type=media_type)


def _json_lines(records: Iterable[Mapping[str, object]]) -> Iterator[str]:
    remaining = iter(records)
    while some := list(islice(remaining, _LINES_AT_ONCE)):
        yield b"".join(orjson.dumps(it, option=orjson.OPT_APPEND_NEWLINE) for it in some).decode()
