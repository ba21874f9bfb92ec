"""Whether an evaluation has to go on."""

from collections.abc import Iterable
from typing import NamedTuple

from steadyhand.harness.outcomes import Rollout
from steadyhand.harness.plan import Plan
from steadyhand.harness.statistics.decide import apply
from steadyhand.harness.statistics.rule import Decision


class Comparison(NamedTuple):
    baseline: str | None  # None: the test's fixed rate
    candidate: str
    decision: Decision
    # Every (baseline, candidate) score by its pair's number, in order, and beyond the stop too.
    # A fixed rate stands in as a baseline that scores it in a bet, and otherwise does the opposite.
    pairs: dict[int, tuple[float, float]]


class Progress(NamedTuple):
    comparisons: list[Comparison]
    needed: list[str]  # the policies that the next pair must run

    @property
    def done(self) -> bool:
        return not self.needed


def progress(plan: Plan, rollouts: Iterable[Rollout]) -> Progress:
    """Apply the plan's test. A pair counts for two policies once both have a score in it."""
    comparisons = compare(plan, scores_of(plan, rollouts))
    undecided = [c for c in comparisons if c.decision.verdict == "continue"]
    needed = [n for n in plan.names if any(n in (c.baseline, c.candidate) for c in undecided)]
    attended = any(policy.runner.kind != "gym" for policy in plan.policies)
    # Shorter pairs would tell an operator that a comparison had been decided.
    return Progress(comparisons, plan.names if needed and attended else needed)


def scores_of(plan: Plan, rollouts: Iterable[Rollout]) -> dict[str, dict[int, float]]:
    """By policy and pair."""
    scores: dict[str, dict[int, float]] = {name: {} for name in plan.names}
    for rollout in rollouts:
        if (score := rollout.score(plan)) is not None:
            scores[rollout.policy][rollout.pair] = score
    return scores


def compare(plan: Plan, scores: dict[str, dict[int, float]]) -> list[Comparison]:
    comparisons, rule = [], plan.rule
    for baseline, candidate in plan.test.comparisons(plan.names):
        ours = scores[candidate]
        if baseline is not None:
            theirs = scores[baseline]
        elif rule.design == "betting":
            theirs = dict.fromkeys(ours, rule.fixed_rate or 0.0)
        else:
            theirs = {n: not ours[n] for n in ours}
        pairs = {n: (theirs[n], ours[n]) for n in sorted(ours.keys() & theirs.keys())}
        comparisons.append(Comparison(baseline, candidate, apply(rule, pairs.values()), pairs))
    return comparisons
