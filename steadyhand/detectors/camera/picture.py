"""Follows spans of blur, bad exposure and a covered lens: one at a time, under its first cause.

A span starts where the picture is wrong outright, or steps away from what it was a moment ago.
Steps are what tell a fault from a wrist camera nearing a bare table, which gets there gradually.
"""

import numpy as np
from numpy.typing import NDArray

from steadyhand.detectors.camera.events import (
    BLOCKED,
    BLUR,
    CLOSED,
    EVENT,
    EXPOSURE,
    NONE,
    OPEN,
    WITHDRAWN,
    Events,
    emit,
)
from steadyhand.detectors.camera.looks import (
    FLAT,
    blur_limit,
    exposure_step,
    focus_step,
    is_covered,
    is_dimmed,
    outright_fault,
    take_look,
)
from steadyhand.detectors.camera.usual import expected_sharpness, learn
from steadyhand.detectors.compiled import kernel
from steadyhand.records import SECOND_NS

HISTORY = 64  # frames
RAMP_NS = 350_000_000  # a fault may take this long to set in
SHORTEST_NS = 250_000_000
SETTLE_NS = 700_000_000  # a span's cause may change, and auto-exposure recovers after it
DOUBT_NS = 3 * SECOND_NS  # a faint step must be undone by then
NEW_NORM_NS = 30 * SECOND_NS  # a step that lasts this long, to a passable picture, is no fault
EXPOSURE_STEP = np.log(1.35)
FAINT_BLUR_STEP, BLUR_STEP = np.log(1.8), np.log(4.0)
MOTION_SLOPE = 0.4  # log sharpness that each unit of added pace may cost

PICTURE = np.dtype(
    [
        ("span", EVENT),  # the span in progress; its kind is NONE if there is none
        ("opened", np.bool_),
        ("faint", np.bool_),  # not to be opened: only an equally sudden end confirms it
        ("step", np.float64),  # what began it; 0 if the picture was wrong outright
        ("wrong_ns", np.int64),  # when it last looked wrong
        ("frames", np.int64),  # in this episode
        ("steady", np.int64),  # frames since the last span, or since continuity was lost
        ("first_ns", np.int64),
        ("untouched", np.bool_),  # no span yet in this episode
        ("calm_ns", np.int64),  # when the last span's after-effects are over
        ("focus_unrest", np.float64),  # the recent size of steps from frame to frame
        ("light_unrest", np.float64),
        ("share", np.float64),  # the latest sharpness, over the usual at that speed
    ]
)
BEFORE = HISTORY  # the extra slot in the history, for the look that a span is compared with


@kernel
def _sudden_fault(
    state: np.void, look: np.void, before: np.void, leeway: float
) -> tuple[int, float, bool]:
    """The cause of a step from `before`, its size, and whether it is faint."""
    if is_covered(look, before):
        return BLOCKED, look["structure"] - before["structure"], False
    light = exposure_step(look, before)
    if abs(light) > leeway * (EXPOSURE_STEP + 1.5 * state["light_unrest"]):
        return EXPOSURE, light, False
    focus = focus_step(look, before)
    loss = -focus - MOTION_SLOPE * max(look["pace"] - before["pace"], 0.0)
    if loss > leeway * (BLUR_STEP + 2.0 * state["focus_unrest"]):
        return BLUR, focus, False
    if leeway == 1.0 and -focus > FAINT_BLUR_STEP + state["focus_unrest"] and loss > 0.3:
        return BLUR, focus, True
    return NONE, 0.0, False


@kernel
def _step_of(kind: int, look: np.void, before: np.void) -> float:
    if kind == BLUR:
        return focus_step(look, before)
    if kind == EXPOSURE:
        clipping = 0.5 * (look["bright"] - before["bright"])
        return float(look["brightness"] - before["brightness"] + clipping)
    return float(look["structure"] - before["structure"] + look["contrast"] - before["contrast"])


@kernel
def _begin(state: np.void, kind: int, step: float, faint: bool, start_ns: int) -> None:
    state["span"]["kind"], state["step"], state["faint"] = kind, step, faint
    state["span"]["start_ns"], state["opened"], state["span"]["value"] = start_ns, False, np.nan


