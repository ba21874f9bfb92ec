"""The test's side of the graph: stock rclpy and typed messages, with none of our encoders."""

import array
import json
import signal
import subprocess
import sys
import time

import rclpy
from builtin_interfaces.msg import Time
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Header

STEADYHAND = [sys.executable, "-m", "steadyhand"]
BEST_EFFORT = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


def stamp(t_ns):
    return Time(sec=int(t_ns) // 10**9, nanosec=int(t_ns) % 10**9)


def joint_state(t_ns, names, position, effort=()):
    return JointState(
        header=Header(stamp=stamp(t_ns)),
        name=list(names),
        position=list(map(float, position)),
        effort=list(map(float, effort)),
    )


def image(t_ns, pixels, encoding="rgb8", padding=0):
    data = b"".join(row.tobytes() + b"\xff" * padding for row in pixels)
    return Image(
        header=Header(stamp=stamp(t_ns)),
        height=pixels.shape[0],
        width=pixels.shape[1],
        encoding=encoding,
        step=len(data) // len(pixels),
        data=array.array("B", data),
    )


def paced(count, rate_hz):
    """Row numbers and their scheduled times, so that a busy machine spoils no stamp."""
    began_ns = time.time_ns()
    for row in range(count):
        t_ns = began_ns + round(row * 1e9 / rate_hz)
        time.sleep(max(t_ns - time.time_ns(), 0) / 1e9)
        yield row, t_ns


class Monitor:
    def __init__(self, process, out):
        self.process, self.out = process, out
        self.listening = process.stdout.readline()
        assert self.listening.startswith("Listening at")

    def stop(self):
        time.sleep(0.7)  # for the last messages
        self.process.send_signal(signal.SIGTERM)
        return self.wait()

    def wait(self):
        self.lines = self.process.communicate(timeout=60)[0]
        assert self.process.returncode == 0
        self.summary = json.loads((self.out / "summary.json").read_text())
        self.messages = self.summary["messages"]
        self.findings = list(
            map(json.loads, (self.out / "findings.jsonl").read_text().splitlines())
        )
        self.kinds = {finding["kind"] for finding in self.findings}
        self.faults = {f["kind"] for f in self.findings if f["severity"] in ("defect", "quality")}
        return self


class Rig:
    def __init__(self, stack, folder):
        self.stack, self.folder, self.outs = stack, folder, 0
        context = rclpy.Context()
        context.init([])
        stack.callback(context.try_shutdown)
        self.node = rclpy.create_node("robot", context=context)
        stack.callback(self.node.destroy_node)
        self.executor = SingleThreadedExecutor(context=context)
        self.executor.add_node(self.node)
        stack.callback(self.executor.shutdown)

    def start(self, *command, **options):
        process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, text=True, **options
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def monitor(self, *arguments):
        self.outs += 1
        out = self.folder / f"out{self.outs}"
        return Monitor(self.start(*STEADYHAND, "monitor", *arguments, "--out", out), out)

    def publisher(self, type, topic, qos=1000, heard=True):
        """Made after the monitor has started, so every topic is a late one."""
        publisher = self.node.create_publisher(type, topic, qos)
        if heard:
            self.until(publisher.get_subscription_count)
        return publisher

    def listen(self, type, topic):
        heard = []
        self.node.create_subscription(type, topic, lambda message: heard.append(message), 1000)
        return heard

    def until(self, done, timeout_s=30):
        deadline_s = time.monotonic() + timeout_s
        while not done():
            assert time.monotonic() < deadline_s
            self.executor.spin_once(timeout_sec=0.02)

    def call(self, type, service, request=None):
        client = self.node.create_client(type, service)
        assert client.wait_for_service(30)
        answer = client.call_async(request or type.Request())
        self.until(answer.done)
        self.node.destroy_client(client)
        return answer.result()
