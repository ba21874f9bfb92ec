"""Nothing in a recording leads the readers outside it, and the Hub's cache still opens."""

import h5py
import numpy as np
import pytest

from steadyhand.errors import SteadyhandError
from steadyhand.offline.readers import open_recording
from steadyhand.offline.readers.options import ReadOptions
from tests.offline.bag_writing import Bag, wave
from tests.offline.lerobot_writer import DATA, write_dataset

QPOS = "observations/qpos"
ROWS = wave(np.arange(50) / 50, 14)


def move_and_link(path, place):
    place.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(path.rename(place))


def first_rows(path, **options):
    recording = open_recording(path, ReadOptions(**options))
    return recording.joints(recording.episodes[0])[0].position


@pytest.mark.parametrize("part", [DATA, "data", "meta/info.json", "meta/episodes"])
def test_a_link_out_of_a_dataset_is_followed_only_when_asked(tmp_path, part):
    root = write_dataset(tmp_path / "set")
    move_and_link(root / part, tmp_path / "set2/part")

    with pytest.raises(SteadyhandError, match=f"{part} leads outside .* --follow-links"):
        open_recording(root)
    assert len(first_rows(root, follow_links=True)) == 110


def test_a_hidden_folder_hides_no_link(tmp_path):
    root = write_dataset(tmp_path / "set")
    move_and_link(root / DATA, tmp_path / "elsewhere")
    move_and_link(root / "data", root / ".store")

    with pytest.raises(SteadyhandError, match="leads outside"):
        open_recording(root)


def test_links_within_a_dataset_and_to_it_are_followed(tmp_path):
    root = write_dataset(tmp_path / "set")
    move_and_link(root / DATA, root / ".git/annex/objects/abc")
    (root / "data/again").symlink_to(root)
    (tmp_path / "latest").symlink_to(root)

    assert len(first_rows(tmp_path / "latest")) == 110


def test_a_hub_snapshot_may_lead_to_its_blobs_alone(tmp_path):
    repository = tmp_path / "hub/datasets--acme--towels"
    root = write_dataset(repository / "snapshots/0a1b")
    for number, file in enumerate([file for file in root.rglob("*") if file.is_file()]):
        move_and_link(file, repository / "blobs" / str(number))
    move_and_link((root / DATA).resolve(), tmp_path / "hub/blobs/ab/shared")

    assert len(first_rows(root)) == 110

    move_and_link((root / DATA).resolve(), tmp_path / "hub/token")
    with pytest.raises(SteadyhandError, match="leads outside"):
        open_recording(root)


def test_a_bag_is_neither_linked_nor_listed_out_of_its_folder(tmp_path):
    bag = Bag().states("/joint_states", np.arange(50) / 50, "abc")
    root, _ = bag.write(tmp_path), bag.write(tmp_path, "other")
    about = root / "metadata.yaml"
    about.write_text(about.read_text().replace("take.mcap", "../other/other.mcap"))

    assert len(first_rows(root)) == 50

    (root / "take_1.mcap").symlink_to(tmp_path / "other/other.mcap")
    with pytest.raises(SteadyhandError, match="leads outside"):
        open_recording(root)


def point(path, how, target):
    """Write an HDF5 file whose rows lie in `target`."""
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        if how == "raw":
            ROWS.tofile(target)
            file.create_dataset(QPOS, ROWS.shape, ROWS.dtype, external=[(target, 0, ROWS.nbytes)])
            return path
        if how == "chain":
            target, how = point(path.with_name("middle.dat"), "link", target), "link"
        else:
            with h5py.File(target, "w") as other:
                other[QPOS] = ROWS
        if how == "link":
            file["observations"] = h5py.ExternalLink(target, "observations")
        else:
            layout = h5py.VirtualLayout(ROWS.shape, ROWS.dtype)
            layout[:] = h5py.VirtualSource(target, QPOS, ROWS.shape)
            file.create_virtual_dataset(QPOS, layout)
    return path


@pytest.mark.parametrize("how", ["link", "chain", "virtual", "raw"])
def test_hdf5_may_keep_rows_in_another_file_of_its_folder_only(tmp_path, how):
    inside = point(tmp_path / "a/episode_0.hdf5", how, tmp_path / "a/rows.dat")
    outside = point(tmp_path / "b/episode_0.hdf5", how, tmp_path / "rows.dat")

    np.testing.assert_allclose(first_rows(inside), ROWS, atol=1e-6)
    with pytest.raises(SteadyhandError, match="leads outside"):
        open_recording(outside)
    np.testing.assert_allclose(first_rows(outside, follow_links=True), ROWS, atol=1e-6)


def test_hdf5_does_not_look_for_a_missing_file_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    with pytest.raises(SteadyhandError, match=r"rows\.dat, which is missing"):
        open_recording(point(tmp_path / "a/episode_0.hdf5", "link", "rows.dat"))
