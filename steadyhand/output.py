"""Outputs appear whole or not at all, never over an earlier one unasked, and never on an input."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from steadyhand.errors import SteadyhandError

SUMMARY = "summary.json"  # every output folder holds one, or findings.jsonl until it does
FINDINGS = "findings.jsonl"


def check_destination(out: Path, overwrite: bool = False, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that overlaps an input, or that holds something not ours to replace."""
    target = out.resolve()
    for path in inputs:
        source = path.resolve()
        if target.is_relative_to(source) or source.is_relative_to(target):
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
    check_destination(out, overwrite, inputs)
    target = out.resolve()
    stage = _beside(target)
    stage.mkdir(parents=True)
    try:
        yield stage
        check_destination(out, overwrite)  # another run may have finished in the meantime
        earlier = _beside(target)
        if target.exists():
            target.rename(earlier)
        stage.rename(target)
        shutil.rmtree(earlier, ignore_errors=True)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    """Write or replace a file in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    stage = _beside(path)
    try:
        stage.write_text(text, encoding="utf-8")
        stage.replace(path)
    finally:
        stage.unlink(missing_ok=True)


def _beside(path: Path) -> Path:
    """An unused name on the same file system, so that renaming it is atomic."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
