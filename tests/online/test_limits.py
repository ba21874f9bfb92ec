"""Messages far past each limit, sent to a monitor that may not grow beyond a gigabyte."""

import json
import struct
import zlib

import cv2
import numpy as np
import pytest

resource = pytest.importorskip("resource", reason="memory caps are POSIX")

CAP_BYTES = 1 << 30
SIDE = 60_000  # 3.6 GB once decoded


def vast_png():
    whole = cv2.imencode(".png", np.zeros((8, 8), np.uint8))[1].tobytes()
    header = b"IHDR" + struct.pack(">II", SIDE, SIDE) + whole[24:29]
    return whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:]


def vast_jpeg():
    whole = cv2.imencode(".jpg", np.zeros((8, 8), np.uint8))[1].tobytes()
    size_at = whole.index(b"\xff\xc0") + 5
    return whole[:size_at] + struct.pack(">HH", SIDE, SIDE) + whole[size_at + 4 :]


def test_each_is_refused_and_the_monitor_goes_on(start_monitor, foreigner, address, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))

    process = start_monitor("--until-end", "--out", tmp_path / "out", preexec_fn=cap)
    sender = foreigner(address)
    sender.send("frame", "png", vast_png(), t=0, encoding="png")
    sender.send("frame", "jpeg", vast_jpeg(), t=0, encoding="jpeg")
    sender.send("frame", "raw", bytes(12), t=0, encoding="rgb", height=SIDE, width=SIDE)
    sender.send("frame", "heavy", bytes(40 << 20), t=0, encoding="jpeg")
    unnamed = [
        bytes(1 << 20),  # too long
        b"\x91" * 200_000,  # nested
        b"\xdd\xff\xff\xff\xff",  # an array of four billion
        b"\xdc\x02\x01" + bytes(513),  # one joint too many
    ]
    for header in unnamed:
        sender.socket.send(header)
    for stream in range(100):
        sender.row(0, stream=f"arm{stream}")
    sender.send("bye")

    process.communicate(timeout=60)
    messages = json.loads((tmp_path / "out" / "summary.json").read_text())["messages"]
    assert process.returncode == 0
    assert len(messages["checked"]) == 62  # two of the 64 streams went to the vast images
    once = dict.fromkeys(["png", "jpeg", "raw", "heavy"], 1)
    assert messages["bad"] == once | {"A producer": len(unnamed), "foreign": 38}
