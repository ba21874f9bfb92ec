from collections import defaultdict
from math import comb

import numpy as np
import pytest
from statsmodels.stats.contingency_tables import mcnemar

from benchmarks.sequential import grid_row
from steadyhand.harness import decide, decide_rate
from steadyhand.harness.plan import Plan
from steadyhand.harness.statistics.designs import design_for
from steadyhand.harness.statistics.exact import performance
from steadyhand.harness.statistics.rule import Rule
from tests.harness.statistics.witness import LOSS, TIE, WIN, after, chances, verdicts, worst_case

DESIGNS = ["drift-safe", "random-scene", "sprt", "mcnemar"]
SETTINGS = [
    (100, 0.05, 0.15, "better"),
    (50, 0.05, 0.15, "different"),
    (40, 0.01, 0.3, "better"),
    (31, 0.2, 0.03, "different"),
    (6, 0.05, 0.15, "better"),
]


def built(design, max_pairs, alpha, min_gain, question):
    return verdicts(max_pairs, design=design, alpha=alpha, min_gain=min_gain, question=question)


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("design", DESIGNS)
def test_equal_policies_give_at_most_alpha_false_winners_at_any_discordance(design, settings):
    if design in ("sprt", "mcnemar"):  # they visit far more states
        settings = (min(settings[0], 40), *settings[1:])
    half = np.linspace(0, 0.5, 501)
    ends = chances(built(design, *settings), half, half)

    np.testing.assert_allclose(ends["better"] + ends["worse"] + ends["no_gain"], 1)
    error = np.max(ends["better"] + ends["worse"])
    assert error <= settings[1]
    assert error > settings[1] / 4 or design == "sprt"  # which spends little on a short budget


@pytest.mark.parametrize("design", DESIGNS)
def test_a_worse_candidate_is_called_better_no_more_often(design):
    win, loss = (grid.ravel() for grid in np.meshgrid(*[np.linspace(0, 1, 21)] * 2))
    null = (win <= loss) & (win + loss <= 1)

    ends = chances(built(design, 40, 0.01, 0.3, "better"), win[null], loss[null])

    assert ends["better"].max() <= 0.01


@pytest.mark.parametrize("settings", SETTINGS)
def test_the_default_holds_alpha_under_the_worst_drift_there_is(settings):
    assert worst_case(built("drift-safe", *settings), {"better", "worse"}) <= settings[1]
    one_side = settings[1] / (2 if settings[3] == "different" else 1)
    assert worst_case(built("drift-safe", *settings), {"better"}) <= one_side


def test_the_same_drift_breaks_the_random_scene_design():
    assert worst_case(built("random-scene", *SETTINGS[0]), {"better"}) > 0.1


@pytest.mark.parametrize("rates", [np.linspace(0.95, 0.3, 100), np.repeat([0.5, 0.99], 50)])
def test_the_default_holds_alpha_as_scenes_get_harder_or_easier(rates):
    half = (rates * (1 - rates)).tolist()

    assert chances(built("drift-safe", *SETTINGS[0]), half, half)["better"] <= 0.05


def opposed(candidate, baseline):
    """The chances of a win and a loss, from the two success rates."""
    return candidate * (1 - baseline), baseline * (1 - candidate)


@pytest.mark.parametrize("design", ["drift-safe", "random-scene"])
def test_policies_that_differ_only_by_condition_make_no_more_false_winners(design):
    table = built(design, *SETTINGS[0])
    # (baseline, candidate) rates under two conditions, which average the same for both
    base_a, cand_a, base_b, cand_b = np.array(
        [[0.1, 0.9, 0.9, 0.1], [0.3, 0.7, 0.7, 0.3], [0.45, 0.55, 1, 0.9], [0.0, 0.2, 0.6, 0.4]]
    ).T
    a, b = np.array(opposed(cand_a, base_a)), np.array(opposed(cand_b, base_b))

    # Each block of two pairs holds both conditions, in random order.
    reach, better = defaultdict(float, {((0, 0, 0), None): 1.0}), 0
    for state, verdict in table.items():
        for owed, options in (
            (None, [(a, "b", 0.5), (b, "a", 0.5)]),
            ("a", [(a, None, 1)]),
            ("b", [(b, None, 1)]),
        ):
            if (mass := reach.pop((state, owed), None)) is None:
                continue
            better += mass * (verdict == "better")
            for (win, loss), next_owed, chance in options if verdict == "continue" else ():
                for child, step in zip(after(state), (win, loss, 1 - win - loss), strict=True):
                    reach[child, next_owed] += mass * chance * step
    drawn = chances(table, *(a + b) / 2)["better"]
    grouped = chances(table, [a[0]] * 50 + [b[0]] * 50, [a[1]] * 50 + [b[1]] * 50)["better"]

    assert drawn.max() <= 0.05
    assert design == "random-scene" or 0.01 < better.max() <= 0.05  # it is never run in blocks
    assert grouped[0] > 0.95


