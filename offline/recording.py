"""What every recorded format looks like once it is open."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from steadyhand.findings import Check, Finding
from steadyhand.records import Frame, JointBlock


@dataclass(frozen=True, slots=True)
class Episode:
    """One episode's place in a recording."""

    number: int  # as the source counts it
    origin_ns: int = 0  # zero on the episode clock, in source time
    task: str | None = None  # None where the format holds no task


class Recording(ABC):
    """An open recording. Damage is noted in `damage` as it is met, and reading goes on."""

    path: Path
    format: str
    episodes: Sequence[Episode]
    cameras: Sequence[str]
    damage: list[Finding]
    checks: list[Check]  # what this format or this copy does not allow to be checked

    @abstractmethod
    def joints(self, episode: Episode) -> list[JointBlock]:
        """The episode's rows: one block for each joint stream."""

    @abstractmethod
    def frames(self, episode: Episode, camera: str) -> Iterator[Frame]:
        """One camera's frames in order, in the encoding that is cheapest to get."""
