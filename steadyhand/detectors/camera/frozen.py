"""Finds a camera that repeats a frame while motion is due, and one that does so by habit.

Two holds are followed at once: of frames that are identical, and of frames that differ by no more
than lossy coding would make them. Motion was due if the picture stopped dead and later leapt, or
if joints that this camera has been seen to follow kept moving.
"""

import numpy as np
from numpy.typing import NDArray

from steadyhand.detectors.camera.events import (
    CLOSED,
    EVENT,
    FREEZE,
    OPEN,
    REPEATS,
    WITHDRAWN,
    Events,
    emit,
    notify,
)
from steadyhand.detectors.compiled import kernel
from steadyhand.detectors.motion import MOVING

# Changes, in grey levels.
IDENTICAL = 0.3
CODING_NOISE, WORST_CODING_NOISE = 3.2, 7.0
MOTION = 10.0

SHORTEST_S = 0.24
SHORTEST_STUTTERING_S = 0.38  # for a camera whose habit of shorter stalls is one `rate` notice
STUTTERS = 3.0  # recent stalls of 0.1 s that make it a habit
REPEAT_SHARE = 0.2
RESTING = 0.03  # of a joint's range per second
TRAVEL = 0.03  # of its range: what a joint must cover before the picture has to show it

HOLD = np.dtype(
    [
        ("frames", np.int64),  # repeats so far; 0 if there is no hold
        ("start_ns", np.int64),
        ("end_ns", np.int64),
        ("entry", np.float64),  # the change going in
        ("noise", np.float64),  # the largest change within it
        ("leap", np.float64),  # the change coming out; 0 while it lasts
        ("since_blip", np.int64),
        ("fastest", np.float64),  # joint speed within it; -1 if unknown
        ("expected", np.float64),  # the travel of the joints that the camera follows
    ]
)
EXACT, NEAR = 0, 1

FROZEN = np.dtype(
    [
        ("span", EVENT),
        ("opened", np.bool_),
        ("last", np.float64),  # the changes of the last two frames
        ("earlier", np.float64),
        ("ever_changed", np.bool_),
        ("stutters", np.float64),
        ("run", np.int64),  # repeats since the last new picture
        ("run_entry", np.float64),
        ("run_noise", np.float64),
        ("run_s", np.float64),
        ("fresh", np.int64),  # counted only where the picture is plainly moving
        ("repeats", np.int64),
        ("moving_s", np.float64),
    ]
)

JOINT = np.dtype(
    [
        ("moved_s", np.float64),
        ("shown_s", np.float64),  # of which the picture changed too
        ("travel", np.float64),  # during the hold of identical frames
    ]
)


@kernel
def is_followed(joint: np.void) -> bool:
    """Whether the picture changes when this joint moves. The other arm's wrist camera's doesn't."""
    return bool(joint["moved_s"] >= 0.3 and joint["shown_s"] >= 0.85 * joint["moved_s"])


@kernel
def _shortest_s(state: np.void) -> float:
    return SHORTEST_STUTTERING_S if state["stutters"] >= STUTTERS else SHORTEST_S


@kernel
def _is_long(state: np.void, hold: np.void, end_ns: int) -> bool:
    return bool(hold["frames"] >= 2 and (end_ns - hold["start_ns"]) / 1e9 >= _shortest_s(state))


@kernel
def _stopped_dead(hold: np.void, exact: bool) -> bool:
    if 0.0 <= hold["fastest"] < RESTING:
        return False
    if exact:
        return bool(hold["entry"] > CODING_NOISE)
    return bool(hold["entry"] > max(MOTION, 6.0 * hold["noise"]))


@kernel
def _was_freeze(hold: np.void, exact: bool, after: float) -> bool:
    """The verdict on a finished hold, given the change that followed its leap."""
    leap, dead, due = hold["leap"], _stopped_dead(hold, exact), hold["expected"] > TRAVEL
    # A scene that starts to move gathers speed; a camera that catches up does it in one frame.
    caught_up = leap > 1.5 * after
    if exact:
        resting = 0.0 <= hold["fastest"] < RESTING
        if resting:
            return bool(leap > MOTION and hold["entry"] > CODING_NOISE and caught_up)
        return bool(leap > CODING_NOISE and (dead or caught_up or (due and leap > after)))
    if leap < max(MOTION, 5.0 * hold["noise"]):
        return False
    brief = hold["end_ns"] - hold["start_ns"] < 1_000_000_000
    moving_in = hold["entry"] > max(1.5 * CODING_NOISE, 2.5 * hold["noise"])
    return bool(
        (dead and (caught_up or leap > 0.5 * hold["entry"] > 10.0 * hold["noise"]))
        or (caught_up and (moving_in or brief) and due)
    )


