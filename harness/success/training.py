"""Trains a success detector, and puts it through its guards."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from steadyhand.errors import SteadyhandError
from steadyhand.harness.success import guards
from steadyhand.harness.success.backbone import DEFAULT, load_backbone
from steadyhand.harness.success.examples import Labels, common_cameras, find_lessons, take_examples
from steadyhand.harness.success.model import Card, Guard, Model
from steadyhand.harness.success.probe import EARLY, LATE, Flags, Probe, calibrate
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
    targets, slope, offset, fired, checks = (_by_position if prefilter else _by_outcome)(
        probe, success
    )
    false_positives = guards.rate(fired[~success])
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


def _by_outcome(probe: Probe, success: Flags) -> tuple[Floats, float, float, Flags, list[Guard]]:
    """The targets, the calibration, on which episodes it fired, and the three guards."""
    held_out, rng = probe.hold_out(success), np.random.default_rng(0)
    slope, offset = calibrate(held_out.best, success)
    fired = slope * held_out.best + offset >= 0
    draws = (rng.permutation(success) for _ in range(guards.DRAWS))
    shuffled = np.array([guards.auc(probe.hold_out(draw).best, draw) for draw in draws])
    fires_at = probe.fires_at(held_out.scores, -offset / slope)
    checks = [
        guards.disjoint_splits(probe, fired, success, prefilter=False),
        guards.shuffled_labels(guards.auc(held_out.best, success), shuffled),
        guards.firing_position(fires_at, held_out.first, success),
    ]
    return held_out.targets, slope, offset, fired, checks


def _by_position(probe: Probe, success: Flags) -> tuple[Floats, float, float, Flags, list[Guard]]:
    """The same for demonstrations, whose beginnings stand in for failures."""
    known, rng = (probe.place <= EARLY) | (probe.place >= LATE), np.random.default_rng(0)
    late = probe.place[known] >= LATE
    held_out = probe.hold_out(success)
    slope, offset = calibrate(held_out.scores[known], late)
    shuffled = []
    for _ in range(guards.DRAWS):
        targets = rng.permutation(held_out.targets)
        shuffled.append(guards.auc(probe.scores(targets)[known], targets[known] > 0.5))
    fires_at = probe.fires_at(held_out.scores, -offset / slope)
    says_late = slope * held_out.scores[known] + offset >= 0
    checks = [
        guards.disjoint_splits(probe, says_late, late, prefilter=True),
        guards.shuffled_labels(guards.auc(held_out.scores[known], late), np.array(shuffled)),
        guards.firing_position(fires_at, held_out.first, success),
    ]
    return held_out.targets, slope, offset, ~np.isnan(fires_at), checks
