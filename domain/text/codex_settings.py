"""What a skill's `agents/openai.yaml` asks of Codex."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.document import with_lf
from skilltrail.domain.text.fields import read_fields


class CodexSettings(NamedTuple):
    # The fields of each MCP server.
    servers: list[dict[str, object]]
    people_only: bool
    # False if the YAML is not valid, so that another reader may find more in it.
    is_certain: bool


def is_codex_settings(path: str) -> bool:
    return f"/{path.lower()}".endswith("/agents/openai.yaml")


def read_codex_settings(text: str) -> CodexSettings:
    try:
        values, warnings = read_fields(with_lf(text))
    except InvalidInputError:
        return CodexSettings([], people_only=False, is_certain=False)
    policy = values.get("policy")
    implicit = policy.get("allow_implicit_invocation") if isinstance(policy, dict) else None
    return CodexSettings(
        list(_servers(values)), str(implicit).lower() in ("false", "no", "off"), not warnings
    )


def _servers(value: object, above: str = "") -> Iterator[dict[str, object]]:
    if isinstance(value, list):
        for item in value:
            yield from _servers(item, above)
    elif isinstance(value, dict):
        if (
            "command" in value
            or str(value.get("type")).lower() == "mcp"
            or ("mcp" in above and "url" in value)
        ):
            yield value
        else:
            for key, item in value.items():
                yield from _servers(item, f"{above}.{key.lower()}")
