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

# A larger file is known by its identity on disk, so that a second audit need not read it.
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
    """A name that changes with the frames. Copying keeps it, but for large or raw files."""
    digest = hashlib.sha256(footage.part.encode())
    for path in footage.files:
        status = path.stat()
        # Archives and `cp -p` set the modification time at will, but not the inode or its ctime.
        stamps = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        identity = f"{path.resolve()} {stamps}"
        if footage.raw or status.st_size > HASHED_WHOLE_BYTES:
            digest.update(os.fsencode(identity))
        else:
            with _hashing:
                digest.update(_digest(path, identity))
    return digest.hexdigest()[:32]


@lru_cache(maxsize=1024)
def _digest(path: Path, _identity: str) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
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
