"""The servers that the tests start, and the recordings and jobs that they share."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import boto3
import ray
from moto.server import create_backend_app
from werkzeug.serving import make_server

from steadyhand.offline.readers.lerobot.dataset import LeRobotRecording
from steadyhand.offline.workers import Workers
from tests.offline.lerobot_writer import (
    CAMERA,
    numbered_frames,
    reach,
    truncate,
    write_dataset,
)

RAY = Path(sys.executable).with_name("ray")
HEAD, OTHER = "127.0.0.2", "127.0.0.3"
ADDRESS = f"{HEAD}:6379"
# So that a dead node is known to be dead in seconds.
_IMPATIENT = '{"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}'


class Cluster:
    """Two nodes of one core each. Neither shares `hidden` with the driver."""

    def __init__(self, hidden):
        self._hidden, self._nodes = hidden, {}

    def __enter__(self):
        subprocess.run([RAY, "get-auth-token", "--generate"], check=True, capture_output=True)
        head = "--head", "--include-dashboard=false", "--disable-usage-stats"
        self._start(HEAD, *head, f"--system-config={_IMPATIENT}")
        self._start(OTHER, f"--address={ADDRESS}")
        # One connection for all the tests, so that workers start only once.
        self._workers = Workers(ADDRESS).__enter__()
        return self

    def __exit__(self, *_):
        self._workers.__exit__()
        for host in list(self._nodes):
            self.kill(host)

    def _start(self, host, *options):
        hide = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', self._hidden]
        start = RAY, "start", "--block", "--num-cpus=1", "--object-store-memory=200000000"
        self._nodes[host] = node = subprocess.Popen(
            [*hide, *start, f"--node-ip-address={host}", *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            start_new_session=True,
        )
        said = []
        for line in node.stdout:
            if "Ray runtime started" in line:
                return
            said.append(line)
        raise AssertionError("".join(said))

    def kill(self, host):
        """kill -9 a node: its raylet, its store and its workers."""
        node = self._nodes.pop(host)
        killed = _kill(node, b"")
        node.wait()
        node.stdout.close()
        return killed

    def kill_workers(self):
        """kill -9 every worker. The nodes then start others."""
        titles = b"ray::_run", b"ray::IDLE"
        return [pid for node in self._nodes.values() for pid in _kill(node, titles)]


def _kill(node, title):
    killed = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            own = os.getsid(pid := int(process.name)) == node.pid
            if own and (process / "cmdline").read_bytes().startswith(title):
                os.kill(pid, signal.SIGKILL)
                killed.append(pid)
    return killed


class Bucket:
    """moto's S3. `fetched` lists each read's key and size; keys with `refused` in them fail."""

    def __enter__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.fetched, self.refused = [], None
        self._moto = create_backend_app("s3")
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{self._server.port}"
        keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
        self.environment = {"AWS_ENDPOINT_URL": endpoint, **keys}
        credentials = {name.lower(): value for name, value in keys.items()}
        self.client = boto3.client("s3", "us-east-1", endpoint_url=endpoint, **credentials)
        self.client.create_bucket(Bucket="robots")
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def _serve(self, request, respond):
        key, reading = request["PATH_INFO"], request["REQUEST_METHOD"] == "GET"
        if reading and self.refused and self.refused in key:
            respond("403 Forbidden", [("Content-Length", "0")])
            return []
        body = b"".join(self._moto(request, respond))
        if reading and "HTTP_RANGE" in request:
            self.fetched.append((key, len(body)))
        return [body]

    def upload(self, path, prefix):
        """Copy a file or a folder under `prefix`, and give its URL."""
        for file in [path] if path.is_file() else filter(Path.is_file, path.rglob("*")):
            key = f"{prefix}/{file.relative_to(path.parent)}"
            self.client.put_object(Bucket="robots", Key=key, Body=file.read_bytes())
        return f"s3://robots/{prefix}/{path.name}"


def write_troubled(root):
    """Twelve episodes: a freeze, a spike, a covered lens, a lost video and a corrupt one."""
    episodes = [reach(seed, 120) for seed in range(12)]
    episodes[1]["observation.state"][35:50] = episodes[1]["observation.state"][35]
    episodes[4]["observation.state"][60, 1] += 70

    def frames(number, _):
        for row, image in enumerate(numbered_frames(120 * number, 120)):
            yield image // 40 if number == 3 and 40 < row < 50 else image

    write_dataset(root, episodes, cameras=[CAMERA], frames=frames, per_file=2)
    videos = sorted(root.rglob("*.mp4"))
    truncate(videos[5])
    content = bytearray(videos[4].read_bytes())
    content[len(content) // 4 : len(content) // 4 + 3000] = bytes(3000)
    videos[4].write_bytes(content)
    return root


class Slow(LeRobotRecording):
    """So that there is time to kill a node while it decodes."""

    def frames(self, episode, camera):
        time.sleep(0.3)
        return super().frames(episode, camera)


def meet(marks, deadline_s, recording, episode):
    """Wait until the other node is at work too."""
    (marks / (host := ray.util.get_node_ip_address())).touch()
    while len([*marks.iterdir()]) < 2 and time.time() < deadline_s:
        time.sleep(0.05)
    return episode.number, host


def die_once(marks, recording, episode):
    if episode.number == 5 and not (marks / "died").exists():
        (marks / "died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return len(recording.joints(episode)[0].t_ns), episode.number
