"""Whole audits of bags, HDF5 and video: written from the simulated robot, and real."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from steadyhand.cli import main
from steadyhand.offline.audit import audit
from steadyhand.online.demo.robot import SimulatedRobot
from tests.offline.bag_writing import Bag, ns

ARMS = {"left": (slice(0, 7), 1), "right": (slice(7, 14), 3)}  # its columns; every nth row


@pytest.fixture(scope="module")
def take():
    robot = SimulatedRobot(0, rate_hz=150, fps=25, cameras=("overhead",), size=(120, 160))
    take = robot.take(0, [], seconds=7)
    return take.joints, list(take.frames("overhead"))


def two_arms(take, lose=lambda topic, t_s: False, hold=lambda topic, t_s: False, days_off=0):
    """The left arm at 150 Hz and the right at 50, with the same joint names, and a camera."""
    block, frames = take
    bag, names = Bag(), [name.removeprefix("left_") for name in block.names[:7]]
    times_s = (block.t_ns - block.t_ns[0]) / 1e9
    for side, (columns, nth) in ARMS.items():
        for row in range(0, len(times_s), nth):
            if not hold(side, t_s := times_s[row]):
                position = block.position[row, columns]
            if not lose(side, t_s):
                bag.state(f"/{side}/joint_states", t_s, names, position)
            bag.array(f"/{side}/commands", t_s, block.command[row, columns])
    for frame in frames:
        if not lose("camera", t_s := (frame.t_ns - block.t_ns[0]) / 1e9):
            bag.image("/camera", t_s, frame.image, stamp_ns=ns(t_s - days_off * 86400))
    return bag


def faults(path, **options):
    findings = audit(path, **options).results.findings
    return [finding for finding in findings if finding.severity in ("defect", "quality")]


def test_two_healthy_arms_at_mixed_rates_are_quiet_and_fully_checked(take, tmp_path):
    results = audit(two_arms(take).write(tmp_path), profile="aloha").results
    assert [f for f in results.findings if f.severity in ("defect", "quality")] == []
    ran = {(check.kind, check.stream) for check in results.checks if check.status == "ran"}
    assert {(k, f"/{side}/joint_states") for k in ("lag", "velocity_limit") for side in ARMS} <= ran


@pytest.mark.parametrize(
    ("how", "topic", "until_s", "kinds"),
    [
        ("lose", "right", 2.3, {"gap"}),
        ("hold", "right", 2.3, {"freeze"}),
        ("lose", "right", np.inf, {"silence", "gap"}),
        ("lose", "camera", 2.3, {"camera_gap"}),
        ("lose", "camera", np.inf, {"camera_gap"}),
    ],
)
def test_a_fault_on_one_topic_is_one_finding_there(take, tmp_path, how, topic, until_s, kinds):
    bag = two_arms(take, **{how: lambda name, t_s: name == topic and 2 <= t_s < until_s})
    (finding,) = faults(bag.write(tmp_path))
    assert finding.kind in kinds
    assert topic in finding.stream
    assert finding.start_s == pytest.approx(2, abs=0.1)


def test_a_camera_that_dies_makes_the_take_a_redo(take, tmp_path):
    bag = two_arms(take, lose=lambda name, t_s: name == "camera" and t_s > 2)
    assert [v.verdict for v in audit(bag.write(tmp_path)).results.verdicts] == ["redo"]


def test_a_camera_days_off_is_one_clock_finding(take, tmp_path):
    found = faults(two_arms(take, days_off=3).write(tmp_path))
    assert [(finding.kind, finding.stream) for finding in found] == [("clock", "/camera")]


def test_the_command_line_passes_the_options_on(take, tmp_path):
    (table := tmp_path / "times.csv").write_text("episode,start,end\n3,0,3.5\n8,3.5,7\n")
    arguments = ["audit", str(two_arms(take).write(tmp_path)), "--out", str(tmp_path / "out")]
    arguments += ["--episode-times", str(table), "--state-topic", "/left/joint_states"]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    summary = json.loads((tmp_path / "out" / "summary.json").read_text("utf-8"))
    assert [episode["episode"] for episode in summary["episodes"]] == [3, 8]


@pytest.mark.parametrize(
    ("name", "profile", "kinds"),
    [
        ("bags/widowx_ros1.bag", "urdf/arms/wx200.urdf", {"gap"}),
        ("bags/hebi_ros1.bag", None, set()),
        ("bags/kuka_ros2", None, set()),
        ("bags/servo_arm_ros2", None, {"clock"}),
        ("aloha_sim", None, set()),
        ("aloha_sim", "urdf/arms/vx300s.urdf", {"velocity_limit"}),
    ],
)
def test_real_recordings_show_their_known_defects_and_no_others(data, name, profile, kinds):
    found = faults(data / name, profile=profile and data / profile)
    assert {finding.kind for finding in found if finding.severity == "defect"} == kinds


def test_of_the_real_clips_only_the_covered_lens_is_blocked(data):
    result = audit(data / "clips")
    assert len(result.measured) == 5
    blocked = [finding for finding in result.results.findings if finding.kind == "blocked"]
    assert {finding.stream for finding in blocked} == {"franka_covered_lens"}
    assert blocked[0].start_s < 0.5
