"""One joint that stands exactly still while it should move.

A gripper on an object and an arm against a stop do that too, but they leave the way they came,
when the command does. A stuck joint catches up, with a leap if only its reading was stuck.
"""

from typing import Any

import numpy as np

from steadyhand.detectors.compiled import State, part, record, row_part
from steadyhand.detectors.events import CLOSED, OPEN, WITHDRAWN, Code, log
from steadyhand.detectors.joints.freeze import BRISK_RAD_S, at_edge
from steadyhand.detectors.joints.leaps import step_at
from steadyhand.detectors.joints.rig import LANES, LOOK_AHEAD, RING, glides, lanes, rows_in
from steadyhand.detectors.motion import MOVING
from steadyhand.detectors.simd import groups, some, where

SHORTEST_S = 0.4  # one joint's hold; several that leap together need only a freeze's length
RESTLESS = 0.03  # a joint that repeats in fewer of its rows is never quite still
FAR_RAD = 0.2

STUCK = record(
    ("start_ns", "i8", (LANES,)),  # when motion became due
    ("raised_ns", "i8", (LANES,)),
    *lanes("open"),
    *lanes("suspect"),  # it stopped dead, or its command has begun to leave
    *lanes("held", "span"),  # rows in this hold, and rows that the change before it took
    *lanes("earlier", "latest"),  # the last two changes, per row
    *lanes("anchor", "due"),  # its command when it stopped, and how far that has moved
    *lanes("overdue", "above", "below"),  # rows with the command away; how far it got each way
    *lanes("still"),  # rows without a change, this episode
)


@part
def _entry(state: State, j: int) -> float:
    """The joint's speed going into its hold, in scales per second, if it was beyond noise."""
    rig, stuck = state.rig, state.stuck
    latest, earlier = stuck.latest[j], stuck.earlier[j]
    pace = min(abs(latest), 3 * abs(earlier)) if latest * earlier > 0 else 0.0
    clear = pace * rows_in(rig, 0.1) > 5 * rig.floor[j]
    return float(pace * rig.per_scale[j] / rig.period_s) if clear else 0.0


@part
def _report(state: State, j: int, code: int, phase: int, end_ns: int, value: float) -> None:
    stuck = state.stuck
    raised_ns = stuck.raised_ns[j] if stuck.open[j] else state.events.now_ns
    limit = state.rig.slack[j]
    if code == Code.LIMIT_CONTACT.value:
        limit = state.leaps.position[j]
    log(state.events, code, phase, j, (stuck.start_ns[j], end_ns, raised_ns), value, limit)


@part
def _is_overdue(state: State, j: int) -> bool:
    return bool(state.stuck.overdue[j] >= state.rig.patience)


@part
def _is_far(state: State, j: int) -> bool:
    """Whether its command is further off than an operator would push against an obstacle."""
    return bool(abs(state.stuck.due[j]) > max(state.rig.slack[j], FAR_RAD * state.rig.radian))


@part
def _never_rests(state: State, row: int, j: Any) -> Any:
    """Whether the joint changed in nearly every row before this hold, as noisy readings do."""
    stuck = state.stuck
    before = row - stuck.held[j]
    return (
        (stuck.still[j] - stuck.held[j] < RESTLESS * before) & (before > 20) & (stuck.span[j] == 1)
    )


@part
def _furthest(stuck: State, j: int) -> float:
    return float(stuck.above[j] if stuck.above[j] > -stuck.below[j] else stuck.below[j])


@part
def _ignores_command(state: State, j: int) -> bool:
    """Whether no obstacle explains it: it was pulled both ways, or has never moved at all."""
    rig, stuck = state.rig, state.stuck
    if min(stuck.above[j], -stuck.below[j]) > rig.slack[j]:
        return not at_edge(state, j, 1.0) and not at_edge(state, j, -1.0)
    far = abs(_furthest(stuck, j)) > (0.4 if rig.gripper[j] else 0.15) * rig.scale[j]
    return bool(
        far
        and stuck.held[j] + 1 >= state.events.row - LOOK_AHEAD
        and not at_edge(state, j, _furthest(stuck, j))
    )


