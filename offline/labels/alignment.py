"""The delay between a robot's signal and a camera's, by the monitor's lag estimator."""

from typing import NamedTuple

import numpy as np

from steadyhand.detectors.delay import best_delay, correlate, likeness
from steadyhand.records import Floats

STEPS_PER_FRAME = 4
STRETCH_S = 0.5  # what is resampled as one
RESAMPLINGS = 200
LEAST_CORRELATION = 0.35
CHANCE = 1.2  # unrelated signals stay below this correlation, over the root of the seconds watched
RIVAL = 0.9  # another peak this high, as under a regular flashing, leaves the delay open
_MOST_STEPS = 1 << 22


class Signal(NamedTuple):
    t_s: Floats
    values: Floats


class Fit(NamedTuple):
    offset_s: float | None
    offset_frames: float | None
    confidence: float
    correlation: float
    reason: str = ""


def align(robot: Signal, camera: Signal, most_s: float) -> Fit:
    """How far the camera's signal trails the robot's, up to `most_s` either way."""
    if min(len(robot.t_s), len(camera.t_s)) < 8 or not np.median(np.diff(camera.t_s)) > 0:
        return Fit(None, None, 0.0, 0.0, "it is too short")
    period_s = float(np.median(np.diff(camera.t_s)))
    step_s = period_s / STEPS_PER_FRAME
    start_s, end_s = max(robot.t_s[0], camera.t_s[0]), min(robot.t_s[-1], camera.t_s[-1])
    steps, reach = int((end_s - start_s) / step_s), round(most_s / step_s) + STEPS_PER_FRAME
    if not 0 < steps < _MOST_STEPS or reach > 4096:
        return Fit(None, None, 0.0, 0.0, "the clocks do not overlap, or leap")
    t_s = start_s + np.arange(-reach, steps + reach) * step_s
    lead, follow = np.interp(t_s, *robot), np.interp(t_s[reach:-reach], *camera)
    lead, follow = lead - lead[reach:-reach].mean(), follow - follow.mean()
    if not (lead.std() > 0 and follow.std() > 0):
        return Fit(None, None, 0.0, 0.0, "one of the signals never changes")
    lead32, follow32 = ((part / part.std()).astype(np.float32) for part in (lead, follow))

    size = max(round(STRETCH_S / step_s), steps // 256, 1)
    sums = np.zeros((-(-steps // size), 3, 2 * reach + 1))
    for stretch, first in zip(sums, range(0, steps, size), strict=True):
        last = min(first + size, steps)
        correlate(lead32[first : last + 2 * reach], follow32[first:last], 1, stretch)
    whole = sums.sum(axis=0)
    delay, peak = best_delay(whole)
    if reason := _doubt(whole, delay, peak, end_s - start_s):
        return Fit(None, None, 0.0, round(peak, 3), reason)
    # A smooth weight for each stretch: unlike drawing them, it never loses a lone event altogether.
    weights = np.random.default_rng(0).exponential(size=(RESAMPLINGS, len(sums)))
    delays = np.array([best_delay(each)[0] for each in np.tensordot(weights, sums, 1)])
    confidence = float(np.mean(abs(delays - delay) <= STEPS_PER_FRAME / 2))
    offset_s = (delay - reach) * step_s
    return Fit(round(offset_s, 4), round(offset_s / period_s, 2), confidence, round(peak, 3))


def _doubt(sums: Floats, delay: float, peak: float, seconds: float) -> str:
    scores = np.array([likeness(sums, lag) for lag in range(sums.shape[1])])  # type: ignore[arg-type]
    if peak < max(LEAST_CORRELATION, min(CHANCE / np.sqrt(seconds), 0.7)):
        return "the picture does not follow the robot"
    if not 0 < delay < len(scores) - 1:
        return "the offset may be beyond the search: raise --most"
    high = scores > RIVAL * peak
    if np.count_nonzero(np.diff(high, prepend=False, append=False)) > 2:
        return "several offsets fit, as under a regular rhythm: vary it, or lower --most"
    return ""
