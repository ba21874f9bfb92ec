"""Fit one camera's traits to whole episodes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from steadyhand.detectors.camera.measures import Measures
from steadyhand.detectors.camera.traits import CameraTraits
from steadyhand.records import Times


def fit_camera(
    episodes: Sequence[tuple[Times, Measures, NDArray[np.float32] | None]],
) -> CameraTraits:
    """Each episode is its frame times, their measures, and the joints' speeds if known."""
    rows = [measures for _, measures, _ in episodes if len(measures)]
    if not rows:
        return CameraTraits()
    every = np.concatenate(rows)
    return CameraTraits(
        sharpness=float(np.median(every["sharpness"])),
        brightness=float(np.median(every["brightness"])),
    )
