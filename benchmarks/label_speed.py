"""The CPU time of proposing labels, against that of a joints-only audit of the same recording.

    python -m benchmarks.label_speed

Calls are timed in turn after a warm-up, and commands as whole processes. The best run is kept.
"""

import os
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks.audit_speed import DATA, best_cpu_s
from steadyhand.offline.audit import audit
from steadyhand.offline.labels.propose import propose
from steadyhand.offline.readers import open_recording
from tests.offline.lerobot_writer import write_dataset

URDF = DATA.parent / "urdf/so_arm/so101_new_calib.urdf"
EPISODES = 500


def repeated(name, root):
    """Its episodes over and over, each copy moved a little so that none is a duplicate."""
    source = open_recording(DATA / name)
    blocks = [source.joints(episode)[0] for episode in source.episodes]
    takes = [
        {"observation.state": block.position + 1e-5 * n, "action": block.command + 1e-5 * n}
        for n, block in enumerate(islice(cycle(blocks), EPISODES))
    ]
    names = dict.fromkeys(takes[0], blocks[0].names)
    return write_dataset(root, takes, fps=round(blocks[0].rate_hz), names=names)


def command_cpu_s(*arguments):
    def once():
        before = os.times()
        subprocess.run(
            [sys.executable, "-m", "steadyhand", *map(str, arguments)],
            capture_output=True,
            check=False,
        )
        return sum(os.times()[2:4]) - sum(before[2:4])

    return min(once(), once())


def compare(root, out, urdf):
    where = (root, "--out", out, "--overwrite")
    calls_s = best_cpu_s(
        lambda: audit(root, out, video=False, overwrite=True),
        lambda: propose(root, out, overwrite=True),
        *[lambda: propose(root, out, urdf=urdf, overwrite=True)] * bool(urdf),
    )
    commands_s = [
        command_cpu_s("audit", *where, "--no-video"),
        command_cpu_s("label", "propose", *where),
        *([command_cpu_s("label", "propose", *where, "--urdf", urdf)] if urdf else []),
    ]
    for how, (audit_s, *own_s) in (("call", calls_s), ("command", commands_s)):
        named = zip(("propose", "with a URDF"), own_s, strict=False)
        figures = ", ".join(f"{name} {s:.3f} s ({s / audit_s:.2f}x)" for name, s in named)
        print(f"{root.name}, {how}: audit {audit_s:.3f} s, {figures}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for name, urdf in (("so101_v30_no_videos", URDF), ("g1_v21_no_videos", None)):
            compare(DATA / name, scratch / "out", urdf)
            compare(repeated(name, scratch / f"{name} x {EPISODES}"), scratch / "out", urdf)
