"""Where the real recordings are, ways to make more, and the bare reading of one."""

import os
import runpy
from itertools import cycle, islice
from pathlib import Path

import av
import pyarrow.parquet as pq

from steadyhand.offline.readers import open_recording

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("STEADYHAND_DATA", ROOT.parent / "shared/data"))
# By its path, since one of LeRobot's dependencies installs a package named `tests`.
WRITER = runpy.run_path(str(ROOT / "tests/offline/lerobot_writer.py"))
write_dataset = WRITER["write_dataset"]


def repeated(name, root, episodes, version="v3.0", paths=None):
    """A real dataset's rows over and over, each copy moved a little so that none is a duplicate.

    `paths` turns the real episodes' blocks into the end effector's positions, for a pose column.
    """
    source = open_recording(DATA / "lerobot" / name)
    blocks = [source.joints(episode)[0] for episode in source.episodes]
    takes = []
    for number, block in enumerate(islice(cycle(blocks), episodes)):
        nudge = 1e-5 * (number // len(blocks))
        takes.append({"observation.state": block.position + nudge, "action": block.command + nudge})
    names = dict.fromkeys(takes[0], blocks[0].names)
    if paths:
        for take, path in zip(takes, cycle(paths(blocks))):
            take["observation.ee_pose"] = path.astype("float32")
        names["observation.ee_pose"] = ("x", "y", "z")
    return write_dataset(root, takes, version, round(blocks[0].rate_hz), names=names)


def read_rows(root):
    for path in root.glob("data/*/*.parquet"):
        pq.ParquetFile(path).read()


def decode_video(root):
    for path in root.glob("videos/**/*.mp4"):
        with av.open(str(path)) as container:
            container.streams.video[0].thread_count = 1
            for _ in container.decode(video=0):
                pass