@part
def _leap(state: State, row: int, j: int) -> float:
    """The step that ends a hold, if it is far longer than those after it; else 0."""
    rig, ring = state.rig, state.intake.position
    out = step_at(ring, row, j)
    onward = max(abs(step_at(ring, row + 1, j)), abs(step_at(ring, row + 2, j)))
    back = step_at(ring, row + 1, j) + step_at(ring, row + 2, j) + step_at(ring, row + 3, j)
    is_spike = back / out < -0.7
    clear = abs(out) > max(2.2 * onward, 0.005 * rig.scale[j], 5 * rig.floor[j])
    return out if clear and not is_spike else 0.0


@part
def _gripper_caught_up(state: State, j: int, leap: float) -> bool:
    """Fingers stand and snap, and gripping is a pull one way and then a release the other."""
    rig, stuck = state.rig, state.stuck
    smooth = glides(rig, j)
    if abs(leap) < (0.4 * rig.least_leap[j] if smooth else rig.slack[j]):
        return False
    if stuck.due[j] != stuck.due[j]:  # no command
        return bool(smooth and leap * stuck.latest[j] > 0 and _entry(state, j) > MOVING)
    gripped = max(-stuck.above[j] * leap, -stuck.below[j] * leap) > 0.5 * leap * leap
    clear = _is_overdue(state, j) or (
        _entry(state, j) > MOVING and stuck.held[j] > 0.7 * rig.second
    )
    snapped = not smooth and (at_edge(state, j, -leap) or not clear or state.leaps.position[j] == 0)
    return bool(
        stuck.due[j] / leap > 0.4
        and stuck.held[j] < rows_in(rig, 3.0)
        and not gripped
        and not snapped
    )


@part
def _caught_up(state: State, row: int, j: int) -> bool:
    """Whether the way a joint resumes shows that it was stuck."""
    rig, stuck, ring = state.rig, state.stuck, state.intake.position
    leap, entry, due = _leap(state, row, j), _entry(state, j), stuck.due[j]
    if _is_overdue(state, j) and _ignores_command(state, j):
        return True
    never_rests = _never_rests(state, row, j)
    if rig.gripper[j] and not (never_rests and leap):
        return _gripper_caught_up(state, j, leap)
    out, held_s = step_at(ring, row, j), stuck.held[j] * rig.period_s
    resumed = abs(out) > MOVING * rig.period_s * rig.scale[j] + 3 * rig.floor[j]
    if held_s < 10 and never_rests and (leap or not at_edge(state, j, stuck.latest[j])):
        return True
    resumed &= abs(out) > 0.6 * abs(step_at(ring, row + 1, j))  # at full speed,
    resumed &= abs(stuck.latest[j]) > 0.6 * abs(stuck.earlier[j])  # as it stopped,
    resumed &= out * stuck.latest[j] > 0  # and not back from an obstacle
    if (
        held_s < 10
        and abs(leap) > min(0.25 * rig.plain_leap[j], 20 * rig.floor[j])
        and entry > MOVING
    ):
        return True
    if (
        held_s < 3
        and resumed
        and entry > max(2 * MOVING, BRISK_RAD_S * rig.radian * rig.per_scale[j])
    ):
        return True
    if due != due:  # no command
        return bool(held_s < 10 and abs(leap) > 0.3 * rig.plain_leap[j] and entry > 0.2 * MOVING)
    if leap and due / leap > 0.4 and state.leaps.position[j] != 0:
        return bool(
            abs(leap) > max(0.4 * rig.slack[j], 0.5 * rig.plain_leap[j])
        )  # friction lets go with a smaller one
    onward = (ring[(row + LOOK_AHEAD) % RING, j] - ring[(row - 1) % RING, j]) * np.sign(due)
    catching_up = onward > 3 * rig.floor[j] + min(2 * rig.period_s, 0.2) * abs(due)
    return bool(_is_overdue(state, j) and _is_far(state, j) and catching_up)


