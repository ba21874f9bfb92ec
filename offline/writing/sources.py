"""Chooses how to see a recording as a LeRobot dataset."""

from functools import lru_cache
from threading import Lock

from steadyhand.offline.recording import Recording
from steadyhand.offline.writing.source import Source

_making = Lock()


def source_of(recording: Recording, fps: float | None = None) -> Source:
    """The recording as LeRobot-shaped rows. Asking again, as each job does, costs nothing.

    A bag is resampled to `fps`: by default its fastest camera's rate, or else its joints'. The
    other formats keep their rows, and refuse any rate but their own.
    """
    with _making:
        return _make(recording, fps)


@lru_cache(maxsize=2)
def _make(recording: Recording, fps: float | None) -> Source:
    if recording.format.startswith("LeRobot"):
        from steadyhand.offline.writing.lerobot_source import LeRobotSource

        return LeRobotSource(recording, fps)
    if recording.format == "ALOHA HDF5":
        from steadyhand.offline.writing.aloha_source import AlohaSource

        return AlohaSource(recording, fps)
    from steadyhand.offline.writing.stream_source import StreamSource

    return StreamSource(recording, fps)
