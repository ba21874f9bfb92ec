from collections import defaultdict

import numpy as np
import pytest
from scipy.stats import binomtest, multinomial

from steadyhand.harness.statistics.intervals import gain_interval, rate_interval
from steadyhand.harness.statistics.order import is_grouped, is_sorted
from tests.harness.statistics.witness import after, verdicts


@pytest.mark.parametrize(("successes", "rollouts"), [(5, 5), (4, 5), (0, 12), (37, 80)])
def test_a_fixed_size_gets_wilsons_interval(successes, rollouts):
    expected = binomtest(successes, rollouts).proportion_ci(0.9, "wilson")

    _, low, high = rate_interval(successes, rollouts, 0.1, fixed_size=True)

    assert (low, high) == pytest.approx(tuple(expected))


def ever_missed(rate, fixed_size):
    """The exact chance that any of the first 50 intervals leaves out the true rate."""
    alive = np.ones(1)
    for rollouts in range(1, 51):
        alive = np.convolve(alive, [1 - rate, rate])
        for successes in np.flatnonzero(alive).tolist():
            _, low, high = rate_interval(successes, rollouts, 0.05, fixed_size)
            alive[successes] *= low <= rate <= high
    return 1 - alive.sum()


@pytest.mark.parametrize("rate", [0.02, 0.3, 0.5, 0.9])
def test_a_rate_is_covered_even_by_someone_who_stops_at_the_first_miss(rate):
    assert 0.005 < ever_missed(rate, fixed_size=False) <= 0.05


def test_wilsons_interval_would_not_survive_that():
    assert ever_missed(0.5, fixed_size=True) > 0.2


def test_the_gain_is_covered_where_the_default_design_stops():
    win, loss = np.array([[0.25, 0.25], [0.35, 0.15], [0.2, 0.01], [0.05, 0.05], [0.1, 0.6]]).T
    reach, covered = defaultdict(float, {(0, 0, 0): 1.0}), 0
    for state, verdict in verdicts(50).items():
        if verdict == "continue":
            for child, chance in zip(after(state), (win, loss, 1 - win - loss), strict=True):
                reach[child] += reach[state] * chance
        else:
            _, low, high = gain_interval(*state[1:], state[0], 0.05, fixed_size=False)
            covered += reach[state] * ((low <= win - loss) & (win - loss <= high))

    assert covered.min() >= 0.95


@pytest.mark.parametrize(("win", "loss"), [(0.25, 0.25), (0.35, 0.15), (0.2, 0.02), (0.03, 0.03)])
def test_the_gain_at_a_fixed_size_is_covered_about_as_often_as_it_says(win, loss):
    hits = []
    for wins in range(41):
        for losses in range(41 - wins):
            _, low, high = gain_interval(wins, losses, 40, 0.05, fixed_size=True)
            if low <= win - loss <= high:
                hits.append((wins, losses, 40 - wins - losses))

    assert multinomial.pmf(hits, 40, [win, loss, 1 - win - loss]).sum() >= 0.94


def test_blocks_are_told_from_shuffles():
    rng = np.random.default_rng(0)

    assert is_grouped("aaabbb")
    assert is_grouped(("a" * 10 + "b" * 10) * 3)
    assert is_grouped("a" * 20 + "b" + "a" * 4 + "b" * 20)
    assert not any(map(is_grouped, ["aaaa", "abc", "abababab"]))
    assert not any(is_grouped(rng.permutation(list("abc" * 15)).tolist()) for _ in range(50))
    assert is_sorted([1] * 20 + [0] * 20)
    assert not is_sorted([1] * 19 + [0])
