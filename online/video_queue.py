"""Frames wait here, so that joints never wait for them."""

from collections import Counter, deque

from steadyhand.records import SECOND_NS, Frame, Loss

MAX_WAIT_NS = SECOND_NS
MAX_BYTES = 64 << 20


class VideoQueue:
    """Frames in order of arrival, with each camera's losses in their place among them."""

    def __init__(self) -> None:
        self.cameras: set[str] = set()
        self._records: deque[Frame | Loss] = deque()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._records)

    @property
    def oldest_ns(self) -> int | None:
        """When the next record arrived."""
        return self._records[0].arrival_ns if self._records else None

    def put(self, record: Frame | Loss) -> None:
        self.cameras.add(record.stream)
        self._records.append(record)
        if isinstance(record, Frame):
            self._bytes += record.image.nbytes

    def pop(self) -> Frame | Loss:
        record = self._records.popleft()
        if isinstance(record, Frame):
            self._bytes -= record.image.nbytes
        return record

    def shed(self, now_ns: int, catching_up: bool) -> list[Loss]:
        """If too far behind, drop everything: unbroken runs can be checked, odd frames cannot.

        While the monitor is `catching_up` after a stall, old frames are no sign of overload.
        """
        late = now_ns - (self.oldest_ns or now_ns) > MAX_WAIT_NS and not catching_up
        if not late and self._bytes <= MAX_BYTES:
            return []
        counts = Counter[str]()
        while self._records:
            record = self.pop()
            counts[record.stream] += isinstance(record, Frame)  # a loss was counted when it came
        return [Loss(stream, count, now_ns) for stream, count in counts.items()]
