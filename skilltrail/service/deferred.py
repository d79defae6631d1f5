"""Modules that are imported on first use, so that an agent that only reads never loads pydantic."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _Deferred:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        value = getattr(import_module(self._module), name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    from skilltrail.domain import commands
else:
    commands = _Deferred("skilltrail.domain.commands")

__all__ = ["commands"]
