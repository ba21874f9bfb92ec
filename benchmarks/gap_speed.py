"""The CPU time of `gap` on a recording and itself, against one audit. The cache starts empty.

python -m benchmarks.gap_speed
"""

import tempfile
from itertools import count
from pathlib import Path

from benchmarks.recordings import DATA
from benchmarks.timing import best_cpu_s, empty_cache
from steadyhand.harness.gap import gap
from steadyhand.offline.audit import audit


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(number)) for number in count())

        def fresh():
            empty_cache(scratch)
            return next(folders)

        for name in ("so101_v30_no_videos", "dobot_v21"):
            root = DATA / "lerobot" / name
            ours, floor = best_cpu_s(
                lambda root=root: gap(root, root, fresh(), backbone="pixels"),
                lambda root=root: audit(root, fresh()),
            )
            print(f"{name}: gap {ours:.2f} s, one audit {floor:.2f} s, ratio {ours / floor:.1f}")


if __name__ == "__main__":
    main()
