"""Background threads that end before the interpreter does: one caught inside pyarrow then would abort the process."""

import _thread
import atexit
import os
import time
from collections.abc import Callable

_EXIT_SECONDS = 1
_halts: dict[Callable[[], None], Callable[[], None]] = {}


def start(run: Callable[[], None], halt: Callable[[], None] = lambda: None) -> None:
    """`halt` is called at exit if `run` has not returned."""

    def run_and_leave() -> None:
        try:
            run()
        finally:
            _halts.pop(run, None)

    _halts[run] = halt
    _thread.start_new_thread(run_and_leave, ())


def _end_all() -> None:
    for halt in _halts.copy().values():
        halt()
    deadline = time.monotonic() + _EXIT_SECONDS
    while _halts and time.monotonic() < deadline:
        time.sleep(0.001)


atexit.register(_end_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_halts.clear)
