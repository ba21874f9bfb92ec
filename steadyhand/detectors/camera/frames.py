"""The kernel that takes a block of measured frames through every camera check."""

import numpy as np
from numpy.typing import NDArray

from steadyhand.detectors.camera.events import BARS, MOST_PER_FRAME, NONE, RESIZED, Events, notify
from steadyhand.detectors.camera.frozen import (
    CODING_NOISE,
    FROZEN,
    HOLD,
    NEAR,
    judge_motion,
    report_repeats,
    settle,
)
from steadyhand.detectors.camera.lag import LAG_STATE, end_lag, judge_lag, measured_lag
from steadyhand.detectors.camera.looks import LOOK
from steadyhand.detectors.camera.measures import Measures
from steadyhand.detectors.camera.picture import HISTORY, PICTURE, end_span, judge_picture
from steadyhand.detectors.compiled import kernel
from steadyhand.records import Times

LONGEST_STEP_S = 1.0  # frames further apart are not compared
BARS_S = 0.9

EPISODE = np.dtype(
    [
        ("last_ns", np.int64),
        ("period_s", np.float64),
        ("started", np.bool_),
        ("lost", np.bool_),  # the monitor lost frames after the last
        ("barred_s", np.float64),  # how long black bars have stood; NaN once that was reported
        ("picture", PICTURE),
        ("history", LOOK, (HISTORY + 1,)),
        ("frozen", FROZEN),
        ("holds", HOLD, (2,)),
        ("lag", LAG_STATE),
    ]
)


@kernel
def judge_frames(
    episodes: NDArray[np.void],
    usuals: NDArray[np.void],
    joints: NDArray[np.void],
    t_ns: Times,
    measures: Measures,
    joint_speed: NDArray[np.float32],
    events: Events,
) -> int:
    """Judge frames until `events` is nearly full, and return how many that was."""
    episode, usual = episodes[0], usuals[0]
    picture, frozen, holds = episode["picture"], episode["frozen"], episode["holds"][:]
    for i in range(len(t_ns)):
        if events[0]["kind"] + MOST_PER_FRAME >= len(events):
            return i
        row, now, period_s = measures[i], t_ns[i], episode["period_s"]
        dt_s = (now - episode["last_ns"]) / 1e9 or period_s  # a coarse clock repeats its stamps
        if not (episode["started"] and 0.0 < dt_s <= LONGEST_STEP_S and row["change"] >= 0.0):
            dt_s = 0.0
        _check_layout(episode, usual, row, dt_s, events)

        # After missing frames, a large change is neither a fault's onset nor a freeze's end.
        missing = episode["lost"] or dt_s > 3.5 * period_s > 0.0
        was_held = holds[NEAR]["frames"] * dt_s > 0.15 and holds[NEAR]["leap"] == 0.0
        history, leap = episode["history"][:], missing or was_held
        spoilt = judge_picture(picture, usual, history, row, now, dt_s, leap, events)
        if dt_s == 0.0 or spoilt or (missing and row["change"] >= CODING_NOISE):
            settle(frozen, holds, joints, _end_ns(episode), events)
        else:
            speeds, change, learning = joint_speed[i], float(row["change"]), usual["learning"]
            judge_motion(frozen, holds, joints, speeds, learning, change, now, dt_s, events)

        if dt_s > 0.0:
            total = 0.0 if len(joints) else np.nan
            for j in range(len(joints)):
                total += joint_speed[i, j]
            clear = not spoilt and not frozen["opened"] and picture["span"]["kind"] == NONE
            activity = float(row["activity"]) if clear else np.nan
            judge_lag(episode["lag"], total, activity, now, dt_s, events)
            episode["period_s"] += (dt_s - period_s) * (0.1 if period_s else 1.0)
        episode["last_ns"], episode["started"], episode["lost"] = now, True, False
    return len(t_ns)


@kernel
def _check_layout(
    episode: np.void, usual: np.void, row: np.void, dt_s: float, events: Events
) -> None:
    """Notice a new image size, and black bars that have stood too long to be a dark scene."""
    if usual["width"] and (usual["width"] != row["width"] or usual["height"] != row["height"]):
        notify(events, RESIZED, float(row["width"]), float(row["height"]))
        if usual["learning"]:
            usual["seen_s"] = 0.0
    usual["width"], usual["height"] = row["width"], row["height"]
    episode["barred_s"] = (episode["barred_s"] + dt_s) * (row["active"] < 1.0)
    if episode["barred_s"] >= BARS_S:
        notify(events, BARS, float(row["active"]), 1.0)
        episode["barred_s"] = np.nan


@kernel
def _end_ns(episode: np.void) -> int:
    """The last frame stands for one more period."""
    return int(episode["last_ns"] + int(episode["period_s"] * 1e9))


@kernel
def end_frames(episodes: NDArray[np.void], joints: NDArray[np.void], events: Events) -> float:
    """Close whatever is open, and return the episode's lag."""
    episode = episodes[0]
    picture, end_ns = episode["picture"], _end_ns(episode)
    if picture["span"]["kind"] != NONE:
        end_span(picture, picture["span"]["end_ns"] or end_ns, False, events)
    settle(episode["frozen"], episode["holds"][:], joints, end_ns, events)
    report_repeats(episode["frozen"], 40, events)
    end_lag(episode["lag"], end_ns, events)
    return measured_lag(episode["lag"])
