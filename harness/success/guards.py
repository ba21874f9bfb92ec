"""The checks that a detector must pass before it may judge. All use held-out scores."""

import numpy as np
from scipy.stats import binomtest, rankdata

from steadyhand.harness.success.model import Guard, Rate
from steadyhand.harness.success.moments import EARLY
from steadyhand.harness.success.probe import Flags, Probe
from steadyhand.records import Floats

DRAWS = 50
LEAST_OF_EACH = 5
LEAST_ACCURACY = 0.8  # the mean of those on successes and on failures
MOST_FALSE_POSITIVES = 0.3  # at the top of the interval
MOST_EARLY = 0.1
GIVEN_AWAY = 0.9  # the AUC of the first picture alone


def rate(flags: Flags) -> Rate | None:
    if not len(flags):
        return None
    low, high = binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    return Rate(count=int(flags.sum()), of=len(flags), low=low, high=high)


def auc(scores: Floats, success: Flags) -> float:
    """How often a success outscores a failure."""
    wins = rankdata(scores)[success].sum() - success.sum() * (success.sum() + 1) / 2
    return float(wins / (success.sum() * (~success).sum()))


def disjoint_splits(probe: Probe, fired: Flags, success: Flags, prefilter: bool) -> Guard:
    """The flags are by episode, or for a pre-filter by picture."""
    accuracy = float(fired[success].mean() + 1 - fired[~success].mean()) / 2
    # A video that is there many times proves no more than one.
    sides = [probe.groups] if prefilter else [probe.groups[success], probe.groups[~success]]
    fewest = min(len(set(side)) for side in sides)
    what = "endings from beginnings" if prefilter else "successes from failures"
    message = (
        f"With each episode held out in turn, it tells {what} with a balanced accuracy of "
        f"{accuracy:.0%}."
    )
    if copies := len(probe.groups) - len(set(probe.groups)):
        message += f" Copies of another episode, held out with it: {copies}."
    if fewest < LEAST_OF_EACH:
        message += f" That needs {LEAST_OF_EACH} distinct episodes of each outcome: label more."
    elif accuracy < LEAST_ACCURACY:
        message += (
            f" It needs {LEAST_ACCURACY:.0%}: label more, or use a camera that sees the goal."
        )
    return Guard(
        name="disjoint_splits",
        passed=fewest >= LEAST_OF_EACH and accuracy >= LEAST_ACCURACY,
        message=message,
        figures={"balanced_accuracy": accuracy, "copies": copies},
    )


def shuffled_labels(real: float, shuffled: list[float]) -> Guard:
    """Both are AUCs. Shuffled labels that can be learnt would show a leak between the splits."""
    p_value = (1 + sum(each >= real for each in shuffled)) / (1 + len(shuffled))
    mean = float(np.mean(shuffled))
    message = (
        f"Its AUC is {real:.2f}, against {mean:.2f} on average and {max(shuffled):.2f} at best "
        f"over {len(shuffled)} shuffles of the labels (p = {p_value:.2f})."
    )
    if p_value > 0.05:
        message += " That could be chance: check the labels, and add more."
    elif mean > 0.65:
        message += " Even shuffled labels can be learnt: remove episodes that repeat others."
    return Guard(
        name="shuffled_labels",
        passed=p_value <= 0.05 and mean <= 0.65,
        message=message,
        figures={"auc": real, "shuffled_auc": mean, "draws": len(shuffled), "p_value": p_value},
    )


def firing_position(fires_at: Floats, first: Floats, success: Flags) -> Guard:
    """A detector that knows at the start has learnt the light or the scene, and not the task."""
    places = fires_at[success & ~np.isnan(fires_at)]
    if not len(places):
        return Guard(name="firing_position", passed=False, message="It fires on no success.")
    low, median, high = np.percentile(places, (10, 50, 90))
    early = float((places <= EARLY).mean())
    at_start = 0.5 if success.all() else auc(first, success)
    message = (
        f"It fires {median:.0%} of the way through a success (mostly {low:.0%} to {high:.0%})."
    )
    if early > MOST_EARLY:
        message += f" In {early:.0%} it fires in the first quarter: trim their idle ends."
    if at_start > GIVEN_AWAY:
        message += (
            f" The first picture gives the outcome away (AUC {at_start:.2f}): record successes "
            "and failures in the same scenes and light."
        )
    return Guard(
        name="firing_position",
        passed=early <= MOST_EARLY and at_start <= GIVEN_AWAY,
        message=message,
        figures={"median": median, "early": early, "first_picture_auc": at_start},
    )


def false_positives(found: Rate | None) -> Guard:
    if found is None:
        message = "Its false positives are unknown: there are no real failures to try it on."
        return Guard(name="false_positives", passed=None, message=message)
    message = f"It takes {found} of real failures for successes."
    if not (passed := found.high <= MOST_FALSE_POSITIVES):
        message += f" That interval must end by {MOST_FALSE_POSITIVES:.0%}: label more failures."
    return Guard(name="false_positives", passed=passed, message=message)
