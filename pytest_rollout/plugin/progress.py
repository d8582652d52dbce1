"""Shows that work is going on while pytest itself has nothing to print."""

import os
import sys
import threading
import time

TERMINAL_PERIOD = 0.25
LOG_PERIOD = 20.0
ERASE_BELOW = "\x1b[J"


class Progress:
    """On a terminal, a status line under the cursor. In a log, a line now and then."""

    def __init__(self, episodes: int) -> None:
        self._episodes = episodes
        self._ended = 0
        self._stages = ["starting"]
        self._began = self._logged = time.monotonic()
        self._line_is_open = True
        # While a test runs, pytest redirects the descriptor itself to capture output.
        assert sys.__stdout__
        self._descriptor = os.dup(sys.__stdout__.fileno())
        self._on_terminal = os.isatty(self._descriptor) and os.environ.get("TERM") != "dumb"
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._tick, daemon=True)
        self._thread.start()

    def stage(self, stage: str) -> None:
        # Every worker passes through the same stages.
        if stage not in self._stages or stage == "simulating":
            self._stages.append(stage)

    def ended(self, episodes: int) -> None:
        self._ended += episodes

    def say(self, text: str) -> None:
        """Print a line that stays."""
        with self._lock:
            erase = ERASE_BELOW if self._on_terminal else ""
            self._write(erase + ("\n" if self._line_is_open else "") + f"rollout: {text}\n")
            self._line_is_open = False

    def make_way(self) -> None:
        """pytest is about to print."""
        with self._lock:
            self._line_is_open = True
            if self._on_terminal:
                self._write(ERASE_BELOW)

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
        self.make_way()
        os.close(self._descriptor)

    def _tick(self) -> None:
        while not self._stopped.wait(TERMINAL_PERIOD):
            now = time.monotonic()
            counted = f", {self._ended}/{self._episodes} episodes" if self._ended else ""
            status = f"{now - self._began:.0f} s, {self._stages[-1]}{counted}"
            if self._on_terminal:
                line = f"rollout: {status}"[: os.get_terminal_size(self._descriptor).columns - 1]
                with self._lock:
                    # Make room for a line below, save the cursor, write there, and come back.
                    self._write(f"{ERASE_BELOW}\x1bD\x1bM\x1b7\x1bD\r{line}\x1b8")
            elif now - self._logged >= LOG_PERIOD:
                self._logged = now
                self.say(status)

    def _write(self, text: str) -> None:
        os.write(self._descriptor, text.encode())
