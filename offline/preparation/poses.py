"""The delta-eef recipe's arithmetic, and the checks that its input is what it takes."""

import numpy as np
from numpy.typing import NDArray

from steadyhand.errors import SteadyhandError
from steadyhand.offline.preparation.angles import wrapped
from steadyhand.offline.preparation.rows import Episodes, Rows
from steadyhand.offline.preparation.settings import Switches
from steadyhand.offline.preparation.shared_action import (
    POSE,
    ROTATION,
    TRANSLATION,
    ChannelMap,
    Flags,
)
from steadyhand.records import Floats

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
MAX_REACH_M = 10.0
_SAMPLE_ROWS = 20_000


def to_velocities(
    rows: Rows, channels: ChannelMap, switches: Switches, fps: float, radians: float
) -> Flags:
    """Turn the action's pose into scaled velocities, in place. Returns which steps are invalid."""
    invalid = np.zeros(rows.action.shape[1], bool)
    for slot, channel in zip(POSE, channels.among(POSE), strict=True):
        turns, values = slot in ROTATION, rows.action[channel]
        unit = radians if turns else METRES[switches.length_units]
        change = _steps(values, rows.episodes) if switches.posed else values.astype(np.float64)
        if unit != 1:
            change *= unit
        if switches.action_is == "velocity":
            values[:] = change
        else:
            values[:] = (wrapped(change) if turns and switches.wrap else change) * fps
        if limit := switches.max_rotation if turns else switches.max_translation:
            invalid |= np.abs(values) > np.float32(limit)
        values /= switches.rotation_scale if turns else switches.translation_scale
    return invalid


def _steps(values: Floats, episodes: Episodes) -> NDArray[np.float64]:
    """The next row minus this one, and zero in each episode's last row."""
    steps = np.empty(len(values))
    np.subtract(values[1:], values[:-1], out=steps[:-1], dtype=np.float64)
    steps[np.cumsum(episodes.lengths) - 1] = 0
    return steps


def check_poses(
    rows: Rows, action: ChannelMap, state: ChannelMap, switches: Switches, named: bool
) -> None:
    """Refuse millimetres taken for metres, and changes taken for poses, which are named alike."""
    if not switches.posed:
        return
    xyz = np.nan_to_num(rows.action[action.among(TRANSLATION), :_SAMPLE_ROWS].astype(float))
    if (reach := np.median(np.abs(xyz), 1).max() * METRES[switches.length_units]) > MAX_REACH_M:
        raise SteadyhandError(
            f"its positions are about {reach:.0f} m from the origin. If they are in millimetres "
            "or centimetres, give --set length_units=mm or length_units=cm."
        )
    inside = np.setdiff1d(np.arange(len(xyz.T) - 1), rows.episodes.starts - 1)  # of an episode
    if switches.action_is == "pose" or len(inside) < 10:
        return
    if state.slots:
        sensed = np.nan_to_num(rows.state[state.among(TRANSLATION), :_SAMPLE_ROWS].astype(float))
        with_change = _correlation(xyz[:, inside], np.diff(sensed)[:, inside])
        are_changes = with_change > max(0.5, _correlation(xyz, sensed))
    else:
        centred = (np.abs(xyz.mean(1)) < xyz.std(1) / 2).all()
        rough = np.abs(np.diff(xyz)[:, inside]).mean() > 0.3 * np.abs(xyz).mean()
        are_changes = bool(centred and (rough or not named))
    if are_changes:
        raise SteadyhandError(
            "its action looks like changes of pose, which must not be differenced again. Give "
            "--set action_is=step or action_is=velocity, or action_is=pose to overrule this."
        )


def _correlation(first: Floats, second: Floats) -> float:
    """Of all the axes together. Zero if either is constant."""
    first, second = (each - each.mean(1, keepdims=True) for each in (first, second))
    size = np.linalg.norm(first) * np.linalg.norm(second)
    return float((first * second).sum() / size) if size else 0.0
