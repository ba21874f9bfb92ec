"""The binomial distribution. `scipy.stats` takes longer to import than most designs do to solve."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, gammaln, xlog1py, xlogy

from steadyhand.harness.statistics.boundary import Floats


def exactly(count: ArrayLike, trials: ArrayLike, rate: ArrayLike) -> Floats:
    """The chance of so many successes. The arguments broadcast."""
    k, n, p = map(np.asarray, (count, trials, rate))
    ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)  # a log; -inf if k is beyond n
    return np.asarray(np.exp(ways + xlogy(k, p) + xlog1py(np.maximum(n - k, 0), -p)))


def at_least(count: ArrayLike, trials: ArrayLike, rate: ArrayLike) -> Floats:
    """The chance of so many successes or more."""
    k, n = map(np.asarray, (count, trials))
    return np.select([k <= 0, k > n], [1.0, 0.0], betainc(k, n - k + 1, rate))
