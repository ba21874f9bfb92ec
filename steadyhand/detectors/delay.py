"""The one lag estimator: normalised cross-correlation of two evenly sampled signals."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from steadyhand.detectors.compiled import kernel

Signal = NDArray[np.float32]
Sums = NDArray[np.float64]


# Reordering this sum is what lets it vectorise; the order is the same on every call.
@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def _dot(a: Signal, b: Signal) -> float:
    total = np.float32(0.0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total  # type: ignore[return-value]


@kernel
def correlate(lead: Signal, follow: Signal, channels: int, sums: Sums) -> None:
    """Add one stretch of samples to `sums`, of shape (3, lags), for delays of 0 to lags - 1.

    Both signals are flat, with `channels` values a sample, and finite. They end at the same
    time, and `lead` starts lags - 1 samples earlier. Feed velocities or other zero-mean signals.
    """
    lags = sums.shape[1]
    size = len(follow)
    follow_energy = _dot(follow, follow)
    lead_energy = float(_dot(lead[:size], lead[:size]))
    for offset in range(lags):
        start = offset * channels
        lag = lags - 1 - offset
        sums[0, lag] += _dot(lead[start : start + size], follow)
        sums[1, lag] += max(lead_energy, 0.0)
        sums[2, lag] += follow_energy
        if lag:
            leaving, entering = lead[start : start + channels], lead[start + size :][:channels]
            lead_energy += _dot(entering, entering) - _dot(leaving, leaving)


@kernel
def likeness(sums: Sums, lag: int) -> float:
    """The correlation, from -1 to 1, at one delay."""
    energy = sums[1, lag] * sums[2, lag]
    return float(sums[0, lag] / np.sqrt(energy)) if energy > 0.0 else 0.0


@kernel
def best_delay(sums: Sums) -> tuple[float, float]:
    """The delay in samples, refined between them by a parabola, and the correlation there."""
    best, peak = 0, likeness(sums, 0)
    for lag in range(1, sums.shape[1]):
        score = likeness(sums, lag)
        if score > peak:
            best, peak = lag, score
    if best == 0 or best == sums.shape[1] - 1:
        return float(best), peak
    before, after = likeness(sums, best - 1), likeness(sums, best + 1)
    return best + 0.5 * (before - after) / (before - 2.0 * peak + after), peak
