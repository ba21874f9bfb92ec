"""A frame as an array of pixels, in colour where it has any."""

import cv2
import numpy as np

from steadyhand.errors import SteadyhandError
from steadyhand.luma import full_range
from steadyhand.records import Frame, Pixels

COMPRESSED = ("jpeg", "png")


def pixels(frame: Frame) -> Pixels:
    """The frame's image, decoded to BGR if it is compressed."""
    if frame.encoding not in COMPRESSED:
        return frame.image
    image = cv2.imdecode(frame.image, cv2.IMREAD_COLOR) if frame.image.size else None
    if image is None:
        raise SteadyhandError(
            f"{frame.stream} has a frame that cannot be decoded. An audit says which."
        )
    return np.asarray(image, np.uint8)


def rgb(frame: Frame) -> Pixels:
    """(height, width, 3), whatever the frame's encoding."""
    image = full_range(pixels(frame), frame.encoding)
    if frame.encoding == "rgb":
        return image
    conversion = cv2.COLOR_GRAY2RGB if image.ndim == 2 else cv2.COLOR_BGR2RGB
    return np.asarray(cv2.cvtColor(image, conversion), np.uint8)
