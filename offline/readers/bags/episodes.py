"""Cuts a bag into episodes by the marks in it."""

from collections.abc import Sequence
from typing import NamedTuple

from steadyhand.records import EpisodeMark


class Span(NamedTuple):
    start_ns: int
    end_ns: int  # exclusive
    number: int | None = None  # None: count on from the one before
    task: str | None = None


def spans_from_marks(marks: Sequence[EpisodeMark], start_ns: int, end_ns: int) -> list[Span]:
    """An open take ends at the next start, or with the bag. `discard` drops the latest take."""
    spans: list[Span] = []
    is_open = discardable = False
    if marks and marks[0].edge == "end":  # recording began during a take
        marks = [EpisodeMark("start", start_ns), *marks]
    for mark in marks:
        if is_open:
            spans[-1] = spans[-1]._replace(end_ns=mark.t_ns)
        if mark.edge == "start":
            spans.append(Span(mark.t_ns, max(end_ns, mark.t_ns), mark.episode, mark.task))
            discardable = True
        elif mark.edge == "discard" and discardable:
            spans.pop()
            discardable = False
        is_open = mark.edge == "start"
    return spans


def numbered(spans: Sequence[Span]) -> list[int]:
    """Each span's own number, unless it has none or an earlier span took it."""
    numbers: dict[int, None] = {}
    following = 0
    for span in spans:
        number = following if span.number is None or span.number in numbers else span.number
        numbers[number] = None
        following = max(following, number + 1)
    return list(numbers)
