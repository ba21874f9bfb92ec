import json
import subprocess
import sys

import numpy as np
import pytest

from steadyhand.engine import Engine
from steadyhand.online.demo.robot import PROFILE, Fault, SimulatedRobot, time_of
from steadyhand.online.demo.show import SCRIPT, TAKE_S
from steadyhand.profile import load_profile
from steadyhand.records import SECOND_NS
from steadyhand.results import Results


def test_the_same_seed_gives_the_same_records_and_another_does_not():
    first, again, other = (SimulatedRobot(seed).take(3) for seed in (1, 1, 2))
    images = [next(take.frames("overhead")).image for take in (first, again, other)]
    assert np.array_equal(first.joints.position, again.joints.position)
    assert np.array_equal(images[0], images[1])
    assert not np.array_equal(first.joints.position, other.joints.position)
    assert not np.array_equal(images[0], images[2])


def test_its_faults_are_as_stated():
    faults = [Fault("freeze", 2, 2.5), Fault("velocity_limit", 4, 4.4, "left_waist", 6)]
    robot = SimulatedRobot(cameras=[])
    healthy, faulty = robot.take().joints, robot.take(faults=faults).joints
    assert (faulty.position[100:125] == faulty.position[100]).all()
    added = np.diff(faulty.command[:, 0] - healthy.command[:, 0]) * 50
    assert added.max() == pytest.approx(6, rel=0.03)
    late = robot.take(faults=[Fault("lag", size=0.2)]).joints
    assert np.abs(late.position[10:] - healthy.position[:-10]).max() < 0.005


def test_the_script_shows_its_four_faults_and_nothing_false_within_30_s():
    robot, engine, results = SimulatedRobot(), Engine(load_profile(PROFILE), live=True), Results()
    for episode, faults in enumerate(SCRIPT):
        take = robot.take(episode, faults, TAKE_S, round(episode * TAKE_S * SECOND_NS))
        for record in take.records():
            for update in engine.push(record):
                results.add(update)
    assert time_of(record) < 28 * SECOND_NS
    found = [(finding.episode, finding.kind) for finding in results.findings]
    assert found == [(1, "blur"), (2, "velocity_limit"), (2, "freeze"), (3, "lag")]
    assert [verdict.verdict for verdict in results.verdicts] == ["keep", "keep", "redo", "keep"]


def test_the_command_streams_it_to_a_monitor(tmp_path):
    command = [sys.executable, "-m", "steadyhand", "demo", "--seconds", "2", "--out", tmp_path]
    assert "Episode 0: keep" in subprocess.check_output(command, text=True, timeout=300)
    checked = json.loads((tmp_path / "summary.json").read_text())["messages"]["checked"]
    assert checked == {"arms": 101, "overhead": 51, "left_wrist": 51, "right_wrist": 51}
