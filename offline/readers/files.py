"""Finding and numbering the files of a recording that is a plain folder."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

DEEPEST = 4  # folders below the one given, so that a home folder is not searched to the bottom


def list_files(path: Path) -> list[Path]:
    """The file itself, or those in the folder, hidden ones aside; 2 comes before 10."""
    return sorted(_walk(path, DEEPEST), key=natural_order) if path.is_dir() else [path]


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".")]
    for entry in visible:
        if entry.is_file():
            yield Path(entry)
        elif depth and entry.is_dir() and os.access(entry, os.R_OK):
            yield from _walk(Path(entry), depth - 1)


def natural_order(path: Path) -> list[str]:
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def episode_numbers(names: Sequence[str]) -> list[int]:
    """The number in each name, where each has one of its own, as in episode_7; else 0, 1, 2..."""
    found = [re.search(r"(?:^|[a-z][_ -]?)(\d{1,6})$", name, re.IGNORECASE) for name in names]
    numbers = [int(match[1]) for match in found if match]
    return numbers if len(set(numbers)) == len(names) else list(range(len(names)))


def short_name(file: Path, root: Path) -> str:
    """A file's name in messages: its path inside the recording."""
    return file.absolute().name if file == root else file.relative_to(root).as_posix()
