"""What a skill says about when it is offered to a model."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.document import decode, with_lf

Enforcement = Literal["strict", "warn", "off"]

# The two ways for a skill to say that only people may start it.
FRONTMATTER_FLAG = "disable-model-invocation"
CODEX_FLAG = "policy.allow_implicit_invocation: false"
CODEX_SETTINGS = "agents/openai.yaml"
# The way that each harness honours. All others are taken to honour neither.
_HONOURED = {
    "claude-code": FRONTMATTER_FLAG,
    "copilot": FRONTMATTER_FLAG,
    "cursor": FRONTMATTER_FLAG,
    "codex": CODEX_FLAG,
}
_LISTS = ("requires_tools", "requires_servers", "requires_env", "fallback_for_tools", "fallback_for_servers")


class Capabilities(NamedTuple):
    """What an agent has. `tools` and `servers` are None until its program says."""

    tools: frozenset[str] | None = None
    servers: frozenset[str] | None = None
    # "strict" withholds a skill that needs what is not known to be there; "warn" and "off" offer it.
    enforcement: Enforcement = "warn"


class Traits(NamedTuple):
    """Who may start a skill, what it needs, and what it is a fallback for."""

    # The flags by which it says that only people may start it.
    people_only: tuple[str, ...] = ()
    requires_tools: tuple[str, ...] = ()
    requires_servers: tuple[str, ...] = ()
    requires_env: tuple[str, ...] = ()
    fallback_for_tools: tuple[str, ...] = ()
    fallback_for_servers: tuple[str, ...] = ()

    @property
    def hidden(self) -> bool:
        return bool(self.people_only)

    def ignored_by(self, harnesses: Iterable[str]) -> list[str]:
        """The harnesses that would let a model start this skill, although it is for people only."""
        return [name for name in harnesses if self.hidden and _HONOURED.get(name) not in self.people_only]

    def withheld_because(self, has: Capabilities, env: Mapping[str, str]) -> str | None:
        """Why the skill is not offered to this agent, or None."""
        if self.hidden:
            return f"it sets {self.people_only[0]}"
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
        """The first thing that the skill needs and the agent lacks, or None."""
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
    """Whether a field's value says yes, in any of YAML's spellings."""
    return str(value).strip().lower() in ("true", "yes", "on", "1")


def encode_traits(fields: Mapping[str, Any], codex_settings: bytes | None = None) -> str:
    """The traits in a frontmatter and in Codex's file, a line each. Most skills have none: the empty text."""
    values = _values(fields)
    flags = [FRONTMATTER_FLAG] if is_true(values.get("disable_model_invocation")) else []
    flags += [CODEX_FLAG] if codex_settings and _forbids_implicit_use(codex_settings) else []
    lists = ([" ".join(name.split()) for name in names_in(values.get(key))] for key in _LISTS)
    return "\n".join(map("\t".join, (flags, *lists))).rstrip("\n")


def _values(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A field may stand under `metadata`, and be spelt with hyphens."""
    metadata = fields.get("metadata")
    merged = {**(metadata if isinstance(metadata, dict) else {}), **fields}
    return {str(key).replace("-", "_"): value for key, value in merged.items()}


def texts_of(fields: Mapping[str, Any], key: str) -> list[str]:
    """A field that is one text or a list of them, such as `when_to_use` and `triggers`."""
    value = _values(fields).get(key)
    return [
        it for it in (value if isinstance(value, list) else [value]) if isinstance(it, str) and it.strip()
    ]


@lru_cache(maxsize=1024)
def decode_traits(encoded: str) -> Traits:
    """Reads what `encode_traits` wrote."""
    return Traits(*(tuple(filter(None, names.split("\t"))) for names in encoded.split("\n")))


def implicit_invocation(codex_settings: Mapping[str, object]) -> object:
    """What Codex's settings say about a model starting the skill. True if they say nothing."""
    policy = codex_settings.get("policy")
    return policy.get("allow_implicit_invocation", True) if isinstance(policy, dict) else True


def _forbids_implicit_use(codex_settings: bytes) -> bool:
    # A starting agent decodes traits, and must not pay for YAML.
    from skilltrail.domain.text.fields import read_fields

    # A no-break space, as pasted from a web page, would hide the flag from YAML.
    text = with_lf(decode(codex_settings, "replace")).replace("\xa0", " ")
    with suppress(InvalidInputError):
        return not is_true(implicit_invocation(read_fields(text).values))
    return "allow_implicit_invocation" in text  # A file that cannot be read errs towards people only.


def names_in(value: object) -> list[str]:
    """A YAML list of names, or one text of them separated by commas or spaces."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, str)]
    return value.replace(",", " ").split() if isinstance(value, str) else []


def tools_in(value: object) -> list[str]:
    """Like `names_in`, but `Bash(git add:*)` is one tool."""
    return re.findall(r"[^\s,(]+(?:\([^()]*\))?", value) if isinstance(value, str) else names_in(value)
