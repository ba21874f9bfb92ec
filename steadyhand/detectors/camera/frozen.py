"""Opens, closes and withdraws `camera_freeze`, and learns which joints the picture follows."""

import numpy as np
from numpy.typing import NDArray

from steadyhand.detectors.camera.events import (
    CLOSED,
    EVENT,
    FREEZE,
    OPEN,
    WITHDRAWN,
    Events,
    States,
    emit,
)
from steadyhand.detectors.camera.holds import (
    CODING_NOISE,
    EXACT,
    HOLD,
    IDENTICAL,
    MOTION,
    NEAR,
    TRAVEL,
    extend,
    is_repeat,
    looks_frozen,
    start,
    was_frozen,
)
from steadyhand.detectors.compiled import State, part, record
from steadyhand.detectors.motion import MOVING

SHORTEST_S = 0.24
SHORTEST_STUTTERING_S = 0.39  # for a camera whose habit of shorter stalls is one `rate` notice
STALL_S = 0.12
STUTTERS = 1.5  # how many recent stalls make a habit
STUTTER_MEMORY_S = 20.0

FROZEN = record(
    ("span", EVENT),
    ("holds", HOLD, (2,)),
    ("last", np.float64),  # the changes of the last two frames
    ("earlier", np.float64),
    ("stutters", np.float64),
    ("reported_ns", np.int64),  # the end of the last freeze
    ("opened", np.bool_),
    ("reported", np.bool_),
    ("ever_changed", np.bool_),
)

JOINT = record(
    ("moved_s", np.float64),
    ("shown_s", np.float64),  # of which the picture changed too
    ("travel", np.float64),  # since it last did
    ("followed", np.bool_),  # false for the other arm, seen from a wrist
)


@part
def _lasts(hold: State, end_ns: int, seconds: float) -> bool:
    return bool(hold.frames >= 2 and end_ns - hold.start_ns >= seconds * 1e9)


@part
def _report(state: State, hold: State, outcome: int, now_ns: int, events: Events) -> None:
    span, end_ns = state.span, now_ns if outcome == OPEN else hold.end_ns
    if not state.opened:
        span.kind, span.start_ns, span.raised_ns = FREEZE, hold.start_ns, now_ns
    span.value, span.limit = (end_ns - span.start_ns) / 1e9, SHORTEST_S
    emit(events, span, outcome, end_ns)
    state.opened = outcome == OPEN
    if outcome == CLOSED:
        state.reported, state.reported_ns = True, end_ns


@part
def _decide(state: State, level: int, now_ns: int, events: Events) -> None:
    """Give the verdict on a hold that has ended, and clear it."""
    hold, stutters = state.holds[level], state.stutters >= STUTTERS
    shortest_s = SHORTEST_STUTTERING_S if stutters else SHORTEST_S
    is_new = not (state.reported and hold.start_ns < state.reported_ns)
    long = _lasts(hold, hold.end_ns, shortest_s)
    if is_new and long and was_frozen(hold, level == EXACT, stutters):
        if state.opened and hold.start_ns - state.span.start_ns > SHORTEST_S * 1e9:
            _report(state, hold, WITHDRAWN, now_ns, events)  # it began as a pause
        _report(state, hold, CLOSED, now_ns, events)
    elif state.opened and level == NEAR and state.span.start_ns < hold.end_ns:
        _report(state, hold, WITHDRAWN, now_ns, events)
    if level == EXACT and hold.identical >= 3 and _lasts(hold, hold.end_ns, STALL_S):
        brief = not _lasts(hold, hold.end_ns, SHORTEST_STUTTERING_S)
        state.stutters = min(state.stutters + brief, 4.0 * STUTTERS)
    hold.frames, hold.in_a_row, hold.leap = 0, 0, 0.0


