"""Finds each episode in the data files, from the index columns alone.

The rows are trusted over the metadata: they are what was recorded, and they outlive a crash.
"""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from steadyhand.offline.readers.lerobot.meta import (
    INDEX_COLUMNS,
    UNREADABLE,
    Info,
    Listing,
    cause,
    visible,
)
from steadyhand.offline.readers.parquet import open_parquet
from steadyhand.records import SECOND_NS, Times

TOLERANCE_S = 1e-4  # how far from a frame's own time LeRobot will accept a row's
REQUESTS = 16


@dataclass(slots=True)
class Run:
    """Consecutive rows of one data file that belong to one episode."""

    file: str
    start: int
    stop: int
    label: int  # the `episode_index` that the rows carry
    t_ns: Times
    bounds: tuple[int, int] | None  # of the `index` column, end excluded
    tasks: list[int]
    slots: NDArray[Any] | None = None  # each row's frame number, where rows were taken out
    miscounts: dict[str, int] = field(default_factory=dict)  # by column: the first row out of step
    untimed: bool = False  # some timestamp is not a number
    off_grid: NDArray[np.float64] | None = None  # each row's distance from a frame time, if too far

    def __len__(self) -> int:
        return self.stop - self.start


@dataclass(slots=True)
class Survey:
    runs: dict[int, Run] = field(default_factory=dict)  # by episode number
    strays: list[Run] = field(default_factory=list)  # second copies of episodes
    unreadable: dict[str, str] = field(default_factory=dict)  # the cause, by file
    columns: dict[str, list[str]] = field(default_factory=dict)  # by file
    schemas: list[tuple[str, pa.Schema]] = field(default_factory=list)  # each with its first file


def survey(root: Path, info: Info, listings: dict[int, Listing]) -> Survey:
    """Read the index columns of every file that LeRobot would load."""
    files = {path.relative_to(root).as_posix() for path in visible(root, "data/*/*.parquet")}
    listed = {listing.data_file for listing in listings.values()}
    files |= {file for file in listed - files if file and (root / file).is_file()}
    found = Survey()
    # Most files have the same columns, and episodes of one length the same times: keep each once.
    names: dict[tuple[str, ...], list[str]] = {}
    times: dict[int, Times] = {}
    for file, read in _read_ahead(root, sorted(files)):
        try:
            schema, table = read()
            named = re.search(r"episode_(\d{1,9})\.parquet$", file) if info.major == 2 else None
            runs = _runs(file, table, info.fps, int(named[1]) if named else None)
        except UNREADABLE as error:
            found.unreadable[file] = cause(error)
            continue
        found.columns[file] = names.setdefault(tuple(schema.names), schema.names)
        if not any(schema.equals(known) for _, known in found.schemas):
            found.schemas.append((file, schema))
        for run in runs:
            alike = times.setdefault(hash(run.t_ns.tobytes()), run.t_ns.copy())
            run.t_ns = alike if alike.tobytes() == run.t_ns.tobytes() else run.t_ns
            number = int(named[1]) if named else run.label
            kept = found.runs.setdefault(number, run)
            if kept is not run:
                home = listings[number].data_file if number in listings else None
                if (run.file == home, len(run)) > (kept.file == home, len(kept)):
                    found.runs[number], run = run, kept
                found.strays.append(run)
    found.runs = dict(sorted(found.runs.items()))
    table = None
    pa.default_memory_pool().release_unused()  # or a large file's scratch adds to the peak
    return found


def _read_ahead(
    root: Path, files: list[str]
) -> Iterator[tuple[str, Callable[[], tuple[pa.Schema, pa.Table]]]]:
    """Object storage takes long to answer, so it is asked for several files at once."""
    if isinstance(root, Path):
        yield from ((file, partial(_read_index, root / file)) for file in files)
        return
    with ThreadPoolExecutor(REQUESTS) as pool:
        for first in range(0, len(files), REQUESTS):
            some = files[first : first + REQUESTS]
            yield from [(file, pool.submit(_read_index, root / file).result) for file in some]


def _read_index(path: Path) -> tuple[pa.Schema, pa.Table]:
    with open_parquet(path) as parquet:
        schema = parquet.schema_arrow
        columns = [name for name in INDEX_COLUMNS if name in schema.names]
        return schema, parquet.read(columns, use_threads=False)


def _runs(file: str, table: pa.Table, fps: float, only: int | None) -> list[Run]:
    """Cut a file where the episode changes. Each test runs on all its rows at once."""
    if not (rows := len(table)):
        return []
    columns = {name: _scalars(table[name]) for name in table.column_names}
    if only is None:
        labels = columns["episode_index"]
        edges = np.r_[0, np.flatnonzero(labels[1:] != labels[:-1]) + 1, rows]
    else:
        labels, edges = columns.get("episode_index", np.array([only])), np.array([0, rows])
    starts = edges[:-1]
    position = np.arange(rows) - np.repeat(starts, np.diff(edges))

    def anywhere(wrong: NDArray[np.bool_]) -> list[bool]:
        return np.logical_or.reduceat(wrong, starts).tolist()  # type: ignore[no-any-return]

    seconds = columns["timestamp"].astype(np.float64) if "timestamp" in columns else position / fps
    untimed = ~(np.abs(seconds) < 4e9)
    if untimed.any():
        seconds[untimed] = position[untimed] / fps
    t_ns = np.rint(seconds * SECOND_NS).astype(np.int64)
    tick = np.rint(seconds * fps)
    error_s = seconds - tick / fps
    frame, index = columns.get("frame_index", position), columns.get("index")
    task = columns.get("task_index")
    wrong = {"frame_index": frame != position}
    if index is not None:
        wrong["index"] = index - position != np.repeat(index[starts], np.diff(edges))
    miscounted = {name: anywhere(mask) for name, mask in wrong.items()}
    is_untimed, is_off_grid = anywhere(untimed), anywhere(np.abs(error_s) > TOLERANCE_S)
    has_holes = anywhere((tick != position) | wrong["frame_index"])
    if task is not None:
        one_task = np.minimum.reduceat(task, starts) == np.maximum.reduceat(task, starts)

    runs = []
    for i, (start, stop) in enumerate(pairwise(edges.tolist())):
        bounds = None if index is None else (int(index[start]), int(index[stop - 1]) + 1)
        run = Run(file, start, stop, int(labels[start]), t_ns[start:stop], bounds, [])
        if task is not None:
            used = [task[start]] if one_task[i] else dict.fromkeys(task[start:stop].tolist())
            run.tasks = [int(number) for number in used]
        for name, mask in wrong.items():
            if miscounted[name][i]:
                run.miscounts[name] = int(mask[start:stop].argmax())
        if has_holes[i]:
            slots = (frame if is_off_grid[i] else tick)[start:stop].astype(np.int64)
            if slots[-1] >= len(slots) and (np.diff(slots, prepend=-1) > 0).all():
                run.slots = slots
        run.untimed = is_untimed[i]
        run.off_grid = error_s[start:stop].copy() if is_off_grid[i] else None
        runs.append(run)
    return runs


def _scalars(column: pa.ChunkedArray) -> NDArray[Any]:
    """One number a row, even where each is wrapped in a list. A null index becomes -1."""
    array = column.combine_chunks()
    if pa.types.is_nested(array.type):
        array = array.flatten()
    if len(array) != len(column) or not pa.types.is_primitive(array.type):
        raise ValueError("an index column does not hold one number a row")
    if array.null_count and pa.types.is_integer(array.type):
        array = array.cast(pa.int64()).fill_null(-1)
    return array.to_numpy(zero_copy_only=False)  # type: ignore[no-any-return]
