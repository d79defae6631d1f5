"""Skilltrail's one logger."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from skilltrail.deferred import Deferred

if TYPE_CHECKING:
    from logging import Logger

log = cast("Logger", Deferred(lambda: import_module("logging").getLogger("skilltrail")))
