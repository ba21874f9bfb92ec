"""Saving an array so that a full disk is noticed."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def save_array(path: Path, array: ArrayLike) -> None:
    """Given a real file, `np.save` loses the error of its last write, and leaves the file short."""
    with path.open("wb") as file:
        stream: Any = SimpleNamespace(write=file.write)
        np.save(stream, array)
