"""Imports that happen on first use. Together they would cost a starting agent more than all its own work."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any


class Deferred:
    """Stands in for what `load` returns."""

    def __init__(self, load: Callable[[], object]) -> None:
        self._load = load

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._load(), name)
        setattr(self, name, value)
        return value


def _module(name: str) -> Deferred:
    return Deferred(partial(import_module, name))


if TYPE_CHECKING:
    import orjson
    import webencodings

    from skilltrail.domain import commands
else:
    commands = _module("skilltrail.domain.commands")
    orjson = _module("orjson")
    webencodings = _module("webencodings")

__all__ = ["commands", "orjson", "webencodings"]
