"""Pairs of signals, one from the robot and one from a camera, that should rise and fall together."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from steadyhand.errors import SteadyhandError
from steadyhand.joint_names import parse_name
from steadyhand.offline.gripper import Gripper
from steadyhand.offline.labels.alignment import Signal
from steadyhand.offline.labels.label import Label
from steadyhand.offline.pixels import pixels
from steadyhand.offline.recording import Episode, Recording
from steadyhand.offline.writing.sources import source_of
from steadyhand.records import SECOND_NS, Floats, JointBlock, MeasuredFrames, Times

TILES = (48, 36)  # across and down: a light a few pixels wide still moves its tile
SMOOTHING_S, TREND_S = 0.04, 0.25  # the band in which starts and stops are compared
SLOW = 0.15  # of a signal's usual peak: below it, differences are noise


def motions(
    episode: Episode, blocks: Sequence[JointBlock], frames: MeasuredFrames
) -> list[tuple[Signal, Signal]]:
    """The picture's change from frame to frame, with the speed of all the joints and of each arm."""
    t_s, change = _seconds(episode, frames.t_ns), frames.measures["change"].astype(np.float64)
    if len(t_s) < 8 or not (period_s := float(np.median(np.diff(t_s)))) > 0:
        return []
    middle_s = (t_s[1:] + t_s[:-1]) / 2  # a change belongs between its two frames
    picture = Signal(middle_s, _starts_and_stops(np.nan_to_num(change[1:]), period_s))
    speeds: dict[str, list[Floats]] = {}
    for block in blocks:
        own_s = _seconds(episode, block.t_ns)
        spans = [
            np.ptp(column[np.isfinite(column)]) if np.isfinite(column).any() else 0
            for column in block.position.T
        ]
        for name, column, span in zip(block.names, block.position.T, spans, strict=True):
            if span > 0:
                good = np.isfinite(column)
                # A joint that hardly moves is not stretched to its own span, which is noise.
                speed = np.diff(np.interp(t_s, own_s[good], column[good])) / max(
                    span, np.median(spans)
                )
                for group in {"", parse_name(name).side}:
                    speeds.setdefault(group, []).append(speed)
    return [
        (Signal(middle_s, _starts_and_stops(np.linalg.norm(own, axis=0), period_s)), picture)
        for own in speeds.values()
    ]


def _starts_and_stops(speed: Floats, period_s: float) -> Floats:
    """Filtered forwards and backwards alike, so that no delay is added."""
    smooth = gaussian_filter1d(speed, SMOOTHING_S / period_s, mode="nearest")
    level = np.log(smooth + SLOW * np.percentile(smooth, 95) + 1e-12)
    return np.asarray(level - gaussian_filter1d(level, TREND_S / period_s, mode="nearest"))


def flashes(
    name: str, most_s: float, recording: Recording, job: tuple[Episode, str]
) -> list[tuple[Signal, Signal]]:
    """The recorded state of a light, with the brightness of the tile that best follows it."""
    episode, camera = job
    light, times, tiles = _channel(recording, episode, name), [], []
    for frame in recording.frames(episode, camera):
        small = cv2.resize(pixels(frame), TILES, interpolation=cv2.INTER_AREA)
        tiles.append(np.atleast_3d(small).max(axis=2).ravel())
        times.append(frame.t_ns)
    if len(times) < 8 or len(light.t_s) < 8:
        return []
    t_s, levels = _seconds(episode, np.array(times)), np.array(tiles)
    period_s = max(float(np.median(np.diff(t_s))), 1e-3)
    shifts_s = np.arange(-most_s, most_s + period_s, period_s / 2)
    switches = np.diff([np.interp(t_s - shift_s, *light) for shift_s in shifts_s]).astype(
        np.float32
    )
    switches /= np.linalg.norm(switches, axis=1, keepdims=True) + 1e-9
    scores = []
    for part in np.array_split(levels, TILES[1], axis=1):  # a row of tiles at a time, for memory
        steps = np.diff(part.astype(np.float32), axis=0)
        scores.append((switches @ steps).max(axis=0) / (np.linalg.norm(steps, axis=0) + 1))
    return [(light, Signal(t_s, levels[:, np.concatenate(scores).argmax()].astype(np.float64)))]


def _channel(recording: Recording, episode: Episode, name: str) -> Signal:
    """A joint, a command, or a dataset's column or one named channel of it."""
    known: dict[str, tuple[Times, Floats]] = {}
    for block in recording.joints(episode):
        if block.command is not None:
            commands = zip(block.command_names or block.names, block.command.T, strict=True)
            known |= {each: (block.t_ns, values) for each, values in commands}
        known |= {n: (block.t_ns, v) for n, v in zip(block.names, block.position.T, strict=True)}
    if name not in known and recording.format.startswith("LeRobot"):
        source = source_of(recording)
        rows = source.rows(episode.number)
        for key in rows.table.column_names:
            if source.features[key]["dtype"] != "string":
                matrix = rows.matrix(key)
                names = [key] if matrix.shape[1] == 1 else source.features[key]["names"] or ()
                known |= {n: (rows.t_ns, v) for n, v in zip(names, matrix.T, strict=False)}
    if name not in known:
        raise SteadyhandError(f"--led {name} is none of the recorded signals: {', '.join(known)}.")
    t_ns, values = known[name]
    good = np.isfinite(values)
    return Signal(_seconds(episode, t_ns[good]), values[good].astype(np.float64))


def mask_area(masks: Sequence[Label]) -> Signal:
    areas: Counter[float] = Counter()
    for label in masks:
        areas[label.at_s] += label.mask.area if label.mask else 0  # type: ignore[assignment]
    t_s, values = np.array(sorted(areas.items())).T
    return Signal(t_s, values)


def closings(
    episode: Episode, blocks: Sequence[JointBlock], grippers: Sequence[Gripper]
) -> list[Signal]:
    """For each gripper that holds something, how nearly it is closed on it: 1 when it is."""
    found = []
    for gripper in grippers:
        for block in blocks:
            t_ns, opening, _ = gripper.aperture(block)
            holding = np.zeros(len(t_ns), bool)
            for hold in gripper.use(block).holds:
                holding[slice(*t_ns.searchsorted(hold))] = True
            if holding.any():
                width = np.median(opening[holding])
                # Fingers touch only at the very end of their stroke, and not when shut on nothing.
                near = 1 - abs(opening - width) / (0.25 * np.ptp(opening))
                found.append(Signal(_seconds(episode, t_ns), np.where(holding, near.clip(0, 1), 0)))
    return found


def _seconds(episode: Episode, t_ns: Times) -> Floats:
    return np.asarray((np.maximum.accumulate(t_ns) - episode.origin_ns) / SECOND_NS)
