"""One simulated arm: its geometry, and a pick and place as an operator would command it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

JOINTS = ("waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate", "gripper")
GRIPPER = JOINTS.index("gripper")
LINK_M = 0.3  # the upper arm, and the forearm
HOLDING = 0.35  # how far the gripper closes on the block; 0 is shut and 1 open


class Plan(NamedTuple):
    """Joint targets to pass through, each reached at rest."""

    t_s: Array  # (waypoints,)
    targets: Array  # (waypoints, joints)
    grasp_s: float
    release_s: float

    def at(self, t_s: Array) -> Array:
        """The command at each time, along minimum-jerk strokes."""
        stroke = np.clip(np.searchsorted(self.t_s, t_s) - 1, 0, len(self.t_s) - 2)
        share = minimum_jerk((t_s - self.t_s[stroke]) / np.diff(self.t_s)[stroke])
        start, end = self.targets[stroke], self.targets[stroke + 1]
        return np.asarray(start + (end - start) * share[:, None])


def minimum_jerk(phase: Array) -> Array:
    """The smoothest way from 0 to 1 (Flash and Hogan, 1985). It peaks at 1.875 times its mean."""
    phase = np.clip(phase, 0.0, 1.0)
    return np.asarray(phase**3 * (10 - 15 * phase + 6 * phase**2))


def pick_and_place(random: np.random.Generator, seconds: float, side: int) -> Plan:
    """From home to a block, across to a new place, and home. `side` is 1 or -1, for a mirror."""
    pick, place = random.uniform(0.35, 0.55) * side, -random.uniform(0.3, 0.45) * side
    near, far = random.uniform(0.26, 0.31), random.uniform(0.36, 0.42)
    turn, roll = random.uniform(0.3, 0.5) * side, random.uniform(0.1, 0.2)
    home = _pose(0.0, 0.22, 0.24, 0.0, 0.0, 0.6)
    strokes = [  # each stroke's share of the time, and where it ends
        (0.3, home),
        (1.1, _pose(pick, far, 0.17, roll, turn, 1.0)),
        (0.7, _pose(pick, far, 0.05, 0.0, turn, 1.0)),
        (0.4, _pose(pick, far, 0.05, 0.0, turn, HOLDING - 0.1)),
        (0.7, _pose(0.7 * pick, far - 0.03, 0.19, -roll, 0.5 * turn, HOLDING - 0.1)),
        (1.1, _pose(place, near, 0.15, roll, -turn, HOLDING - 0.1)),
        (0.6, _pose(place, near, 0.05, 0.0, -turn, HOLDING - 0.1)),
        (0.4, _pose(place, near, 0.05, 0.0, -turn, 0.9)),
        (1.1, home),
        (0.3, home),
    ]
    shares = np.array([share for share, _ in strokes]) * random.uniform(0.9, 1.1, len(strokes))
    t_s = np.append(0.0, shares.cumsum() * seconds / shares.sum())
    return Plan(t_s, np.array([home, *(pose for _, pose in strokes)]), t_s[4], t_s[7])


def reach(joints: Array) -> tuple[Array, Array, Array]:
    """The elbow's and the gripper's distance from the base, and the gripper's height."""
    upper, fore = joints[..., 1], joints[..., 1] + joints[..., 2]
    elbow = LINK_M * np.sin(upper)
    return elbow, elbow + LINK_M * np.cos(fore), LINK_M * (np.cos(upper) - np.sin(fore))


def _pose(waist: float, out_m: float, up_m: float, roll: float, turn: float, grip: float) -> Array:
    """The joints that put the gripper there, pointing down. At zero, the forearm is level."""
    bend = np.arccos(np.hypot(out_m, up_m) / (2 * LINK_M))
    rise = np.arctan2(up_m, out_m)
    shoulder, fore = np.pi / 2 - rise - bend, bend - rise
    return np.array([waist, shoulder, fore - shoulder, roll, 1.3 - fore, turn, grip])
