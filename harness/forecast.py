"""What a plan can be expected to find, and to cost, before any rollout is run."""

from typing import NamedTuple

from steadyhand.harness.plan import Plan
from steadyhand.harness.statistics.designs import design_for
from steadyhand.harness.statistics.exact import performance
from steadyhand.harness.statistics.rule import MAX_RANDOM_SCENE_PAIRS, Rule

ENOUGH_POWER = 0.8
BUDGETS = (20, 30, 50, 75, 100, 150, 200, 250, 300, 400, MAX_RANDOM_SCENE_PAIRS)


class Outlook(NamedTuple):
    """For one comparison, with independent outcomes. Scenes that both find hard only help."""

    baseline_rate: float
    candidate_rate: float
    winner: float  # the chance that one is named
    rollouts: float  # expected, of both policies


def forecast(plan: Plan, baseline_rate: float = 0.5) -> list[Outlook]:
    """With no gain, half the smallest gain worth finding, that gain, and larger ones."""
    rate = plan.test.fixed_rate or baseline_rate
    gains = (plan.test.min_gain * multiple for multiple in (0, 0.5, 1, 1.5, 2, 3))
    rates = dict.fromkeys(min(rate + gain, 1) for gain in gains)
    return [outlook(plan.rule, rate, candidate) for candidate in rates]


def outlook(rule: Rule, baseline_rate: float, candidate_rate: float) -> Outlook:
    win, loss, each = candidate_rate, 1 - candidate_rate, 1
    if rule.fixed_rate is None:
        win, loss, each = win * (1 - baseline_rate), loss * baseline_rate, 2
    better, worse, pairs = performance(design_for(rule), win, loss)
    return Outlook(baseline_rate, candidate_rate, better + worse, pairs * each)


def advice(plan: Plan, baseline_rate: float = 0.5) -> str | None:
    """What to change if the plan is likely to miss the smallest gain worth finding."""
    rule, rate = plan.rule, plan.test.fixed_rate or baseline_rate

    def power(budget: int) -> float:
        hoped = min(rate + rule.min_gain, 1)
        return outlook(rule._replace(max_pairs=budget), rate, hoped).winner

    if (chance := power(rule.max_pairs)) >= ENOUGH_POWER:
        return None
    enough = next((n for n in BUDGETS if n > rule.max_pairs and power(n) >= ENOUGH_POWER), None)
    remedy = (
        f"max_pairs: {enough} would reach" if enough else "Only a far larger budget would reach"
    )
    return (
        f"The smallest gain worth finding would be found in {chance:.0%} of runs. "
        f"{remedy} {ENOUGH_POWER:.0%}."
    )