@kernel
def end_span(state: np.void, end_ns: int, confirmed: bool, events: Events) -> None:
    """Report the span in progress, if it was opened or its end has just confirmed it."""
    if not state["opened"]:
        state["span"]["raised_ns"] = end_ns
    if state["opened"] or (confirmed and end_ns - state["span"]["start_ns"] >= 2 * SHORTEST_NS):
        emit(events, state["span"], CLOSED, end_ns)
        state["calm_ns"], state["steady"] = (
            end_ns + SETTLE_NS * (state["span"]["kind"] == BLOCKED),
            1,
        )
        state["untouched"] = False
    elif not state["faint"]:
        state["steady"] = 1  # or the way back from a flash would be a step of its own
    state["span"]["kind"], state["opened"] = NONE, False


@kernel
def _note_worst(state: np.void, usual: np.void, look: np.void, before: np.void) -> None:
    """Keep the span's most extreme value, and the limit that it broke."""
    stepped = state["step"] != 0.0
    if state["span"]["kind"] == BLUR:
        value = np.exp(look["sharpness"] - before["sharpness"]) if stepped else state["share"]
        limit = np.exp(-FAINT_BLUR_STEP if stepped else -blur_limit(usual))
    elif state["span"]["kind"] == EXPOSURE:
        value = np.exp(look["brightness"]) - 1.0
        limit = np.exp(before["brightness"] if stepped else usual["brightness"]) - 1.0
    else:
        value, limit = np.exp(look["contrast"]) - 0.5, np.nan
    brighter = state["span"]["kind"] == EXPOSURE and value > limit > 0.0
    if not (state["span"]["value"] >= value if brighter else state["span"]["value"] <= value):
        state["span"]["value"], state["span"]["limit"] = value, limit


@kernel
def _follow(
    state: np.void, usual: np.void, history: NDArray[np.void], leeway: float, events: Events
) -> None:
    """Carry the span in progress over one more frame."""
    look, before = history[(state["frames"] - 1) % HISTORY], history[BEFORE]
    last = history[(state["frames"] - 2) % HISTORY]
    now, kind, step = look["t_ns"], state["span"]["kind"], state["step"]
    age = now - state["span"]["start_ns"]
    outright = outright_fault(look, usual)

    worse, size, faint = _sudden_fault(state, look, last, leeway)
    if step != 0.0 and age <= SETTLE_NS and is_covered(look, before):
        worse, size = BLOCKED, _step_of(BLOCKED, look, before)
    if outright == BLOCKED and kind != BLOCKED and worse != BLOCKED:
        same_scene = step != 0.0 and (kind == BLUR or is_dimmed(look, before) or age > SETTLE_NS)
        if look["contrast"] < FLAT or not same_scene:
            worse, size = BLOCKED, 0.0
    if worse > kind or (worse == kind and state["faint"] and not faint):
        if age > (RAMP_NS if state["faint"] else SETTLE_NS):
            end_span(state, now, False, events)
            history[BEFORE] = last
            _begin(state, worse, size, False, now)
        else:
            if state["opened"]:
                emit(events, state["span"], WITHDRAWN, now)
            _begin(state, worse, size, False, state["span"]["start_ns"])
        state["wrong_ns"] = now
        return

    if step != 0.0:
        back = -np.sign(step) * _step_of(kind, look, last)
        left = np.sign(step) * _step_of(kind, look, before)
        least = FAINT_BLUR_STEP if kind == BLUR else EXPOSURE_STEP
        undone = back > max(0.8 * least, 0.4 * min(abs(step), 2.5))
        if undone and left < 0.5 * abs(step) + (abs(step) if age > 2 * RAMP_NS else 0.0):
            if kind != BLOCKED or outright != BLOCKED:
                end_span(state, now, back > least + state["focus_unrest"], events)
                return
        expired = age > (DOUBT_NS if state["faint"] else NEW_NORM_NS)
        if outright >= kind or not (expired or left < 0.25 * min(abs(step), 2.5)):
            state["wrong_ns"] = now
    elif outright != NONE and (outright >= kind or now - state["wrong_ns"] < SHORTEST_NS):
        state["wrong_ns"] = now if outright >= kind or kind == BLOCKED else state["wrong_ns"]
    if outright >= kind:
        state["faint"] = False

    if state["wrong_ns"] == now:
        state["span"]["end_ns"] = 0
        if not state["opened"] and not state["faint"] and age >= SHORTEST_NS:
            _note_worst(state, usual, look, before)
            state["opened"], state["span"]["raised_ns"] = True, now
            emit(events, state["span"], OPEN, now)
        return
    if state["span"]["end_ns"] == 0:
        state["span"]["end_ns"] = now
    # A short lapse does not split a finding in two.
    if not (state["opened"] or state["faint"]) or now - state["span"]["end_ns"] >= RAMP_NS:
        end_span(state, state["span"]["end_ns"], False, events)


