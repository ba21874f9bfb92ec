"""Work carries on after an interruption, never from stale results, and however it is divided."""

import pickle
from functools import partial

import numpy as np
import pytest

from steadyhand.offline import audit as audit_module
from steadyhand.offline import judging, spool
from steadyhand.offline.audit import audit
from steadyhand.offline.readers import open_recording
from steadyhand.offline.readers.lerobot import dataset
from steadyhand.offline.workers import Workers, kept
from steadyhand.output import adopt, staged_folder, work_folder
from tests.offline.bag_writing import FORMATS, Bag
from tests.offline.lerobot_writer import CAMERA, DATA, reach, write_dataset

DONE = []


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STEADYHAND_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(kept, "_STEADY", kept._STEADY | {"tests"})


def count_rows(label, recording, episode, folder):
    DONE.append(episode.number)
    if episode.number == 0:
        recording.log.note("A fault met while building", spoils=[0])
    (folder / "rows").write_text(f"{label} {len(recording.joints(episode)[0].t_ns)}")


def build(root, out, label="a", stop_at=None):
    DONE.clear()
    recording, function = open_recording(root), partial(count_rows, label)
    with staged_folder(out) as stage, Workers() as workers:
        folders = workers.build(function, recording, recording.episodes, "", work_folder(stage))
        for number, folder in enumerate(folders):
            adopt(folder / "rows", stage / str(number))
            if number == stop_at:
                raise KeyboardInterrupt
    return recording


@pytest.fixture
def interrupted(tmp_path):
    root, out = write_dataset(tmp_path / "set"), tmp_path / "outputs/out"
    with pytest.raises(KeyboardInterrupt):
        build(root, out, stop_at=1)
    return root, out


def test_finished_jobs_are_not_done_again_and_their_damage_is_still_told(interrupted):
    root, out = interrupted
    recording = build(root, out)

    assert not {0, 1} & set(DONE)
    assert [(out / str(n)).read_text() for n in range(4)] == ["a 110", "a 117", "a 124", "a 131"]
    assert [(f.episode, recording.spoilt[f.id]) for f in recording.damage] == [(0, [0])]
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("changed", ["argument", "input", "code", "result", "callback"])
def test_no_stale_result_is_used(interrupted, monkeypatch, changed):
    root, out = interrupted
    if changed == "input":
        (root / DATA).write_bytes((root / DATA).read_bytes())
    if changed == "code":
        monkeypatch.setitem(kept.code_version(), "steadyhand", "newer")
    for file in out.parent.rglob("rows") if changed == "result" else ():
        file.write_text("")
    build(root, out, {"argument": "b", "callback": lambda: "a"}.get(changed, "a"))

    assert sorted(DONE) == [0, 1, 2, 3]


def test_an_interrupted_audit_decodes_only_what_is_left(tmp_path, monkeypatch):
    root = write_dataset(tmp_path / "set", cameras=[CAMERA])

    def interrupt(stage, done, total):
        if (stage, done) == ("Measuring video", 4):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audit(root, progress=interrupt)
    decode, calls = dataset.decode, []
    monkeypatch.setattr(dataset, "decode", lambda *a: calls.append(a) or decode(*a))

    assert (len(audit(root).frames_table()), len(calls)) == (482, 1)


def test_stretches_and_a_spool_on_disk_change_no_result(tmp_path, monkeypatch):
    episodes = [reach(seed) for seed in range(9)]
    episodes[2]["observation.state"][35:50] = episodes[2]["observation.state"][35]
    episodes[6] = {key: rows * 40 for key, rows in episodes[6].items()}  # it begins a stretch
    for late in episodes[5:8]:
        late["observation.state"][:, 2] += 25
    monkeypatch.setattr(audit_module, "sample", lambda episodes: episodes[::4])
    root = write_dataset(tmp_path / "set", episodes, cameras=[CAMERA])
    whole = audit(root)
    monkeypatch.setattr(judging, "STRETCH_EPISODES", 2)
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 1)
    parts = audit(root)

    assert "freeze" in [finding.kind for finding in whole.findings]
    assert parts.results == whole.results
    assert parts.measured[8][0].measures.tobytes() == whole.measured[8][0].measures.tobytes()


@pytest.mark.parametrize("format", FORMATS)
def test_a_copy_of_a_bag_reads_as_the_original_did(tmp_path, format):
    bag = Bag(format).states("/joint_states", np.arange(30) / 30, "abc")
    bag.image("/camera", 0.5, pixels := np.arange(48, dtype=np.uint8).reshape(4, 4, 3))
    copy = pickle.loads(pickle.dumps(open_recording(bag.write(tmp_path))))

    assert len(copy.joints(copy.episodes[0])[0].t_ns) == 30
    np.testing.assert_array_equal(next(copy.frames(copy.episodes[0], "/camera")).image, pixels)
