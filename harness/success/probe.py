"""A linear probe on frozen features, and its calibration.

It is a ridge regression, solved over pictures and not dimensions. Leaving an episode out then has
a closed form, so each refit for the guards costs one matrix product.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from steadyhand.harness.success.backbone import Features
from steadyhand.harness.success.dwell import DWELL_S, held
from steadyhand.records import Floats, Times

Flags = NDArray[np.bool_]

RIDGE = 0.1  # of the features' variance
COPY = 0.002  # of the variance: nearer episodes than this are the same video


class Probe:
    def __init__(self, times: Sequence[Times], features: Features) -> None:
        """`features` has a row for each of the episodes' times, in their order."""
        self.times = times
        self._edges = np.cumsum([0, *map(len, times)])
        self.episode = np.repeat(np.arange(len(times)), np.diff(self._edges))  # of each picture
        self.place = np.concatenate([(t - t[0]) / (t[-1] - t[0]) for t in times])  # 0 to 1
        self._mean = features.mean(axis=0, dtype=np.float32)
        self._centred = features - self._mean
        gram = (self._centred @ self._centred.T).astype(np.float64)
        self._variance = max(float(gram.diagonal().mean()), 1e-9)
        self.groups = self._copies(gram / self._variance)
        # The added constant stands for an intercept.
        self._ridged = gram / self._variance + 1 + RIDGE * np.eye(len(gram))
        self._inverse = cho_solve(cho_factor(self._ridged), np.eye(len(gram)))
        self._misses = np.empty_like(gram)  # targets in, held-out residuals out
        for group in set(self.groups):
            rows = np.flatnonzero(self.groups[self.episode] == group)
            self._misses[rows] = np.linalg.solve(
                self._inverse[np.ix_(rows, rows)], self._inverse[rows]
            )

    def guess(self, known: Flags, targets: Floats) -> Floats:
        """Each picture's score from a fit to the `known` ones alone."""
        dual = cho_solve(cho_factor(self._ridged[np.ix_(known, known)]), targets[known])
        return np.asarray(self._ridged[:, known] @ dual)

    def scores(self, targets: Floats) -> Floats:
        """Each picture's, from a fit to the other episodes' targets."""
        return np.asarray(targets - self._misses @ targets)

    def split(self, values: Floats) -> list[Floats]:
        """A value for each picture, by episode."""
        return np.split(values, self._edges[1:-1])

    def lasting(self, scores: Floats) -> list[Floats]:
        """For each episode, the score that holds from each of its pictures on."""
        parts = zip(self.times, self.split(scores), strict=True)
        return [held(t_ns, part, DWELL_S, last_stands=True) for t_ns, part in parts]

    def best(self, scores: Floats) -> Floats:
        return np.array([each.max() for each in self.lasting(scores)])

    def fires_at(self, log_odds: Floats) -> Floats:
        """Where in each episode, from 0 to 1, or NaN."""
        parts = zip(self.split(self.place), self.lasting(log_odds), strict=True)
        return np.array([next(iter(place[each >= 0]), np.nan) for place, each in parts])

    def weights(self, targets: Floats) -> tuple[NDArray[np.float32], float]:
        """The probe fitted to all episodes: a weight for each dimension, and an intercept."""
        dual = self._inverse @ targets
        weights = (dual / self._variance).astype(np.float32) @ self._centred
        return weights, float(dual.sum() - weights @ self._mean)

    def _copies(self, gram: Floats) -> NDArray[np.intp]:
        """A number for each episode, shared by those that show the same pictures."""
        starts, counts = self._edges[:-1], np.diff(self._edges)
        distance = np.zeros((len(starts), len(starts)))
        for share in np.linspace(0, 1, 8):
            rows = starts + np.round(share * (counts - 1)).astype(int)
            inner = gram[np.ix_(rows, rows)]
            distance = np.maximum(
                distance, inner.diagonal() + inner.diagonal()[:, None] - 2 * inner
            )
        return np.asarray(connected_components(distance < COPY)[1])


def calibrate(scores: Floats, success: Flags) -> tuple[float, float]:
    """The slope and offset from scores to log odds, by Platt's method.

    Its targets stop short of 0 and 1, by Jeffreys's prior, so that a few clean examples do not
    make for certainty.
    """
    targets = np.where(success, 1 - 0.5 / (success.sum() + 1), 0.5 / ((~success).sum() + 1))

    def loss(line: Floats) -> tuple[float, Floats]:
        log_odds = line[0] * scores + line[1]
        errors = expit(log_odds) - targets
        cost = np.logaddexp(0, log_odds).sum() - targets @ log_odds
        return float(cost), np.array([errors @ scores, errors.sum()])

    slope, offset = minimize(loss, (5, -2.5), jac=True, bounds=[(1e-3, 1e3), (None, None)]).x
    return float(slope), float(offset)
