"""Cameras that are darker or brighter on the robot."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from steadyhand.harness.gap.matching import Shot
from steadyhand.harness.gap.motion import Array, difference
from steadyhand.harness.gap.outcome import Outcome
from steadyhand.harness.gap.side import Side
from steadyhand.records import Pixels

LEAST_RATIO = 1.15
LEAST_CLIPPED = 0.1  # of the picture


def check_exposure(sim: Side, real: Side, cameras: Mapping[str, str]) -> Outcome:
    outcome = Outcome("exposure")
    outcome.method = (
        "The mean grey level, out of 255, and the share of the picture that is clipped."
    )
    for camera, twin in cameras.items():
        ours, theirs = _levels(sim, camera), _levels(real, twin)
        (level, clipped), (real_level, real_clipped) = np.median(ours, 1), np.median(theirs, 1)
        outcome.measured.append(
            {"camera": camera, "sim_level": level, "real_level": real_level}
            | {"sim_clipped": clipped, "real_clipped": real_clipped}
        )
        told = []
        if difference(np.log1p(ours[0]), np.log1p(theirs[0]), np.log(LEAST_RATIO)):
            told.append(f"its mean level is {real_level:.0f} in REAL, and {level:.0f} in SIM")
        if difference(ours[1], theirs[1], LEAST_CLIPPED):
            told.append(
                f"{real_clipped:.0%} is black or blown out in REAL, and {clipped:.0%} in SIM"
            )
        if told:
            outcome.found(camera, f"{camera}: {'; '.join(told)}.")
    return outcome


def same_tones(shots: Sequence[Shot]) -> list[Shot]:
    """Give both sides one histogram of grey levels, so that exposure is no difference of looks.

    The side that has lost less to darkness or glare is made like the other.
    """
    counts = [
        sum(np.bincount(grey(shot[side]).ravel(), minlength=256) for shot in shots)
        + np.full(256, 1e-3)
        for side in (0, 1)
    ]
    shares = [count / count.sum() for count in counts]
    richer = int(np.argmin([share @ np.log(share) for share in shares]))
    ranks = [share.cumsum() - share / 2 for share in shares]
    table = np.interp(ranks[richer], ranks[1 - richer], np.arange(256)).round()

    def toned(image: Pixels) -> Pixels:
        gain = ((table + 1) / np.arange(1, 257)).astype(np.float32)[grey(image)]
        return np.asarray(cv2.convertScaleAbs(image * gain[..., None]), np.uint8)

    return [Shot(*(toned(p) if n % 2 == richer else p for n, p in enumerate(s))) for s in shots]


def grey(image: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)


def _levels(side: Side, camera: str) -> Array:
    """(2, episodes): the grey level, and the clipped share."""
    clips = [frames.measures for frames in side.footage[camera].values()]
    rows = [(np.median(m["brightness"]), np.median(m["dark"] + m["bright"])) for m in clips]
    return np.array(rows, float).T
