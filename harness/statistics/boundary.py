"""The one form that every design takes: thresholds on the candidate's wins.

A win is a pair that only the candidate passes, a loss one that only the baseline passes, and
either is discordant. Against a fixed rate, every rollout is discordant and a success is a win.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Counts: TypeAlias = NDArray[np.int64]

# (pairs, discordant pairs, 4). The verdict is "better" from the first threshold up, "worse" from
# the second down, and otherwise "no_gain" from the third to the fourth.
Boundary: TypeAlias = NDArray[np.int16]


def boundary(
    max_pairs: int,
    better_from: Counts,
    hopeless_to: Counts | int,
    worse_to: Counts | int = -1,
    hopeless_from: Counts | int = 0,
) -> Boundary:
    """Thresholds may be indexed by (pairs, discordant), or by discordant pairs alone."""
    table = np.empty((max_pairs + 1, max_pairs + 1, 4), np.int16)
    for column, wins in enumerate((better_from, worse_to, hopeless_from, hopeless_to)):
        table[:, :, column] = np.clip(wins, -1, max_pairs + 1)
    table[0] = 1, -1, 0, -1  # nothing is decided on no data
    table[-1, :, 2:] = 0, max_pairs  # the budget is spent
    return table


def mirrored(
    max_pairs: int, sides: int, better_from: Counts, hopeless_to: Counts | int
) -> Boundary:
    """With two sides, the same thresholds apply to the losses too."""
    if sides == 1:
        return boundary(max_pairs, better_from, hopeless_to)
    discordant = np.arange(max_pairs + 1)
    return boundary(
        max_pairs, better_from, hopeless_to, discordant - better_from, discordant - hopeless_to
    )
