import numpy as np
import pytest

from steadyhand.online.clocks import Clocks
from steadyhand.records import SECOND_NS


@pytest.mark.parametrize("drift", [-1e-4, 0, 1e-4])
def test_offset_and_drift_are_followed_through_jitter_and_a_stall(drift):
    random, clocks, errors_ns = np.random.default_rng(0), Clocks(), []
    for true_ns in range(0, 300 * SECOND_NS, SECOND_NS // 30):
        stalled = 100 * SECOND_NS < true_ns < 105 * SECOND_NS
        arrival_ns = 105 * SECOND_NS if stalled else true_ns
        far_ns = round(true_ns * (1 + drift)) + 10**18
        delays_ns = random.exponential(8e6, 2).astype(int).tolist()
        arm = clocks.observe("arm", true_ns, arrival_ns + delays_ns[0])
        assert clocks.shift(arm, joints=True) == 0
        camera = clocks.observe("camera", far_ns, arrival_ns + delays_ns[1])
        errors_ns.append(far_ns + clocks.shift(camera) - true_ns)
    assert np.abs(errors_ns[90:]).max() < 2e6
    assert np.abs(np.diff(errors_ns)).max() < 1e6
    assert camera.steps == 0


def test_a_clock_that_is_set_back_is_found_again_and_the_step_is_owned():
    clocks = Clocks()
    for second in range(10):
        true_ns = second * SECOND_NS
        clocks.shift(clocks.observe("arm", true_ns, true_ns), joints=True)
        far_ns = true_ns - (second > 4) * 3600 * SECOND_NS
        camera = clocks.observe("camera", far_ns, true_ns)
        assert far_ns + clocks.shift(camera) == true_ns
    assert camera.steps == 1
