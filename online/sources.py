"""The one place where the SOURCE words of a command line become sources."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from steadyhand.online import wire
from steadyhand.online.source import Source
from steadyhand.online.zmq_source import ZmqSource

Opener = Callable[[], Source]
Wanted = str | Opener  # a SOURCE word, or a call that opens a source set up in Python


def plan_sources(wanted: Sequence[Wanted]) -> list[Opener]:
    """Check the words, and open nothing yet. All addresses share one socket, and so one clock."""
    openers: list[Opener] = []
    addresses: list[str] = []
    for each in wanted:
        if not isinstance(each, str):
            openers.append(each)
        else:
            wire.endpoint(each)
            addresses.append(each)
    return [*openers, partial(ZmqSource, addresses)] if addresses else openers


@contextmanager
def open_sources(wanted: Sequence[Wanted]) -> Iterator[list[Source]]:
    """Open every source, and close them all afterwards."""
    with ExitStack() as stack:
        yield [stack.enter_context(closing(opener())) for opener in plan_sources(wanted)]
