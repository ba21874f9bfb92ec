"""What the writer needs of a recording, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from steadyhand.offline.recording import Episode, Recording
from steadyhand.offline.writing.rows import Numbers, Rows
from steadyhand.records import Frame

Feature = dict[str, Any]  # as under `features` in info.json


class Source(ABC):
    """A recording seen as a LeRobot dataset. Its methods may be called from several threads."""

    fps: float
    features: dict[str, Feature]  # of the columns of `Rows.table`, and of `embedded`
    videos: dict[str, str]  # by feature key: the recording's name for each camera written as video
    embedded: dict[str, str]  # the same, for pictures that go into the data files

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.episodes: dict[int, Episode] = {e.number: e for e in recording.episodes}
        self.tasks: dict[int, str] = {}  # by the source's task_index
        self.notes: list[str] = []  # sentences on what is left out or made up

    @property
    def cameras(self) -> dict[str, str]:
        """Colour and depth, in video or not."""
        return self.videos | self.embedded

    @abstractmethod
    def rows(self, episode: int) -> Rows:
        """All of an episode's rows. Raises SteadyhandError if they cannot be read."""

    @abstractmethod
    def frames(self, episode: int, key: str, rows: Numbers) -> Iterator[Frame]:
        """One colour camera's picture for each of these rows."""

    @abstractmethod
    def files(self, episode: int, key: str, rows: Numbers) -> Iterator[bytes]:
        """The image file that an `embedded` camera has for each of these rows."""

    @abstractmethod
    def lacks(self, episode: int) -> str | None:
        """Why the episode cannot be written, such as a camera with too few frames, or None."""
