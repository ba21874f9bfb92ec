"""Finds a calibration that changes part-way: a joint whose zero moved, or whose sign turned.

State and action change alike, so nothing inside an episode shows it. Across episodes, the joint's
usual path is moved or mirrored as a whole, its starting pose included. Moving the objects changes
the middle of a path and leaves its start, which is how the two are told apart.
"""

from typing import NamedTuple

import numpy as np

from steadyhand.findings import Alarm
from steadyhand.offline.checks.outlines import Numbers, Outlines
from steadyhand.offline.damage import name_episodes

MIN_EPISODES = 4
MIN_SHARE = 0.2  # of the range of the rig's typical moving joint
MIN_SIGMAS = 5.0  # between the two groups of episodes, against the spread within them
MAX_MISFIT = 0.35  # the share of the change that a shift or a mirror may leave unexplained


class Change(NamedTuple):
    joint: int
    others: tuple[int, ...]  # the episodes that differ from the first
    reversed: bool
    amount: float  # the shift, or twice the value that the path is mirrored about
    start_moved: bool


def changed_conventions(rows: Outlines) -> list[Alarm]:
    """One alarm for each group of episodes whose joints follow another convention."""
    spans = np.nan_to_num(rows.high - rows.low)
    usual = np.median(spans, axis=0)
    if not (usual > 0).any():
        return []
    typical = float(np.median(usual[usual >= 0.1 * np.quantile(usual[usual > 0], 0.75)]))
    groups: dict[tuple[int, ...], list[Change]] = {}
    for joint in range(len(rows.names)):
        # A joint that is never used may be parked anywhere.
        if usual[joint] > 0 and (change := _change(rows, joint, max(typical, usual[joint]))):
            groups.setdefault(change.others, []).append(change)
    return [
        _alarm(rows, changes)
        for changes in groups.values()
        # A mirrored path from an unmoved start is also what reaching to the other side looks like.
        if any(change.start_moved for change in changes)
    ]


def _change(rows: Outlines, joint: int, scale: float) -> Change | None:
    paths = rows.path[:, :, joint]
    whole = np.isfinite(paths).all(1)
    paths, episodes = paths[whole], rows.episodes[whole]
    if len(paths) < MIN_EPISODES:
        return None
    other = _two_groups(paths.mean(1))
    # Sessions come in runs. Groups that alternate are two ways of doing the task.
    if other is None or np.count_nonzero(np.diff(other)) > max(2, len(paths) // 20):
        return None
    before, after = np.median(paths[~other], axis=0), np.median(paths[other], axis=0)
    distance = _rms(after - before)
    shift, pivot = float(np.mean(after - before)), float(np.mean(after + before))
    shift_misfit, mirror_misfit = _rms(after - before - shift), _rms(after + before - pivot)
    mirrored = mirror_misfit < shift_misfit
    if distance < MIN_SHARE * scale or min(shift_misfit, mirror_misfit) > MAX_MISFIT * distance:
        return None
    start_step = float(after[0] - before[0])
    expected = pivot - 2 * before[0] if mirrored else shift
    if abs(start_step - expected) > MAX_MISFIT * distance:
        return None
    starts = paths[:, 0] - np.where(other, after[0], before[0])
    start_moved = abs(start_step) > max(MIN_SIGMAS * _rms(starts), MIN_SHARE * scale)
    others = tuple(episodes[other].tolist())
    return Change(joint, others, mirrored, pivot if mirrored else shift, start_moved)


def _two_groups(levels: Numbers) -> np.ndarray | None:
    """Which episodes lie across a clear divide from the first, by Otsu's split."""
    ordered, count = np.sort(levels), len(levels)
    below = np.arange(1, count)
    sums = np.cumsum(ordered)
    apart = (sums[-1] - sums[:-1]) / (count - below) - sums[:-1] / below
    between = apart**2 * below * (count - below) / count**2
    cut = int(between.argmax())
    within = np.sqrt(max(float(ordered.var() - between[cut]), 0.0))
    if min(cut + 1, count - cut - 1) < 2 or apart[cut] <= MIN_SIGMAS * within:
        return None
    upper = levels > ordered[cut]
    return upper != upper[0]  # type: ignore[no-any-return]


def _rms(values: Numbers) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _alarm(rows: Outlines, changes: list[Change]) -> Alarm:
    told = [
        f"{rows.names[c.joint]} is " + ("reversed" if c.reversed else f"shifted by {c.amount:+.3g}")
        for c in changes
    ]
    more = f", and {len(told) - 4} more joints differ" if told[4:] else ""
    return Alarm(
        "calibration",
        value=next((c.amount for c in changes if not c.reversed), None),
        channels=tuple(rows.names[c.joint] for c in changes),
        detail=f"The joint conventions differ in {name_episodes(changes[0].others)}: "
        f"{', '.join(told[:4])}{more}",
    )
