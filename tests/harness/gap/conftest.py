import numpy as np
import pytest

from benchmarks.gap.plants import Held, choose, demo_takes


def _halves(takes):
    sim, real = Held(takes[: len(takes) // 2]), Held(takes[len(takes) // 2 :])
    return sim, real, choose(sim, np.random.default_rng(0))


@pytest.fixture(scope="session")
def joints():
    """Healthy SIM and REAL, which are no replays of each other, and where to plant."""
    return _halves(demo_takes(0, range(8)))


@pytest.fixture(scope="session")
def filmed():
    return _halves(demo_takes(0, range(4), ["overhead"], fps=5))
