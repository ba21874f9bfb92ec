"""Trains a success detector, and puts it through its guards."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from steadyhand.errors import SteadyhandError
from steadyhand.harness.success import guards
from steadyhand.harness.success.backbone import DEFAULT, load_backbone
from steadyhand.harness.success.examples import Labels, common_cameras, find_lessons, take_examples
from steadyhand.harness.success.model import Card, Guard, Model
from steadyhand.harness.success.moments import EARLY, LATE, find_moments
from steadyhand.harness.success.probe import Probe, calibrate
from steadyhand.harness.success.scoring import check_file
from steadyhand.offline.progress import Progress, no_progress
from steadyhand.offline.recording import Recording
from steadyhand.output import write_text
from steadyhand.records import Floats
from steadyhand.text import counted

LEAST_SUCCESSES = 3


def train(
    source: str | Path | Recording,
    out: Path | None = None,
    labels: Labels = None,
    *,
    cameras: Sequence[str] = (),
    backbone: str = DEFAULT,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Model:
    """Train on a recording or an evaluation's folder, and write the model to the file `out`.

    A model that fails a guard is still written, and its `refusal` says why it may not judge.

    Args:
        labels: a CSV file of `episode,success`, or outcomes by episode number. An evaluation has
            its own. With no failures, the result is only a pre-filter.
        cameras: by default, all of them.
        backbone: a timm model's name or folder.
    """
    notes: list[str] = []
    path = source.path if isinstance(source, Recording) else Path(source)
    if out:
        check_file(
            out, overwrite, [path, *([Path(labels)] if isinstance(labels, str | Path) else ())]
        )
    lessons = find_lessons(source, labels, notes)
    _check_count(path, [lesson.success for lesson in lessons], notes)
    chosen = common_cameras(lessons, cameras)
    progress("Loading the backbone", 0, 1)
    loaded = load_backbone(backbone)
    examples = take_examples(lessons, chosen, loaded, notes, progress)
    _check_count(path, examples.success, notes)

    progress("Fitting, and running the guards", 0, 1)
    success, probe = np.array(examples.success), Probe(examples.times, examples.features)
    prefilter = bool(success.all())
    moments = find_moments(probe, success, examples.releases, LATE if prefilter else 1.0)
    targets = (probe.place >= moments[probe.episode]) * 1.0
    scores = probe.scores(targets)
    slope, offset, checks = (
        _by_position(probe, scores) if prefilter else _by_outcome(probe, scores, moments)
    )
    fires_at = probe.fires_at(slope * scores + offset)
    fired = ~np.isnan(fires_at)
    false_positives = guards.rate(fired[~success])
    checks.append(guards.firing_position(fires_at, scores[probe.place == 0], success))
    weights, intercept = probe.weights(targets)
    card = Card(
        backbone=loaded.design,
        cameras=tuple(chosen),
        in_colour=tuple(examples.in_colour),
        offset=slope * intercept + offset,
        trained_on=path.resolve().name,
        successes=int(success.sum()),
        failures=int((~success).sum()),
        prefilter=prefilter,
        accuracy=None if prefilter else guards.rate(fired == success),
        false_positives=false_positives,
        guards=(*checks, guards.false_positives(false_positives)),
        notes=tuple(notes),
    )
    model = Model(card, loaded, (slope * weights).reshape(len(chosen), -1))
    if out:
        write_text(out, model.to_bytes())
    return model


def _check_count(path: Path, success: Sequence[bool], notes: list[str]) -> None:
    if sum(success) < LEAST_SUCCESSES:
        cause = (
            f"{path} has {counted(sum(success), 'successful episode')} to learn from, and a "
            f"detector needs {LEAST_SUCCESSES}. Label about 60 rollouts, half of them failures."
        )
        raise SteadyhandError(" ".join([cause, *notes]))


def _by_outcome(probe: Probe, scores: Floats, moments: Floats) -> tuple[float, float, list[Guard]]:
    """The calibration's slope and offset, and the first two guards."""
    success, best, rng = np.isfinite(moments), probe.best(scores), np.random.default_rng(0)
    slope, offset = calibrate(best, success)
    shuffled = []
    for _ in range(guards.DRAWS):
        drawn = rng.permutation(moments)
        refitted = probe.scores((probe.place >= drawn[probe.episode]) * 1.0)
        shuffled.append(guards.auc(probe.best(refitted), np.isfinite(drawn)))
    splits = guards.disjoint_splits(probe, slope * best + offset >= 0, success, prefilter=False)
    return slope, offset, [splits, guards.shuffled_labels(guards.auc(best, success), shuffled)]


def _by_position(probe: Probe, scores: Floats) -> tuple[float, float, list[Guard]]:
    """The same for demonstrations, whose beginnings stand in for failures."""
    known, rng = (probe.place <= EARLY) | (probe.place >= LATE), np.random.default_rng(0)
    scores, late = scores[known], probe.place[known] >= LATE
    slope, offset = calibrate(scores, late)
    shuffled, drawn = [], np.zeros(len(known), bool)
    for _ in range(guards.DRAWS):
        drawn[known] = rng.permutation(late)
        shuffled.append(guards.auc(probe.scores(drawn * 1.0)[known], drawn[known]))
    splits = guards.disjoint_splits(probe, slope * scores + offset >= 0, late, prefilter=True)
    return slope, offset, [splits, guards.shuffled_labels(guards.auc(scores, late), shuffled)]
