"""How the camera kernels report: rows of a fixed array, which the judge words as alarms."""

from typing import Any, TypeAlias

import numpy as np

from steadyhand.detectors.compiled import State, part, record

Events: TypeAlias = Any  # an array of EVENT
States: TypeAlias = Any  # an array of another record

# The first three rank as causes: a covered lens is also dark, and a dark frame is also soft.
NONE, BLUR, EXPOSURE, BLOCKED, FREEZE, LAG, REPEATS, BARS, RESIZED = range(9)

OPEN, CLOSED, WITHDRAWN = range(3)
MOST_PER_FRAME = 16  # a bound on one frame's reports, as compiled code checks no index

EVENT = record(
    ("kind", np.int64),
    ("state", np.int64),
    ("start_ns", np.int64),
    ("end_ns", np.int64),
    ("raised_ns", np.int64),
    ("value", np.float64),
    ("limit", np.float64),
)


@part
def emit(events: Events, span: State, state: int, end_ns: int) -> None:
    """Append a report of `span`, an EVENT. Row 0 holds the count of reports, as its kind."""
    events[0].kind += 1
    slot = events[0].kind
    events[slot] = span
    events[slot].state, events[slot].end_ns = state, end_ns


@part
def notify(events: Events, kind: int, value: float, limit: float) -> None:
    """Append a notice, which has no span."""
    events[0].kind += 1
    event = events[events[0].kind]
    event.kind, event.state, event.value, event.limit = kind, CLOSED, value, limit
