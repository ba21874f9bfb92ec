"""How each joint answers its commands: a dead time, then a first-order lag.

With it, SIM can be asked what it would have done under REAL's actions.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from steadyhand.detectors.delay import best_delay, correlate
from steadyhand.detectors.joints.lag import EARLIEST_S, LONGEST_S
from steadyhand.harness.gap.motion import RATE_HZ, Array, Motion, Take

SOFTNESS_S = (0, 0.01, 0.02, 0.035, 0.05, 0.07, 0.09, 0.12, 0.15, 0.19, 0.24, 0.3, 0.4, 0.55, 0.8)
EARLY, LATE = round(EARLIEST_S * RATE_HZ), round(LONGEST_S * RATE_HZ)
SMOOTHING_S = 0.04  # keeps encoder noise, and the rate of recording, out of the fit
MOST_SAMPLES = 15_000
LEAST_LIKENESS = 0.6


class Response(NamedTuple):
    dead_s: float
    soft_s: float  # the lag's time constant
    likeness: float  # the correlation of the speeds that it predicts with the real ones
    energy: float  # how much motion the fit saw

    @property
    def lag_s(self) -> float:
        return self.dead_s + self.soft_s

    def follow(self, command: Array) -> Array:
        """Where the joint would be, from rest at its first command."""
        return delayed(_soften(command - command[0], self.soft_s) + command[0], self.dead_s)


def fit_responses(motion: Motion) -> list[Response | None]:
    """None for a joint that has no commands, or did not follow them clearly."""
    stride = 1 + sum(len(take.t_s) for take in motion.takes) // MOST_SAMPLES
    return [_fit(motion.takes[::stride], joint) for joint in range(len(motion.columns))]


def delayed(signal: Array, delay_s: float) -> Array:
    samples = np.arange(len(signal))
    return np.asarray(np.interp(samples - delay_s * RATE_HZ, samples, signal))


def commanded(motion: Motion, joint: int) -> list[Take]:
    """The takes in which the joint has commands."""
    return [take for take in motion.takes if np.isfinite(take.command[0, joint])]


def _fit(takes: list[Take], joint: int) -> Response | None:
    pairs = [(t.command[:, joint], t.state[:, joint]) for t in takes]
    steps = [np.pad(np.diff(p), ((0, 0), (LATE, EARLY))) for p in pairs if np.isfinite(p[0][0])]
    if not steps:
        return None
    both = np.hstack(steps)
    # A reset or a wild reading must not outweigh all the motion.
    bound = 2 * np.quantile(np.abs(both), 0.995, axis=1, keepdims=True)
    both = np.clip(both, -bound, bound) if bound.all() else both
    lead, follow = gaussian_filter1d(both, SMOOTHING_S * RATE_HZ)
    if not (lead.any() and follow.any()):
        return None
    # A reversed joint is calibration's to find. Its timing is as good as any.
    levels = np.hstack(
        [p - np.mean(p, axis=1, keepdims=True) for p in pairs if np.isfinite(p[0][0])]
    )
    sign = -1 if np.corrcoef(levels)[0, 1] < -0.75 else 1
    late = (sign * follow[LATE:-EARLY] / follow.std()).astype(np.float32)
    fits = []
    for soft_s in SOFTNESS_S:
        sums = np.zeros((3, EARLY + LATE + 1))
        # The dither keeps decaying tails from becoming subnormal numbers, which are very slow.
        correlate((_soften(lead / lead.std(), soft_s) + 1e-9).astype(np.float32), late, 1, sums)
        delay, _ = best_delay(sums)
        dead_s = (delay - EARLY) / RATE_HZ
        model = delayed(_soften(lead, soft_s), dead_s)
        likeness = sign * np.vdot(model, follow) / np.linalg.norm(model) / np.linalg.norm(follow)
        fits.append(Response(dead_s, soft_s, float(likeness), float(np.linalg.norm(follow))))
    best = max(fits, key=lambda fit: fit.likeness)
    return best if best.likeness >= LEAST_LIKENESS else None


def _soften(signal: Array, soft_s: float) -> Array:
    weight = 1 / (1 + soft_s * RATE_HZ)
    return np.asarray(lfilter([weight], [1, weight - 1], signal))
