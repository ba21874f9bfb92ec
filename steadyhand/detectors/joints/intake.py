"""The newest row: take it into the rings, without its NaNs or an all-zero reading."""

import numpy as np
from numpy.typing import NDArray

from steadyhand.detectors.compiled import State, part, record
from steadyhand.detectors.events import ALL, CLOSED, OPEN, WITHDRAWN, Code, log, mark
from steadyhand.detectors.joints.rig import (
    LANES,
    LOOK_AHEAD,
    NAN,
    ONE,
    RING,
    ZERO,
    f32,
    lanes,
    rows_in,
)
from steadyhand.detectors.motion import MOVING

Rows = NDArray[np.float32]  # (rows, joints)

LARGEST = f32(1e15)  # beyond this a reading is as useless as infinity, and its square overflows
SPEED_MEMORY_S = f32(0.015)
UNSETTLED = f32(-LOOK_AHEAD - 1)
LEADING_ZEROS_S = 1.0

INTAKE = record(
    ("t_ns", "i8", (RING,)),
    ("position", "f4", (RING, LANES)),
    ("command", "f4", (RING, LANES)),  # by joint; NaN where there is none
    ("changed", "?"),  # the newest row differs from the one before
    ("whole", "?"),  # and held a reading of every joint
    ("speed", "f4"),  # of the fastest joint, in scales per second
    ("waiting", "i8"),  # joints that have had a first reading, less the width
    ("zero_rows", "i8"),
    ("zero_start_ns", "i8"),
    ("zero_end_ns", "i8"),
    ("zero_raised_ns", "i8"),
    ("zero_open", "?"),
    ("zero_leading", "?"),  # the episode began with them, which a simulator at home does too
    ("zero_exit", "i8"),  # rows since leading zeros ended
    ("command_seen", "u1", (LANES,)),
    *lanes("reading", "seen", "velocity"),  # velocity is per row, and barely smoothed
    *lanes("settled"),  # rows from a joint's last fault to the judged row: checks wait on it
)


@part
def unsettle(rig: State, intake: State) -> None:
    """Keep the newest row, and its neighbours, from being judged a second time."""
    for j in range(rig.lanes):
        intake.settled[j] = UNSETTLED
        intake.velocity[j] = ZERO


@part
def read_row(state: State, position: Rows, i: int) -> bool:
    """Copy a row in, and return whether it carries on from the last two as one more period."""
    rig, intake, row = state.rig, state.intake, state.events.row
    last, before = (row - 1) % RING, (row - 2) % RING
    moved = strayed = False
    for j in range(rig.width):
        intake.reading[j] = position[i, j]
    for j in range(rig.lanes):
        earlier = intake.position[last, j] - intake.position[before, j]
        change = intake.reading[j] - intake.position[last, j]
        brisk = abs(earlier) > MOVING * rig.period_s * rig.scale[j] + rig.floor[j]
        moved |= brisk
        strayed |= abs(change - earlier) > f32(0.5) * abs(earlier) + f32(0.01) * rig.scale[j]
    return moved and not strayed


@part
def _count_missing(state: State, code: int, joint: int, t_ns: int) -> None:
    events = state.events
    rows = events.value[code] + (events.end_ns[code] != t_ns) if events.closes_at[code] else 1.0
    mark(events, code, joint, (t_ns, t_ns), rows, np.nan, 1)
    events.value[code] = rows


@part
def _fill_missing(state: State, t_ns: int, zeros: bool) -> None:
    """Hold the last good reading of each joint that has none, and start the rings of new ones."""
    rig, intake = state.rig, state.intake
    last = (state.events.row - 1) % RING
    for j in range(rig.width):
        if zeros or not abs(intake.reading[j]) < LARGEST:
            if not zeros:
                _count_missing(state, Code.NON_FINITE.value, j, t_ns)
            intake.reading[j] = intake.position[last, j]
            intake.settled[j] = UNSETTLED - ONE  # the row that resumes is a leap too
            intake.whole = False
        elif not intake.seen[j]:
            intake.seen[j] = ONE
            intake.waiting += 1
            intake.settled[j] = UNSETTLED
            for slot in range(RING):
                intake.position[slot, j] = intake.reading[j]
            if rig.low[j] > rig.high[j]:
                rig.low[j] = rig.high[j] = intake.reading[j]


@part
def close_zeros(state: State, fault: bool) -> None:
    """End a run of all-zero rows."""
    intake = state.intake
    if intake.zero_rows and (fault or intake.zero_open):
        raised_ns = intake.zero_raised_ns if intake.zero_open else state.events.now_ns
        times_ns = (intake.zero_start_ns, intake.zero_end_ns, raised_ns)
        phase = CLOSED if fault else WITHDRAWN
        log(state.events, Code.NO_DATA.value, phase, ALL, times_ns, float(intake.zero_rows), np.nan)
    intake.zero_rows = intake.zero_exit = 0
    intake.zero_open = False


