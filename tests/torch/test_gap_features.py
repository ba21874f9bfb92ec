"""The sim-to-real check with a real network's features."""

import numpy as np

from benchmarks.gap import plants
from steadyhand.harness.gap import gap


def test_the_network_sees_another_backdrop_and_not_another_episode():
    takes = plants.demo_takes(0, range(4), ["overhead"], fps=5)
    sim, real = plants.Held(takes[:2]), plants.Held(takes[2:])
    healthy = gap(sim, real)
    assert healthy.causes == []
    assert healthy.checks["perception"].not_checked == []

    at = plants.choose(sim, np.random.default_rng(0))
    [cause] = gap(*plants.plant(sim, real, plants.other_backdrop, 0.5, at)).causes
    assert cause.kind == "perception"
    assert "network features" in cause.evidence[0]
