"""Pictures as a model gets them: a square from the middle, which is all picture."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyhand.records import Pixels

SIZE = 224
MAX_TURN_RAD = math.radians(5)
MAX_ZOOM = 1.1  # beyond what keeps a turned square full
MAX_COLOUR_CHANGE = 0.3  # of brightness, contrast and saturation
_GREY = np.array([0.299, 0.587, 0.114])


def centre_square(height: int, width: int, bars: Sequence[float]) -> tuple[slice, slice]:
    """The largest one inside `bars`: a share of the top, the bottom, the left and the right."""
    top, bottom = (math.ceil(share * height) for share in bars[:2])
    left, right = (math.ceil(share * width) for share in bars[2:])
    side = min(height - top - bottom, width - left - right)
    y, x = (top + height - bottom - side) // 2, (left + width - right - side) // 2
    return slice(y, y + side), slice(x, x + side)


def centre_crop(image: Pixels, bars: Sequence[float] = (0, 0, 0, 0)) -> Pixels:
    """(height, width, 3) to (224, 224, 3), never padded or stretched."""
    square = image[centre_square(image.shape[0], image.shape[1], bars)]
    # Halving is far cheaper than averaging over an uneven ratio, and aliases no more.
    while (side := len(square) // 2) >= SIZE:
        even = square[: 2 * side, : 2 * side]
        square = np.asarray(cv2.resize(even, (side, side), interpolation=cv2.INTER_AREA))
    return np.asarray(cv2.resize(square, (SIZE, SIZE), interpolation=cv2.INTER_LINEAR), np.uint8)


def augment(frames: list[Pixels], wrist: bool, rng: np.random.Generator) -> list[Pixels]:
    """Change one view's frames, all alike: their colours, and for a fixed view their geometry.

    A wrist view's geometry tells where the gripper is, so it is left alone.
    """
    brightness, contrast, saturation = 1 + MAX_COLOUR_CHANGE * rng.uniform(-1, 1, 3)
    grey = float(_GREY @ cv2.mean(frames[-1])[:3])
    mix = contrast * (saturation * np.eye(3) + (1 - saturation) * _GREY)
    colours = brightness * np.c_[mix, np.full(3, (1 - contrast) * grey)]
    if not wrist:
        view = _inner_square(rng)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        frames = [np.asarray(cv2.warpAffine(f, view, (SIZE, SIZE), flags=flags)) for f in frames]
    return [np.asarray(cv2.transform(frame, colours), np.uint8) for frame in frames]


def _inner_square(rng: np.random.Generator) -> NDArray[np.float64]:
    """From output to input pixels: a turned and shifted square that lies wholly in the picture."""
    turn, zoom = rng.uniform(-MAX_TURN_RAD, MAX_TURN_RAD), rng.uniform(1, MAX_ZOOM)
    cos, sin, middle = math.cos(turn), math.sin(turn), (SIZE - 1) / 2
    linear = np.array([[cos, -sin], [sin, cos]]) / (zoom * (cos + abs(sin)))
    centre = middle + middle * (1 - 1 / zoom) * rng.uniform(-1, 1, 2)
    return np.asarray(np.c_[linear, centre - linear @ (middle, middle)])
