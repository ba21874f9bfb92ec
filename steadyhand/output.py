"""Outputs appear whole or not at all, never over an earlier one unasked, and never on an input.

A folder OUT is made in `.OUT.partial` beside it, which holds `new` (the folder being filled),
`work` (what a rerun can use again) and, for an instant, `old` (the output being replaced).
Renaming `new` is the one step that publishes, so its presence shows how the last run ended.
"""

import glob
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from steadyhand.errors import SteadyhandError

SUMMARY = "summary.json"  # every output folder holds one, or findings.jsonl until it does
FINDINGS = "findings.jsonl"
_STARTED_S = time.time()


def check_destination(out: Path, overwrite: bool = False, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that overlaps an input, or that holds something not ours to replace."""
    _check_place(out, inputs)
    target = out.resolve()
    if os.path.ismount(target):  # which cannot be renamed, as would show only after all the work
        raise SteadyhandError(f"{out} is a mount point: name a folder in it, such as {out / 'new'}")
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if target.is_dir() and not any((target / name).is_file() for name in (SUMMARY, FINDINGS)):
        raise SteadyhandError(f"{out} holds other files: name a new or an empty folder")
    if not overwrite:
        raise SteadyhandError(f"{out} already exists: name another, or give --overwrite")


def check_file(out: Path, overwrite: bool = False, inputs: Iterable[Path] = ()) -> None:
    """As `check_destination`, for an output that is one file."""
    if out.is_dir():
        raise SteadyhandError(f"{out} is a folder: name a file in it")
    check_destination(out, overwrite, inputs)


def _check_place(out: Path, inputs: Iterable[Path]) -> None:
    if re.match(r"\w{2,}:[/\\]", str(out)):
        raise SteadyhandError(f"{out} is a URL, and nothing is uploaded: name a local path")
    target = out.resolve()
    for path in inputs:
        source = path.resolve()
        if isinstance(source, Path) and any(  # an input on object storage is no Path
            own.is_relative_to(source) or source.is_relative_to(own)
            for own in (target, _partial(target))
        ):
            raise SteadyhandError(f"{out} overlaps the input {path}: write somewhere else")


@contextmanager
def staged_folder(
    out: Path, overwrite: bool = False, inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """Yield a folder to fill, which becomes `out` only if the block ends without an error."""
    if out.is_file():
        raise SteadyhandError(f"{out} is a file: name a folder")
    _check_place(out, inputs)
    target = out.resolve()
    stage = _partial(target) / "new"
    with _locked(stage.parent, out):
        try:
            _tidy(stage, target)
            check_destination(out, overwrite)
            stage.mkdir(exist_ok=True)
            yield stage
            check_destination(out, overwrite)  # something may have been put there in the meantime
            here = target.exists() and target.samefile(os.curdir)
            if target.exists():
                target.rename(stage.with_name("old"))
            stage.rename(target)
            if here:  # or `out` would still mean the folder that was taken away
                os.chdir(target)
        finally:
            _tidy(stage, target)


def optional_folder(
    out: str | Path | None, overwrite: bool, inputs: Iterable[Path]
) -> AbstractContextManager[Path | None]:
    """As `staged_folder`, for a call that writes nothing when it is given no `out`."""
    return nullcontext() if out is None else staged_folder(Path(out), overwrite, inputs)


@contextmanager
def _locked(partial: Path, out: Path) -> Iterator[None]:
    """The system frees the lock of a killed run, so whatever is found under it is abandoned."""
    from filelock import FileLock, Timeout  # slow to import

    if partial.is_symlink():
        raise SteadyhandError(f"{partial} is a link, where {out} has to be made: remove it")
    partial.mkdir(parents=True, exist_ok=True)
    lock = FileLock(partial / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise SteadyhandError(f"Another run is writing {out}: wait, or name another") from None
    try:
        yield
    finally:
        lock.release()
        if all(entry.name == "lock" for entry in partial.iterdir()):
            shutil.rmtree(partial, ignore_errors=True)


def _tidy(stage: Path, target: Path) -> None:
    """Clear up after a run, however it ended. This too may be killed at any step."""
    earlier, work = stage.with_name("old"), work_folder(stage)
    if not stage.exists():
        shutil.rmtree(work, ignore_errors=True)
    elif earlier.exists() and (not target.exists() or not any(target.iterdir())):
        with suppress(FileNotFoundError):
            target.rmdir()
        earlier.rename(target)
    shutil.rmtree(earlier, ignore_errors=True)
    if not any(work.glob("*")):
        shutil.rmtree(work, ignore_errors=True)
        shutil.rmtree(stage, ignore_errors=True)
    for entry in stage.glob("*"):
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def work_folder(stage: Path) -> Path:
    """Where the run that fills `stage` keeps finished work. It lasts until a run succeeds."""
    return stage.with_name("work")


def adopt(file: Path, place: Path) -> None:
    """Give a file of the work folder its place in the output, without copying it if possible."""
    place.parent.mkdir(parents=True, exist_ok=True)
    place.unlink(missing_ok=True)
    try:
        os.link(file, place)
    except OSError:  # FAT and some network file systems have no hard links
        shutil.copyfile(file, place)


def write_text(path: Path, text: str | bytes) -> None:
    """Write or replace a file in one step, and clear the drafts of it that killed runs left."""
    path.parent.mkdir(parents=True, exist_ok=True)
    stage = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        stage.write_bytes(text.encode() if isinstance(text, str) else text)
        stage.replace(path)
    finally:
        stage.unlink(missing_ok=True)
    for draft in path.parent.glob(f".{glob.escape(path.name)}.????????.partial"):
        with suppress(OSError):
            if draft.stat().st_mtime < _STARTED_S:
                draft.unlink()


def _partial(path: Path) -> Path:
    """On the same file system, so that renaming is atomic."""
    return path.parent / f".{path.name}.partial"
