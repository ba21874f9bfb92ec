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
    if typical := _typical_travel(values, episodes):
        span, low = typical
        usual = (values >= low - EXTREME_SPANS * span) & (
            values <= low + (1 + EXTREME_SPANS) * span
        )
    kept = values if usual.all() else values[usual]
    low, high = (float(kept.min()), float(kept.max())) if len(kept) else (0.0, 0.0)
    if low == high:  # it never moves, so has no range of its own
        low, high = (0.0, 1.0) if 0 <= low <= 1 else (low, low + 1)
    return (low, high), usual


def _typical_travel(values: Floats, episodes: Episodes) -> tuple[float, float] | None:
    """The span and the low end of the episode at the upper quartile, of those where it moves.

    Where most episodes only jitter, the few in which it travels gradually set the scale.
    """
    moving, gradual = [], []
    for rows in episodes.spans(len(episodes.numbers) // SAMPLED_EPISODES + 1):
        own = values[rows][np.isfinite(values[rows])]
        if len(own) > 2:
            brief = max(1, int(BRIEF * len(own)))
            low, high = np.sort(own)[[brief, -1 - brief]].tolist()
            if low < high:
                moving.append((high - low, low))
                if np.abs(np.diff(own)).max() < (high - low) / 2:
                    gradual.append((high - low, low))
    picks = (sorted(some)[3 * (len(some) - 1) // 4] for some in (moving, gradual) if some)
    return max(picks, default=None)
