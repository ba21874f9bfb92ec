"""Numba's decorator, with the options that every kernel shares and its types kept."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile once, cache on disk, and release the GIL. Division by zero gives inf or NaN."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))