@kernel
def _look_for_onset(
    state: np.void, usual: np.void, history: NDArray[np.void], leeway: float
) -> None:
    newest = state["frames"] - 1
    look = history[newest % HISTORY]
    now = look["t_ns"]
    kind, step, faint, start_ns = NONE, 0.0, False, now
    if state["steady"] > 1 and now >= state["calm_ns"]:
        before = history[(newest - 1) % HISTORY]
        kind, step, faint = _sudden_fault(state, look, before, leeway)
        if kind == NONE or faint:
            back = 1
            while back < min(state["steady"], HISTORY) - 1:
                if now - history[(newest - back) % HISTORY]["t_ns"] >= RAMP_NS:
                    break
                back += 1
            earlier = history[(newest - back) % HISTORY]
            moved = min(4.0 * (look["turnover"] - earlier["turnover"]), 0.6)
            slowly, size, _ = _sudden_fault(state, look, earlier, leeway * (1.15 + moved))
            if slowly != NONE:
                kind, step, faint, before = slowly, size, False, earlier
                start_ns = history[(newest - back // 2) % HISTORY]["t_ns"]
        history[BEFORE] = before
    outright = outright_fault(look, usual)
    if outright != NONE and (kind == NONE or (faint and outright > BLUR)):
        kind, step, faint = outright, 0.0, False
    if kind != NONE:
        _begin(state, kind, step, faint, start_ns)
        state["wrong_ns"], state["span"]["end_ns"] = now, 0


@kernel
def judge_picture(
    state: np.void,
    usual: np.void,
    history: NDArray[np.void],
    row: np.void,
    t_ns: int,
    dt_s: float,
    leap: bool,
    events: Events,
) -> bool:
    """Judge one frame, and return whether its difference from the last says nothing of motion.

    `dt_s` is 0 where the last frame cannot be compared. `leap` says that it is older than it seems.
    """
    look, last = history[state["frames"] % HISTORY], history[(state["frames"] - 1) % HISTORY]
    take_look(look, last, row, t_ns, dt_s)
    if state["frames"] == 0:
        state["first_ns"], state["calm_ns"], state["untouched"] = t_ns, t_ns, True
    state["frames"] += 1
    state["steady"] = state["steady"] + 1 if dt_s > 0.0 else 1
    share = np.exp(look["sharpness"] - expected_sharpness(usual, look["pace"]))
    state["share"] = share if usual["seen_s"] > 0.0 else np.nan

    was, leeway = state["span"]["kind"], 2.0 if leap and row["shift"] > 0.01 else 1.0
    if was != NONE and state["frames"] > 1:
        _follow(state, usual, history, leeway, events)
    if was == NONE:
        _look_for_onset(state, usual, history, leeway)

    if state["span"]["kind"] != NONE:
        if state["wrong_ns"] == t_ns:
            _note_worst(state, usual, look, history[BEFORE])
    elif was == NONE and dt_s > 0.0:
        if row["change"] > 0.0:
            weight = min(dt_s / 0.6, 0.3)
            focus, light = focus_step(look, last), look["brightness"] - last["brightness"]
            state["focus_unrest"] += weight * (abs(focus) - state["focus_unrest"])
            state["light_unrest"] += weight * (abs(light) - state["light_unrest"])
        if usual["learning"] and t_ns >= state["calm_ns"]:
            learn(usual, look, dt_s)
    edge = state["span"]["kind"] != was and not (state["faint"] and row["shift"] > 0.005)
    return bool(edge or state["span"]["kind"] == BLOCKED or look["contrast"] < FLAT)
