"""A detector's verdicts, corrected by a random audit so that its mistakes cannot bias a test.

Everything here takes numbers or arrays of them.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from steadyhand.harness.statistics.boundary import Floats

UNCERTAIN = 0.25  # a probability this far from both 0 and 1 always goes to the person


def corrected(
    probability: ArrayLike, chance: ArrayLike, audited: ArrayLike, label: ArrayLike
) -> Floats:
    """The score of a rollout that was audited with this chance. Its mean is the true label."""
    return np.asarray(probability + np.divide(audited, chance) * np.subtract(label, probability))


def audit_chance(probability: ArrayLike, least: float, earlier: Iterable[ArrayLike] = ()) -> Floats:
    """The chance with which to audit a rollout, given the `earlier` scores of its pair.

    It is `least` where the detector is sure, either way, and the same for every policy. Whatever
    the audit finds, the score stays within 1 / `least` of every other in the pair, which is what
    limits the stakes. So once an audit has caught the detector out, the rest of that pair may be
    audited more often: allowing for two opposite mistakes in one pair would halve the stakes.
    """
    yes = np.asarray(probability, float)
    no, reach = 1 - yes, 1 / least
    scores = np.broadcast_arrays(0.0, 1.0, *earlier)
    lowest, highest = np.max(scores, axis=0) - reach, np.min(scores, axis=0) + reach
    bounded = np.maximum(
        yes / np.maximum(yes - lowest, 1e-12), no / np.maximum(highest - yes, 1e-12)
    )
    # Auditing in proportion to the spread of its error gives the least variance for the labels.
    doubt = np.where(np.minimum(yes, no) >= UNCERTAIN, 1.0, np.sqrt(yes * no))
    return np.asarray(np.clip(np.maximum(bounded, doubt), least, 1.0))
