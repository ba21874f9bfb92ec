"""Velocity, acceleration and jerk by Savitzky-Golay, and the checks on them; and idle time."""

import math

import numpy as np
from numpy.typing import NDArray

from steadyhand.detectors.compiled import State, part, record
from steadyhand.detectors.events import ALL, CLOSED, OPEN, Code, log, mark
from steadyhand.detectors.histogram import bin_of
from steadyhand.detectors.joints.rig import (
    ACCELERATION,
    JERK,
    LANES,
    SMOOTHING,
    VELOCITY,
    ZERO,
    f32,
    lanes,
    rows_in,
)

IDLE_S = 1.5
IDLE_BAND = f32(0.015)  # of a joint's scale
_KEPT = 8  # samples, a power of two


def _step_weights(derivative: int, order: int) -> tuple[np.float32, ...]:
    """Savitzky-Golay weights for the steps between samples, where float32 keeps its digits."""
    offsets = np.arange(SMOOTHING) - (SMOOTHING - 1) / 2
    fit = np.linalg.pinv(np.vander(offsets, order + 1, increasing=True))
    return tuple(f32(-math.factorial(derivative) * fit[derivative].cumsum()[:-1]))


# The window is even because an odd one is blind to a reading that alternates every row.
_VELOCITY, _ACCELERATION, _JERK = _step_weights(1, 2), _step_weights(2, 2), _step_weights(3, 3)

SMOOTH = record(
    ("samples", "i8"),
    ("t_ns", "i8", (_KEPT,)),
    ("steps", "f4", (_KEPT, LANES)),
    *lanes("step"),  # so far in this sample
    *lanes("velocity", "acceleration", "jerk"),  # in the middle of the window, per second
    *lanes("rest"),  # where each joint was when the robot last moved
    ("rest_ns", "i8"),
    ("rest_samples", "i8"),
    ("idle_raised_ns", "i8"),
    ("idle", "?"),
    ("has_moved", "?"),
    ("first_motion_ns", "i8"),
    ("last_motion_ns", "i8"),
)


@part
def _filtered(weights: tuple[np.float32, ...], smooth: State, j: int) -> np.float32:
    total = ZERO
    for k in range(SMOOTHING - 1):
        total += weights[k] * smooth.steps[(smooth.samples - SMOOTHING + 1 + k) % _KEPT, j]
    return total


@part
def measure_smooth(state: State, t_ns: int) -> None:
    """Close a sample, and take the derivatives of the window that ends with it."""
    rig, smooth = state.rig, state.smooth
    slot = smooth.samples % _KEPT
    smooth.t_ns[slot] = t_ns
    for j in range(rig.lanes):
        smooth.steps[slot, j] = smooth.step[j]
    smooth.samples += 1
    # Stamps that bunch up are not faster motion, so an interval is never under the period.
    spread_ns = t_ns - smooth.t_ns[(smooth.samples - SMOOTHING) % _KEPT]
    rate = f32(1.0 / max(spread_ns / (1e9 * (SMOOTHING - 1)), rig.period_s * rig.stride))
    settled = f32((SMOOTHING - 1) * rig.stride)
    for j in range(rig.lanes):
        per_s = rate if state.intake.settled[j] >= settled else ZERO
        smooth.velocity[j] = _filtered(_VELOCITY, smooth, j) * per_s
        smooth.acceleration[j] = _filtered(_ACCELERATION, smooth, j) * per_s * per_s
        smooth.jerk[j] = _filtered(_JERK, smooth, j) * per_s * per_s * per_s


