"""Counts the messages that a topic's transport lost, from their publishers' sequence numbers."""

from collections.abc import Callable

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
