"""Opens a recording's parquet files, wherever they are stored."""

from pathlib import Path

import pyarrow.parquet as pq


def open_parquet(path: Path, footer: pq.FileMetaData | None = None) -> pq.ParquetFile:
    """Streamed, so that a large row group is never in memory twice."""
    source = path if isinstance(path, Path) else path.open("rb")
    return pq.ParquetFile(source, metadata=footer, buffer_size=1 << 20, pre_buffer=False)
