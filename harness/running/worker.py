"""Calls to a policy or an environment, which may never return."""

from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from typing import Any


class HungError(Exception):
    """Its argument says what hung."""


class Worker:
    """Makes every call on one thread, as renderers need, and leaves that behind if it hangs."""

    def __init__(self, name: str) -> None:
        self.name, self.busy = name, False
        self._thread = ThreadPool(1)  # unlike an executor's, it is a daemon

    def call(self, patience_s: float | None, function: Callable[..., Any], *arguments: Any) -> Any:
        self.busy = True
        answer = self._thread.apply_async(_caught, [function, *arguments])
        answer.wait(patience_s)
        if not answer.ready():
            raise HungError(self.name)
        self.busy = False
        result, error = answer.get()
        if error:
            raise error
        return result

    def close(self) -> None:
        self._thread.terminate()


def _caught(function: Callable[..., Any], *arguments: Any) -> tuple[Any, BaseException | None]:
    """A pool passes on only an `Exception`: an exit would end its thread, and look like a hang."""
    try:
        return function(*arguments), None
    except BaseException as error:
        return None, error
