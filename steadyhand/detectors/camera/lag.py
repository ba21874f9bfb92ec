"""How far a camera's picture trails the joints: the delay at which their motions best agree."""

import numpy as np
from numpy.typing import NDArray

from steadyhand.detectors.camera.events import CLOSED, EVENT, LAG, OPEN, WITHDRAWN, Events, emit
from steadyhand.detectors.compiled import kernel
from steadyhand.detectors.delay import best_delay, correlate, likeness
from steadyhand.detectors.motion import MOVING

LAGS = 64  # frames
CHUNK = 16  # frames correlated at a time
LONGEST_S = 1.5
SMOOTHING_S, TREND_S = 0.06, 0.8  # the band in which starts and stops are compared
MEMORY_S = 60.0
ENOUGH_S, ENOUGH_TO_OPEN_S = 3.0, 8.0  # of motion
AGREEMENT = 0.55  # the least correlation that says that the camera sees the joints
MARGIN = 0.08  # by which the best delay must beat the usual one
EXTRA_S = 0.08  # beyond the usual lag
TOLERABLE_S = 0.25  # a standing lag; capture, transport and decoding take less

LAG_STATE = np.dtype(
    [
        ("span", EVENT),
        ("opened", np.bool_),
        ("usual_s", np.float64),  # NaN if unknown
        ("frames", np.int64),
        ("period_s", np.float64),
        ("moving_s", np.float64),
        ("filters", np.float64, (2, 2)),  # (joints, picture) by (smoothed, trend)
        ("lead", np.float32, (LAGS - 1 + CHUNK,)),
        ("follow", np.float32, (CHUNK,)),
        ("sums", np.float64, (3, LAGS)),
    ]
)


@kernel
def _band_pass(levels: NDArray[np.float64], value: float, dt_s: float, first: bool) -> float:
    if first:
        levels[0] = levels[1] = value
    if value >= 0.0:
        levels[0] += (value - levels[0]) * dt_s / (dt_s + SMOOTHING_S)
    levels[1] += (levels[0] - levels[1]) * dt_s / (dt_s + TREND_S)
    return float(levels[0] - levels[1])


@kernel
def measured_lag(state: np.void) -> float:
    """In seconds; NaN until the picture has been seen to follow the joints."""
    if state["moving_s"] < ENOUGH_S:
        return np.nan
    lags = min(LAGS, int(LONGEST_S / state["period_s"]) + 2)
    frames, agreement = best_delay(state["sums"][:, :lags])
    # Over a few seconds, unrelated motions agree at some delay by chance.
    needed = max(AGREEMENT, min(1.7 / np.sqrt(state["moving_s"]), 0.8))
    if agreement < needed or frames >= lags - 1:  # at the edge, the peak is not in sight
        return np.nan
    return float(frames * state["period_s"])


@kernel
def _is_late(state: np.void) -> bool:
    lag_s, usual_s, period_s = measured_lag(state), state["usual_s"], state["period_s"]
    limit = TOLERABLE_S + period_s
    if usual_s >= 0.0:
        limit = min(usual_s + max(EXTRA_S, 1.5 * period_s), limit)
    if not lag_s > limit:
        return False
    state["span"]["value"], state["span"]["limit"] = lag_s, limit
    fair = min(int((usual_s if usual_s < limit else 0.0) / period_s + 0.5), LAGS - 1)
    best = int(lag_s / period_s + 0.5)
    return likeness(state["sums"], best) > likeness(state["sums"], fair) + MARGIN * min(
        4.0 * (best - fair) * period_s, 1.0
    )


@kernel
def judge_lag(
    state: np.void, joint_speed: float, activity: float, t_ns: int, dt_s: float, events: Events
) -> None:
    """Take one frame: the joints' summed speed, and the picture's change (NaN if meaningless)."""
    first = state["frames"] == 0
    if first:
        if not (activity >= 0.0 and joint_speed >= 0.0):
            return
        state["span"]["kind"], state["span"]["start_ns"] = LAG, t_ns
    slot = state["frames"] % CHUNK
    state["frames"] += 1
    state["period_s"] += (dt_s - state["period_s"]) / min(state["frames"], 256)
    state["moving_s"] = min(state["moving_s"] + dt_s * (joint_speed > MOVING), MEMORY_S)
    # Roots, so that one fast reach does not outweigh every start and stop.
    lead, follow, filters = state["lead"], state["follow"], state["filters"]
    lead[LAGS - 1 + slot] = _band_pass(filters[0], np.sqrt(joint_speed), dt_s, first)
    follow[slot] = _band_pass(filters[1], np.sqrt(activity), dt_s, first)
    if slot < CHUNK - 1:
        return

    sums, kept = state["sums"], np.exp(-CHUNK * state["period_s"] / MEMORY_S)
    for lag in range(LAGS):
        for moment in range(3):
            sums[moment, lag] *= kept
    correlate(lead[:], follow[:], 1, sums[:])
    for i in range(LAGS - 1):
        lead[i] = lead[i + CHUNK]
    if not state["opened"] and state["moving_s"] >= ENOUGH_TO_OPEN_S and _is_late(state):
        state["opened"], state["span"]["raised_ns"] = True, t_ns
        emit(events, state["span"], OPEN, t_ns)


@kernel
def end_lag(state: np.void, end_ns: int, events: Events) -> None:
    """Give the verdict on the whole episode."""
    if not state["opened"]:
        state["span"]["raised_ns"] = end_ns
    if _is_late(state):
        emit(events, state["span"], CLOSED, end_ns)
    elif state["opened"]:
        emit(events, state["span"], WITHDRAWN, end_ns)
