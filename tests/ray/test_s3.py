"""Every format, read in place from a real S3 server."""

import shutil
import sqlite3
from contextlib import closing

import h5py
import numpy as np
import pytest

from steadyhand.errors import SteadyhandError
from steadyhand.offline.audit import audit
from steadyhand.offline.readers import open_recording, remote
from tests.offline.bag_writing import Bag, wave
from tests.offline.lerobot_writer import CAMERA, numbered_frames, write_dataset, write_video
from tests.ray.rig import ADDRESS

FORMATS = ["v3.0", "v2.1", "hdf5", "mp4", "h264", "mcap-zstd", "db3", "db3-file", "bag-lz4"]


def write(folder, format, first=0):
    folder.mkdir(exist_ok=True)
    frames, times_s = np.array([*numbered_frames(first, 60)]), np.arange(60) / 30
    if format.startswith("v"):
        return write_dataset(folder / "set", version=format, cameras=[CAMERA])
    if format == "hdf5":
        with h5py.File(path := folder / "episode_0.hdf5", "w") as file:
            file["observations/qpos"], file["observations/images/top"] = wave(times_s, 14), frames
        return path
    if format in ("mp4", "h264"):
        write_video(folder / f"take.{format}", frames)
        return folder
    bag = Bag(format).states("/joint_states", times_s, "abc")
    for t_s, frame in zip(times_s, frames, strict=True):
        bag.image("/camera", t_s, frame)
    return bag.write(folder)


def essence(result):
    assert len(result.frames_table())
    frames = result.frames_table().to_pandas().to_csv()
    return result.findings, result.verdicts, result.checks, frames


@pytest.mark.parametrize("format", FORMATS)
def test_workers_read_from_s3_what_one_machine_reads_from_disk(
    cluster, bucket, private, fresh_cache, format
):
    path = write(private / format, format)

    assert essence(audit(bucket.upload(path, format), ray=ADDRESS)) == essence(audit(path))


def test_damage_and_the_report_are_the_same_from_s3(bucket, troubled, tmp_path, fresh_cache):
    audit(bucket.upload(troubled, "damage") + "/", tmp_path / "far")
    audit(troubled, tmp_path / "near")

    for name in ("findings.jsonl", "report.html", "frames.parquet"):
        assert (tmp_path / "far" / name).read_bytes() == (tmp_path / "near" / name).read_bytes()


def test_the_write_ahead_log_of_a_killed_recorder_is_read(bucket, tmp_path):
    [file] = write(tmp_path, "db3").glob("*.db3")
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("DELETE FROM messages WHERE id > 40")
        database.commit()
        copy = shutil.copytree(file.parent, tmp_path / "killed")
    recording = open_recording(f"{bucket.upload(copy, 'wal')}/{file.name}")

    assert len(recording.joints(recording.episodes[0])[0].t_ns) == 20


def test_one_episode_costs_only_its_part_of_a_shared_video(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "BLOCK_BYTES", 16 << 10)
    noise = np.random.default_rng(0).integers(0, 256, (20, 96, 128, 3), np.uint8)
    rows = [{"observation.state": np.zeros((20, 6), np.float32)}] * 30
    root = write_dataset(tmp_path / "set", rows, cameras=[CAMERA], frames=lambda *_: [*noise])
    recording = open_recording(bucket.upload(root, "part"))
    bucket.fetched.clear()

    assert len([*recording.frames(recording.episodes[17], CAMERA)]) == 20
    assert sum(size for _, size in bucket.fetched) < next(root.rglob("*.mp4")).stat().st_size / 8


@pytest.mark.parametrize("format", ["v3.0", "hdf5", "mp4", "mcap-zstd", "db3"])
def test_a_failed_request_ends_the_audit_and_is_never_called_damage(
    bucket, tmp_path, monkeypatch, fresh_cache, capfd, format
):
    recording = open_recording(bucket.upload(write(tmp_path, format), f"failing-{format}"))
    remote._block.cache_clear()
    monkeypatch.setattr(bucket, "refused", "failing")

    with pytest.raises(SteadyhandError, match=r"s3://robots/failing.* could not be fetched"):
        audit(recording)
    assert (recording.damage, capfd.readouterr().err) == ([], "")


def test_an_object_replaced_at_once_by_one_of_the_same_size_is_measured_again(bucket, tmp_path):
    before = audit(bucket.upload(write(tmp_path, "hdf5"), "again"))
    after = audit(bucket.upload(write(tmp_path, "hdf5", first=500), "again"))

    assert essence(before)[3] != essence(after)[3]


def test_keys_cannot_lead_out_of_a_recording(bucket, tmp_path):
    url = bucket.upload(write(tmp_path / "set", "mp4"), "keys")
    content = (tmp_path / "set/take.mp4").read_bytes()
    for key in ("keys/set/../other.mp4", "keys/set2/other.mp4"):
        bucket.client.put_object(Bucket="robots", Key=key, Body=content)

    assert [episode.source for episode in open_recording(url).episodes] == ["take.mp4"]


@pytest.mark.parametrize("url", ["s3://robots/nothing", "s3://no-such-bucket/set", "s3://"])
def test_a_wrong_url_is_named(bucket, url):
    with pytest.raises(SteadyhandError, match=f"{url} (does not exist|could not be fetched)"):
        open_recording(url)
