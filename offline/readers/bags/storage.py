"""What the three kinds of bag file have in common.

The libraries' readers need a bag's index, which a crash leaves unwritten, and cannot return to one
message. So the records are walked here, stepping over every payload that is not wanted.
"""

import bz2
import io
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple, cast

import lz4.frame
import zstandard

WHOLE = 1 << 28  # no message is read beyond this size
UNREADABLE = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    RuntimeError,
    struct.error,
    zstandard.ZstdError,
)


class Place(NamedTuple):
    """Where a message lies."""

    chunk: int  # the number of its compressed chunk, or -1
    offset: int  # in that chunk once decompressed, or in the file; in SQLite, its row id
    size: int


class Tap(NamedTuple):
    """What to do with one topic's messages."""

    size: int  # how many of their first bytes to read
    take: Callable[[int, bytes, int, int, int], None]  # given arrival time, bytes and Place


Subscribe = Callable[[str, str], Tap | None]  # given a topic and its type


class BagFile(ABC):
    """One file of a bag. `scan` raises ValueError if the file is of another kind altogether."""

    ros1 = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.faults: list[tuple[str, int]] = []  # what is wrong, after which arrival time
        self.metadata: dict[str, dict[str, str]] = {}  # by topic
        self.first_ns = self.last_ns = 0  # the first and last arrival met

    @abstractmethod
    def scan(self, subscribe: Subscribe) -> None:
        """Pass each message to its topic's tap, as far as the file can be read."""

    @abstractmethod
    def fetch(self, places: Iterable[Place]) -> Iterator[bytes]:
        """The messages at these places, which are in the file's order. Safe on any thread."""


class ChunkedFile(BagFile):
    """MCAP and ROS 1: a run of records, some of which are chunks of further records."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._chunks: list[tuple[int, int, str, int]] = []  # offset, size, compression, full size

    @abstractmethod
    def _walk(self, stream: IO[bytes], at: int, end: int, chunk: int) -> None:
        """Scan the records of `stream` from `at` to `end`."""

    def _enter(self, file: IO[bytes], size: int, compression: str, unpacked: int) -> None:
        """Scan the chunk that starts where `file` stands. Damage to it spares the later ones."""
        at, left = file.tell(), self.path.stat().st_size - file.tell()
        try:
            if compression in ("", "none"):
                self._walk(file, at, at + min(size, left), -1)
            else:
                self._chunks.append((at, min(size, left), compression, min(unpacked, WHOLE)))
                self._walk(self._unpack(file, -1), 0, unpacked, len(self._chunks) - 1)
        except UNREADABLE:
            if size <= left:
                self.faults.append((f"has a damaged chunk at byte {at:,}", self.last_ns))

    def _unpack(self, file: IO[bytes], chunk: int) -> IO[bytes]:
        at, size, compression, unpacked = self._chunks[chunk]
        file.seek(at)
        packed = file.read(size)
        if compression == "zstd":  # lazily: a raw image often ends its chunk, so a scan skips it
            return zstandard.ZstdDecompressor().stream_reader(packed)
        decompressor = {"lz4": lz4.frame.LZ4FrameDecompressor, "bz2": bz2.BZ2Decompressor}
        return io.BytesIO(decompressor[compression]().decompress(packed, unpacked))

    def fetch(self, places: Iterable[Place]) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            current, stream = -1, cast(IO[bytes], file)
            for chunk, offset, size in places:
                if chunk != current:
                    current, stream = chunk, file if chunk < 0 else self._unpack(file, chunk)
                stream.seek(offset)
                yield stream.read(min(size, WHOLE))


def read_exactly(stream: IO[bytes], size: int) -> bytes:
    if not 0 <= size <= WHOLE or len(data := stream.read(size)) < size:
        raise EOFError
    return data
