"""The commands that work on streams. A rig is 14 joints and a 640x480 JPEG camera, at 30 Hz."""

import fcntl
import multiprocessing
import os
import signal
import struct
import subprocess
import sys
import termios
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2

from benchmarks.recordings import read_rows
from benchmarks.timing import STEADYHAND, cpu_s, process_cpu_s
from steadyhand.offline.calibrate import calibrate
from steadyhand.offline.readers import open_recording
from steadyhand.offline.recording import Episode, Recording
from steadyhand.offline.replay import replay
from steadyhand.online import Publisher
from steadyhand.online.demo.robot import SimulatedRobot
from steadyhand.online.lerobot.environment import ADDRESS
from steadyhand.online.monitor import monitor
from steadyhand.online.preflight import preflight
from steadyhand.profile import save_profile

SEED, SECONDS, PATIENCE_S = 7341, 5, 180
DECODING = "Decoding the JPEGs"


class Rigs(Recording):
    def __init__(self, count):
        take = SimulatedRobot(SEED, rate_hz=30, fps=30, size=(480, 640)).take(seconds=SECONDS)
        self._block, self.cameras = take.joints, [f"camera{rig}" for rig in range(count)]
        self._frames = [
            replace(frame, image=cv2.imencode(".jpg", frame.image)[1], encoding="jpeg")
            for frame in take.frames("left_wrist")
        ]
        self.path, self.format, self.episodes = Path("rigs"), "simulated", [Episode(0, 0, "Move")]
        self.damage, self.checks = [], []

    def joints(self, episode):
        return [replace(self._block, stream=f"arms{rig}") for rig in range(len(self.cameras))]

    def frames(self, episode, camera):
        return (replace(frame, stream=camera) for frame in self._frames)

    def decode(self):
        for frame in self._frames * len(self.cameras):
            cv2.imdecode(frame.image, cv2.IMREAD_COLOR)


rigs = cache(Rigs)


def play(recording, address, speed=1, video=True):
    with Publisher(address, lossless=not speed) as publisher:
        publisher.wait_for_monitor(PATIENCE_S)
        replay(recording, publisher, speed=speed, video=video)


def _address(inputs, name="in"):
    return f"ipc://{inputs.scratch / name}"


def _monitor_arguments(inputs):
    state = _address(inputs, "state")
    return [*STEADYHAND, "monitor", _address(inputs), "--until-end", "--state", state]


@contextmanager
def _fed(inputs):
    arguments = rigs(inputs.rigs), _address(inputs)
    producer = multiprocessing.get_context("spawn").Process(target=play, args=arguments)
    producer.start()
    try:
        yield
    finally:
        producer.kill()
        producer.join()


@contextmanager
def _monitored(inputs):
    command = [sys.executable, *_monitor_arguments(inputs)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def _listening(inputs, arguments, call):
    with _fed(inputs):
        command_s = process_cpu_s(arguments)
    with _fed(inputs):
        call_s = cpu_s(call)
    return command_s, call_s, cpu_s(rigs(inputs.rigs).decode), DECODING


def time_monitor(inputs):
    arguments = _monitor_arguments(inputs)
    return _listening(inputs, arguments, lambda: monitor([_address(inputs)], until_end=True))


def time_preflight(inputs):
    profile, file = calibrate(rigs(inputs.rigs)), inputs.scratch / "rigs.yaml"
    save_profile(profile, file)
    sources = [_address(inputs)]
    arguments = [*STEADYHAND, "preflight", *sources, "--profile", file, "--seconds", SECONDS]
    return _listening(
        inputs,
        [*arguments, "--wait", PATIENCE_S],
        lambda: preflight(sources, profile, seconds=SECONDS, wait_s=PATIENCE_S),
    )


def time_replay(inputs):
    """The dataset's rows, flat out."""
    dataset, address = inputs.dataset, _address(inputs)
    with _monitored(inputs):
        arguments = ["replay", dataset, "--to", address, "--speed", 0, "--no-video"]
        command_s = process_cpu_s([*STEADYHAND, *arguments])
    with _monitored(inputs):
        call_s = cpu_s(lambda: play(open_recording(dataset), address, 0, video=False))
    return command_s, call_s, cpu_s(lambda: read_rows(dataset)), "Reading the parquet"


def watched(count):
    """The command under `watch`. It waits for the monitor, so that the monitor's time counts."""
    play(Rigs(count), os.environ[ADDRESS])
    os.kill(pid := int(os.environ["STEADYHAND_MONITOR_PID"]), signal.SIGTERM)
    os.waitpid(pid, 0)


def time_watch(inputs):
    loop = ["-c", f"import {__name__} as live; live.watched({inputs.rigs})"]
    options = ["--silent", "--state", _address(inputs, "state")]
    command_s = process_cpu_s([*STEADYHAND, "watch", *options, "--", sys.executable, *loop])
    with _monitored(inputs):
        alone = f"import {__name__} as l; l.play(l.Rigs({inputs.rigs}), {_address(inputs)!r})"
        return command_s, None, process_cpu_s(["-c", alone]), "The watched command alone"


def _in_terminal(arguments, until=None):
    """A process's CPU time in a terminal of 120 by 40. Once it has drawn, `until` leads to q."""
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    drawn = threading.Event()

    def drain():
        with suppress(OSError):
            while chunk := os.read(ours, 1 << 16):
                if b"quit" in chunk:
                    drawn.set()
        os.close(ours)

    def leave():
        drawn.wait()
        until()
        os.write(ours, b"q")

    for job in (drain, leave) if until else (drain,):
        threading.Thread(target=job, daemon=True).start()
    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
    try:
        return process_cpu_s(arguments, env=environment, **terminal)
    finally:
        os.close(theirs)


def time_dashboard(inputs):
    """In place of a call, what showing the streams adds to a dashboard that is left at once."""
    arguments = [*STEADYHAND, "dashboard", _address(inputs, "state")]
    recording = rigs(inputs.rigs)
    with _monitored(inputs):
        command_s = _in_terminal(arguments, lambda: play(recording, _address(inputs)))
    start_s = _in_terminal(arguments, lambda: None)
    return command_s, command_s - start_s, cpu_s(recording.decode), DECODING


def time_demo(_):
    command_s = _in_terminal([*STEADYHAND, "demo", "--seconds", SECONDS])
    take = SimulatedRobot().take(seconds=SECONDS)
    return command_s, None, cpu_s(lambda: list(take.records())), "Simulating the robot"


CASES = {
    "monitor": time_monitor,
    "dashboard": time_dashboard,
    "preflight": time_preflight,
    "replay": time_replay,
    "watch": time_watch,
}
