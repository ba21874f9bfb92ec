"""How the state follows its command: tracking error, and the standing traits of the pair."""

import numpy as np
from numpy.typing import NDArray

from steadyhand.detectors.compiled import State, part, record
from steadyhand.detectors.events import ALL, Code, mark, notice
from steadyhand.detectors.histogram import bin_of
from steadyhand.detectors.joints.rig import (
    ERROR,
    LANES,
    NAN,
    ONE,
    RING,
    ZERO,
    f32,
    lanes,
    rows_in,
)

HISTORY = 256  # samples of command kept: over two seconds at the fastest sample rate
TREND_S = f32(2.0)  # what changes more slowly than this is an offset, not motion
OFFSET_RAD = f32(0.08)  # gravity alone can leave a soft joint half of this behind
UNITS_RATIO = 1.8
SCALE_RATIO = 4.0

ORDERS = record(("t_ns", "i8", (HISTORY,)), ("command", "f4", (HISTORY, LANES)))

# Sums over an episode. The first three compare state and command, both less their trend; the
# next three compare the state's step with the command itself, which a velocity would match.
SUMS = ("qq", "cc", "qc", "dd", "vv", "dv", "changes", "copies")

FOLLOW = record(
    ("samples", "i8"),
    ("delay", "i8"),  # samples by which `aim` trails the command
    *lanes("aim"),  # the command that the joint should be obeying now, in the command's units
    *lanes("state_trend", "aim_trend", "error", "bias"),
    *lanes(*SUMS),
    *lanes("compared", "above", "below", "error_sum", "error_size"),
    *lanes("error_step", "step_sum", "step_energy"),  # for how far the state trails
)


@part
def count_copies(state: State, row: int) -> None:
    """Count the rows whose command equals the state at, just before or just after them."""
    rig, intake, follow = state.rig, state.intake, state.follow
    after, slot, last = (row + 1) % RING, row % RING, (row - 1) % RING
    for j in range(rig.lanes):
        position = intake.position[slot, j]
        changed = state.leaps.step[j] != ZERO
        same = (intake.command[slot, j] == position) | (intake.command[last, j] == position)
        same |= intake.command[after, j] == position
        follow.changes[j] += ONE if changed else ZERO
        follow.copies[j] += ONE if changed & same else ZERO


