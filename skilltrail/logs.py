"""Skilltrail's one logger. `logging` is imported only when there is something to log."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

from skilltrail.deferred import Deferred

if TYPE_CHECKING:
    from logging import Logger, LogRecord

_displays: list[Callable[[str], None]] = []


@contextmanager
def warnings_shown_by(display: Callable[[str], None]) -> Iterator[None]:
    """Meanwhile warnings and errors go to `display`, and to no handler."""
    _displays.append(display)
    try:
        yield
    finally:
        _displays.remove(display)


def _logger() -> Logger:
    import logging

    logger = logging.getLogger("skilltrail")
    logger.addFilter(_is_for_handlers)
    return logger


def _is_for_handlers(record: LogRecord) -> bool:
    import logging

    if _displays and record.levelno >= logging.WARNING:
        _displays[-1](record.getMessage())
        return False
    return True


log = cast("Logger", Deferred(_logger))
