"""Keeps measurements of video in the user's cache folder, keyed by the video's content."""

import hashlib
import os
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import Lock

import platformdirs

from steadyhand.offline.recording import Episode, Footage, Recording

# Hashing a larger file, such as raw frames, would cost more than measuring it.
HASHED_WHOLE_BYTES = 256 << 20
_BLOCK_BYTES = 1 << 20
_hashing = Lock()  # episodes share files, and each file is hashed once


def cache_folder() -> Path:
    """$STEADYHAND_CACHE, or the platform's usual place. It is safe to delete."""
    return Path(os.environ.get("STEADYHAND_CACHE") or platformdirs.user_cache_dir("steadyhand"))


def cache_entry(
    recording: Recording, episode: Episode, camera: str, shelf: str, suffix: str
) -> Path | None:
    """Where to keep something made from one camera's frames, or None if it may not be kept."""
    folder, footage = cache_folder() / shelf, recording.footage(episode, camera)
    if footage is None or folder.resolve().is_relative_to(recording.path.resolve()):
        return None
    try:
        return folder / f"{footage_key(footage)}{suffix}"
    except OSError:
        return None  # the reader reports the file


def footage_key(footage: Footage) -> str:
    """A name that changes with the frames, and not when their files are moved or copied."""
    digest = hashlib.sha256(footage.part.encode())
    for path in footage.files:
        status = path.stat()
        with _hashing:
            digest.update(_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return digest.hexdigest()[:32]


@lru_cache(maxsize=1024)
def _digest(path: Path, size: int, modified_ns: int, _changed_ns: int) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        if size > HASHED_WHOLE_BYTES:
            digest.update(f"{size} {modified_ns}".encode() + file.read(_BLOCK_BYTES))
        else:
            while block := file.read(_BLOCK_BYTES):
                digest.update(block)
    return digest.digest()


def store(path: Path, content: bytes) -> None:
    """Write an entry whole or not at all. A full or read-only cache costs only time."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(content)
            draft.replace(path)
