"""The sim-to-real check: why a policy that works in simulation may fail on the robot."""

from steadyhand.harness.gap.compare import gap
from steadyhand.harness.gap.outcome import Outcome
from steadyhand.harness.gap.result import Gap

__all__ = ["Gap", "Outcome", "gap"]
