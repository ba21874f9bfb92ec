"""`prepare` against plain pandas, and its torch dataset against stock LeRobot, in CPU time.

python -m benchmarks.prepare_speed index      # in the base environment
python -m benchmarks.prepare_speed loading    # beside lerobot
"""

import os
import sys
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from benchmarks.audit_speed import DATA, best_cpu_s
from steadyhand.offline.preparation.one_dataset import index_dataset
from steadyhand.offline.preparation.prepare import prepare
from steadyhand.offline.preparation.settings import Switches
from steadyhand.offline.readers import open_recording
from steadyhand.offline.readers.video_decode import decode
from steadyhand.offline.workers import Workers
from tests.offline import training_sets as sets
from tests.offline.lerobot_writer import TASK

FPS, ROWS, EPISODE_ROWS = 15, 1_000_000, 250  # DROID's rate, and about its length


def with_pandas(root):
    """From the same files to the same steps and index. It reads only the columns it needs."""
    tasks = pq.read_table(root / "meta/tasks.parquet")["task"].to_pylist()
    table = pd.read_parquet(root / "data", columns=["episode_index", "task_index", "action"])
    frames = {
        episode: pd.DataFrame(np.stack(rows["action"]), columns=sets.POSE, dtype=float)
        for episode, rows in table.groupby("episode_index")
        if tasks[rows["task_index"].iloc[0]].strip()
    }
    return sets.plain_delta_eef(frames, FPS)


def index(scratch):
    numbers = range(ROWS // EPISODE_ROWS)
    root = sets.write(
        scratch / "rows",
        [sets.poses(seed, EPISODE_ROWS, FPS) for seed in numbers],
        sets.POSE,
        fps=FPS,
        tasks=[TASK if number % 20 else "" for number in numbers],
    )
    runs = count()

    def indexing():
        with Workers() as workers:
            index_dataset(open_recording(root), Switches(), 50, workers)

    def whole(cache):
        os.environ["STEADYHAND_CACHE"] = str(scratch / f"cache{cache}")
        return prepare(root, scratch / "out", "delta-eef", overwrite=True)

    jobs = lambda: with_pandas(root), indexing, lambda: whole(next(runs)), lambda: whole(0)
    plain_s, *times = best_cpu_s(*jobs)
    steps, chunks = with_pandas(root)
    prepared = whole(0)
    [part] = prepared.datasets
    assert np.array_equal(part.array("action"), steps[sets.POSE])
    assert np.array_equal(part.array("masks")["valid"], steps["valid"])
    assert np.array_equal(prepared.chunks().to_pandas()[["episode", "start"]], chunks)
    print(f"{ROWS:,} rows, {len(chunks):,} identical chunks. pandas: {plain_s:.2f} s")
    for name, seconds in zip(("indexing", "all of prepare", "cached"), times, strict=True):
        print(f"  {name}: {seconds:.2f} s, {plain_s / seconds:.1f} times faster")


def loading(scratch):
    """Stock LeRobot serves the same chunks of 50, with its pictures neither cropped nor changed."""
    import torch
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    from steadyhand.offline.preparation.dataset import ChunkDataset

    torch.set_num_threads(1)
    os.environ["STEADYHAND_CACHE"] = str(scratch / "cache")
    video = decode(next((DATA / "g1_v30").glob("videos/**/*.mp4")))
    real = [next(video).to_ndarray(format="rgb24") for _ in range(120)]
    cases = {"no camera": 0, "one 640x480 camera": 1, "two 640x480 cameras": 2}
    for name, cameras in cases.items():
        root = sets.write(
            scratch / str(cameras),
            [sets.joints(0)],
            sets.ALOHA,
            cameras=["observation.images.top", "observation.images.wrist"][:cameras],
            frames=lambda *_: real,
            codec="libsvtav1",
        )
        out = prepare(root, scratch / f"out{cameras}").folder
        stock = LeRobotDataset("x", root, delta_timestamps={"action": [i / 30 for i in range(50)]})
        datasets = stock, ChunkDataset(out), ChunkDataset(out, augment=True)
        batches = np.random.default_rng(0).permutation(120)[:48].reshape(-1, 16).tolist()
        loaders = [torch.utils.data.DataLoader(each, batch_sampler=batches) for each in datasets]
        base, plain, augmented = best_cpu_s(*(lambda each=each: list(each) for each in loaders))
        print(
            f"{name}: stock {base / 48 * 1e3:.2f} ms a sample; ours {plain / base:.2f} of that, "
            f"and {augmented / base:.2f} with augmentation"
        )


if __name__ == "__main__":
    for job in sys.argv[1:] or ["index"]:
        with tempfile.TemporaryDirectory() as folder:
            {"index": index, "loading": loading}[job](Path(folder))
