"""Where a span of blur, bad exposure or a covered lens begins.

It begins where the picture is wrong outright, or steps away from what it was a moment ago. Steps
are what tell a fault from a wrist camera nearing a bare table, which gets there gradually.
"""

import numpy as np

from steadyhand.detectors.camera.events import BLOCKED, BLUR, EVENT, EXPOSURE, NONE
from steadyhand.detectors.camera.looks import (
    CLIPPED,
    LOOK,
    exposure_step,
    focus_step,
    is_covered,
    is_dimmed,
    outright_fault,
)
from steadyhand.detectors.camera.usual import WARM_UP_S
from steadyhand.detectors.compiled import State, part, record

HISTORY = 64  # frames
RAMP_NS = 350_000_000  # a fault may take this long to set in
EXPOSURE_STEP = np.log(1.35)
FAINT_BLUR_STEP, BLUR_STEP = np.log(1.55), np.log(3.0)
MOTION_SLOPE = 0.4  # log sharpness that each unit of added pace may cost
DIM, WELL_LIT, GLARING = np.log(38.0), np.log(65.0), np.log(185.0)  # brightness

PICTURE = record(
    ("history", LOOK, (HISTORY,)),
    ("first", LOOK, (1,)),  # the episode's first look
    ("before", LOOK, (1,)),  # the look that the span stepped away from
    ("span", EVENT),  # in progress, unless its kind is NONE
    ("step", np.float64),  # what began it; 0 if the picture was wrong outright
    ("lapse_ns", np.int64),  # since when it has looked right again, if `lapsed`
    ("frames", np.int64),  # in this episode
    ("steady", np.int64),  # how many of the latest may be compared
    ("calm_ns", np.int64),  # when the last span's after-effects are over
    ("focus_unrest", np.float64),  # the recent size of steps from frame to frame
    ("light_unrest", np.float64),
    ("share", np.float64),  # the latest sharpness, over the usual at that speed
    ("opened", np.bool_),
    ("lapsed", np.bool_),
    ("faint", np.bool_),  # not to be opened: only an equally sudden end confirms it
    ("dimmed", np.bool_),  # it began as the same scene in less light, so it is no cover
    ("touched", np.bool_),  # this episode has had a span
)


@part
def recent(state: State, frames_ago: int) -> State:
    return state.history[(state.frames - 1 - frames_ago) % HISTORY]


@part
def begin(state: State, kind: int, step: float, faint: bool, start_ns: int) -> None:
    state.span.kind, state.span.start_ns, state.span.value = kind, start_ns, np.nan
    state.step, state.faint, state.opened, state.lapsed = step, faint, False, False
    state.dimmed = kind == EXPOSURE and step < 0.0 and is_dimmed(recent(state, 0), state.before[0])


@part
def sudden_fault(state: State, before: State, leeway: float) -> tuple[int, float, bool]:
    """The cause of a step from `before` to now, its size, and whether it is faint."""
    look = recent(state, 0)
    if is_covered(look, before):
        return BLOCKED, look.structure - before.structure, False
    light = exposure_step(look, before)
    if abs(light) > leeway * (EXPOSURE_STEP + 1.5 * state.light_unrest):
        return EXPOSURE, light, False
    focus = focus_step(look, before)
    loss = -focus - MOTION_SLOPE * max(look.pace - before.pace, 0.0)
    if loss > leeway * (BLUR_STEP + 2.0 * state.focus_unrest):
        return BLUR, focus, False
    if leeway == 1.0 and -focus > FAINT_BLUR_STEP + state.focus_unrest and loss > 0.2:
        return BLUR, focus, True
    return NONE, 0.0, False


@part
def _softer(state: State, frames_ago: int) -> State:
    """That look or the one before it: a keyframe can be far sharper than the frames between."""
    look, other = recent(state, frames_ago), recent(state, frames_ago + 1)
    usable = frames_ago + 1 < min(state.steady, HISTORY)
    return other if usable and other.sharpness < look.sharpness else look


@part
def _is_recovery(usual: State, look: State, before: State) -> bool:
    """Whether a step in brightness is the end of bad exposure, rather than its start."""
    if usual.seen_s >= WARM_UP_S:
        astray = abs(before.brightness - usual.brightness)
        if astray > max(
            2.0 * abs(look.brightness - usual.brightness),
            0.7 * EXPOSURE_STEP + 3.0 * usual.brightness_spread,
        ):
            return True
    if not usual.learning or usual.seen_s > 3.0 * WARM_UP_S or look.bright > 3.0 * CLIPPED:
        return False
    glared = before.brightness > GLARING or before.bright > look.bright + 2.0 * CLIPPED
    was_dim = before.brightness < DIM and look.shadows < 60.0
    return bool(WELL_LIT < look.brightness < GLARING and (glared or was_dim))


@part
def opening_fault(state: State, usual: State, leeway: float) -> int:
    """A fault that stood from the episode's first frame, and shows only now that it ends."""
    if state.touched or state.steady < 2:
        return NONE
    look, last, first = recent(state, 0), recent(state, 1), state.first[0]
    light = exposure_step(last, look)
    if abs(light) > leeway * (EXPOSURE_STEP + 1.5 * state.light_unrest):
        stood = abs(first.brightness - last.brightness) < 0.5 * abs(light)
        return EXPOSURE if stood and _is_recovery(usual, look, last) else NONE
    gain = focus_step(look, last) - MOTION_SLOPE * max(last.pace - look.pace, 0.0)
    stood = focus_step(first, last) < 0.5 * gain
    return BLUR if stood and gain > leeway * (BLUR_STEP + 2.0 * state.focus_unrest) else NONE


@part
def look_for_onset(state: State, usual: State, leeway: float) -> None:
    """Begin a span at the latest frame, if one is called for."""
    look = recent(state, 0)
    kind, step, faint, start_ns = NONE, 0.0, False, look.t_ns
    if state.steady > 1:
        before = recent(state, 1)
        kind, step, faint = sudden_fault(state, before, leeway)
        if kind == BLUR:
            before = _softer(state, 1)
            kind, step, faint = sudden_fault(state, before, leeway)
        if kind == NONE or faint:
            ago = 1
            while ago + 1 < min(state.steady, HISTORY):
                if look.t_ns - recent(state, ago).t_ns >= RAMP_NS:
                    break
                ago += 1
            earlier = _softer(state, ago)
            new_scenery = min(4.0 * (look.turnover - earlier.turnover), 0.6)
            slowly, size, _ = sudden_fault(state, earlier, leeway * (1.15 + new_scenery))
            if slowly != NONE:
                kind, step, faint, before = slowly, size, False, earlier
                start_ns = recent(state, ago // 2).t_ns
        if kind == EXPOSURE and _is_recovery(usual, look, before):
            kind, start_ns = NONE, look.t_ns
        state.before[0] = before
    outright = outright_fault(look, usual)
    if outright != NONE and (kind == NONE or (faint and outright > BLUR)):
        kind, step, faint = outright, 0.0, False
    if kind != NONE:
        begin(state, kind, step, faint, start_ns)
