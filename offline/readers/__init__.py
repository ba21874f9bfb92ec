"""Recognises a recording's format from its path. Each reader is imported only when it is needed."""

from pathlib import Path

from steadyhand.errors import SteadyhandError
from steadyhand.offline.recording import Recording


def open_recording(source: str | Path) -> Recording:
    """Open a recording for reading. Raises SteadyhandError if nothing can be read from it."""
    path = Path(source).expanduser()
    if (path / "meta" / "info.json").is_file():
        from steadyhand.offline.readers.lerobot.dataset import LeRobotRecording

        return LeRobotRecording(path)
    if not path.exists():
        raise SteadyhandError(f"{path} does not exist. Check the path.")
    raise SteadyhandError(
        f"{path} is not a recording. For LeRobot, give the folder that holds meta/info.json."
    )
