"""Position against the hardware's end stops, and effort against its limit and its habits."""

import numpy as np
from numpy.typing import NDArray

from steadyhand.detectors.compiled import State, part, record
from steadyhand.detectors.events import Code, mark
from steadyhand.detectors.histogram import bin_of
from steadyhand.detectors.joints.rig import EFFORT, ONE, ZERO, f32, lanes, rows_in

CONTACT_BAND = f32(0.01)  # of the travel
DWELL_S = 0.25  # how long a contact or a saturation lasts before it counts
SATURATED = f32(0.98)

LIMITS = record(*lanes("contact_rows", "effort", "flat_rows"))


@part
def judge_position(state: State, t_ns: int) -> None:
    """Flag a joint beyond its limits, or dwelling at one."""
    rig, limits, events = state.rig, state.limits, state.events
    dwell = f32(rows_in(rig, DWELL_S))
    found = False
    for j in range(rig.lanes):
        position = state.leaps.position[j]
        room = min(position - rig.lowest[j], rig.highest[j] - position)
        sound = (state.intake.settled[j] > ZERO) & (state.leaps.shift[j] == ZERO)
        band = rig.margin[j] + CONTACT_BAND * (rig.highest[j] - rig.lowest[j])
        rows = limits.contact_rows[j] + ONE if (room < band) & sound else ZERO
        limits.contact_rows[j] = rows
        found |= (rows >= dwell) | ((room < -rig.floor[j]) & sound)
    for j in range(rig.width if found else 0):
        if not limits.contact_rows[j]:
            continue
        position = state.leaps.position[j]
        upper = rig.highest[j] - position < position - rig.lowest[j]
        limit, outwards = (rig.highest[j], 1.0) if upper else (rig.lowest[j], -1.0)
        if (position - limit) * outwards > rig.floor[j]:
            mark(events, Code.POSITION_LIMIT.value, j, (t_ns, t_ns), position, limit, int(dwell))
            limits.contact_rows[j] = ZERO
        elif limits.contact_rows[j] >= dwell and not rig.gripper[j]:
            span_ns = (t_ns - int((dwell - 1) * rig.period_s * 1e9), t_ns)
            stop = limit - outwards * rig.margin[j]
            mark(events, Code.LIMIT_CONTACT.value, j, span_ns, position, stop, int(dwell))


@part
def judge_effort(
    state: State, counts: NDArray[np.int32], effort: NDArray[np.float32], i: int, t_ns: int
) -> None:
    """Flag an effort far above its 99.9th percentile, or pinned at the top of its range."""
    rig, limits, events = state.rig, state.limits, state.events
    dwell = f32(max(rows_in(rig, DWELL_S), 4))
    found = False
    for j in range(rig.width):
        size = abs(effort[i, j])
        flat = (size == limits.effort[j]) & (size > f32(0.8) * rig.effort[j]) & (rig.effort[j] > 0)
        flat &= state.intake.velocity[j] != ZERO  # a joint at rest may repeat all it reports
        rows = limits.flat_rows[j] + ONE if flat | (size >= SATURATED * rig.strongest[j]) else ZERO
        limits.effort[j], limits.flat_rows[j] = size, rows
        found |= (rows >= dwell) | (size > rig.effort_limit[j])
    for j in range(rig.width if found or rig.learning else 0):
        size = limits.effort[j]
        if not size < np.inf:
            continue
        if rig.learning and state.intake.speed > 0:
            counts[EFFORT, j, bin_of(size)] += 1
        if rig.gripper[j]:
            continue
        linger = rows_in(rig, 0.5)
        if limits.flat_rows[j] >= dwell:
            span_ns = (t_ns - int((dwell - 1) * rig.period_s * 1e9), t_ns)
            mark(events, Code.SATURATION.value, j, span_ns, size, rig.strongest[j], linger)
        elif size > rig.effort_limit[j]:
            mark(events, Code.EFFORT.value, j, (t_ns, t_ns), size, rig.effort_limit[j], linger)
