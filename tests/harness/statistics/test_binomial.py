"""Against SciPy's own distribution."""

import numpy as np
import pytest
from scipy.stats import binom

from steadyhand.harness.statistics.binomial import at_least, exactly


@pytest.mark.parametrize("trials", [0, 1, 7, 1000])
def test_chances_are_right_at_the_ends_of_every_range_too(trials):
    counts, rates = np.arange(trials + 3)[:, None], np.array([0, 1e-3, 0.3, 0.5, 1])
    close = {"rtol": 1e-10, "atol": 1e-200}
    for ours, theirs in (
        (exactly(counts, trials, rates), binom.pmf(counts, trials, rates)),
        (at_least(counts, trials, rates), binom.sf(counts - 1, trials, rates)),
    ):
        np.testing.assert_allclose(ours, theirs, **close)
