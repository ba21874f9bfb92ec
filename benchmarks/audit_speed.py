"""The audit's CPU time against that of only reading the same files.

    python -m benchmarks.audit_speed [video] [rows]

Each pair is timed in turn in one process, after a warm-up, and the best of several is kept.
"""

import json
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count, cycle
from pathlib import Path

import av
import pyarrow.parquet as pq

from steadyhand.offline.audit import audit
from steadyhand.offline.readers import open_recording

DATA = Path(os.environ.get("STEADYHAND_DATA", "../shared/data")) / "lerobot"
ROWS = 1_000_000
REPEATS = 3


def best_cpu_s(*jobs):
    best = [float("inf")] * len(jobs)
    for repeat in range(REPEATS + 1):
        for place, job in enumerate(jobs):
            start = time.process_time()
            job()
            if repeat:
                best[place] = min(best[place], time.process_time() - start)
    return best


def video(scratch):
    caches = count()
    for name in ("g1_v30", "dobot_v21"):
        root = DATA / name

        def decode(root=root):
            for path in root.glob("videos/**/*.mp4"):
                with av.open(str(path)) as container:
                    for _ in container.decode(video=0):
                        pass

        def again(root=root):
            audit(root, scratch / "out", overwrite=True)

        def first(again=again):
            os.environ["STEADYHAND_CACHE"] = str(scratch / f"cache-{next(caches)}")
            again()

        bare_s, first_s, again_s = best_cpu_s(decode, first, again)
        print(
            f"{name}: PyAV {bare_s:.2f} s, audit {first_s:.2f} s ({first_s / bare_s:.2f}x, "
            f"target 1.25x), second audit {again_s:.2f} s ({again_s / bare_s:.2f}x)"
        )


def write_rows(root, version):
    """The real G1 episodes over and over, each copy moved a little so that none is a duplicate."""
    from tests.offline.lerobot_writer import write_dataset

    source = open_recording(DATA / "g1_v21_no_videos")
    blocks = [source.joints(episode)[0] for episode in source.episodes]
    takes, rows = [], 0
    for block in cycle(blocks):
        nudge = 1e-5 * (len(takes) // len(blocks))
        takes.append({"observation.state": block.position + nudge, "action": block.command + nudge})
        if (rows := rows + len(block.t_ns)) >= ROWS:
            break
    names = dict.fromkeys(takes[0], blocks[0].names)
    write_dataset(root, takes, version, names=names, per_file=1000)


def peak_megabytes(root, out):
    audit(root, out, overwrite=True)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def rows(scratch):
    roots = {version: scratch / version for version in ("v3.0", "v2.1")}
    peaks = {}
    for version, root in roots.items():  # first, since a child inherits its parent's peak
        apart(write_rows, root, version)
        peaks[version] = apart(peak_megabytes, root, scratch / "out")
    for version, root in roots.items():
        files = sorted(root.glob("data/*/*.parquet"))
        read_s, lean_s, audit_s = best_cpu_s(
            lambda files=files: sum(len(pq.read_table(file)) for file in files),
            lambda files=files: sum(len(pq.ParquetFile(file).read()) for file in files),
            lambda root=root: audit(root, scratch / "out", overwrite=True),
        )
        counts = json.loads((scratch / "out/summary.json").read_text())["counts"]
        print(
            f"{version}, {ROWS:,} rows of 26 joints, {sum(counts['kind'].values())} findings: "
            f"read_table {read_s:.2f} s, audit {audit_s:.2f} s ({audit_s / read_s:.2f}x, "
            f"target 2.5x), peak {peaks[version]:.0f} MB (target 600); "
            f"ParquetFile.read {lean_s:.2f} s ({audit_s / lean_s:.2f}x)"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in (rows, video):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(folder))
