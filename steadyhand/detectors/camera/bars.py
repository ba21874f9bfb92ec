"""Black bars round a picture, which would make every frame look dark and sharp."""

from steadyhand.detectors.compiled import kernel
from steadyhand.records import Pixels

BAR_LEVEL = 10  # grey levels above black that a bar may reach after lossy coding
THINNEST_BAR = 0.02  # of the side
EDGE_ROWS = 2  # rows between a bar and the picture that scaling and ringing spoil


@kernel
def _bar_depth(image: Pixels, black: int) -> int:
    """Rows of bar at the top. A bar ends in a straight edge; a dark scene does not."""
    height, width = image.shape
    depth = 0
    while depth < height // 2 and image[depth, 0] <= black + BAR_LEVEL:
        if image[depth].max() > black + BAR_LEVEL:
            break
        depth += 1
    if depth < max(THINNEST_BAR * height, 2) or depth > 0.42 * height:
        return 0
    lit = 0
    for x in range(width):
        lit += image[depth + EDGE_ROWS, x] > black + 2 * BAR_LEVEL
    return depth + EDGE_ROWS if 2 * lit > width else 0


@kernel
def find_bars(image: Pixels, black: int) -> tuple[int, int, int, int]:
    """The depth of the top, bottom, left and right bars."""
    return (
        _bar_depth(image[::1], black),
        _bar_depth(image[::-1], black),
        _bar_depth(image.T[::1], black),
        _bar_depth(image.T[::-1], black),
    )
