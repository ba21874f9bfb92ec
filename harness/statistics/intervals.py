"""Intervals for a success rate and for a gain, at a fixed size or after any stopping rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import log, sqrt

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

_STAKES = (np.arange(100) + 0.5) / 100  # shares of its capital that each bettor risks


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def __iter__(self) -> Iterator[float]:
        return iter((self.value, self.low, self.high))


def rate_interval(successes: int, rollouts: int, alpha: float, fixed_size: bool) -> Estimate:
    """Wilson's interval, or one that holds however the count of rollouts was chosen."""
    if not fixed_size:
        return _mean_interval(successes, 0, rollouts - successes, alpha)
    from statsmodels.stats.proportion import proportion_confint  # a second to import

    low, high = proportion_confint(successes, rollouts, alpha, method="wilson")
    return Estimate(successes / rollouts, float(low), float(high))


def gain_interval(wins: int, losses: int, pairs: int, alpha: float, fixed_size: bool) -> Estimate:
    """The candidate's rate less the baseline's. At a fixed size, by Bonett and Price (2012)."""
    if not fixed_size:
        return Estimate(
            *(2 * x - 1 for x in _mean_interval(wins, pairs - wins - losses, losses, alpha))
        )
    win, loss = (wins + 1) / (pairs + 2), (losses + 1) / (pairs + 2)
    margin = float(ndtri(1 - alpha / 2)) * sqrt((win + loss - (win - loss) ** 2) / (pairs + 2))
    return Estimate(
        (wins - losses) / pairs, max(win - loss - margin, -1), min(win - loss + margin, 1)
    )


def _mean_interval(ones: int, halves: int, zeros: int, alpha: float) -> Estimate:
    mean = (ones + halves / 2) / (ones + halves + zeros)
    return Estimate(
        mean, _floor(ones, halves, zeros, alpha / 2), 1 - _floor(zeros, halves, ones, alpha / 2)
    )


@lru_cache(maxsize=4096)
def _floor(ones: int, halves: int, zeros: int, alpha: float) -> float:
    """The lowest mean, of scores of 1, 1/2 and 0, that betting against has not refuted.

    Bettors stake on the scores being above a mean. At the true one their average capital is a
    martingale, so by Ville's inequality it ever reaches 1 / alpha with a chance of at most alpha.
    """
    scores, counts = np.array([[1], [0.5], [0]]), np.array([ones, halves, zeros])

    def surplus(mean: float) -> float:
        capital = counts @ np.log1p(_STAKES * (scores / mean - 1))
        return float(np.logaddexp.reduce(capital)) + log(alpha / len(_STAKES))

    return 0.0 if surplus(1e-9) <= 0 else float(brentq(surplus, 1e-9, 1, xtol=1e-9))