@part
def _follow_zeros(state: State, t_ns: int, all_zero: bool) -> bool:
    """Return whether the row is to be set aside. A robot may pass through zero, but not leap."""
    rig, intake = state.rig, state.intake
    last = (state.events.row - 1) % RING
    if not all_zero:
        if intake.zero_leading and not intake.zero_exit:
            intake.zero_exit = 1  # the next row will show whether this one was a leap
            return False
        leaps = 0
        for j in range(rig.width):
            first = intake.position[last, j]
            leaps += abs(first) > f32(5) * abs(intake.reading[j] - first)
        close_zeros(state, not intake.zero_leading or 2 * leaps >= rig.width)
        return False
    if intake.zero_exit:
        close_zeros(state, False)
    if not intake.zero_rows:
        intake.zero_leading = intake.waiting == 0
        leaps = 0
        for j in range(rig.width):
            reach = f32(3) * abs(intake.velocity[j]) + rig.least_leap[j]
            leaps += abs(intake.position[last, j]) > reach
        if not intake.zero_leading and leaps < 2:
            return False
        intake.zero_start_ns = t_ns
    intake.zero_rows += 1
    intake.zero_end_ns = t_ns
    long_enough = not intake.zero_leading or intake.zero_rows > rows_in(rig, LEADING_ZEROS_S)
    if long_enough and not intake.zero_open:
        intake.zero_open, intake.zero_raised_ns = True, t_ns
        times_ns = (intake.zero_start_ns, t_ns, t_ns)
        log(state.events, Code.NO_DATA.value, OPEN, ALL, times_ns, float(intake.zero_rows), np.nan)
    return True


@part
def take_row(state: State, t_ns: int, speed: Rows, out: int) -> None:
    """Store the row that was read, and write each joint's speed in scales per second."""
    rig, intake, row = state.rig, state.intake, state.events.row
    slot, last = row % RING, (row - 1) % RING
    missing = nonzero = False
    for j in range(rig.lanes):
        missing |= not abs(intake.reading[j]) < LARGEST
        nonzero |= intake.reading[j] != ZERO
    all_zero = not nonzero and rig.width > 1
    zeros = (all_zero or intake.zero_rows > 0) and _follow_zeros(state, t_ns, all_zero)
    intake.whole = True
    if missing or zeros or intake.waiting < rig.width:
        _fill_missing(state, t_ns, zeros)

    intake.t_ns[slot] = t_ns
    weight = min(rig.period_s / SPEED_MEMORY_S, ONE)
    per_second = ONE / rig.period_s
    changed = False
    fastest = 0
    for j in range(rig.lanes):
        reading = intake.reading[j]
        change = reading - intake.position[last, j]
        changed |= change != ZERO
        change = change if intake.settled[j] > UNSETTLED else ZERO
        velocity = intake.velocity[j] + weight * (change - intake.velocity[j])
        intake.velocity[j] = velocity
        pace = max(abs(velocity) - weight * rig.floor[j], ZERO) * rig.per_scale[j] * per_second
        intake.reading[j] = pace
        fastest = max(fastest, f32(pace).view(np.int32))  # as integers, so that it vectorises
        intake.position[slot, j] = reading
    intake.changed, intake.speed = changed, np.int32(fastest).view(np.float32)
    for j in range(speed.shape[1]):
        speed[out, j] = intake.reading[j]
    for j in range(rig.width, rig.lanes):
        intake.reading[j] = ZERO


@part
def take_command(state: State, t_ns: int, command: Rows, i: int) -> None:
    """Store a row's command by joint. It may start late, but then must not lapse into NaN."""
    rig, intake = state.rig, state.intake
    slot, columns = state.events.row % RING, command.shape[1]
    lapsed = False
    for k in range(columns):
        finite = abs(command[i, k]) < LARGEST
        lapsed |= intake.command_seen[k] & (not finite)
        intake.command_seen[k] |= finite
    if lapsed:
        _count_missing(state, Code.NON_FINITE_ACTION.value, ALL, t_ns)
    for j in range(rig.width):
        k = rig.source[j]
        value = command[i, k] if 0 <= k < columns else NAN
        intake.command[slot, j] = value if abs(value) < LARGEST else NAN


@part
def coast(state: State) -> None:
    """Invent a row that carries on from the last, so that an episode's last rows can be judged."""
    rig, intake, row = state.rig, state.intake, state.events.row
    slot, last = row % RING, (row - 1) % RING
    intake.t_ns[slot] = intake.t_ns[last]
    for j in range(rig.lanes):
        a = intake.position[last, j] - intake.position[(row - 2) % RING, j]
        b = intake.position[(row - 2) % RING, j] - intake.position[(row - 3) % RING, j]
        c = intake.position[(row - 3) % RING, j] - intake.position[(row - 4) % RING, j]
        intake.position[slot, j] = intake.position[last, j] + max(min(a, b), min(max(a, b), c))
        intake.command[slot, j] = intake.command[last, j]
