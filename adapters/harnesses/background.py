"""Doing a hook's work without making the agent wait for it."""

from __future__ import annotations

import os
import select
from collections.abc import Callable

# Enough to record a use. If the store is busy the agent goes on, and the use is recorded a moment later.
PATIENCE_SECONDS = 0.05


def detached(work: Callable[[Callable[[], None]], None]) -> None:
    """Runs `work` in a process of its own, and returns when that calls back, ends, or takes too long."""
    if not hasattr(os, "fork"):
        work(lambda: None)
        return
    heard, told = os.pipe()
    if os.fork():
        os.close(told)
        select.select([heard], [], [], PATIENCE_SECONDS)
        os.close(heard)
        return
    try:
        os.setsid()
        # The harness waits for these to be closed, not just for the hook to end.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        with open(told, "wb") as line:
            work(line.close)
    finally:
        os._exit(0)
