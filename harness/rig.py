"""The parts of a plan that say how policies are started and how the rig is watched."""

from typing import Literal

from steadyhand.traits import Traits


class Runner(Traits):
    """How one policy is started."""

    kind: Literal["command", "python", "gym", "manual"] = "manual"
    command: str | None = None
    callable: str | None = None  # "module:function"
    env: str | None = None  # a Gymnasium id


class Monitoring(Traits):
    """What the monitor listens to during the run."""

    sources: tuple[str, ...] = ()
    profile: str | None = None
