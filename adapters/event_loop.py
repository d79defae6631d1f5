"""Waiting for a coroutine from plain code."""

from collections.abc import Coroutine
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine to its end. Ctrl-C cancels it, unless the caller is itself inside an event loop."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    def run() -> T:
        # With a factory, the thread's own default loop is left as it is.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(work)

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(copy_context().run, run).result()
    return run()
