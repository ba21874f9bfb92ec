"""The betting test, and the audit that corrects a detector's scores for it."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadyhand.errors import SteadyhandError
from steadyhand.harness import decide
from steadyhand.harness.statistics.betting import bet, decide_by_betting
from steadyhand.harness.statistics.correction import audit_chance, corrected
from steadyhand.harness.statistics.intervals import score_interval
from steadyhand.harness.statistics.rule import Rule
from steadyhand.harness.statistics.simulation import calibrated, simulate

SHARES = st.floats(0, 1) | st.sampled_from([0.0, 1.0])
JUDGED = Rule("betting", max_pairs=200, reach=1 / 0.3)


def every_draw(probabilities, labels, least, scores=(), weight=1.0):
    """Each way that one pair's audits can fall: its scores, and its chance."""
    if len(scores) == len(labels):
        yield scores, weight
        return
    probability, label = probabilities[len(scores)], labels[len(scores)]
    chance = float(audit_chance(probability, least, scores))
    for audited, odds in ((True, chance), (False, 1 - chance)):
        if odds:
            score = float(corrected(probability, chance, audited, label))
            yield from every_draw(probabilities, labels, least, (*scores, score), weight * odds)


@given(st.lists(SHARES, min_size=2, max_size=3), st.floats(0.05, 1))
def test_whatever_the_detector_says_scores_are_unbiased_and_within_reach(probabilities, least):
    for labels in product((0, 1), repeat=len(probabilities)):
        scores, weights = map(np.array, zip(*every_draw(probabilities, labels, least), strict=True))
        assert weights @ scores == pytest.approx(labels)
        assert np.ptp(scores, axis=1).max() <= 1 / least + 1e-9


@given(SHARES)
def test_being_asked_says_nothing_of_which_way_the_detector_leans(probability):
    assert audit_chance(probability, 0.3) == pytest.approx(audit_chance(1 - probability, 0.3))


def test_the_sure_get_the_plans_share_and_the_uncertain_all_go_to_the_person():
    assert audit_chance([0, 0.3, 0.5, 0.7, 1], 0.3) == pytest.approx([0.3, 1, 1, 1, 0.3])
    caught_out = corrected(1, 0.3, True, 0)
    assert audit_chance(0, 0.3, [caught_out]) == pytest.approx(1)


def test_the_capital_is_a_fair_bet_over_every_path():
    """Skewed, so that the rare large loss must make up for all the small wins."""
    values, chances = np.array([1, 0, -3]), np.array([0.45, 0.4, 0.15])
    paths = np.array(list(product(range(3), repeat=7)))
    bets = bet(JUDGED._replace(question="different"), values[paths].astype(float))
    means = chances[paths].prod(axis=1) @ np.exp(bets.log_capital)
    assert means == pytest.approx(np.ones((2, 7)))


def test_one_mistake_of_the_detector_does_not_end_the_test():
    rule = JUDGED._replace(max_pairs=100)
    assert decide_by_betting(rule, [(1, 1 - rule.reach), (0, 0), (1, 1)]) == ("continue", 3)


def flatters_the_candidate(share):
    def detector(outcomes, chance):
        probabilities = calibrated(0.97)(outcomes, chance)
        probabilities[-1][chance.random(outcomes[-1].shape) < share] = 0.999
        return probabilities

    return detector


@pytest.mark.parametrize("share", [0.2, 1.0])
@pytest.mark.parametrize(
    "rule", [JUDGED, JUDGED._replace(question="different"), JUDGED._replace(fixed_rate=0.5)]
)
def test_a_biased_detector_makes_no_more_false_winners_than_alpha(rule, share):
    cost = simulate(rule, 0.5, 0.5, flatters_the_candidate(share), runs=2000)
    assert 0 < cost.better + cost.worse <= 0.05


def test_a_good_detector_saves_half_the_labels_of_the_default_design():
    chance = np.random.default_rng(1)
    luck = 0.5**0.5 * (chance.normal(size=(500, 200, 1)) + chance.normal(size=(500, 200, 2)))
    usual = np.mean([2 * decide(run, 200).pairs for run in (luck < [0, 0.5244]).tolist()])
    cost = simulate(JUDGED, 0.5, 0.7, calibrated(0.97), correlation=0.5)
    assert cost.better > 0.95
    assert cost.labels < usual / 2


def test_graded_scores_get_one_answer_however_often_it_is_asked_for():
    pairs = np.random.default_rng(0).beta([2, 3], [3, 2], (100, 2)).tolist()
    verdict, used = decide(pairs, design="betting")
    assert verdict == "better"
    assert decide(pairs[:used], design="betting") == ("better", used)
    assert decide(pairs[: used - 1], design="betting") == ("continue", used - 1)
    swapped = [pair[::-1] for pair in pairs]
    assert decide(swapped, design="betting", question="different").verdict == "worse"
    assert decide(swapped, design="betting").verdict == "no_gain"


@pytest.mark.parametrize("pair", [(0, 7), (0, float("nan")), ("a", 1), 0.5])
def test_a_score_that_could_lose_more_than_the_stake_is_refused(pair):
    with pytest.raises(SteadyhandError, match="pair 2"):
        decide([(0, 1), pair], design="betting")


def test_the_interval_of_corrected_scores_covers_the_rate_that_the_detector_hides():
    chance, covered = np.random.default_rng(0), []
    for _ in range(100):
        scores = corrected(1.0, 0.3, chance.random(200) < 0.3, chance.random(200) < 0.5)
        _, low, high = score_interval(scores.tolist(), 0, 1 / 0.3, 0.05)
        covered.append(low <= 0.5 <= high < 1)
    assert np.mean(covered) >= 0.95
