"""Ends a process whose simulator or policy has hung. Native code ignores Python's signals."""

import faulthandler
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Watchdog:
    def __init__(self, seconds: float) -> None:
        """Make it while pytest is not capturing output, so that the stacks can be seen."""
        self._seconds = seconds
        self._stderr = os.dup(2)
        self._fed = 0.0

    @contextmanager
    def watching(self) -> Iterator[None]:
        try:
            yield
        finally:
            if self._fed:
                faulthandler.cancel_dump_traceback_later()
                self._fed = 0.0

    def feed(self) -> None:
        # Arming starts a thread, which is too slow for every step.
        if self._seconds and time.monotonic() > self._fed + self._seconds / 10:
            self._fed = time.monotonic()
            faulthandler.dump_traceback_later(self._seconds * 1.1, exit=True, file=self._stderr)

    def close(self) -> None:
        os.close(self._stderr)
