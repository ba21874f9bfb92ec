"""Counts for each policy: of the detector's verdicts against the labels, and of causes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from steadyhand.harness.outcomes import Rollout, Run


@dataclass(frozen=True)
class Judging:
    rollouts: int
    labels: int
    compared: int  # labels of rollouts that the detector scored too
    agreed: int  # among those
    false_successes: int
    missed_successes: int
    unscored: int
    uncorrected: int  # the rollouts that it took for successes


@dataclass(frozen=True)
class CauseCounts:
    failures: int
    proposed: dict[str, int]  # automatically: failures by their main cause
    recovered: dict[str, int]  # likewise: any rollouts that got over it
    tagged: dict[str, int]  # by the operator
    unexplained: int  # failures with neither
    not_checked: dict[str, int]  # failures, by the cause that could not be looked for


def judging(rollouts: Sequence[Rollout]) -> Judging:
    said = [(r.probability >= 0.5, r) for r in rollouts if r.probability is not None]
    compared = Counter((yes, r.success) for yes, r in said if r.labelled)
    return Judging(
        len(rollouts),
        sum(r.labelled for r in rollouts),
        compared.total(),
        compared[True, True] + compared[False, False],
        compared[True, False],
        compared[False, True],
        len(rollouts) - len(said),
        sum(yes for yes, _ in said),
    )


def failed(rollout: Rollout) -> bool:
    """For counting causes alone, a tag outweighs the detector's word."""
    return not rollout.success or rollout.tag is not None


def count_causes(run: Run, rollouts: Sequence[Rollout]) -> CauseCounts:
    proposed, recovered, tagged, not_checked = (Counter[str]() for _ in range(4))
    unexplained = 0
    for rollout in rollouts:
        diagnosis = run.diagnoses.get((rollout.pair, rollout.policy))
        found = diagnosis.attribution if diagnosis else None
        if found:
            recovered.update({each.cause for each in found.proposals if each.recovered})
        if failed(rollout):
            main = found.main if found else None
            proposed.update([main.cause] if main else [])
            tagged.update([rollout.tag] if rollout.tag else [])
            not_checked.update(list(found.not_checked) if found else [])
            unexplained += not (main or rollout.tag)
    return CauseCounts(
        sum(map(failed, rollouts)), proposed, recovered, tagged, unexplained, not_checked
    )
