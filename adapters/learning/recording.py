"""Gathers a run's calls as they happen."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NotRequired, TypedDict


class ObservedCall(TypedDict):
    """One call of a tool, as `observe` takes it."""

    tool: str
    input: NotRequired[object]
    succeeded: NotRequired[bool]
    duration_ms: NotRequired[float | None]
    # Which of the user's messages the call served.
    turn: NotRequired[int]


class Recording:
    """The calls of a run so far. Set `succeeded` to False for one that went wrong without raising."""

    def __init__(self) -> None:
        self.calls: list[ObservedCall] = []
        self.succeeded = True
        self._turn = 0

    @contextmanager
    def call(self, tool: str, input: object = None) -> Iterator[ObservedCall]:
        """Times the block. The call has failed if that raises, or sets the call's "succeeded" to False."""
        call = ObservedCall(tool=tool, input=input, succeeded=True, turn=self._turn)
        self.calls.append(call)
        started = time.perf_counter()
        try:
            yield call
        except BaseException:
            call["succeeded"] = False
            raise
        finally:
            call["duration_ms"] = (time.perf_counter() - started) * 1000

    def next_turn(self) -> None:
        """The user has spoken. No skill spans that, since a skill cannot ask them."""
        self._turn += 1
