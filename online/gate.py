"""A runner's side of `eval run`: it waits, so that all seem to start alike, and reports faults."""

import os
import time
from pathlib import Path

GATE = "STEADYHAND_GATE"  # a folder, which is removed if the rollout is called off
DEAD_CAMERA = "STEADYHAND_DEAD_CAMERA"  # a file, to hold the name of a camera that has failed
READY, GO = "ready", "go"
POLL_S = 0.005


def wait_for_start() -> None:
    """Call it once the policy is loaded, before the robot is touched.

    Outside an evaluation it returns at once. If the rollout is called off, it exits the program.
    """
    if GATE not in os.environ:
        return
    folder = Path(os.environ[GATE])
    try:
        (folder / READY).touch()
        while GO not in [path.name for path in folder.iterdir()]:
            time.sleep(POLL_S)
    except FileNotFoundError:
        raise SystemExit(0) from None


def report_dead_camera(name: str) -> None:
    """Void the pair, where a camera's error is about to end the runner and look like a crash.

    Outside an evaluation it does nothing.
    """
    if DEAD_CAMERA in os.environ:
        Path(os.environ[DEAD_CAMERA]).write_text(name, encoding="utf-8")
