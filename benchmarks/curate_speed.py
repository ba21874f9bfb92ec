"""The CPU time of curating ten minutes of audited LeRobot video, against two baselines.

    python -m benchmarks.curate_speed [--folder DIR] [--no-baselines]

Every command is a process of its own, so start-up, imports and verification all count. Run it with
the Python that has lerobot: it then also times `lerobot-edit-dataset`, and stock loading.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from steadyhand.offline.curation.manifest import read_manifest
from steadyhand.offline.readers import open_recording
from steadyhand.offline.writing.dataset import write_dataset
from steadyhand.offline.writing.rows import Cut
from steadyhand.offline.writing.sources import source_of

DATA = Path(os.environ.get("STEADYHAND_DATA", "../shared/data")) / "lerobot"
SECONDS = 600
DECODE = """
import pathlib, sys, av
for path in pathlib.Path(sys.argv[1]).glob("videos/**/*.mp4"):
    with av.open(str(path)) as container:
        container.streams.video[0].thread_count = 1
        for _ in container.decode(video=0):
            pass
"""


def build(root):
    """The G1's episodes over and over. Most begin with lost readings, so must be cut."""
    source, rng = source_of(open_recording(DATA / "g1_v30")), np.random.default_rng(0)
    cuts = []
    while sum(len(cut.rows) for cut in cuts) < SECONDS * source.fps:
        rows = source.rows(len(cuts) % len(source.episodes))
        shift = rng.normal(0, 1e-3)  # or they would be duplicates
        columns = {key: rows.matrix(key) + shift for key in ("observation.state", "action")}
        columns["observation.state"][: rng.integers(0, 8)] = np.nan
        if len(cuts) % 5 == 0:
            columns["observation.state"][170:177] = np.nan
        cuts.append(Cut(rows.episode.number, range(len(rows)), columns))
    write_dataset(source, cuts, root)


def cpu_s(*command):
    before = os.times()
    done = subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True)
    if done.returncode > ("audit" in command):
        sys.exit(done.stdout + done.stderr)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def main(folder, baselines):
    root, out = folder / "dataset", folder / "curated"
    os.environ |= {"STEADYHAND_CACHE": str(folder / "cache"), "HF_HOME": str(folder / "hf")}
    os.environ |= {"HF_HUB_OFFLINE": "1"}
    if not root.exists():
        build(root)
    cpu_s("-m", "steadyhand", "audit", root)
    curate = ["-m", "steadyhand", "curate", root, "--out", out, "--overwrite"]
    times_s = {"curate": min(cpu_s(*curate) for _ in range(2))}
    if find_spec("lerobot"):
        times_s["curate --no-stock"] = min(cpu_s(*curate, "--no-stock") for _ in range(2))
    kept = len(open_recording(out).episodes)
    print(f"{len(read_manifest(out).episodes)} episodes became {kept}")

    floors_s = {"decoding once": cpu_s("-c", DECODE, root)} if baselines else {}
    if baselines and find_spec("lerobot"):
        shutil.rmtree(edited := folder / "edited", ignore_errors=True)
        floors_s["lerobot-edit-dataset"] = cpu_s(
            *("-m", "lerobot.scripts.lerobot_edit_dataset", "--push_to_hub=false"),
            *("--repo_id=local/in", f"--root={root}", "--new_repo_id=local/out"),
            *(f"--new_root={edited}", "--operation.type=delete_episodes"),
            "--operation.episode_indices=[1]",
        )
    for name, seconds in times_s.items():
        ratios = [f"{seconds / s:.3f} of {base} ({s:.1f} s)" for base, s in floors_s.items()]
        print(f"{name}: {seconds:.2f} s", *ratios, sep="; ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the dataset and its audit here")
    parser.add_argument("--no-baselines", action="store_true", help="time only curation")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.folder or Path(scratch), not arguments.no_baselines)