@pytest.mark.parametrize("question", ["better", "different"])
@pytest.mark.parametrize("design", DESIGNS)
def test_the_forecast_agrees_with_plain_enumeration(design, question):
    ends = chances(built(design, 30, 0.1, 0.2, question), 0.3, 0.17)

    computed = performance(design_for(Rule(design, question, 0.1, 30, 0.2)), 0.3, 0.17)

    assert computed == pytest.approx((ends["better"], ends["worse"], ends["pairs"]), abs=1e-12)


@pytest.mark.parametrize(
    ("design", "powers", "pairs", "when_equal"),
    [
        ("drift-safe", [0.91, 0.96, 0.99], [46, 43, 39], 46),
        ("random-scene", [0.95, 0.98, 1.00], [48, 40, 32], 48),
    ],
)
def test_the_designs_reach_their_targets_on_the_grid(design, powers, pairs, when_equal):
    row = grid_row(Rule(design))

    assert all(row.power >= np.array(powers) - 0.01)
    assert all(row.pairs <= pairs)
    assert row.pairs_when_equal <= when_equal + 0.5


def test_mcnemar_agrees_with_statsmodels():
    for wins in range(21):
        for losses in range(21 - wins):
            pairs = [WIN] * wins + [LOSS] * losses + [TIE] * (20 - wins - losses)
            differs = mcnemar([[0, wins], [losses, 0]], exact=True).pvalue <= 0.05
            expected = ("better" if wins > losses else "worse") if differs else "no_gain"

            assert decide(pairs, 20, design="mcnemar", question="different") == (expected, 20)


def one_policy(rate, truth, **options):
    """Each verdict's chance and the mean rollouts, by enumeration."""
    ends, paths = defaultdict(float), {0: ([], 1.0)}
    while paths:
        grown = {}
        for successes, (path, mass) in paths.items():
            for outcome, chance in ((1, truth), (0, 1 - truth)):
                earlier = grown.get(successes + outcome, (None, 0))[1]
                grown[successes + outcome] = [*path, outcome], earlier + mass * chance
        paths = {}
        for successes, (path, mass) in grown.items():
            verdict, used = decide_rate(path, rate, 150, **options)
            if verdict == "continue":
                paths[successes] = path, mass
            else:
                ends[verdict] += mass
                ends["rollouts"] += mass * used
    return ends


@pytest.mark.parametrize("question", ["better", "different"])
@pytest.mark.parametrize("rate", [0.3, 0.6, 0.73])
def test_one_policy_at_the_fixed_rate_wins_at_most_alpha(rate, question):
    ends = one_policy(rate, rate, min_gain=0.25, question=question)

    assert 0.02 < ends["better"] + ends["worse"] <= 0.05
    assert (ends["worse"] > 0) == (question == "different")


def test_85_percent_against_a_fixed_60_takes_under_20_rollouts():
    ends = one_policy(0.6, 0.85, min_gain=0.25)

    assert ends["better"] >= 0.95
    assert ends["rollouts"] == pytest.approx(19.6, abs=0.05)


@pytest.mark.parametrize("compare", ["baseline", "all"])
def test_four_equal_policies_give_at_most_alpha_false_winners_in_all(compare):
    policies = [{"name": name} for name in "abcd"]
    test = {"compare": compare, "question": "different", "max_pairs": 30}
    plan = Plan(task="t", success="s", policies=policies, test=test)
    comparisons = comb(4, 2) if compare == "all" else 3

    each = worst_case(
        built("drift-safe", 30, plan.rule.alpha, 0.15, "different"), {"better", "worse"}
    )

    assert len(plan.test.comparisons(plan.names)) == comparisons
    assert 0.03 < comparisons * each <= 0.05
