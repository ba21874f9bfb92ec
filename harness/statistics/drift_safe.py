"""The default design, which holds alpha however the scenes' difficulty drifts.

A claim rests on wins and losses alone. Its thresholds hold alpha if every pair is discordant, each
is a fair coin and the test never gives up. Ties, a worse candidate and giving up only lower that.
"""

import numpy as np

from steadyhand.harness.statistics.binomial import at_least
from steadyhand.harness.statistics.boundary import Boundary, Counts, Floats
from steadyhand.harness.statistics.classic import significant_wins
from steadyhand.harness.statistics.exact import crossing_chance
from steadyhand.harness.statistics.induction import MISS_COST, Prior, induce, layers
from steadyhand.harness.statistics.rule import Rule
from steadyhand.harness.statistics.search import lowest_price


def drift_safe(rule: Rule) -> Boundary:
    """Fix the thresholds for a claim, then find where going on is no longer worth its cost."""
    forbidden = np.full((rule.max_pairs + 1, rule.max_pairs + 1), np.inf)
    return induce(rule, layers(rule), forbidden, wins_needed(rule))


def wins_needed(rule: Rule) -> Counts:
    """For a claim, by the count of discordant pairs."""
    prior, size = Prior.above(rule.min_gain), rule.max_pairs + 1
    # (discordant, ways): the chance that the budget holds at least so many discordant pairs
    reached = at_least(np.arange(size + 1)[:, None], rule.max_pairs, prior.discordance)
    reached /= len(prior.discordance)
    rewards, waits = [], []
    for discordant, fewest in enumerate(significant_wins(rule)):
        odds = prior.odds(discordant)
        rewards.append(MISS_COST * rule.max_pairs * reached[discordant] @ odds)
        rewards[-1][:fewest] = -np.inf  # no valid test could claim there
        waits.append(reached[discordant + 1] / prior.discordance @ odds)

    def holds(price: float) -> bool:
        return crossing_chance(_claims(rewards, waits, price), None, 0.5) <= rule.alpha / rule.sides

    return _claims(rewards, waits, lowest_price(holds, 1e-6, 1e4, 20))


def _claims(rewards: list[Floats], waits: list[Floats], price: float) -> Counts:
    """Induction over discordant pairs and wins. `waits` are the pairs until the next such pair."""
    needed = np.zeros(len(rewards), np.int64)
    values = np.zeros(len(rewards) + 1)
    for discordant in range(len(rewards) - 1, -1, -1):
        go_on = waits[discordant] + (values[:-1] + values[1:]) / 2
        claim = price - rewards[discordant]
        needed[discordant] = np.flatnonzero(claim > go_on)[-1] + 1
        values = np.minimum(claim, go_on)
    return needed
