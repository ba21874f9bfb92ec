"""The design for scenes drawn independently at random, which also learns from the ties.

It spends alpha at every rate of discordance, where the drift-safe design spends it only at the
worst. Each rate has its own price for a false claim.
"""

import numpy as np

from steadyhand.harness.statistics.binomial import exactly
from steadyhand.harness.statistics.boundary import Boundary, Floats
from steadyhand.harness.statistics.exact import given_discordant
from steadyhand.harness.statistics.induction import induce, layers
from steadyhand.harness.statistics.rule import Rule
from steadyhand.harness.statistics.search import lowest_price

PRICED_RATES = 40
ROUNDS = 120
CHECKS_PER_PAIR = 20
# The error is a trigonometric polynomial of degree 2 max_pairs in arcsin(sqrt(rate)). Between
# the rates checked, Bernstein's inequality lets it rise by at most this share.
BETWEEN_CHECKS = (np.pi / CHECKS_PER_PAIR) ** 2 / 8


def random_scene(rule: Rule) -> Boundary:
    """Adjust each price until its rate's error is alpha, then scale all until none is above."""
    counts = np.arange(rule.max_pairs + 1)
    likelihoods = list(layers(rule))
    # (pairs, discordant, rates)
    priced = exactly(counts[:, None], counts[:, None, None], _rates(PRICED_RATES)[1:])
    checked = exactly(counts, rule.max_pairs, _rates(CHECKS_PER_PAIR * rule.max_pairs)[:, None])

    def design(prices: Floats) -> Boundary:
        return induce(rule, likelihoods, priced @ prices, counts + 1)

    def errors(prices: Floats) -> Floats:
        return np.asarray(given_discordant(design(prices), 0.5)[:, :2].sum(axis=1))

    prices = np.full(PRICED_RATES, rule.max_pairs / PRICED_RATES / rule.alpha / 2)
    for done in range(ROUNDS):
        excess = errors(prices) @ priced[-1] / rule.alpha - 1
        prices *= np.exp(np.clip(excess, -1, 1) * (1 - done / ROUNDS))

    def holds(scale: float) -> bool:
        return bool((checked @ errors(prices * scale)).max() <= rule.alpha * (1 - BETWEEN_CHECKS))

    return design(prices * lowest_price(holds, 0.7, 1.4, 10))


def _rates(steps: int) -> Floats:
    """From 0 to 1, closer at the ends, where a binomial changes faster."""
    return np.sin(np.linspace(0, np.pi / 2, steps + 1)) ** 2
