"""Numba's decorator, with the options that kernels share and their types kept."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# One element of a structured array. Compiled code reads and writes its fields as attributes.
State: TypeAlias = Any


def kernel(function: Function) -> Function:
    """Compile once, cache on disk, and release the GIL. Division by zero gives inf or NaN."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def part(function: Function) -> Function:
    """A piece of a larger kernel. It cannot allocate, and so pays for no reference counts."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, njit(error_model="numpy", **options)(function))


def record(*fields: tuple[Any, ...]) -> np.dtype[np.void]:
    """The layout of a kernel's state."""
    return np.dtype(list(fields), align=True)


def source_stamp(*folders: Path) -> int:
    """Changes when any module in these folders does.

    Numba's cache watches only a kernel's own file, but it also keys on the kernel's closure.
    A kernel built of parts from other files closes over this number.
    """
    return sum(path.stat().st_mtime_ns for folder in folders for path in folder.glob("*.py")) >> 10
