"""Evaluation: plans, statistics, rollouts and reports."""

from steadyhand.harness.statistics.decide import decide, decide_rate
from steadyhand.harness.statistics.rule import Decision

__all__ = ["Decision", "decide", "decide_rate"]
