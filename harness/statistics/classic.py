"""Wald's sequential probability ratio test, and the exact McNemar test of a fixed size."""

from math import log

import numpy as np

from steadyhand.harness.statistics.binomial import at_least
from steadyhand.harness.statistics.boundary import Boundary, Counts, boundary, mirrored
from steadyhand.harness.statistics.exact import crossing_chance
from steadyhand.harness.statistics.rule import Rule

SPRT_MISS = 0.05  # Wald's beta


def mcnemar(rule: Rule) -> Boundary:
    """One look, at the end of the budget."""
    size = rule.max_pairs + 1
    better_from = np.full((size, size), size)
    better_from[-1] = significant_wins(rule)
    return mirrored(rule.max_pairs, rule.sides, better_from, -1)


def significant_wins(rule: Rule) -> Counts:
    """The fewest wins that one look would accept, by the count of discordant pairs."""
    counts = np.arange(rule.max_pairs + 1)
    tails = at_least(counts, counts[:, None], 0.5)  # (discordant, wins)
    return np.asarray((tails > rule.alpha / rule.sides).sum(axis=1))


def sprt(rule: Rule) -> Boundary:
    """On the discordant pairs, or on one policy's rollouts where there is a fixed rate."""
    if (rate := rule.fixed_rate) is None:
        # A gain shows least clearly between unrelated policies whose rates straddle one half.
        odds = ((1 + rule.min_gain) / (1 - rule.min_gain)) ** 2
        return mirrored(rule.max_pairs, rule.sides, *_wald(rule, 0.5, odds / (1 + odds)))
    upper = _wald(rule, rate, rate + rule.min_gain)
    if rule.sides == 1:
        return boundary(rule.max_pairs, *upper)
    failures, hopeless = _wald(rule, 1 - rate, 1 - rate + rule.min_gain)
    rollouts = np.arange(rule.max_pairs + 1)
    return boundary(rule.max_pairs, *upper, rollouts - failures, rollouts - hopeless)


def _wald(rule: Rule, null: float, hoped: float) -> tuple[Counts, Counts]:
    """The wins from which to claim and up to which to give up, by the count of trials."""
    alpha, trials = rule.alpha / rule.sides, np.arange(rule.max_pairs + 1)
    per_win, per_loss = log(hoped / null), log((1 - hoped) / (1 - null))

    def wins_at(ratio: float) -> Counts:
        return np.ceil((log(ratio) - trials * per_loss) / (per_win - per_loss)).astype(np.int64)

    better_from, hopeless_to = (
        wins_at((1 - SPRT_MISS) / alpha),
        wins_at(SPRT_MISS / (1 - alpha)) - 1,
    )
    # Wald's threshold is approximate, whereas 1 / alpha always holds. With two sides, one side's
    # giving up does not end the test, so it earns no credit.
    if crossing_chance(better_from, hopeless_to if rule.sides == 1 else None, null) > alpha:
        better_from = wins_at(1 / alpha)
    return better_from, hopeless_to
