"""Spells in which the robot sent something other than the action that the dataset stores."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from steadyhand.findings import Alarm
from steadyhand.records import SECOND_NS

TOLERANCE = 1e-4  # LeRobot's own, in `ensure_safe_goal_position`; also allows for float32
BRIDGE_NS = SECOND_NS // 2  # clamps closer together than this are one spell


class Clamps:
    def __init__(self) -> None:
        self._cuts: dict[str, float] = {}  # by joint, the largest of this spell
        self._start_ns = self._end_ns = 0

    def push(self, t_ns: int, asked: Mapping[str, Any], sent: Mapping[str, Any]) -> list[Alarm]:
        """Compare one step's actions, and return a spell that has ended."""
        ended = self.close() if t_ns - self._end_ns > BRIDGE_NS else []
        for name, value in sent.items():
            wanted = asked.get(name)
            if wanted is value or not (isinstance(wanted, Real) and isinstance(value, Real)):
                continue
            cut = abs(float(wanted) - float(value))
            if math.isfinite(cut) and cut > TOLERANCE * max(1.0, abs(float(wanted))):
                if not self._cuts:
                    self._start_ns = t_ns
                self._end_ns = t_ns
                self._cuts[name] = max(cut, self._cuts.get(name, 0.0))
        return ended

    def close(self) -> list[Alarm]:
        """End the spell, if there is one."""
        cuts, self._cuts = self._cuts, {}
        if not cuts:
            return []
        span = self._start_ns, self._end_ns, self._end_ns
        return [Alarm("clamped", *span, max(cuts.values()), channels=tuple(cuts))]
