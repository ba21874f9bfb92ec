"""Runs the tap on its own thread, so that neither its work nor its failure reaches the loop."""

import atexit
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from steadyhand.online.lerobot.tap import Tap, warn

MAX_WAITING = 8192  # calls; room for a ring buffer that is saved all at once
EXIT_S = 5.0


class Relay:
    """Calls are made in order. After a failure it says so once, and does nothing more."""

    def __init__(self, tap: Tap) -> None:
        self.tap = tap
        self.alive = True
        self._calls: SimpleQueue[tuple[Callable[..., None], tuple[Any, ...]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="steadyhand-tap", daemon=True)

    def post(self, call: Callable[..., None], *arguments: Any) -> None:
        if self._thread.ident is None:  # a process that only imports LeRobot gets no thread
            self._thread.start()
            atexit.register(self.close)
        if self._calls.qsize() > MAX_WAITING:
            raise OverflowError("the tap cannot keep up")
        self._calls.put((call, arguments))

    def fail(self, error: Exception) -> None:
        if self.alive:
            self.alive = False
            self._calls.put(None)
            with suppress(Exception):
                warn(f"the tap failed ({error!r}). LeRobot goes on, unchecked from here")

    def close(self) -> None:
        self._calls.put((self.tap.close, ()))
        self._calls.put(None)
        with suppress(KeyboardInterrupt):
            self._thread.join(EXIT_S)

    def _run(self) -> None:
        try:
            for call, arguments in iter(self._calls.get, None):
                call(*arguments)
        except Exception as error:
            self.fail(error)
