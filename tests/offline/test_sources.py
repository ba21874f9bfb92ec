"""From what the user typed to a recording: paths, folders and Hub ids."""

import hashlib
import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit

import pytest

from steadyhand.errors import SteadyhandError
from steadyhand.offline import readers
from steadyhand.offline.readers import open_recording
from tests.offline.lerobot_writer import CAMERA, reach, write_dataset

COMMIT = "c" * 40
PROBE = """
import sys
from steadyhand.errors import SteadyhandError
from steadyhand.offline.readers import open_recording

for name, video in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        recording = open_recording(name, video=video == "video")
    except SteadyhandError as error:
        print(error)
    else:
        episode = recording.episodes[0]
        frames = [f for camera in recording.cameras for f in recording.frames(episode, camera)]
        print(len(recording.joints(episode)[0].t_ns), len(frames))
"""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("lerobot") / "lab" / "cups"
    write_dataset(root, [reach(0)], cameras=[CAMERA])
    return root


@pytest.fixture
def hub(dataset):
    """A Hub on loopback that holds lab/cups."""
    paths = [path for path in dataset.rglob("*") if path.is_file()]
    files = {path.relative_to(dataset).as_posix(): path.read_bytes() for path in paths}
    oids = {name: hashlib.sha1(data).hexdigest() for name, data in files.items()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, status = unquote(urlsplit(self.path).path), 200
            name = path.removeprefix(f"/datasets/lab/cups/resolve/{COMMIT}/")
            if name in files:
                body = files[name]
            elif path.startswith("/api/datasets/lab/cups/tree"):
                tree = [
                    {"type": "file", "path": name, "size": len(data), "oid": oids[name]}
                    for name, data in files.items()
                ]
                body = json.dumps(tree).encode()
            elif path.startswith("/api/datasets/lab/cups"):
                siblings = [{"rfilename": name} for name in files]
                body = json.dumps({"id": "lab/cups", "sha": COMMIT, "siblings": siblings}).encode()
            else:
                status, body = 404, b"{}"
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", f'"{oids.get(name)}"')
            if status == 404:
                self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def probe(hub, home, *arguments, **settings):
    """In a process of its own, because huggingface_hub reads its settings on import."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(("HF_", "HUGG"))}
    env |= {"HF_ENDPOINT": hub, "HF_HOME": str(home), "no_proxy": "*", **settings}
    command = [sys.executable, "-c", PROBE, *arguments]
    done = subprocess.run(command, env=env, cwd=home, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_hub_dataset_is_downloaded_and_then_works_offline(hub, tmp_path):
    rows_only, whole, missing = probe(
        hub,
        tmp_path,
        "lab/cups",
        "rows",
        "hf://datasets/lab/cups@main",
        "video",
        "lab/cpus",
        "video",
    )
    assert (rows_only, whole) == ("120 0", "120 120")
    assert missing.startswith("lab/cpus is not a path here, and could not be fetched")
    assert probe(hub, tmp_path, "lab/cups", "video", HF_HUB_OFFLINE="1") == [whole]


def test_a_dataset_recorded_here_is_found_by_its_id(hub, dataset, tmp_path):
    settings = {"HF_LEROBOT_HOME": str(dataset.parents[1]), "HF_HUB_OFFLINE": "1"}
    assert probe(hub, tmp_path, "lab/cups", "video", **settings) == ["120 120"]


@pytest.mark.parametrize(
    ("typed", "says"),
    [
        ("data/cusp", "Did you mean data.cups?"),
        ("bags/take.mcap", "Check the path"),
        ("./lab/cups", "Check the path"),
        ("cups", "Check the path"),
    ],
)
def test_a_mistyped_path_is_never_sent_to_the_hub(tmp_path, monkeypatch, typed, says):
    (tmp_path / "data" / "cups").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(readers, "fetch_dataset", lambda *_: pytest.fail("it asked the Hub"))
    with pytest.raises(SteadyhandError, match=f"does not exist. {says}"):
        open_recording(typed)


def test_a_folder_above_a_dataset_is_not_mistaken_for_plain_video(dataset):
    with pytest.raises(SteadyhandError, match=r"holds LeRobot datasets.*cups"):
        open_recording(dataset.parent)
