"""The benchmark's own rules, since every accuracy figure rests on them."""

import numpy as np
import pytest

from benchmarks.detection import video
from benchmarks.detection.cases import Case, draw
from benchmarks.detection.dataset import write_dataset
from benchmarks.detection.rigs import Rig
from benchmarks.detection.scoring import score
from steadyhand.findings import Alarm, to_finding
from steadyhand.offline.inject import Injection
from steadyhand.offline.readers import open_recording
from steadyhand.online.demo.robot import Fault
from tests.offline.simulated import Simulated

S = 1_000_000_000
FREEZE = Case("freeze", "", rows=5)


@pytest.fixture(scope="module")
def rig():
    return Rig("simulated", lambda: Simulated([()] * 3, size=(64, 96), rate_hz=25))


def test_places_are_seeded_spread_out_and_in_motion(rig):
    copies = draw(rig, FREEZE, 30, seed=0, pace=1)
    faults = [fault for copy in copies for fault in copy]
    assert copies == draw(rig, FREEZE, 30, seed=0, pace=1) != draw(rig, FREEZE, 30, seed=1, pace=1)
    assert len(faults) == 30
    assert {fault.episode for fault in faults} == {0, 1, 2}
    for fault in faults:
        block = rig.recording.takes[fault.episode].joints
        held = block.position[(block.t_ns >= fault.start_ns) & (block.t_ns < fault.end_ns)]
        assert len(held) == 5
        assert np.ptp(held, axis=0).max() > 0.005  # three encoder steps


def test_lag_is_steady_only_if_every_episode_has_the_same(rig):
    assert rig.steady_lag
    assert not Rig("late", lambda: Simulated([(), [Fault("lag")], ()], cameras=())).steady_lag


@pytest.mark.parametrize(
    ("kind", "episode", "start_s", "end_s", "found", "extras"),
    [
        ("freeze", 1, 1.6, 2.6, True, 0),
        ("freeze", 1, 2.0, 2.8, False, 1),
        ("freeze", 0, 2.0, 2.2, False, 1),
        ("stuck_joint", 1, 2.0, 2.2, False, 1),
        ("spike", 1, 5.0, 5.0, False, 0),  # the untouched copy has it too
    ],
)
def test_a_fault_is_found_only_by_its_kind_and_both_ends(
    rig, kind, episode, start_s, end_s, found, extras
):
    def finding(kind, episode, start_s, end_s):
        return to_finding(
            Alarm(kind, int(start_s * S), int(end_s * S), detail="x"), "arms", episode
        )

    fault = Injection("freeze", 1, "arms", 2 * S, int(2.2 * S))
    findings, untouched = [finding(kind, episode, start_s, end_s)], [finding("spike", 1, 5, 5)]
    (outcome,) = score(rig, FREEZE, "audit", [fault], findings, untouched)
    assert (outcome.match is not None, len(outcome.extras)) == (found, extras)


def test_a_spliced_video_has_the_fault_on_exactly_its_frames(rig, tmp_path, monkeypatch):
    monkeypatch.setattr(video, "CLIPS", tmp_path / "clips")
    fault = Injection("blocked", 1, "overhead", int(2.04 * S), 3 * S)
    copy = open_recording(write_dataset(tmp_path / "copy", rig, [fault], video=True))
    copy.check_video()
    frames = copy.frames(copy.episodes[1], copy.cameras[0])
    assert [n for n, frame in enumerate(frames) if frame.image.mean() < 40] == list(range(51, 75))
    assert copy.damage == []
