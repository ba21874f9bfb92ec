"""What `Publisher` costs a control loop, beside a bare ZeroMQ send of the same bytes.

Calls are paced as in a real loop, so caches are cold. Targets: 50 µs a row and 0.3 ms a frame.
"""

import multiprocessing
import tempfile
import time
from functools import partial

import cv2
import numpy as np
import zmq

from steadyhand.online import Publisher
from steadyhand.online.demo.robot import NAMES, SimulatedRobot


def swallow(pipe):
    """Take everything, every 10 ms as the monitor does."""
    socket = zmq.Context().socket(zmq.ROUTER)
    socket.bind("tcp://127.0.0.1:*")
    pipe.send(socket.last_endpoint.decode())
    while not pipe.poll(0.01):
        while socket.poll(0):
            socket.recv_multipart(copy=False)


def cost_us(call, rate_hz, seconds=2.0):
    """The median and the 99th percentile of the calling thread's CPU, and the median wall time."""
    cpu, wall = [], []
    for _ in range(round(rate_hz * seconds)):
        time.sleep(1 / rate_hz)
        cpu_ns, wall_ns = time.thread_time_ns(), time.perf_counter_ns()
        call()
        wall.append(time.perf_counter_ns() - wall_ns)
        cpu.append(time.thread_time_ns() - cpu_ns)
    return np.array([*np.percentile(cpu, [50, 99]), np.median(wall)]) / 1e3


def main():
    take = SimulatedRobot(size=(480, 640)).take()
    row, rgb = take.joints.position[0], next(take.frames("overhead")).image
    by_name = dict(zip(NAMES, row.tolist(), strict=True))
    jpeg = cv2.imencode(".jpg", rgb)[1].tobytes()

    ours, theirs = multiprocessing.Pipe()
    receiver = multiprocessing.Process(target=swallow, args=(theirs,), daemon=True)
    receiver.start()
    address = ours.recv()
    bare = zmq.Context().socket(zmq.DEALER)
    bare.connect(address)
    print(f"{'µs a call':42} CPU median  CPU p99  wall median  x bare send")
    with tempfile.TemporaryDirectory() as folder:
        for title, to in (("monitor listening", address), ("no monitor", f"ipc://{folder}/none")):
            with Publisher(to, joint_names=NAMES) as publisher:
                publisher.wait_for_monitor(0.5)
                for name, rate_hz, payload, call in (
                    ("14 joints, arrays", 1000, row, partial(publisher.joints, row, row)),
                    ("14 joints, dicts", 1000, row, partial(publisher.joints, by_name, by_name)),
                    ("640x480 RGB", 60, rgb, partial(publisher.frame, "raw", rgb)),
                    ("640x480 JPEG", 60, jpeg, partial(publisher.frame, "jpeg", jpeg)),
                ):
                    median, tail, wall = cost_us(call, rate_hz)
                    floor = cost_us(partial(bare.send, payload), rate_hz)[0]
                    label = f"{name}, {title}"
                    print(
                        f"{label:42} {median:10.1f} {tail:8.0f} {wall:12.1f} {median / floor:12.1f}"
                    )
                assert not publisher.refused
    ours.send("stop")
    receiver.join()


if __name__ == "__main__":
    main()
