"""Unbroken runs of flagged rows."""

import numpy as np
from numpy.typing import NDArray


def runs(mask: NDArray[np.bool_], breaks: NDArray[np.bool_] | None = None) -> list[range]:
    """Each stretch of True, begun afresh at every break."""
    if not mask.any():
        return []
    joined = np.zeros(len(mask) + 1, bool)
    joined[1:-1] = mask[1:] & mask[:-1]
    if breaks is not None:
        joined[:-1] &= ~breaks
    starts, lasts = np.flatnonzero(mask & ~joined[:-1]), np.flatnonzero(mask & ~joined[1:])
    return [range(a, b + 1) for a, b in zip(starts.tolist(), lasts.tolist(), strict=True)]
