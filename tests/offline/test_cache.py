"""The cache never gives one recording's measures for another, and links mislead nothing."""

import os
import shutil

import h5py
import numpy as np
import pytest

from steadyhand.offline import cache
from steadyhand.offline.audit import audit
from steadyhand.offline.readers import open_recording
from steadyhand.offline.readers.options import ReadOptions
from tests.offline.bag_writing import Bag, wave

IMAGES = "observations/images/top"
NOISE = np.random.default_rng(0).integers(0, 256, (160, 48, 64, 3), np.uint8)  # over a megabyte
DARKENED = np.concatenate([NOISE[:-5], NOISE[-5:] // 8])


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STEADYHAND_CACHE", str(tmp_path / "cache"))


def write(path, images):
    """Every file has one modification time, as after unpacking an archive."""
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w", track_order=False) as file:
        file["observations/qpos"] = wave(np.arange(len(NOISE)) / 50, 14)
        file[IMAGES] = images
    os.utime(path, (1e9, 1e9))
    return path


def measures(path):
    return audit(path).measured[0][0].measures.tobytes()


@pytest.mark.parametrize("name", ["a.hdf5", "b.hdf5"])
def test_large_files_alike_in_size_time_and_start_are_told_apart(tmp_path, monkeypatch, name):
    monkeypatch.setattr(cache, "HASHED_WHOLE_BYTES", 0)

    assert measures(write(tmp_path / "a.hdf5", NOISE)) != measures(write(tmp_path / name, DARKENED))


def test_a_link_is_measured_by_what_it_now_points_at(tmp_path):
    first, second = write(tmp_path / "a.hdf5", NOISE), write(tmp_path / "b.hdf5", DARKENED)
    (link := tmp_path / "link.hdf5").symlink_to(first)
    before = measures(link)
    link.unlink()
    link.symlink_to(second)

    assert before != measures(link) == measures(second)


def test_images_that_an_hdf5_file_keeps_in_another_are_not_stale(tmp_path):
    path = write(tmp_path / "a.hdf5", h5py.ExternalLink(write(tmp_path / "b.h5", NOISE), IMAGES))
    before = measures(path)
    write(tmp_path / "b.h5", DARKENED)

    assert measures(path) != before


def test_a_link_inside_a_folder_adds_no_episode_and_one_that_is_followed_out_does(tmp_path):
    root = write(tmp_path / "takes/episode_0.hdf5", NOISE).parent
    (root / "latest.hdf5").symlink_to("episode_0.hdf5")
    (root / "again").symlink_to(".")
    (root / "episode_1.hdf5").symlink_to(write(tmp_path / "blob", DARKENED))

    episodes = open_recording(root, ReadOptions(follow_links=True)).episodes

    assert [e.source for e in episodes] == ["episode_0.hdf5", "episode_1.hdf5"]


@pytest.mark.parametrize("format", ["hdf5", "bag", "mcap", "db3"])
def test_a_link_to_a_file_that_was_never_fetched_is_a_defect(tmp_path, format):
    root = tmp_path / "takes"
    if format == "hdf5":
        write(root / "episode_0.hdf5", NOISE)
    else:
        root.mkdir()
        Bag(format).states("/joint_states", np.arange(300) / 100, "abc").write(tmp_path)
        shutil.copy(next(tmp_path.rglob(f"*.{format}")), root / f"episode_0.{format}")
    (root / f"episode_1.{format}").symlink_to(tmp_path / "nowhere")

    [lost] = [finding for finding in audit(root).findings if finding.severity == "defect"]

    assert f"episode_1.{format}" in lost.message