@kernel
def _report(
    state: np.void, hold: np.void, outcome: int, now_ns: int, end_ns: int, events: Events
) -> None:
    if not state["opened"]:
        state["span"]["kind"], state["span"]["start_ns"], state["span"]["raised_ns"] = (
            FREEZE,
            hold["start_ns"],
            now_ns,
        )
        state["span"]["limit"] = _shortest_s(state)
    state["span"]["value"] = (end_ns - state["span"]["start_ns"]) / 1e9
    emit(events, state["span"], outcome, end_ns)
    state["opened"] = outcome == OPEN


@kernel
def settle(
    state: np.void, holds: NDArray[np.void], joints: NDArray[np.void], end_ns: int, events: Events
) -> None:
    """Decide a hold whose end will never be seen, or whose leap nothing will follow."""
    exact = holds[EXACT]
    frozen, hold = False, holds[NEAR]
    for level in (NEAR, EXACT):
        if holds[level]["leap"] > 0.0:
            if _is_long(state, holds[level], holds[level]["end_ns"]) and _was_freeze(
                holds[level], level == EXACT, 0.9 * holds[level]["leap"]
            ):
                frozen, hold = True, holds[level]
        else:
            holds[level]["end_ns"] = end_ns
    if not frozen and state["opened"]:
        followed = travelled = 0
        for j in range(len(joints)):
            followed += is_followed(joints[j])
            travelled += is_followed(joints[j]) and joints[j]["travel"] > TRAVEL
        # With two arms that set off together, half of the followed joints may be the other's.
        frozen = travelled > 0.6 * followed or not state["ever_changed"]
        frozen = (frozen and exact["frames"] > 0) or hold["entry"] > max(
            MOTION, 8.0 * hold["noise"]
        )
    if frozen or state["opened"]:
        _report(state, hold, CLOSED if frozen else WITHDRAWN, end_ns, hold["end_ns"], events)
    for level in (NEAR, EXACT):
        holds[level]["frames"], holds[level]["leap"] = 0, 0.0
    state["last"] = state["earlier"] = state["run_entry"] = 0.0


@kernel
def _count_repeats(state: np.void, change: float, dt_s: float) -> None:
    """Tally the repeats between two frames that both moved, where a repeat is unmistakable."""
    state["run_s"] += dt_s
    if change < min(0.15 * state["run_entry"], WORST_CODING_NOISE) or change < IDENTICAL:
        state["run"] += 1
        state["run_noise"] = max(state["run_noise"], change)
        return
    if min(change, state["run_entry"]) > max(MOTION, 6.0 * state["run_noise"]):
        if state["run_s"] < SHORTEST_STUTTERING_S or state["run"] <= 1:
            state["fresh"] += 1
            state["repeats"] += state["run"]
            state["moving_s"] += state["run_s"]
    state["run"], state["run_entry"], state["run_noise"], state["run_s"] = 0, change, 0.0, 0.0


@kernel
def report_repeats(state: np.void, fewest: int, events: Events) -> None:
    """Raise the notice if the tally has `fewest` frames, and start another."""
    frames = state["fresh"] + state["repeats"]
    if frames < fewest:
        return
    if state["repeats"] >= REPEAT_SHARE * frames and state["moving_s"] > 0.0:
        notify(events, REPEATS, state["fresh"] / state["moving_s"], frames / state["moving_s"])
    state["fresh"], state["repeats"], state["moving_s"] = 0, 0, 0.0


