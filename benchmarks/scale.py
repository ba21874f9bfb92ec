"""What large datasets cost: the driver's share, and a frame's.

    python -m benchmarks.scale episodes [COUNT]
    python -m benchmarks.scale frames

`episodes` audits COUNT tiny episodes whose one camera is already in the cache, so all that is timed
is work that a frame's decoding does not hide. `frames` needs STEADYHAND_DATA.
"""

import json
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.recordings import DATA
from benchmarks.timing import apart, empty_cache, peak_mb
from steadyhand.offline.audit import audit
from tests.offline.lerobot_writer import CAMERA, EPISODES, numbered_frames, reach, write_dataset

PER_FILE, ROWS = 500, 30


def write_many(root, count):
    """One file of episodes, which is audited to fill the cache, and then repeated."""
    frames = [*numbered_frames(0, 1)] * ROWS
    takes = [reach(seed, ROWS) for seed in range(PER_FILE)]
    write_dataset(root, takes, cameras=[CAMERA], frames=lambda *_: frames, per_file=PER_FILE)
    audit(root)
    [data], [video] = root.glob("data/*/*"), root.glob("videos/*/*/*")
    rows, listed = pq.read_table(data), pq.read_table(root / EPISODES)

    def moved(table, steps):
        for name, step in steps.items():
            column = pa.array(table[name].to_numpy() + step)
            table = table.set_column(table.column_names.index(name), name, column)
        return table

    listings = [listed]
    for file in range(1, count // PER_FILE):
        episode, row = {"episode_index": file * PER_FILE}, file * PER_FILE * ROWS
        place = data.with_stem(f"file-{file:03d}")
        pq.write_table(moved(rows, episode | {"index": row}), place)
        os.link(video, video.with_stem(place.stem))
        files = dict.fromkeys(("data/file_index", f"videos/{CAMERA}/file_index"), file)
        bounds = dict.fromkeys(("dataset_from_index", "dataset_to_index"), row)
        listings.append(moved(listed, episode | files | bounds))
    pq.write_table(pa.concat_tables(listings), root / EPISODES)
    info = json.loads((root / "meta/info.json").read_text())
    info |= {"total_episodes": count, "total_frames": count * ROWS}
    (root / "meta/info.json").write_text(json.dumps(info))


def timed_audit(root, out, video):
    seconds, last = Counter(), ["Opening", time.process_time()]

    def note(stage, *_):
        now_s = time.process_time()
        seconds[last[0]] += now_s - last[1]
        last[:] = stage, now_s

    audit(root, out, video=video, overwrite=True, progress=note)
    note("Done")
    print(
        f"video {video}: {seconds.total():.1f} s, "
        f"peak {peak_mb():.0f} MB, "
        f"report {(out / 'report.html').stat().st_size / 1e6:.1f} MB"
    )
    print(*(f"  {stage}: {spent:.1f} s" for stage, spent in seconds.items()), sep="\n")


def episodes(scratch, count=100_000):
    apart(write_many, scratch / "set", int(count))
    for video in (False, True):
        apart(timed_audit, scratch / "set", scratch / "out", video)


def frames(scratch):
    """CPU for each frame or row of real recordings, with nothing cached."""
    from steadyhand.offline.curation.curate import curate

    def cold(path):
        empty_cache(scratch)
        return audit(path, scratch / "out", overwrite=True)

    for name in ("g1_v30", "dobot_v21"):
        result = cold(root := DATA / "lerobot" / name)
        table = result.frames_table()
        start_s = time.process_time()
        cold(root)
        audit_s, start_s = time.process_time() - start_s, time.process_time()
        curate(result, scratch / name, stock=False)
        curate_s, size = (
            time.process_time() - start_s,
            sum(map(os.path.getsize, root.rglob("*.mp4"))),
        )
        print(
            f"{name}, {len(table)} frames of {table['width'][0]}x{table['height'][0]}: "
            f"{size / len(table) / 1e3:.1f} kB, audit {1e3 * audit_s / len(table):.2f} ms, "
            f"curate after it {1e3 * curate_s / len(table):.2f} ms a frame"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        empty_cache(folder)
        {"episodes": episodes, "frames": frames}[sys.argv[1]](Path(folder), *sys.argv[2:])
