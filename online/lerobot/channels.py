"""Which entries of a LeRobot vector are positions and efforts, both live and in a dataset."""

import re
from collections.abc import Sequence

STATE, ACTION, IMAGES = "observation.state", "action", "observation.images."

_SUFFIX = re.compile(r"\.(pos|vel|torque|effort|current)$")


def position_picks(names: Sequence[str]) -> list[int]:
    """Some robots put `.vel` and `.torque` channels in the same vector as `.pos` ones."""
    picks = [i for i, name in enumerate(names) if name.endswith(".pos") or not _SUFFIX.search(name)]
    return picks or list(range(len(names)))


def effort_picks(names: Sequence[str], joints: Sequence[str]) -> list[int] | None:
    """Where each joint's effort is among `names`, if every joint has one."""
    for suffix in (".torque", ".effort", ".current"):
        wanted = [joint.removesuffix(".pos") + suffix for joint in joints]
        if set(wanted) <= set(names):
            return [names.index(name) for name in wanted]
    return None
