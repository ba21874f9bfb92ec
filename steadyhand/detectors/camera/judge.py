"""From one camera's measures to alarms."""

import numpy as np
from numpy.typing import NDArray

from steadyhand.detectors.camera.measures import Measures
from steadyhand.detectors.camera.traits import CameraTraits
from steadyhand.findings import Alarm, Check
from steadyhand.records import Times


class CameraJudge:
    """Judges one camera. Without traits it learns them as the frames come."""

    def __init__(self, name: str, traits: CameraTraits | None) -> None:
        self.name = name
        self.sharpness: float | None = None
        self._traits = traits
        self._open: Alarm | None = None
        self._last_ns = 0

    def push(
        self, t_ns: Times, measures: Measures, joint_speed: NDArray[np.float32] | None
    ) -> list[Alarm]:
        """Judge consecutive frames."""
        alarms = []
        for now, contrast in zip(t_ns.tolist(), measures["contrast"].tolist(), strict=True):
            self._last_ns = now
            if contrast < 4 and self._open is None:
                self._open = Alarm("blocked", now, now, now, contrast, 4.0, state="open")
                alarms.append(self._open)
            elif contrast >= 4:
                alarms += self.end_episode()
        return alarms

    def skip(self) -> None:
        """The monitor lost frames here."""

    def end_episode(self) -> list[Alarm]:
        """Close what is open."""
        alarm, self._open = self._open, None
        return [alarm._replace(end_ns=self._last_ns, state="closed")] if alarm else []

    def checks(self) -> list[Check]:
        """Which checks ran."""
        return [Check("blocked", self.name, "ran")]
