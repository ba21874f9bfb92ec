"""The joint rows met in a bag. Their times stay in memory and their values go to a spool."""

from array import array

import numpy as np
from numpy.typing import NDArray

from steadyhand.offline.spool import Spool
from steadyhand.records import Floats

_BATCH_BYTES = 1 << 18


class Track:
    """The messages of one topic that name one set of joints."""

    def __init__(self, names: tuple[str, ...], spool: Spool, nameless: bool = False) -> None:
        self.names = names
        self.nameless = nameless  # an array, whose columns are only numbered
        self.arrival_ns, self.stamp_ns = array("q"), array("q")
        self.has_position = np.zeros(len(names), bool)  # ros2_control sends NaN for what it lacks
        self.has_effort = False
        self._spool = spool
        self._pending = bytearray()
        self._no_effort = np.full(len(names), np.nan).tobytes()
        self._starts, self._offsets = [0], list[int]()  # of each batch: first row, place in spool

    def __len__(self) -> int:
        return len(self.arrival_ns)

    def add(self, arrival_ns: int, stamp_ns: int, position: bytes, effort: bytes = b"") -> None:
        """Append one row, given as float64 bytes."""
        self.arrival_ns.append(arrival_ns)
        self.stamp_ns.append(stamp_ns)
        self._pending += position
        self._pending += effort or self._no_effort
        if len(self._pending) > _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            rows = np.frombuffer(self._pending).astype(np.float32).reshape(-1, 2, len(self.names))
        self._pending = bytearray()
        self.has_position |= ~np.isnan(rows[:, 0]).all(axis=0)
        self.has_effort |= bool((np.abs(rows[:, 1]) > 0).any())
        self._offsets.append(self._spool.put(rows.tobytes()))
        self._starts.append(len(self))

    def take(self, rows: NDArray[np.int64]) -> Floats:
        """(rows, 2, joints): the position and the effort at these rows, which are in order."""
        out = np.empty((len(rows), 2, len(self.names)), np.float32)
        edges = np.searchsorted(rows, self._starts)
        for batch in np.flatnonzero(np.diff(edges)):
            first, stop = self._starts[batch : batch + 2]
            data = self._spool.get(self._offsets[batch], (stop - first) * out[0].nbytes)
            part = slice(edges[batch], edges[batch + 1])
            out[part] = np.frombuffer(data, np.float32).reshape(-1, *out.shape[1:])[
                rows[part] - first
            ]
        return out