@part
def settle(state: State, joints: States, end_ns: int, events: Events) -> None:
    """Decide on the evidence so far, as the next frame will not follow from the last."""
    holds = state.holds
    for level in range(2):
        if holds[level].leap > 0.0:
            holds[level].after = holds[level].after or holds[level].leap
            _decide(state, level, end_ns, events)
        holds[level].end_ns = end_ns
    if state.opened:
        followed = travelled = 0
        for j in range(len(joints)):
            followed += joints[j].followed
            travelled += joints[j].followed and joints[j].travel > TRAVEL
        # Of two arms that set off together, half of the followed joints may be the other's.
        unseen = travelled > 0.6 * followed or not state.ever_changed
        exact, near = holds[EXACT], holds[NEAR]
        same = _lasts(exact, end_ns, SHORTEST_S) and looks_frozen(exact, True)
        frozen = (same and (unseen or exact.entry > MOTION)) or (
            unseen and near.frames > 0 and looks_frozen(near, False)
        )
        _report(state, near, CLOSED if frozen else WITHDRAWN, end_ns, events)
    for level in range(2):
        holds[level].frames = holds[level].in_a_row = 0
    state.last = state.earlier = 0.0


@part
def _watch_joints(
    state: State,
    joints: States,
    speeds: NDArray[np.float32],
    learning: bool,
    change: float,
    dt_s: float,
) -> tuple[float, float]:
    """The speeds of the fastest joint, and the fastest that the picture follows; -1 if unknown."""
    fastest = followed = -1.0
    shown = max(change, state.last) > CODING_NOISE
    suspect = state.opened or state.holds[EXACT].frames > 1
    for j in range(len(joints)):
        joint, speed = joints[j], float(speeds[j])
        if speed >= 0.0:
            fastest = max(fastest, speed)
            # A picture that has never changed has shown nothing about which joints it follows.
            if joint.followed or not state.ever_changed:
                followed = max(followed, speed)
            joint.travel = 0.0 if change > MOTION else joint.travel + speed * dt_s
        if learning and speed > MOVING and not suspect:
            joint.moved_s += dt_s
            joint.shown_s += dt_s * shown
            joint.followed = joint.moved_s >= 0.3 and joint.shown_s >= 0.85 * joint.moved_s
    return fastest, followed


@part
def judge_motion(
    state: State,
    joints: States,
    speeds: NDArray[np.float32],
    learning: bool,
    change: float,
    t_ns: int,
    dt_s: float,
    events: Events,
) -> None:
    """Judge one frame, given how much it differs from the one `dt_s` earlier."""
    fastest, followed = _watch_joints(state, joints, speeds, learning, change, dt_s)
    entry = max(state.last, state.earlier)  # two frames hold one new picture at half rate
    for level in range(2):
        hold = state.holds[level]
        if hold.leap > 0.0:
            hold.after, hold.waited = max(hold.after, change), hold.waited + 1
            if hold.waited < 2 and (dt_s < 0.15 or change < IDENTICAL):
                continue
            _decide(state, level, t_ns, events)
        if is_repeat(hold, level == EXACT, change, entry):
            if hold.frames == 0:
                start(hold, t_ns, entry)
            extend(hold, change, fastest, followed, dt_s)
        elif hold.frames >= 2:
            # What passed for a keyframe may have been a small leap.
            hold.leap = max(change, state.last)
            hold.end_ns = t_ns
        else:
            hold.frames = hold.in_a_row = 0

    for level in range(2):
        hold = state.holds[level]
        # This frame stands until the next.
        waiting = hold.leap == 0.0 and _lasts(hold, t_ns + int(dt_s * 1e9), SHORTEST_S)
        if waiting and not state.opened and looks_frozen(hold, level == EXACT):
            _report(state, hold, OPEN, t_ns, events)

    state.ever_changed = state.ever_changed or min(change, state.last) >= IDENTICAL
    state.ever_changed = state.ever_changed or change > MOTION
    state.stutters *= 1.0 - dt_s / STUTTER_MEMORY_S
    state.earlier, state.last = state.last, change
