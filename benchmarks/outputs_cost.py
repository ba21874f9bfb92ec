"""What metrics and the flight recorder add to the monitor's CPU time, as a ratio in one run.

    python -m benchmarks.outputs_cost [SECONDS]

The load is 14 joints at 1 kHz with commands, and one raw and one JPEG 640x480 camera at 30 fps,
fed in real time from memory, so that transport does not dilute the ratio.
"""

import sys
import tempfile
import time
from collections import deque
from dataclasses import replace
from pathlib import Path

import cv2

from steadyhand.online.demo.robot import SimulatedRobot, time_of
from steadyhand.online.monitor import monitor
from steadyhand.online.outputs import Outputs
from steadyhand.online.warm_up import warm_up
from steadyhand.records import Frame


class Paced:
    addresses, drained, lossless = ("memory",), True, False

    def __init__(self, records):
        self._records, self._began_ns = deque(records), time.monotonic_ns()

    @property
    def ended(self):
        return not self._records

    def read(self):
        now_ns, due = time.monotonic_ns(), []
        while self._records and time_of(self._records[0]) <= now_ns - self._began_ns:
            due.append(replace(self._records.popleft(), arrival_ns=now_ns))
        return due

    def close(self):
        pass


def load(seconds):
    robot = SimulatedRobot(rate_hz=1000, fps=30, cameras=["overhead"], size=(480, 640))
    take = robot.take(seconds=seconds)
    rows = range(0, len(take.joints.t_ns), 10)
    records = [take.joints.rows(slice(row, row + 10)) for row in rows]
    for frame in take.frames("overhead"):
        records += [
            frame,
            Frame("packed", frame.t_ns, cv2.imencode(".jpg", frame.image)[1], "jpeg"),
        ]
    return sorted(records, key=time_of)


def main(seconds):
    warm_up()
    records, bare_s = load(seconds), None
    with tempfile.TemporaryDirectory() as folder:
        for name, outputs in {
            "no output": Outputs(),
            "--metrics": Outputs(metrics="0"),
            "--record, nothing wrong": Outputs(record=Path(folder)),
            "--record-mode all": Outputs(record=Path(folder), record_mode="all"),
        }.items():
            sinks, began = outputs.sinks(), (time.process_time(), time.thread_time())
            monitor([lambda: Paced(records)], until_end=True, sinks=sinks)
            cpu_s, loop_s = time.process_time() - began[0], time.thread_time() - began[1]
            bare_s = bare_s or cpu_s
            print(
                f"{name:<24} {cpu_s / seconds:6.1%} of a core, {cpu_s / bare_s:.2f} times; "
                f"the monitor's own thread {loop_s / bare_s:.2f} times"
            )
        written = sum(file.stat().st_size for file in Path(folder).rglob("*.mcap"))
        print(f"{written / seconds / 1e6:.1f} MB a second on disk")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 8.0)