@part
def close_hold(state: State, j: int, end_ns: int, stuck_fast: bool) -> None:
    """Report a hold under its cause: the joint itself, an end stop or an obstacle."""
    rig, stuck = state.rig, state.stuck
    furthest = _furthest(stuck, j)
    if stuck_fast:
        _report(state, j, Code.STUCK_JOINT.value, CLOSED, end_ns, furthest)
    else:
        if stuck.open[j]:
            _report(state, j, Code.STUCK_JOINT.value, WITHDRAWN, end_ns, furthest)
        if _is_overdue(state, j) and not rig.gripper[j]:
            edge = at_edge(state, j, furthest)
            code = Code.LIMIT_CONTACT.value if edge else Code.TRACKING.value
            _report(state, j, code, CLOSED, end_ns, furthest)
    stuck.open[j] = False


@part
def _has_died(state: State, j: int) -> bool:
    """An obstacle would have let an arm joint go back, and a noisy reading would still tremble."""
    rig, stuck, heading = state.rig, state.stuck, state.stuck.latest[j]
    if rig.gripper[j]:
        return False
    back = -stuck.below[j] if heading > 0 else stuck.above[j]
    if _entry(state, j) <= MOVING:
        steady = heading * stuck.earlier[j] > 0 and not at_edge(state, j, -heading)
        return bool(steady and back > rig.slack[j] and _is_overdue(state, j))
    trembled = _never_rests(state, state.events.row - LOOK_AHEAD, j)
    inside = not at_edge(state, j, heading)
    return bool(back > 0.5 * rig.slack[j] or (inside and (trembled or _is_overdue(state, j))))


@part
def end_holds(state: State, end_ns: int) -> None:
    """Decide the holds that last to the end of the episode."""
    rig, stuck = state.rig, state.stuck
    for j in range(rig.width):
        died = stuck.held[j] > rig.second and not state.freeze.explained and _has_died(state, j)
        if died or _is_overdue(state, j) or stuck.open[j]:
            still_due = stuck.open[j] and abs(stuck.due[j]) > rig.slack[j]
            close_hold(state, j, end_ns, died or still_due or _ignores_command(state, j))


@part
def _judge_ends(state: State, row: int) -> None:
    rig, stuck, intake = state.rig, state.stuck, state.intake
    end_ns = intake.t_ns[(row - 1) % RING]
    together = 0  # a bus that serves some of the joints stalls them all at once
    for j in range(rig.width):
        if stuck.held[j] >= 4 and not rig.gripper[j] and intake.settled[j] > 0:
            out = step_at(intake.position, row, j)
            together += out != 0 and _entry(state, j) > MOVING and _leap(state, row, j) != 0
    first = -1
    for j in range(rig.width):
        out = step_at(intake.position, row, j)
        if not out or intake.settled[j] <= 0 or stuck.held[j] < max(4, 2.5 * stuck.span[j]):
            continue
        if stuck.held[j] < rows_in(rig, SHORTEST_S) and (together < 2 or rig.gripper[j]):
            continue
        stuck_fast = _caught_up(state, row, j)
        if stuck_fast:
            if stuck.above[j] == stuck.below[j]:
                stuck.above[j] = abs(out)
            if first >= 0 and not stuck.open[j]:  # share one finding
                stuck.start_ns[j], stuck.raised_ns[j] = (
                    stuck.start_ns[first],
                    stuck.raised_ns[first],
                )
                stuck.open[j] = True
            elif not stuck.open[j]:
                stuck.raised_ns[j] = state.events.now_ns
            first = j if first < 0 else first
            intake.settled[j] = 0
        close_hold(state, j, end_ns, stuck_fast)


