"""Ctrl-C for scans that wait where Python cannot raise KeyboardInterrupt: in an engine's thread, or inside gRPC."""

import contextlib
import queue
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import TypeVar

from cached._errors import CanceledError

T = TypeVar("T")
_PULSE_SECONDS = 0.1


class Stop:
    """Lets any thread break off one scan's wait for the daemon."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # A finalizer may interrupt its holder.
        self._break_off: Callable[[], object] | None = None
        self.requested = False

    def arm(self, break_off: Callable[[], object] | None) -> None:
        """Say how to do it now, or None before the connection passes to another scan."""
        with self._lock:
            self._break_off = break_off
            if self.requested and break_off:
                break_off()
                raise CanceledError("the scan was interrupted")

    def request(self) -> None:
        with self._lock:
            self.requested = True
            if self._break_off:
                self._break_off()


def interruptibly(call: Callable[[], T]) -> T:
    """Make a call that ignores signals, leaving the main thread free to take one."""
    return in_background(call).result() if threading.current_thread() is threading.main_thread() else call()


def in_background(call: Callable[[], T]) -> Future[T]:
    """Unlike an executor's thread, this one does not hold up the process's exit."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as failure:
            outcome.set_exception(failure)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def with_pulse(start: Callable[[Stop], Generator[T, None, None]], pulse: Callable[[], T]) -> Generator[T, None, None]:
    """Yield a scan's items, and a pulse whenever one is slow to come: engines notice Ctrl-C only between items."""
    stop = Stop()
    ready: queue.SimpleQueue[tuple[T] | BaseException] = queue.SimpleQueue()
    room = threading.Semaphore(2)

    def pump() -> None:
        try:
            with contextlib.closing(start(stop)) as items:
                while room.acquire() and not stop.requested:
                    ready.put((next(items),))
        except BaseException as end:
            ready.put(end)

    threading.Thread(target=pump, daemon=True).start()
    try:
        while True:
            try:
                arrival = ready.get(timeout=_PULSE_SECONDS)
            except queue.Empty:
                yield pulse()
                continue
            if isinstance(arrival, StopIteration):
                return
            if isinstance(arrival, BaseException):
                raise arrival
            room.release()
            yield arrival[0]
    finally:
        stop.request()
        room.release()
