"""Measures how late each camera is against the joints, episode by episode."""

import json
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from steadyhand.errors import SteadyhandError
from steadyhand.offline.gripper import find_grippers
from steadyhand.offline.labels import offset_signals as signals
from steadyhand.offline.labels.alignment import Signal, align
from steadyhand.offline.labels.files import LabelSet, input_paths, read_labels, write_summary
from steadyhand.offline.labels.relevance import find_camera
from steadyhand.offline.measure import measure_recording
from steadyhand.offline.progress import Progress, no_progress
from steadyhand.offline.readers import open_recording
from steadyhand.offline.recording import Episode, Recording
from steadyhand.offline.sampling import read_sample, sample
from steadyhand.offline.workers import Workers
from steadyhand.output import staged_folder

SURE = 0.8  # the least confidence that counts towards a camera's usual offset


class Offset(NamedTuple):
    """Positive where the picture is late: a frame stamped t shows the robot at t - offset_s."""

    episode: int
    camera: str
    offset_s: float | None  # None where it cannot be told, and `reason` says why
    offset_frames: float | None
    confidence: float  # the share of resamplings of the episode that give the same, to half a frame
    correlation: float
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Offsets:
    method: str
    episodes: list[Offset]

    def usual_s(self) -> dict[str, float | None]:
        """By camera, the median over the episodes in which it is sure."""
        sure: dict[str, list[float]] = {each.camera: [] for each in self.episodes}
        for each in self.episodes:
            if each.offset_s is not None and each.confidence >= SURE:
                sure[each.camera].append(each.offset_s)
        return {camera: median(values) if values else None for camera, values in sure.items()}


def measure_offsets(
    source: str | Path | Recording,
    out: str | Path | None = None,
    *,
    led: str | None = None,
    masks: str | Path | LabelSet | None = None,
    cameras: Sequence[str] = (),
    most_s: float = 0.5,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Offsets:
    """Search `most_s` either way, by one of three methods.

    With `led`, the channel or column that records a flashing light is compared with the part of the
    picture that flashes. With `masks`, the gripper's closing is compared with the area of the
    `contact_mask` labels. Otherwise the joints' motion is compared with the picture's.
    """
    if led and masks is not None:
        raise SteadyhandError("--led and --masks are different methods: give one.")
    if not 0.05 <= most_s <= 10:
        raise SteadyhandError(f"--most {most_s} should be from 0.05 to 10 seconds.")
    recording = source if isinstance(source, Recording) else open_recording(source)
    chosen = [find_camera(name, recording.cameras) for name in cameras or recording.cameras]
    inputs = [recording.path, *input_paths(masks)]
    stage = nullcontext() if out is None else staged_folder(Path(out), overwrite, inputs)
    with stage as folder, Workers(None, progress) as workers:
        if masks is not None:
            method, pairs = "contact mask", _by_masks(recording, read_labels(masks), chosen)
        elif led:
            jobs = [(episode, camera) for episode in recording.episodes for camera in chosen]
            found = workers.map(
                partial(signals.flashes, led, most_s), recording, jobs, "Finding the light"
            )
            method, pairs = "led", ((*job, pair) for job, pair in zip(jobs, found, strict=True))
        else:
            method, pairs = "motion", _by_motion(recording, chosen, workers)
        result = Offsets(method, [_offset(*pair, most_s) for pair in pairs])
        if not result.episodes:
            needs = "contact_mask labels" if masks is not None else "video"
            raise SteadyhandError(
                f"No offset can be measured in {recording.path}: it needs joints and {needs}."
            )
        if folder:
            lines = "".join(f"{json.dumps(each._asdict())}\n" for each in result.episodes)
            (folder / "offsets.jsonl").write_text(lines, encoding="utf-8")
            write_summary(folder, method=method, usual_s=result.usual_s())
    return result


Pairs = Sequence[tuple[Signal, Signal]]  # the robot's and the camera's, for each candidate arm


def _offset(episode: Episode, camera: str, pairs: Pairs, most_s: float) -> Offset:
    if not pairs:
        return Offset(episode.number, camera, None, None, 0.0, 0.0, "it lacks one of the signals")
    best = max((align(*pair, most_s) for pair in pairs), key=lambda fit: fit.correlation)
    return Offset(episode.number, camera, *best)


def _by_motion(
    recording: Recording, cameras: Sequence[str], workers: Workers
) -> Iterator[tuple[Episode, str, Pairs]]:
    if not any(map(recording.joints, sample(recording.episodes))):
        return
    measured = measure_recording(recording, recording.episodes, workers)
    for episode in recording.episodes:
        for frames in measured.get(episode.number, ()):
            if frames.stream in cameras:
                yield (
                    episode,
                    frames.stream,
                    signals.motions(episode, recording.joints(episode), frames),
                )


def _by_masks(
    recording: Recording, labels: LabelSet, cameras: Sequence[str]
) -> Iterator[tuple[Episode, str, Pairs]]:
    sampled = read_sample(recording, sample(recording.episodes))
    grippers = find_grippers([block for own in sampled.values() for block in own])
    episodes = labels.by_episode()
    for episode in recording.episodes:
        masks = [
            label for label in episodes.get(episode.number, ()) if label.label == "contact_mask"
        ]
        for camera in dict.fromkeys(str(label.camera) for label in masks):
            if camera in cameras or camera not in recording.cameras:
                area = signals.mask_area([label for label in masks if label.camera == camera])
                shut = signals.closings(episode, recording.joints(episode), grippers)
                yield episode, camera, [(each, area) for each in shut]
