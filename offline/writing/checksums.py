"""The checksums of each episode's first and last frames, which let `verify` tell a wrong frame."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from steadyhand.offline.readers.parquet import open_parquet

CHECKSUMS = "meta/end_frames.parquet"
_VERSION = {b"steadyhand.format_version": b"1"}

Ends = Mapping[str, Sequence[Sequence[int] | None]]  # by camera, then by episode


def write_checksums(root: Path, ends: Ends) -> None:
    columns = {camera: pa.array(own, pa.list_(pa.uint32())) for camera, own in ends.items()}
    pq.write_table(pa.table(columns, metadata=_VERSION), root / CHECKSUMS)


def read_checksums(root: Path) -> Ends:
    """Nothing, for a dataset that another tool, or a later format, wrote."""
    if not (root / CHECKSUMS).is_file():
        return {}
    with open_parquet(root / CHECKSUMS) as file:
        known = _VERSION.items() <= (file.schema_arrow.metadata or {}).items()
        return dict(file.read(use_threads=False).to_pydict()) if known else {}
