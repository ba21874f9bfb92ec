"""A gripper's own range, without the extreme values that a failed reading leaves."""

import numpy as np

from steadyhand.offline.preparation.rows import Episodes
from steadyhand.offline.preparation.shared_action import Flags
from steadyhand.records import Floats

SAMPLED_EPISODES = 100
BRIEF = 0.02  # the share of an episode's rows at each end of its range that may be glitches
EXTREME_SPANS = 3


def gripper_range(values: Floats, episodes: Episodes) -> tuple[tuple[float, float], Flags]:
    """The lowest and the highest value that is not extreme, and which rows are not.

    A value is extreme when it lies more than three spans outside what a typical episode covers.
    Trimming by quantiles instead would shrink the range of clean data.
    """
    usual = np.isfinite(values)
    covered = []
    for rows in episodes.spans(len(episodes.numbers) // SAMPLED_EPISODES + 1):
        if len(ordered := np.sort(values[rows][usual[rows]])) > 2:
            brief = max(1, int(BRIEF * len(ordered)))
            if ordered[brief] < ordered[-1 - brief]:
                covered.append((float(ordered[brief]), float(ordered[-1 - brief])))
    if covered:
        covered.sort(key=lambda ends: ends[1] - ends[0])
        low, high = covered[3 * (len(covered) - 1) // 4]
        margin = EXTREME_SPANS * (high - low)
        usual = (values >= low - margin) & (values <= high + margin)
    kept = values if usual.all() else values[usual]
    low, high = (float(kept.min()), float(kept.max())) if len(kept) else (0.0, 0.0)
    if low == high:  # it never moves, so has no range of its own
        low, high = (0.0, 1.0) if 0 <= low <= 1 else (low, low + 1)
    return (low, high), usual
