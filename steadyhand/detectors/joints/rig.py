"""What is known of a rig, and the thresholds that follow from it.

Per-joint fields are float32 arrays at fixed offsets in one record. The compiler can then see
that they never overlap, and handles sixteen joints with one instruction.
"""

from typing import Any

import numpy as np

from steadyhand.detectors.compiled import State, part, record
from steadyhand.records import MAX_JOINTS

LANES = MAX_JOINTS + 16  # not a power of two, or all fields would share a few cache sets
f32 = np.float32
ZERO, ONE, INF, NAN = f32(0), f32(1), f32(np.inf), f32(np.nan)

LOOK_AHEAD = 4  # rows between the newest and the one whose shape is judged
RING = 16  # rows kept
SMOOTHING = 6  # samples under the Savitzky-Golay filters
MAX_SAMPLE_HZ = 110.0  # faster streams are averaged down to this for the smooth measures

# The histograms kept of each joint while learning.
CHANGE, LEAP, COMMAND_LEAP, VELOCITY, ACCELERATION, JERK, EFFORT, ERROR = range(8)
HISTOGRAMS = 8


def lanes(*names: str) -> list[tuple[Any, ...]]:
    """Fields with one float32 for each joint."""
    return [(name, "f4", (LANES,)) for name in names]


RIG = record(
    ("width", "i8"),
    ("lanes", "i8"),  # the width, padded with joints that never move
    ("learning", "?"),
    ("commanded", "?"),  # some joint follows a command
    ("integrate", "?"),  # commands are velocities
    ("independent", "?"),  # commands are no copy of the state, so they can excuse it
    ("z", "f4"),  # standard deviations that noise stays within, on all joints at once
    ("radian", "f4"),  # about how much one is in the stream's units, going by its readings
    ("least_scale", "f4"),
    ("usual_step", "f4"),  # for joints that have not shown their own
    ("period_s", "f4"),
    ("stride", "i8"),  # rows to a sample
    ("second", "i8"),  # rows to a second, at least 1
    ("hold_rows", "f4"),  # the longest whole-stream repeat that is usual in motion
    ("moved_rows", "i8"),
    ("source", "i8", (LANES,)),  # each joint's column in the command; -1 for none
    *lanes("gripper", "low", "high", "step", "noise", "leap", "command_leap", "gain"),
    *lanes("velocity", "jerk", "effort", "error"),
    *lanes("lowest", "highest", "margin", "fastest", "strongest"),  # hardware limits
    *lanes("scale", "per_scale", "floor", "least_leap", "slack"),  # from `derive`
    *lanes("fast_limit", "jerk_limit", "effort_limit", "error_limit"),
)


@part
def derive(rig: State) -> None:
    """Set each joint's thresholds from its traits.

    `scale` stands for the joint's range. It has floors, because a joint that has only trembled
    so far has a range of a few encoder steps. `floor` is what noise alone can do to a reading,
    and `slack` how far a healthy joint may stay behind its command.
    """
    sample_s = rig.period_s * f32(rig.stride)
    for j in range(rig.lanes):
        known = rig.step[j] > ZERO
        step = rig.step[j] if known else rig.usual_step
        floor = max(f32(1.5) * step, rig.z * rig.noise[j])
        own = max(abs(rig.low[j]), abs(rig.high[j]))
        # A gripper's units are its own.
        own = min(max(own, f32(200) * step), rig.radian) if rig.gripper[j] else rig.radian
        least = rig.least_scale * own / rig.radian if own > ZERO else ZERO
        scale = max(max(rig.high[j] - rig.low[j], least), max(f32(60) * step, f32(8) * floor))
        scale = scale if scale > ZERO else INF
        rig.scale[j], rig.per_scale[j], rig.floor[j] = scale, ONE / scale, floor
        # Until some joint has moved, a flicker of one step could be any size.
        blind = f32(0.06) * own if own >= ONE else INF
        share = max(f32(0.07), f32(0.6) * rig.period_s)
        rig.least_leap[j] = max(max(share * scale, f32(2) * floor), ZERO if step else blind)
        slack = max(f32(0.08) * scale, f32(0.06) * own)
        rig.slack[j] = max(max(slack, f32(30) * step), min(rig.error[j], f32(0.2) * scale))
        rig.fast_limit[j] = max(f32(1.5) * rig.velocity[j], scale) if rig.velocity[j] else INF
        shake = max(f32(0.06) * max(scale, f32(0.5) * own), f32(4) * floor)
        rig.jerk_limit[j] = max(shake / (sample_s * sample_s * sample_s), f32(4) * rig.jerk[j])
        rig.effort_limit[j] = f32(1.5) * rig.effort[j] if rig.effort[j] else INF
        rig.error_limit[j] = max(f32(2) * rig.slack[j], f32(1.5) * rig.error[j])


@part
def rows_in(rig: State, seconds: float) -> int:
    """How many rows that long holds; at least one."""
    return max(int(seconds * rig.second + 0.5), 1)
