import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadyhand.errors import SteadyhandError
from steadyhand.harness import decide, decide_rate
from steadyhand.harness.statistics.designs import design_for
from steadyhand.harness.statistics.rule import Rule
from tests.harness.statistics.witness import LOSS, TIE, WIN

MIRROR = {"better": "worse", "worse": "better"}
sequences = st.lists(st.sampled_from([WIN, WIN, LOSS, TIE, (0, 0)]), min_size=20, max_size=60)


@given(sequences)
def test_a_verdict_is_the_one_reached_first_and_later_pairs_do_not_change_it(pairs):
    verdict, used = decide(pairs, 50)

    assert decide(pairs[: used - 1], 50) == ("continue", used - 1)
    assert decide(pairs[:used], 50) == (verdict, used)
    assert verdict == "continue" or decide(pairs[:used] + [LOSS] * 40, 50) == (verdict, used)


@given(sequences)
def test_swapping_the_policies_mirrors_a_two_sided_verdict(pairs):
    verdict, used = decide(pairs, 50, question="different")

    swapped = decide([pair[::-1] for pair in pairs], 50, question="different")

    assert swapped == (MIRROR.get(verdict, verdict), used)


@pytest.mark.parametrize("design", ["drift-safe", "random-scene"])
@pytest.mark.parametrize("min_gain", [0.01, 0.15, 0.9])
@pytest.mark.parametrize("max_pairs", [5, 60])
def test_plain_cases_are_settled_early_whatever_gain_was_planned(design, min_gain, max_pairs):
    wins = decide([WIN] * 60, max_pairs, min_gain=min_gain, design=design)
    losses = decide([LOSS] * 60, max_pairs, min_gain=min_gain, design=design)

    assert (wins.verdict, losses.verdict) == ("better", "no_gain")
    assert wins.pairs <= 15
    assert losses.pairs <= 30


def test_nothing_is_decided_on_no_data_and_the_budget_always_ends_it():
    assert decide([]) == ("continue", 0)
    assert decide([WIN] * 9, 3) == ("no_gain", 3)


def test_arrays_and_generators_are_read_as_lists_are():
    pairs = np.random.default_rng(0).random((100, 2)) < [0.4, 0.8]
    expected = decide(pairs.tolist())

    assert expected.verdict == "better"
    assert decide(pairs) == decide(pairs.astype(float)) == decide(iter(pairs)) == expected


@pytest.mark.parametrize("bad", [("0", "1"), (None, 1), (0.5, 1), (np.nan, 1), (1,), 1, (0, 1, 1)])
def test_what_is_no_pair_of_outcomes_is_refused(bad):
    with pytest.raises(SteadyhandError, match="pair 2 is"):
        decide([TIE, bad])


@pytest.mark.parametrize(
    "options",
    [{"max_pairs": 0}, {"max_pairs": 10**9}, {"max_pairs": 2.5}, {"alpha": 5}, {"alpha": np.nan},
     {"min_gain": 15}, {"design": "step"}, {"question": "same"}],
)  # fmt: skip
def test_a_bad_setting_is_named(options):
    with pytest.raises(SteadyhandError, match=next(iter(options))):
        decide([], **options)


def test_a_fixed_rate_must_leave_room_for_the_gain():
    with pytest.raises(SteadyhandError, match=r"between 0 and 0\.85"):
        decide_rate([1], 0.9)


def test_a_design_is_solved_once_and_a_damaged_copy_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("STEADYHAND_CACHE", str(tmp_path))
    table = design_for.__wrapped__(Rule())
    [entry] = tmp_path.glob("*/*")
    whole = entry.read_bytes()
    entry.write_bytes(whole[:-9] + bytes(9))
    np.testing.assert_array_equal(design_for.__wrapped__(Rule()), table)
    assert entry.read_bytes() == whole

    program = """
import sys, steadyhand.harness
assert not {"numpy", "pydantic"} & set(sys.modules)
assert steadyhand.harness.decide([(0, 1)] * 20).verdict == "better"
assert not {"scipy", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path)
