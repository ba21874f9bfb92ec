"""How fast the robot was moving, kept for the checks that ask whether motion was due."""

import numpy as np
from numpy.typing import NDArray

from steadyhand.records import Times

MOVING = 0.15  # of a joint's range per second: healthy rigs never hold still above this


def speed_at(row_ns: Times, row_speed: NDArray[np.float32], t_ns: Times) -> NDArray[np.float32]:
    """The speed of the last row at or before each time; NaN where there is none."""
    row = np.searchsorted(row_ns, t_ns, side="right") - 1
    return np.append(row_speed, np.float32("nan"))[row]
