"""Outputs appear whole or not at all, never over an earlier one unasked, and never on an input.

A folder OUT is made in `.OUT.partial` beside it, which holds `new` (the folder being filled),
`work` (what a rerun can use again) and, for an instant, `old` (the output being replaced).
"""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from steadyhand.errors import SteadyhandError

SUMMARY = "summary.json"  # every output folder holds one, or findings.jsonl until it does
FINDINGS = "findings.jsonl"


def check_destination(out: Path, overwrite: bool = False, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that overlaps an input, or that holds something not ours to replace."""
    target = out.resolve()
    for path in inputs:
        source = path.resolve()
        if isinstance(source, Path) and any(  # an input on object storage is no Path
            own.is_relative_to(source) or source.is_relative_to(own)
            for own in (target, _partial(target))
        ):
            raise SteadyhandError(f"{out} overlaps the input {path}: write somewhere else")
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if target.is_dir() and not any((target / name).is_file() for name in (SUMMARY, FINDINGS)):
        raise SteadyhandError(f"{out} holds other files: name a new or an empty folder")
    if not overwrite:
        raise SteadyhandError(f"{out} already exists: name another, or give --overwrite")


@contextmanager
def staged_folder(
    out: Path, overwrite: bool = False, inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """Yield a folder to fill, which becomes `out` only if the block ends without an error."""
    if out.is_file():
        raise SteadyhandError(f"{out} is a file: name a folder")
    target, partial = out.resolve(), _partial(out.resolve())
    stage, earlier = partial / "new", partial / "old"
    check_destination(out, overwrite, inputs)
    stage.mkdir(parents=True, exist_ok=True)
    try:
        yield stage
        check_destination(out, overwrite)  # another run may have finished in the meantime
        if target.exists():
            target.rename(earlier)
        stage.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def work_folder(stage: Path) -> Path:
    """Where the run that fills `stage` keeps finished work. It lasts until a run succeeds."""
    return stage.with_name("work")


def adopt(file: Path, place: Path) -> None:
    """Give a file of the work folder its place in the output, without copying it if possible."""
    place.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):  # FAT and some network file systems have no hard links
        return os.link(file, place)
    shutil.copyfile(file, place)


def write_text(path: Path, text: str) -> None:
    """Write or replace a file in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    stage = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        stage.write_text(text, encoding="utf-8")
        stage.replace(path)
    finally:
        stage.unlink(missing_ok=True)


def _partial(path: Path) -> Path:
    """On the same file system, so that renaming is atomic."""
    return path.parent / f".{path.name}.partial"
