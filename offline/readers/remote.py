"""Recordings on S3-style storage, behind as much of `pathlib.Path` as reading them takes.

The objects are listed once, so that looking for files costs no request, and no name can lead to an
object outside the listing.
"""

import errno
import io
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, cast

from pyarrow import fs

from steadyhand.errors import SteadyhandError

BLOCK_BYTES = 512 << 10
_KEPT_BLOCKS = 128  # so that a video's index is fetched once for all its episodes
_SETTLED_S = 2.0


class Status(NamedTuple):
    """What the listing says of an object, under the names of `os.stat`."""

    st_size: int
    st_mtime_ns: int
    st_ino: int = 0
    st_ctime_ns: int = 0


class Store:
    """The objects of one recording. Keys start with the bucket."""

    def __init__(self, filesystem: fs.FileSystem, key: str) -> None:
        self.filesystem = filesystem
        self.files: dict[str, Status] = {}
        self.folders: dict[str, list[str]] = {}
        with _requesting(key):
            found = [filesystem.get_file_info(key)]
            if found[0].is_file:  # with what a bag keeps beside it
                beside = [f"{key}-wal", f"{key.rpartition('/')[0]}/metadata.yaml"]
                found += filesystem.get_file_info(beside)
            else:
                everything = fs.FileSelector(key, allow_not_found=True, recursive=True)
                found = filesystem.get_file_info(everything)
        for info in found:
            # A key is any text, and some servers would follow its dots out of the recording.
            if info.is_file and not {"", ".", ".."}.intersection(info.path.split("/")):
                self._add(info)

    def _add(self, info: fs.FileInfo) -> None:
        # Times are in whole seconds, so a new object may yet change unseen: never know it again.
        fresh = time.time() - info.mtime_ns / 1e9 < _SETTLED_S
        self.files[info.path] = Status(info.size, info.mtime_ns, uuid.uuid4().int if fresh else 0)
        key, known = info.path, False
        while not known and "/" in key:
            key, _, name = key.rpartition("/")
            known = key in self.folders
            self.folders.setdefault(key, []).append(name)


def locate(url: str) -> Path:
    """The object or the folder at s3://BUCKET/KEY. The usual AWS variables give the rest."""
    scheme, _, key = url.partition("://")
    if scheme != "s3":
        raise SteadyhandError(f"{url} cannot be read in place. Give s3://BUCKET/KEY, or a path.")
    key = key.removesuffix("/metadata.yaml").strip("/")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    with _requesting(key):
        region = region or ("us-east-1" if endpoint else fs.resolve_s3_region(key.split("/")[0]))
        filesystem = fs.S3FileSystem(endpoint_override=endpoint, region=region, request_timeout=60)
    path = RemotePath(Store(filesystem, key), key)
    if not path.exists():
        raise SteadyhandError(f"{url} does not exist. Check the bucket and the key.")
    return cast(Path, path)


@contextmanager
def _requesting(key: str) -> Iterator[None]:
    """Readers take an OSError for damage to the data, which a failed request is not."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise SteadyhandError(
            f"s3://{key} could not be fetched: {str(error).rstrip('.')}. Check the connection, "
            "AWS_ENDPOINT_URL and the credentials, and run the command again."
        ) from error


@dataclass(frozen=True, slots=True)
class RemotePath:
    """Stands in for a Path. It has no `__fspath__`, so opening it by name fails loudly."""

    store: Store
    key: str

    def __getattr__(self, name: str) -> Any:
        if name in ("name", "stem", "suffix", "suffixes", "parts", "match"):
            return getattr(PurePosixPath(self.key), name)
        raise AttributeError(name)

    def __str__(self) -> str:
        return f"s3://{self.key}"

    def __lt__(self, other: "RemotePath") -> bool:
        return self.key.split("/") < other.key.split("/")

    def __truediv__(self, relative: object) -> "RemotePath":
        return RemotePath(self.store, str(PurePosixPath(self.key, str(relative))))

    @property
    def parent(self) -> "RemotePath":
        return RemotePath(self.store, self.key.rpartition("/")[0])

    def with_name(self, name: str) -> "RemotePath":
        return self.parent / name

    def relative_to(self, other: "RemotePath") -> PurePosixPath:
        return PurePosixPath(self.key).relative_to(other.key)

    def resolve(self) -> "RemotePath":
        return self

    absolute = resolve

    def is_file(self) -> bool:
        return self.key in self.store.files

    def is_dir(self) -> bool:
        return self.key in self.store.folders

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def stat(self) -> Status:
        if not self.is_file():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))
        return self.store.files[self.key]

    def iterdir(self) -> Iterator["RemotePath"]:
        names = self.store.folders.get(self.key, ())
        return (RemotePath(self.store, f"{self.key}/{name}") for name in names)

    def glob(self, pattern: str) -> Iterator["RemotePath"]:
        first, _, rest = pattern.partition("/")
        for entry in self.iterdir():
            if fnmatchcase(entry.name, first):
                yield from entry.glob(rest) if rest else [entry]

    def open(self, mode: str = "rb") -> io.BufferedReader:
        assert mode == "rb"
        return io.BufferedReader(_Object(self, self.stat().st_size))

    def read_bytes(self) -> bytes:
        return _fetch(self, 0, self.stat().st_size)

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.read_bytes().decode(encoding)


class _Object(io.RawIOBase):
    """Fetches only the blocks that are read."""

    def __init__(self, path: RemotePath, size: int) -> None:
        self._path, self._size, self._at = path, size, 0
        self.name = path.name  # FFmpeg tells a bare stream by its ending

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        if (wanted := min(len(buffer), self._size - self._at)) <= 0:
            return 0
        block, start = divmod(self._at, BLOCK_BYTES)
        if not start and wanted >= 2 * BLOCK_BYTES:
            data = _fetch(self._path, self._at, wanted - wanted % BLOCK_BYTES)
        else:
            data = _block(self._path, block)[start : start + wanted]
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


@lru_cache(_KEPT_BLOCKS)
def _block(path: RemotePath, block: int) -> bytes:
    return _fetch(path, block * BLOCK_BYTES, BLOCK_BYTES)


@lru_cache(64)
def _handle(path: RemotePath) -> Any:
    """Opening costs a request. A handle holds no connection."""
    file = path.store.filesystem.open_input_file(path.key)
    if file.size() != path.stat().st_size:
        raise OSError("it has changed since it was listed")
    return file


def _fetch(path: RemotePath, offset: int, size: int) -> bytes:
    with _requesting(path.key):
        return cast(bytes, _handle(path).read_at(size, offset))
