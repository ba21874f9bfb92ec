"""LeRobot's camera stream, and the words for its sources, with no LeRobot installed."""

import base64
import json
import socketserver
import sys
import threading
import time

import cv2
import numpy as np
import pytest
import zmq

from steadyhand.errors import SteadyhandError
from steadyhand.online.lerobot.robot_config import read_settings
from steadyhand.online.source import Unusable
from steadyhand.online.sources import open_sources, plan_sources
from steadyhand.records import Frame

RED = np.full((48, 64, 3), (200, 0, 0), np.uint8)
JPEG = base64.b64encode(cv2.imencode(".jpg", RED)[1]).decode()  # RGB, as the server does it


@pytest.fixture
def context():
    context = zmq.Context()
    yield context
    context.destroy(linger=0)


def serve(context, kind):
    server = context.socket(kind)
    return server, f"lerobot-camera://127.0.0.1:{server.bind_to_random_port('tcp://127.0.0.1')}"


def test_frames_arrive_in_their_true_colours_and_bad_ones_are_named(context):
    server, word = serve(context, zmq.XPUB)
    messages = [
        {"timestamps": {}, "images": {}},
        "not the format",
        {"timestamps": {"head": 1e300}, "images": {"head": JPEG}},
        {"timestamps": {"head": 5.0}, "images": {"head": "", "untimed": JPEG}},
        {"timestamps": {"head": 5.0}, "images": {"head": JPEG}},
    ]
    inputs = []
    with open_sources([word]) as (source,):
        assert server.poll(30_000)
        for message in messages:
            server.send_string(json.dumps(message))
        deadline = time.monotonic() + 300
        while not (inputs and isinstance(inputs[-1], Frame)) and time.monotonic() < deadline:
            inputs += source.read()
    frame = inputs[-1]
    assert (frame.stream, frame.encoding) == ("observation.images.head", "rgb")
    assert frame.image[0, 0].tolist() == pytest.approx([200, 0, 0], abs=5)
    assert frame.t_ns == 5e9
    blamed = [each.who for each in inputs if isinstance(each, Unusable)]
    assert blamed == [word, word, "observation.images.head", "observation.images.untimed"]


@pytest.mark.parametrize(("kind", "name"), [(zmq.PUSH, "PUSH"), (zmq.PULL, "PULL")])
def test_a_robots_socket_is_refused_without_a_handshake(context, kind, name):
    server, word = serve(context, kind)
    handshakes = server.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED)
    with pytest.raises(SteadyhandError, match=f"{name}.*steadyhand watch"), open_sources([word]):
        pass
    assert not handshakes.poll(100)
    assert not server.poll(0, zmq.POLLIN | zmq.POLLOUT)


def test_a_push_sockets_own_listener_loses_nothing_to_the_question(context):
    server, word = serve(context, zmq.PUSH)
    client = context.socket(zmq.PULL)
    client.rcvtimeo = server.sndtimeo = 30_000
    client.connect(server.last_endpoint)

    def ask():
        for _ in range(50):
            with pytest.raises(SteadyhandError, match="PUSH"), open_sources([word]):
                pass

    asking = threading.Thread(target=ask)
    asking.start()
    number = 0
    while asking.is_alive():
        server.send_json(number := number + 1)
        assert client.recv_json() == number


def test_what_is_not_a_camera_server_is_refused():
    with socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler) as server:
        threading.Thread(target=server.handle_request).start()
        word = f"lerobot-camera://127.0.0.1:{server.server_address[1]}"
        with pytest.raises(SteadyhandError, match=r"PUB|No camera server"), open_sources([word]):
            pass


@pytest.mark.parametrize(
    "word",
    [
        "lerobot:",
        "lerobot:absent.yaml",
        "lerobot:--fps=30",
        "lerobot:--robot.cameras={a: b}",
        "lerobot:--robot=1 --robot.type=so101",
        "lerobot:--robot.type='open",
        "lerobot-camera://",
        "lerobot-camera://127.0.0.1:70000",
    ],
)
def test_a_bad_word_is_refused_with_an_example(word):
    with pytest.raises(SteadyhandError, match=r"so101_follower|HOST:5555"):
        plan_sources([word])


def test_flags_and_a_file_say_the_same(tmp_path):
    (tmp_path / "robot.yaml").write_text("robot:\n  type: a\n  cameras: {top: {fps: 30}}\nfps: 20")
    flags = """--robot.type=a --robot.cameras="{ top: {fps: 30}}" --fps 20"""
    assert read_settings(flags) == read_settings(str(tmp_path / "robot.yaml"))


def test_without_lerobot_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "lerobot.robots", None)
    with (
        pytest.raises(SteadyhandError, match=r'pip install "\.\[lerobot\]"'),
        open_sources(["lerobot:--robot.type=so101_follower"]),
    ):
        pass
