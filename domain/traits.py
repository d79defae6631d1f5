"""Frontmatter that decides whether a skill is offered to a model."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple

Enforcement = Literal["strict", "warn", "off"]

_LISTS = ("requires_tools", "requires_servers", "requires_env", "fallback_for_tools", "fallback_for_servers")


class Capabilities(NamedTuple):
    """What an agent has. `tools` and `servers` are None until its program says."""

    tools: frozenset[str] | None = None
    servers: frozenset[str] | None = None
    # "strict" withholds a skill that needs what is not known to be there; "warn" and "off" offer it.
    enforcement: Enforcement = "warn"


class Traits(NamedTuple):
    hidden: bool = False
    requires_tools: tuple[str, ...] = ()
    requires_servers: tuple[str, ...] = ()
    requires_env: tuple[str, ...] = ()
    fallback_for_tools: tuple[str, ...] = ()
    fallback_for_servers: tuple[str, ...] = ()

    def withheld_because(self, has: Capabilities, env: Mapping[str, str]) -> str | None:
        if self.hidden:
            return "it sets disable-model-invocation"
        for replaced, present in (
            (self.fallback_for_tools, has.tools),
            (self.fallback_for_servers, has.servers),
        ):
            if there := [name for name in replaced if name in (present or ())]:
                return f"it is a fallback for {there[0]}, which is present"
        # A fallback that cannot run is of no use at any level of enforcement.
        if has.enforcement == "strict" or self.fallback_for_tools or self.fallback_for_servers:
            return self.lacks(has, env)
        return None

    def lacks(self, has: Capabilities, env: Mapping[str, str]) -> str | None:
        unknown = frozenset[str]() if has.enforcement == "strict" else None
        for kind, needed, present in (
            ("tool", self.requires_tools, unknown if has.tools is None else has.tools),
            ("server", self.requires_servers, unknown if has.servers is None else has.servers),
            ("environment variable", self.requires_env, set(filter(env.get, self.requires_env))),
        ):
            if present is not None and (missing := [name for name in needed if name not in present]):
                return f"it needs the {kind} {missing[0]}"
        return None


def enforcement_named(level: object) -> Enforcement:
    """PraisonAI's spellings and enum too. Anything unknown warns."""
    text = str(getattr(level, "value", level)).strip().lower()
    if text in ("strict", "hard", "fail"):
        return "strict"
    return "off" if text in ("off", "disabled", "telemetry", "log") else "warn"


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ("true", "yes", "on", "1")


def encode_traits(fields: Mapping[str, Any]) -> str:
    """The traits in a frontmatter, a line each. Most skills have none, which is the empty text."""
    metadata = fields.get("metadata")
    merged = {**(metadata if isinstance(metadata, dict) else {}), **fields}
    values = {str(key).replace("-", "_"): value for key, value in merged.items()}
    hidden = is_true(values.get("disable_model_invocation"))
    lists = ("\t".join(" ".join(name.split()) for name in names_in(values.get(key))) for key in _LISTS)
    return "\n".join(("hidden" if hidden else "", *lists)).rstrip("\n")


@lru_cache(maxsize=1024)
def decode_traits(encoded: str) -> Traits:
    hidden, *lists = encoded.split("\n")
    return Traits(bool(hidden), *(tuple(filter(None, names.split("\t"))) for names in lists))


def names_in(value: object) -> list[str]:
    """A YAML list of names, or one text of them separated by commas or spaces."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, str)]
    return value.replace(",", " ").split() if isinstance(value, str) else []


def tools_in(value: object) -> list[str]:
    """Like `names_in`, but `Bash(git add:*)` is one tool."""
    return re.findall(r"[^\s,(]+(?:\([^()]*\))?", value) if isinstance(value, str) else names_in(value)