@part
def _judge_overdue(state: State, row: int) -> None:
    rig, stuck, t_ns = state.rig, state.stuck, state.intake.t_ns[row % RING]
    for j in range(rig.width):
        if stuck.open[j] and (state.intake.settled[j] <= 0 or not stuck.held[j]):
            close_hold(state, j, t_ns, not state.freeze.explained and _ignores_command(state, j))
        elif _is_overdue(state, j) and not stuck.open[j]:
            if step_at(state.intake.position, row, j) or state.intake.settled[j] <= 0:
                continue  # its hold has just ended
            free = _is_far(state, j) and not rig.gripper[j] and not at_edge(state, j, stuck.due[j])
            if (free or _ignores_command(state, j)) and not state.freeze.open:
                stuck.open[j], stuck.raised_ns[j] = True, state.events.now_ns
                _report(state, j, Code.STUCK_JOINT.value, OPEN, t_ns, stuck.due[j])


@row_part
def judge_stuck(state: State, row: int) -> None:
    """Follow each joint's holds on a row whose look-ahead has arrived."""
    rig, stuck, intake = state.rig, state.stuck, state.intake
    t_ns = intake.t_ns[row % RING]
    shortest = rows_in(rig, SHORTEST_S)
    ends = overdue = False
    for j in groups(rig.width):
        step = abs(step_at(intake.position, row, j))
        held = stuck.held[j] >= max(where(rig.gripper[j] > 0, shortest, 4), 2.5 * stuck.span[j])
        ends |= some(
            held
            & ((step > 0.002 * rig.scale[j] + rig.floor[j]) | ((step > 0) & (stuck.overdue[j] > 0)))
        )
        overdue |= some((stuck.overdue[j] >= rig.patience) | (stuck.open[j] > 0))
    if ends:
        _judge_ends(state, row)
    if overdue:
        _judge_overdue(state, row)

    slowest = 0.2 * MOVING * rig.period_s
    for j in groups(rig.width):
        step, sound = step_at(intake.position, row, j), intake.settled[j] > 0
        still, held = (step == 0) & sound, stuck.held[j]
        stuck.earlier[j] = where(still, stuck.earlier[j], stuck.latest[j])
        stuck.latest[j] = where(still, stuck.latest[j], where(sound, step / (held + 1), 0))
        span = where(
            abs(step) > 3 * rig.floor[j], held + 1, min(held + 1, 2)
        )  # flicker has no pace
        stuck.span[j] = where(still, stuck.span[j], span)
        stuck.held[j] = where(still, held + 1, 0)
        stuck.still[j] += where(still, 1, 0)
        # Across a break the command leaps, and that reaches `aim` only after the delay.
        anchored = still & (intake.settled[j] > (rig.delay + 1) * rig.stride)
        anchored &= stuck.anchor[j] == stuck.anchor[j]
        stuck.anchor[j] = where(anchored, stuck.anchor[j], state.follow.aim[j])
        due = where(rig.gain[j] != 0, rig.gain[j] * (state.follow.aim[j] - stuck.anchor[j]), np.nan)
        if not rig.integrate:  # coming back from beyond an end stop is not a pull the other way
            error = rig.gain[j] * state.follow.aim[j] - intake.position[row % RING][j]
            due = where(due * error < 0, 0, where(abs(error) < abs(due), error, due))
        stuck.due[j] = due
        stuck.overdue[j] = where(still, stuck.overdue[j] + where(abs(due) > rig.slack[j], 1, 0), 0)
        stuck.above[j] = where(still, max(stuck.above[j], due), 0)
        stuck.below[j] = where(still, min(stuck.below[j], due), 0)
        stopped_dead = abs(stuck.latest[j]) > slowest * rig.scale[j] + rig.floor[j] / 4
        stopped_dead |= _never_rests(state, row, j)
        suspected = still & (stuck.suspect[j] > 0)
        stuck.start_ns[j] = where(suspected | (stuck.open[j] > 0), stuck.start_ns[j], t_ns)
        leaving = abs(due) > 0.15 * rig.slack[j]
        stuck.suspect[j] = where(suspected | (still & (leaving | stopped_dead)), 1, 0)
