"""Frontmatter that decides whether a skill is offered to a model."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

_TRUE = ("true", "yes", "on", "1")
_LISTS = ("requires_tools", "requires_servers", "requires_env", "fallback_for_tools", "fallback_for_servers")


class Capabilities(NamedTuple):
    """What an agent has. None: not known, so no skill is held back for lack of it."""

    tools: Collection[str] | None
    servers: Collection[str] | None
    env: Collection[str]


class Traits(NamedTuple):
    hidden: bool = False
    requires_tools: tuple[str, ...] = ()
    requires_servers: tuple[str, ...] = ()
    requires_env: tuple[str, ...] = ()
    fallback_for_tools: tuple[str, ...] = ()
    fallback_for_servers: tuple[str, ...] = ()

    def withheld_because(self, has: Capabilities) -> str | None:
        if self.hidden:
            return "it sets disable-model-invocation"
        for kind, needed, present in (
            ("tool", self.requires_tools, has.tools),
            ("server", self.requires_servers, has.servers),
            ("environment variable", self.requires_env, has.env),
        ):
            if present is not None and (missing := [name for name in needed if name not in present]):
                return f"it needs the {kind} {missing[0]}"
        for replaced, present in (
            (self.fallback_for_tools, has.tools),
            (self.fallback_for_servers, has.servers),
        ):
            if there := [name for name in replaced if name in (present or ())]:
                return f"it is a fallback for {there[0]}, which is present"
        return None


def encode_traits(fields: Mapping[str, Any]) -> str:
    """The traits in a frontmatter, as text to store. Most skills have none, which is the empty text."""
    metadata = fields.get("metadata")
    merged = {**(metadata if isinstance(metadata, dict) else {}), **fields}
    values = {str(key).replace("-", "_"): value for key, value in merged.items()}
    hidden = str(values.get("disable_model_invocation")).lower() in _TRUE
    traits = [hidden, *(names_in(values.get(key)) for key in _LISTS)]
    return orjson.dumps(traits).decode() if any(traits) else ""


@lru_cache(maxsize=1024)
def decode_traits(encoded: str) -> Traits:
    if not encoded:
        return Traits()
    hidden, *lists = orjson.loads(encoded)
    return Traits(hidden, *map(tuple, lists))


def names_in(value: object) -> list[str]:
    """A YAML list of names, or one text of them separated by commas or spaces."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, str)]
    return value.replace(",", " ").split() if isinstance(value, str) else []
