"""Refuses actions that are not what their names suggest: changes, or millimetres."""

import numpy as np

from steadyhand.errors import SteadyhandError
from steadyhand.offline.preparation.poses import METRES
from steadyhand.offline.preparation.rows import Doubles, Rows
from steadyhand.offline.preparation.settings import Switches
from steadyhand.offline.preparation.shared_action import JOINTS, TRANSLATION, ChannelMap

MAX_REACH_M = 10.0
_SAMPLE_ROWS = 20_000


def check_action(
    rows: Rows, action: ChannelMap, state: ChannelMap, switches: Switches, named: bool
) -> None:
    """`named` is False where the order of the channels was assumed, which asks for more care."""
    posed = switches.recipe == "delta-eef"
    if not switches.absolute:
        if not posed:
            raise SteadyhandError("absolute-joints takes angles, not their changes.")
        return
    slots = tuple(slot for slot in action.slots if slot in (TRANSLATION if posed else JOINTS))
    asked, sensed = (
        np.nan_to_num(values[each.among(slots), :_SAMPLE_ROWS]).astype(float)
        for values, each in ((rows.action, action), (rows.state, state))
    )
    reach = np.median(np.abs(asked), 1).max() * METRES[switches.length_units]
    if posed and reach > MAX_REACH_M:
        raise SteadyhandError(
            f"its positions are about {reach:.0f} m from the origin. If they are in millimetres "
            "or centimetres, give --set length_units=mm or length_units=cm."
        )
    inside = np.setdiff1d(np.arange(asked.shape[1] - 1), rows.episodes.starts - 1)  # an episode
    if switches.action_is == "absolute" or len(inside) < 10:
        return
    if sensed.shape == asked.shape:
        with_change = _correlation(asked[:, inside], np.diff(sensed)[:, inside])
        are_changes = with_change > max(0.5, _correlation(asked, sensed))
    else:  # a hand works to one side of its origin, and moves smoothly
        centred = (np.abs(asked.mean(1)) < asked.std(1) / 2).all()
        rough = np.abs(np.diff(asked)[:, inside]).mean() > 0.3 * np.abs(asked).mean()
        are_changes = bool(posed and centred and (rough or not named))
    if are_changes:
        advice = "If so, give --set action_is=step or action_is=velocity. " if posed else ""
        raise SteadyhandError(
            f"its action looks like changes, not absolute positions. {advice}"
            "To overrule this, give --set action_is=absolute."
        )


def _correlation(first: Doubles, second: Doubles) -> float:
    """Of all the channels together. Zero if either is constant."""
    first, second = (each - each.mean(1, keepdims=True) for each in (first, second))
    size = np.sqrt((first**2).sum() * (second**2).sum())
    return float((first * second).sum() / size) if size else 0.0
