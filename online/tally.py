"""What the monitor received, and what it could not check."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(slots=True)
class Tally:
    """Each count is by stream."""

    checked: Counter[str] = field(default_factory=Counter)  # rows or frames
    lost: Counter[str] = field(default_factory=Counter)  # messages that never arrived
    shed: Counter[str] = field(default_factory=Counter)  # frames dropped under overload
    bad: Counter[str] = field(default_factory=Counter)  # messages that could not be used
