"""How soon the evaluation screen answers a key: `python -m benchmarks.key_latency`.

It runs `eval run --demo` in an 80x24 terminal, and times each key from its write to the terminal
until the screen's answer can be read back. That includes the log's fsync, with the monitor and a
runner at work. For scale, the same run times a bare echo through a terminal.
"""

import argparse
import os
import subprocess
import tempfile
import time
import tty
from collections import defaultdict
from pathlib import Path

import numpy as np

from tests.harness.running.terminal import Terminal

TARGET_MS = 50


def echo_ms() -> float:
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    with subprocess.Popen(["cat"], stdin=theirs, stdout=theirs) as cat:
        times_ms = []
        for _ in range(100):
            began_s = time.perf_counter()
            os.write(ours, b"x")
            os.read(ours, 1)
            times_ms.append(1000 * (time.perf_counter() - began_s))
        cat.kill()
    return float(np.median(times_ms))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollouts", type=int, default=12)
    rollouts = parser.parse_args().rollouts
    times_ms: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as out, Terminal("--demo", "--out", Path(out)) as terminal:

        def timed(name: str, key: str, *answers: str) -> str:
            began_s = time.perf_counter()
            terminal.press(key)
            answer = terminal.expect(*answers)
            times_ms[name].append(1000 * (time.perf_counter() - began_s))
            return answer

        terminal.expect("Warm-up")
        timed("go", "g", "Warming up")
        terminal.expect("Set the scene")
        for index in range(rollouts):
            timed("go", "g", "Starting")
            terminal.expect("Running")
            terminal.expect(" 1.")  # before the demo's camera may be found dead
            if index % 2:
                timed("abort", " ", "Stopping")
                timed("failure", "f", "At which stage")
                timed("stage", "2", "failure at grasp")
            else:
                timed("success", "s", "Saved: success")
            timed("undo", "u", "Undone")
            timed("success", "s", "Saved: success")
            rested_s = time.monotonic() + 2.0  # for the runner to be gone
            while time.monotonic() < rested_s:
                terminal.read(0.05)
            timed("note", "n", "Enter saves")
            timed("save a note", "x\r", "Note saved")
            if index % 2 and timed("go on", "\r", "Set the scene", "is over") == "is over":
                break
    print(f"{'key':12} {'presses':>8} {'median ms':>10} {'worst ms':>9}")
    for name, each in times_ms.items():
        print(f"{name:12} {len(each):8} {np.median(each):10.1f} {max(each):9.1f}")
    every = np.concatenate(list(times_ms.values()))
    print(
        f"All: median {np.median(every):.1f} ms, p95 {np.percentile(every, 95):.1f} ms, "
        f"{(every <= TARGET_MS).sum()} of {len(every)} within {TARGET_MS} ms. "
        f"A bare echo takes {echo_ms():.2f} ms"
    )


if __name__ == "__main__":
    main()
