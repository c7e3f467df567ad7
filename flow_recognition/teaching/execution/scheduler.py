"""Cooperative scheduling: a session is a coroutine that a timer advances tick by tick, so its node keeps receiving."""

import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from types import coroutine

MAX_TICK_S = 0.1
CANCEL_REASON = "cancelled"


class SessionAbortedError(Exception):
    """Halts a session. The message gives the cause."""


class Scheduler:
    """The clock, the stop request and the worker thread of the session coroutine.

    Args:
        read_clock: A steady clock.
        poll_stop: May set `stop_reason`. It is called before every check, so also just before a goal is sent.

    Attributes:
        now: Seconds of observation. A tick adds at most `MAX_TICK_S`, so that a stall of this process does not count
            toward the timeout of another.
        stop_reason: Once set, the session aborts at its next tick.
    """

    def __init__(
        self, read_clock: Callable[[], float] = time.monotonic, poll_stop: Callable[[], None] = lambda: None
    ) -> None:
        self.now = 0.0
        self.stop_reason: str | None = None
        self._read_clock = read_clock
        self._poll_stop = poll_stop
        self._last_clock_s = read_clock()
        self._worker = ThreadPoolExecutor(1)

    def advance_clock(self) -> None:
        """Update `now`. Call this once per tick, before resuming the coroutine."""
        clock_s = self._read_clock()
        self.now += min(clock_s - self._last_clock_s, MAX_TICK_S)
        self._last_clock_s = clock_s

    @coroutine
    def yield_tick(self) -> Generator[None]:
        """Suspend until the next tick, ignoring a stop request."""
        yield

    async def wait_for_tick(self) -> None:
        """Suspend until the next tick, and abort if a stop was requested."""
        await self.yield_tick()
        self.raise_if_stopped()

    def raise_if_stopped(self) -> None:
        """Raise `SessionAbortedError` if a stop was requested."""
        self._poll_stop()
        if self.stop_reason:
            raise SessionAbortedError(self.stop_reason)

    async def wait_until(self, condition: Callable[[], object], timeout_s: float) -> bool:
        """Return whether `condition` became true within `timeout_s`."""
        deadline = self.now + timeout_s
        while not condition():
            if self.now > deadline:
                return False
            await self.wait_for_tick()
        return True

    async def run_in_thread[T](self, job: Callable[[], T], *, interruptible: bool = True) -> T:
        """Return the result of `job`, computed in the worker thread.

        A stop request abandons an `interruptible` job, which runs to its end unobserved. There is one worker, so an
        abandoned job never runs concurrently with a job of the next session.
        """
        future = self._worker.submit(job)
        while not future.done():
            if interruptible and self.stop_reason:
                future.cancel()
                break
            await self.yield_tick()
        self.raise_if_stopped()
        return future.result()
