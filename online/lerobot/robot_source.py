"""A LeRobot robot's joints and cameras, read while no LeRobot command is running."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from steadyhand.errors import SteadyhandError
from steadyhand.online.clocks import Clocks
from steadyhand.online.lerobot.layout import Layout, Values
from steadyhand.online.lerobot.passive import open_passively
from steadyhand.online.lerobot.robot_config import build_robot
from steadyhand.online.source import Input, Unusable
from steadyhand.records import Frame, JointBlock, Loss

MAX_WAITING = 256  # records; beyond this, a reader that has stalled loses the newest


class RobotSource:
    """Reads at the recording's rate. It sends no action, and leaves torque as it found it."""

    drained, lossless, ended = True, False, False

    def __init__(self, settings: dict[str, Any], clocks: Clocks) -> None:
        self._clocks = clocks
        self._waiting: deque[Input] = deque()
        self._stop = threading.Event()
        with ExitStack() as stack:
            try:
                robot, fps, connect = build_robot(settings)
                layout, observe = open_passively(robot, stack, connect)
            except SteadyhandError:
                raise
            except Exception as error:  # LeRobot and its plugins raise all kinds
                cause = " ".join(f"{error} {error.__cause__ or ''}".split())
                raise SteadyhandError(
                    f"Cannot open the robot: {cause or repr(error)}. If a LeRobot command has it "
                    "open, run that under `steadyhand watch` instead"
                ) from error
            self.addresses = [f"lerobot:{robot.name}"]
            thread = threading.Thread(target=self._poll, args=(layout, observe, fps), daemon=True)
            thread.start()
            stack.callback(thread.join, 5.0)
            self._opened = stack.pop_all()

    def read(self) -> list[Input]:
        inputs = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if inputs:
            clock = self._clocks.observe(self, time.perf_counter_ns(), time.monotonic_ns())
            for each in inputs:
                if isinstance(each, JointBlock):
                    each.t_ns += self._clocks.shift(clock, joints=True)
                elif isinstance(each, Frame):
                    each.t_ns += self._clocks.shift(clock)
        return inputs

    def close(self) -> None:
        self._stop.set()
        self._opened.close()

    def _poll(self, layout: Layout, observe: Callable[[], Values], fps: float) -> None:
        lost = Counter[str]()
        due = time.monotonic()
        while not self._stop.wait(max(due - time.monotonic(), 0)):
            due = max(due + 1 / fps, time.monotonic())
            try:
                t_ns = time.perf_counter_ns()
                records = list(layout.records(layout.frame(observe()), t_ns, fps))
            except Exception as error:
                if not self._waiting:
                    self._waiting.append(Unusable(self.addresses[0], str(error)))
                continue
            if len(self._waiting) > MAX_WAITING:
                lost.update(record.stream for record in records)
                continue
            now_ns = time.monotonic_ns()
            self._waiting += [Loss(stream, lost.pop(stream), now_ns) for stream in list(lost)]
            for record in records:
                record.arrival_ns = now_ns
                if isinstance(record, Frame):
                    record.image = record.image.copy()  # a camera may reuse its buffer
                self._waiting.append(record)
