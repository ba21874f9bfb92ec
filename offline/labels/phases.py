"""Cutting the end effector's path into the phases of a pick and place."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from steadyhand.records import Floats

TOLERANCE_M = 0.01
OVER_TARGET_M = 0.05  # horizontally nearer than this to where it lets go, it is aligning
BRIEFEST_S = 0.1  # on each side of a grasp or a release made on the move

Numbers = NDArray[np.intp]


def douglas_peucker(points_m: Floats, tolerance_m: float = TOLERANCE_M) -> Numbers:
    """The rows to keep so that no point is further than the tolerance from the path through them.

    All the legs that are still too coarse are split in one pass.
    """
    points = np.ascontiguousarray(points_m.T)  # (3, rows)
    keep = np.zeros(len(points_m), bool)
    keep[[0, -1]] = True
    # Those in legs that may yet be split. A repeated point can add nothing.
    rows = 1 + np.flatnonzero((points[:, 1:-1] != points[:, :-2]).any(axis=0))
    while len(rows):
        kept = np.flatnonzero(keep)
        leg = kept.searchsorted(rows) - 1
        start = points.take(kept[leg], axis=1)
        along, out = points.take(kept[leg + 1], axis=1) - start, points.take(rows, axis=1) - start
        share = (out * along).sum(axis=0) / np.maximum((along * along).sum(axis=0), 1e-30)
        away = ((out - np.minimum(np.maximum(share, 0), 1) * along) ** 2).sum(axis=0)
        first = _firsts(leg)
        furthest = np.maximum.reduceat(away, np.flatnonzero(first))[first.cumsum() - 1]
        coarse = furthest > tolerance_m**2
        peaks = np.flatnonzero(coarse & (away == furthest))
        keep[rows[peaks[_firsts(leg[peaks])]]] = True
        rows = rows[coarse & ~keep[rows]]
    return np.flatnonzero(keep)


def _firsts(legs: Numbers) -> NDArray[np.bool_]:
    first = np.ones(len(legs), bool)
    first[1:] = legs[1:] != legs[:-1]
    return first


def phases(
    t_s: Floats, points_m: Floats, corners: Numbers, holds_s: Sequence[tuple[float, float]]
) -> Iterator[tuple[str, float, float]]:
    """Each phase's name, start and end. The z axis is up.

    `grasp` and `release` last while the path stays within the tolerance of where they happen.
    The other boundaries are `corners`. The rests at either end have no phase.
    """
    last = len(t_s) - 1
    marks: list[tuple[int, str]] = []  # the row at which each phase starts
    free = _stay(t_s, points_m, 0)[1]
    for start_s, end_s in holds_s:
        taken, let_go = t_s.searchsorted((start_s, end_s)).clip(max=last).tolist()
        arrives, leaves = _stay(t_s, points_m, taken)
        if marks:  # the turn between two objects is the corner that is furthest out of the way
            between = corners[(corners > free) & (corners < arrives)]
            ways = [
                np.linalg.norm(points_m[between] - points_m[row], axis=1) for row in (free, taken)
            ]
            free = int(between[np.argmax(ways[0] + ways[1])]) if len(between) else free
        if taken:
            marks += [(min(free, arrives), "approach"), (arrives, "grasp")]
        marks.append((leaves, "transport"))
        if let_go == last:
            break
        arrives, free = _stay(t_s, points_m, let_go)
        between = corners[(corners > leaves) & (corners < arrives)]
        aligns, places = _final_legs(points_m, [*between.tolist(), arrives], points_m[let_go])
        # Let go where it was taken, the grasp and the release share one stay.
        arrives = arrives if arrives >= leaves else (taken + let_go) // 2
        marks += [(aligns, "align"), (places, "place"), (arrives, "release"), (free, "retract")]
    if not marks:
        return
    rests = _stay(t_s, points_m, last)[0]
    marks.append((max(rests, marks[-1][0]), ""))
    rows = np.minimum.accumulate([row for row, _ in reversed(marks)])[::-1]
    for (start, end), (_, name) in zip(pairwise(t_s[rows].tolist()), marks, strict=False):
        if end - start > 1e-5:
            yield name, start, end


def _stay(t_s: Floats, points_m: Floats, row: int) -> tuple[int, int]:
    """The first and last of the rows around this one that are at the same place."""
    away = (points_m - points_m[row]) ** 2 @ np.ones(3) > TOLERANCE_M**2
    gone = np.flatnonzero(away & (abs(t_s - t_s[row]) > BRIEFEST_S))
    after = int(gone.searchsorted(row))
    first = int(gone[after - 1]) + 1 if after else 0
    return first, int(gone[after]) - 1 if after < len(gone) else len(t_s) - 1


def _final_legs(points_m: Floats, corners: list[int], target_m: Floats) -> tuple[int, int]:
    """Where it starts to align over the target, and where it starts down for the last time."""
    places = len(corners) - 1
    while places:
        leg = points_m[corners[places]] - points_m[corners[places - 1]]
        if -leg[2] <= np.hypot(leg[0], leg[1]):
            break
        places -= 1
    if places == len(corners) - 1:  # it came in from the side
        places = max(places - 1, 0)
    aligns = places
    while aligns and np.hypot(*(points_m[corners[aligns - 1]] - target_m)[:2]) < OVER_TARGET_M:
        aligns -= 1
    return corners[aligns], corners[places]
