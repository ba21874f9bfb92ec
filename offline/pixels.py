"""A frame as an array of pixels, in colour where it has any."""

import cv2
import numpy as np

from steadyhand.errors import SteadyhandError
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
