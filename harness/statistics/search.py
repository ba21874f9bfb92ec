"""Finding the price of a false claim at which a design just holds its alpha."""

from collections.abc import Callable
from math import sqrt


def lowest_price(holds: Callable[[float], bool], low: float, high: float, steps: int) -> float:
    """Bisect for it. Unlike a root finder's, the answer is always one that was seen to hold."""
    while not holds(high):
        low, high = high, high * 4
    for _ in range(steps):
        middle = sqrt(low * high)
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
