"""Counts the messages that a topic's transport lost, with sequence numbers or without."""

from collections import deque
from collections.abc import Callable
from itertools import pairwise
from statistics import median

MAX_PUBLISHERS = 32


class Sequences:
    """rclpy does not say who sent a message, so each continues the count that it fits best."""

    def __init__(self, count_publishers: Callable[[], int]) -> None:
        self._count_publishers = count_publishers
        self._latest: list[int] = []  # of each publisher, the most recently heard last

    def lost_before(self, number: int) -> int:
        """How many of its publisher's messages are missing just before this one."""
        latest, lost = self._latest, 0
        if number - 1 in latest:
            latest.remove(number - 1)
        elif (earlier := [each for each in latest if each < number]) and (
            len(latest) >= self._count_publishers()
        ):
            lost = number - 1 - max(earlier)
            latest.remove(max(earlier))
        else:  # a publisher that is new, or has restarted
            del latest[:-MAX_PUBLISHERS]
        latest.append(number)
        return lost


class Holes:
    """Shares out a bare count of lost messages among the long intervals."""

    def __init__(self) -> None:
        self.reported = 0  # the caller adds to it
        self._last_ns: int | None = None
        self._intervals_ns: deque[int] = deque(maxlen=64)
        self._waited = False

    def share(self, times_ns: list[int], overflowed: bool) -> dict[int, int]:
        """How many were lost before each of the next messages, by its index."""
        spans = [b - a for a, b in pairwise([self._last_ns or times_ns[0], *times_ns])]
        self._last_ns = times_ns[-1]
        self._intervals_ns += spans
        if not (self.reported or overflowed):
            return {}
        usual_ns = max(median(self._intervals_ns), 1)
        holes = {i: round(span / usual_ns) - 1 for i, span in enumerate(spans)}
        holes = {i: count for i, count in holes.items() if count > 0}
        # The report can come just before the message that follows the hole.
        self._waited = not (holes or self._waited)
        if not self._waited:
            widest = spans.index(max(spans))
            holes[widest] = holes.get(widest, 0) + max(self.reported - sum(holes.values()), 0)
            self.reported = 0
        return holes