@part
def commanded_towards(state: State, j: int, position: float, leap: float, at_once: bool) -> bool:
    """Whether the last second's commands sent the joint that way by half of this leap or more.

    With `at_once` they must have leapt too, and before the joint did.
    """
    rig, samples, orders = state.rig, state.follow.samples, state.orders.command
    oldest = max(samples - rows_in(rig, 1.0) // rig.stride - state.follow.delay, 0)
    lowest = np.inf
    for sample in range(oldest, samples):
        sent = rig.gain[j] * orders[sample % HISTORY, j] / leap
        if sent - lowest > 0.5 or (
            not at_once and not rig.integrate and sent - position / leap > 0.5
        ):
            return True
        lowest = sent if at_once or not sent > lowest else lowest
    return False


@part
def store_order(state: State, row: int, sample_s: float) -> None:
    """Keep this sample's command, integrated if it is a velocity, and look up the one now due."""
    rig, follow, orders = state.rig, state.follow, state.orders
    sample, slot = follow.samples, row % RING
    now, last, due = sample % HISTORY, (sample - 1) % HISTORY, (sample - follow.delay) % HISTORY
    orders.t_ns[now] = state.intake.t_ns[slot]
    if rig.integrate:
        for j in range(rig.lanes):
            so_far = orders.command[last, j]
            so_far = so_far if (sample > 0) & (so_far == so_far) else ZERO
            orders.command[now, j] = so_far + f32(sample_s) * state.intake.command[slot, j]
    else:
        for j in range(rig.lanes):
            orders.command[now, j] = state.intake.command[slot, j]
    known = sample >= follow.delay
    for j in range(rig.lanes):
        follow.aim[j] = orders.command[due, j] if known else NAN
    follow.samples = sample + 1


@part
def judge_tracking(state: State, counts: NDArray[np.int32], row: int) -> None:
    """Flag a sudden distance from every recent command, and add to the episode's sums."""
    rig, follow, intake, leaps = state.rig, state.follow, state.intake, state.leaps
    slot = row % RING
    weight = min(rig.period_s * f32(rig.stride) / TREND_S, ONE)
    delay = f32(follow.delay)
    far = False
    for j in range(rig.lanes):
        position, aim, command = leaps.position[j], follow.aim[j], intake.command[slot, j]
        step = state.smooth.step[j]
        sound = (intake.settled[j] > ZERO) & (aim == aim) & (command == command)
        fresh = (follow.compared[j] == ZERO) | (intake.settled[j] <= f32(rig.stride))
        error = rig.gain[j] * aim - position if sound else ZERO
        q = position - follow.state_trend[j] if sound & (not fresh) else ZERO
        c = aim - follow.aim_trend[j] if sound & (not fresh) else ZERO
        follow.state_trend[j] = position - q * (ONE - weight)
        follow.aim_trend[j] = aim - c * (ONE - weight) if sound else follow.aim_trend[j]
        follow.qq[j] += q * q
        follow.cc[j] += c * c
        follow.qc[j] += q * c
        step, speed = (step, command) if sound else (ZERO, ZERO)
        follow.dd[j] += step * step
        follow.vv[j] += speed * speed
        follow.dv[j] += step * speed

        counted = sound & (leaps.shift[j] == ZERO)  # after a jump the error is the jump's
        error, step = (error, step) if counted else (ZERO, ZERO)
        midway = error if fresh else f32(0.5) * (error + follow.error[j])
        follow.error_step[j] += (midway + delay * step) * step
        follow.step_sum[j] += step
        follow.step_energy[j] += step * step
        follow.compared[j] += ONE if counted else ZERO
        follow.error_sum[j] += error
        follow.error_size[j] += abs(error)
        limit = OFFSET_RAD * rig.radian
        follow.above[j] += ONE if error > limit else ZERO
        follow.below[j] += ONE if error < -limit else ZERO
        bias = error if fresh else follow.bias[j] + weight * (error - follow.bias[j])
        follow.bias[j], follow.error[j] = bias, error
        least = min(min(abs(error), abs(error - bias)), abs(rig.gain[j] * command - position))
        far |= (least > rig.error_limit[j]) & (rig.gripper[j] == ZERO) & (rig.gain[j] != ZERO)
    if rig.integrate:
        return
    for j in range(rig.width if far or rig.learning else 0):
        error, held = follow.error[j], state.stuck.held[j] > 0
        if not rig.gain[j] or not error or held:
            continue
        ahead = rig.gain[j] * intake.command[slot, j] - leaps.position[j]
        least = min(abs(error), abs(error - follow.bias[j]), abs(ahead))
        if rig.learning:
            counts[ERROR, j, bin_of(least)] += 1
        if least > rig.error_limit[j] and not rig.gripper[j] and not state.lag.open:
            t_ns, limit = intake.t_ns[slot], rig.error_limit[j]
            mark(
                state.events, Code.TRACKING.value, j, (t_ns, t_ns), error, limit, rows_in(rig, 0.5)
            )


@part
def _typical_error(state: State, j: int) -> float:
    return float(state.follow.error_size[j] / state.follow.compared[j] * state.rig.per_scale[j])


@part
def judge_traits(state: State) -> None:
    """Report what the episode's sums show of the command as a whole."""
    rig, follow, events = state.rig, state.follow, state.events
    enough = 3 * rig.second / rig.stride
    changes = copies = ratios = arm_error = 0.0
    active = rescaled = 0
    for j in range(rig.width):
        if rig.gripper[j] or rig.source[j] < 0:
            continue
        changes, copies = changes + follow.changes[j], copies + follow.copies[j]
        if follow.qq[j] > follow.compared[j] * (0.03 * rig.scale[j]) ** 2 > 0:
            active += 1
            arm_error += _typical_error(state, j)
            ratio = np.sqrt(follow.cc[j] / follow.qq[j])
            alike = follow.qc[j] ** 2 > 0.6 * follow.qq[j] * follow.cc[j]
            if alike and not 1 / UNITS_RATIO < ratio < UNITS_RATIO and follow.compared[j] > enough:
                rescaled += 1
                ratios += ratio
    if changes > 50 and copies > 0.95 * changes:
        notice(events, Code.ACTION_COPY.value, ALL, copies / changes, 0.95)
    if rig.integrate or not rig.commanded:
        return
    if 3 * rescaled > 2 * active:
        notice(events, Code.UNITS.value, ALL, ratios / rescaled, UNITS_RATIO)
        return
    for j in range(rig.width if active else 0):
        compared = follow.compared[j]
        if compared < enough or not rig.gain[j] or state.stuck.overdue[j] or not follow.qq[j]:
            continue
        if not rig.gripper[j]:
            if max(follow.above[j], follow.below[j]) > 0.9 * compared and abs(rig.gain[j]) == 1:
                limit = OFFSET_RAD * rig.radian
                notice(events, Code.OFFSET.value, j, follow.error_sum[j] / compared, limit)
        elif compared > 2 * enough and follow.qq[j] > compared * (0.1 * rig.scale[j]) ** 2:
            ratio = _typical_error(state, j) / max(arm_error / active, 0.005)
            if abs(rig.gain[j]) != 1 or (ratio > SCALE_RATIO and _typical_error(state, j) > 0.1):
                notice(events, Code.SCALE.value, j, ratio, SCALE_RATIO)