@kernel
def judge_motion(
    state: np.void,
    holds: NDArray[np.void],
    joints: NDArray[np.void],
    speeds: NDArray[np.float32],
    learning: bool,
    change: float,
    t_ns: int,
    dt_s: float,
    events: Events,
) -> None:
    """Judge one frame, given how much it differs from the one `dt_s` earlier."""
    exact, near = holds[EXACT], holds[NEAR]

    # Holds that ended are judged two frames on, which is one new picture at half rate.
    after = max(change, state["last"])
    frozen, judged, verdict_on = False, False, near
    for level in (NEAR, EXACT):
        hold = holds[level]
        if hold["leap"] > 0.0 and (hold["since_blip"] > 0 or dt_s > 0.15):
            judged = judged or level == NEAR
            following = after if hold["since_blip"] > 0 else change
            if _is_long(state, hold, hold["end_ns"]) and _was_freeze(
                hold, level == EXACT, following
            ):
                frozen, verdict_on = True, hold
            elif level == EXACT and hold["end_ns"] - hold["start_ns"] >= 90_000_000:
                state["stutters"] += hold["frames"] >= 3 and not _is_long(
                    state, hold, hold["end_ns"]
                )
            hold["frames"], hold["leap"] = 0, 0.0
        elif hold["leap"] > 0.0:
            hold["since_blip"] += 1
    if frozen:
        if state["opened"] and verdict_on["start_ns"] - state["span"]["start_ns"] > 300_000_000:
            _report(state, verdict_on, WITHDRAWN, t_ns, t_ns, events)
        _report(state, verdict_on, CLOSED, t_ns, verdict_on["end_ns"], events)
    elif judged and state["opened"]:
        _report(state, near, WITHDRAWN, t_ns, t_ns, events)
    state["stutters"] = min(state["stutters"], 2.0 * STUTTERS) * (1.0 - min(dt_s / 20.0, 1.0))

    entry = max(state["last"], state["earlier"])
    fastest = followed_speed = -1.0
    for j in range(len(joints)):
        if speeds[j] >= 0.0:
            fastest = max(fastest, speeds[j])
            if is_followed(joints[j]) or not state["ever_changed"]:
                followed_speed = max(followed_speed, speeds[j])
    for level in (NEAR, EXACT):
        hold = holds[level]
        if hold["leap"] > 0.0:
            continue
        going_in = hold["entry"] if hold["frames"] else entry
        if level == NEAR:
            held = change < min(max(CODING_NOISE, 0.08 * going_in), WORST_CODING_NOISE)
        else:  # a keyframe codes the same picture afresh
            held = change < IDENTICAL or (
                hold["frames"] > 0 and hold["since_blip"] >= 4 and change < CODING_NOISE
            )
        if held:
            if hold["frames"] == 0:
                hold["start_ns"], hold["entry"], hold["since_blip"] = t_ns, entry, 0
                hold["noise"], hold["fastest"], hold["expected"] = 0.0, -1.0, 0.0
            hold["frames"] += 1
            hold["since_blip"] = hold["since_blip"] + 1 if change < IDENTICAL else 0
            hold["noise"] = max(hold["noise"], change)
            if hold["frames"] > 1:  # the first may still hold the speed going in
                hold["fastest"] = max(hold["fastest"], fastest)
            hold["expected"] += max(followed_speed, 0.0) * dt_s
        elif hold["frames"] >= 2:
            hold["leap"], hold["end_ns"], hold["since_blip"] = change, t_ns, 0
        else:
            hold["frames"] = 0

    holding = exact["frames"] > 0 and exact["leap"] == 0.0
    for j in range(len(joints)):
        joint = joints[j]
        if speeds[j] >= 0.0:
            joint["travel"] = joint["travel"] + speeds[j] * dt_s if holding else 0.0
        if learning and speeds[j] > MOVING and not (holding and exact["frames"] > 1):
            joint["moved_s"] += dt_s
            joint["shown_s"] += dt_s * (max(change, entry) > CODING_NOISE)
    state["ever_changed"] = (
        state["ever_changed"] or change >= CODING_NOISE or (not holding and entry >= IDENTICAL)
    )

    if not state["opened"]:
        due_ns = t_ns + int(dt_s * 1e9)  # this frame stands until the next
        if holding and _is_long(state, exact, due_ns):
            if _stopped_dead(exact, True) or exact["expected"] > 2.0 * TRAVEL:
                _report(state, exact, OPEN, t_ns, t_ns, events)
        elif near["leap"] == 0.0 and _is_long(state, near, due_ns) and _stopped_dead(near, False):
            _report(state, near, OPEN, t_ns, t_ns, events)

    _count_repeats(state, change, dt_s)
    report_repeats(state, 90, events)
    state["earlier"], state["last"] = state["last"], change
