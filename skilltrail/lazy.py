"""Imports on first use, so that an agent that reads does not wait for the modules that write or verify."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any


def import_submodules_on_use(package: str) -> None:
    """Makes `package.module` work without an import of its own, as in `service.audit.blaming.blame(...)`."""

    def submodule(name: str) -> object:
        try:
            return import_module(f"{package}.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"{package}.{name}":
                raise
            raise AttributeError(f"module {package!r} has no attribute {name!r}") from None

    vars(sys.modules[package])["__getattr__"] = submodule


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        value = vars(self)[attribute] = getattr(import_module(self._name), attribute)
        return value


# Together these would add a third to an agent's start, which needs neither.
if TYPE_CHECKING:
    import orjson as orjson
    import webencodings as webencodings
else:
    orjson, webencodings = _LazyModule("orjson"), _LazyModule("webencodings")
