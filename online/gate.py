"""Holds a policy that has loaded until `eval run` lets it go, so that all seem to start alike."""

import os
import time
from pathlib import Path

GATE = "STEADYHAND_GATE"  # a folder, which is removed if the rollout is called off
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