@part
def judge_smooth(state: State, counts: NDArray[np.int32]) -> None:
    """Compare the derivatives with the hardware's limits and with the rig's habits."""
    rig, smooth, events = state.rig, state.smooth, state.events
    blur = f32(0.3) / (rig.period_s * f32(rig.stride))  # velocity per unit of noise
    excess = False
    for j in range(rig.lanes):
        speed = abs(smooth.velocity[j]) - blur * rig.floor[j]
        unusual = (speed > rig.fast_limit[j]) | (abs(smooth.jerk[j]) > rig.jerk_limit[j])
        excess |= (speed > rig.fastest[j]) | (unusual & (rig.gripper[j] == ZERO))
    for j in range(rig.width if excess or rig.learning else 0):
        velocity, jerk = abs(smooth.velocity[j]), abs(smooth.jerk[j])
        speed = velocity - blur * rig.floor[j]
        if rig.learning and speed > 0.05 * rig.scale[j]:
            counts[VELOCITY, j, bin_of(velocity)] += 1
            counts[ACCELERATION, j, bin_of(smooth.acceleration[j])] += 1
            counts[JERK, j, bin_of(jerk)] += 1
        if not excess:
            continue
        t_ns = smooth.t_ns[(smooth.samples - SMOOTHING // 2) % _KEPT]
        span_ns, linger = (t_ns, t_ns), max(rows_in(rig, 0.25), 3)
        if speed > rig.fastest[j]:
            mark(events, Code.VELOCITY_LIMIT.value, j, span_ns, velocity, rig.fastest[j], linger)
        elif rig.gripper[j] or events.closes_at[Code.VELOCITY_LIMIT.value]:
            continue
        elif jerk > rig.jerk_limit[j] and _shakes(smooth, j):
            mark(events, Code.JERK.value, j, span_ns, jerk, rig.jerk_limit[j], linger)
        elif speed > rig.fast_limit[j] and not _too_fast_soon(state, j):
            mark(events, Code.FAST_MOTION.value, j, span_ns, velocity, rig.fast_limit[j], linger)


@part
def _shakes(smooth: State, j: int) -> bool:
    """Whether the joint turned round twice within the window. A hard start or stop does not."""
    largest = 0.0
    for k in range(1, SMOOTHING):
        largest = max(largest, abs(smooth.steps[(smooth.samples - k) % _KEPT, j]))
    turns, heading = 0, 0.0
    for k in range(1, SMOOTHING):
        step = smooth.steps[(smooth.samples - k) % _KEPT, j]
        if abs(step) > 0.2 * largest:
            turns += step * heading < 0
            heading = step
    return turns >= 2


@part
def _too_fast_soon(state: State, j: int) -> bool:
    """Whether the newest row is already over the hardware's limit, which then names the fault."""
    return bool(abs(state.intake.velocity[j]) > state.rig.fastest[j] * state.rig.period_s)


@part
def end_idle(state: State, end_ns: int) -> None:
    """Close the idle span, if there is one."""
    smooth = state.smooth
    if smooth.idle:
        times_ns = (smooth.rest_ns, end_ns, smooth.idle_raised_ns)
        idle_s = (end_ns - smooth.rest_ns) / 1e9
        log(state.events, Code.IDLE.value, CLOSED, ALL, times_ns, idle_s, IDLE_S)
    smooth.idle = False


@part
def judge_idle(state: State, t_ns: int) -> None:
    """The robot is idle while every joint stays within a narrow band."""
    rig, smooth = state.rig, state.smooth
    left = faulty = False
    for j in range(rig.lanes):
        band = IDLE_BAND * rig.scale[j] * (f32(3) if rig.gripper[j] else f32(1)) + rig.floor[j]
        sound = state.intake.settled[j] > ZERO
        left |= (abs(state.leaps.position[j] - smooth.rest[j]) > band) & sound
    faulty = state.freeze.open or state.intake.zero_rows > 0 or not state.intake.whole
    if left or faulty or smooth.samples == 1:
        end_idle(state, smooth.t_ns[(smooth.samples - 2) % _KEPT])
        if smooth.samples > 1:
            if not smooth.has_moved:
                smooth.has_moved, smooth.first_motion_ns = True, t_ns
            smooth.last_motion_ns = t_ns
        smooth.rest_ns, smooth.rest_samples = t_ns, 0
        for j in range(rig.lanes):
            smooth.rest[j] = state.leaps.position[j]
        return
    smooth.rest_samples += 1
    if not smooth.idle and smooth.rest_samples * rig.stride >= rows_in(rig, IDLE_S):
        smooth.idle, smooth.idle_raised_ns = True, state.events.now_ns
        times_ns = (smooth.rest_ns, t_ns, state.events.now_ns)
        log(state.events, Code.IDLE.value, OPEN, ALL, times_ns, IDLE_S, IDLE_S)
