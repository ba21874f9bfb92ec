"""Keeps measurements of video in the user's cache folder, keyed by the video's content."""

import hashlib
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from steadyhand.offline.readers.links import state_of
from steadyhand.offline.recording import Episode, Footage, Recording, Spread

# A larger or a remote file is known by its identity, so that a second audit need not read it.
HASHED_WHOLE_BYTES = 256 << 20
_BLOCK_BYTES = 1 << 20
_REMEMBERED = 1 << 16
_digests: dict[str, bytes | None] = {}  # by identity, so that the report need not hash again


def cache_folder() -> Path:
    """$STEADYHAND_CACHE, or the platform's usual place. It is safe to delete."""
    return Path(os.environ.get("STEADYHAND_CACHE") or platformdirs.user_cache_dir("steadyhand"))


def cache_entry(
    recording: Recording, episode: Episode, camera: str, shelf: str, suffix: str
) -> Path | None:
    """Where to keep something made from one camera's frames, or None if it may not be kept."""
    return Shelf(recording, shelf).entry(recording.footage(episode, camera), suffix)


class Shelf:
    """One kind of thing that is made from a recording's footage."""

    def __init__(self, recording: Recording, name: str) -> None:
        self._recording, self._folder = recording, cache_folder() / name
        root = recording.path.resolve()
        self._inside = isinstance(root, Path) and self._folder.resolve().is_relative_to(root)
        self._marks: dict[Path, bytes | None] = {}

    def hash_ahead(self, footages: Iterable[Footage | None], spread: Spread) -> None:
        """Have workers hash the files, which would otherwise all be read here."""
        due: dict[Path, str] = {}
        for footage in () if self._inside else filter(None, footages):
            for path in footage.files:
                if path not in due and not footage.raw and _is_hashed(path):
                    due[path] = _identity(path)
        due = {path: identity for path, identity in due.items() if identity not in _digests}
        digests = spread(_hash, self._recording, list(due), "Reading video")
        self._marks.update(zip(due, digests, strict=True))
        if len(_digests) > _REMEMBERED:
            _digests.clear()
        _digests.update((identity, self._marks[path]) for path, identity in due.items())

    def entry(self, footage: Footage | None, suffix: str) -> Path | None:
        """A name that changes with the frames. Copying keeps it, but for large or raw files."""
        if footage is None or self._inside:
            return None
        digest = hashlib.sha256(footage.part.encode())
        for path in footage.files:
            try:
                mark = os.fsencode(_identity(path)) if footage.raw else self._mark(path)
            except OSError:
                mark = None
            if mark is None:
                return None  # the reader reports the file
            digest.update(mark)
        return self._folder / f"{digest.hexdigest()[:32]}{suffix}"

    def _mark(self, path: Path) -> bytes | None:
        if path not in self._marks:
            identity = _identity(path)
            if _is_hashed(path) and not _digests.get(identity):
                _digests[identity] = _hash(self._recording, path)
            self._marks[path] = _digests.get(identity, os.fsencode(identity))
        return self._marks[path]


def _is_hashed(path: Path) -> bool:
    return isinstance(path, Path) and path.is_file() and path.stat().st_size <= HASHED_WHOLE_BYTES


def _identity(path: Path) -> str:
    return f"{path.resolve()} {state_of(path)}"


def _hash(_: Recording, path: Path) -> bytes | None:
    digest = hashlib.sha256()
    with suppress(OSError), path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
        return digest.digest()
    return None


def store(path: Path, content: bytes) -> None:
    """Write an entry whole or not at all. A full or read-only cache costs only time."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(content)
            draft.replace(path)
