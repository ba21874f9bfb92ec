"""The colcon package, and that the launch files agree with its node."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import ListParameters
from sensor_msgs.msg import JointState

from tests.ros.rig import Monitor, joint_state, paced
from tests.ros.test_replay_safety import write_bag

ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    build = [BIN / "colcon", "build", "--base-paths", ROOT / "ros2_ws"]
    subprocess.run(build, cwd=folder, check=True, timeout=120)
    return folder / "install"


def run(rig, install, *command, **options):
    sourced = ["bash", "-c", f'source {install}/setup.bash && exec "$@"', "bash"]
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    return rig.start(*sourced, *command, env={**os.environ, "PATH": path}, **options)


def describe(file, given):
    """Run a launch file on stand-ins for `launch`, which has no wheels. Returns its actions."""
    defaults = {}

    def declare(name, *, default_value, description):
        defaults[name] = default_value

    def typed(value, *, value_type):
        return lambda: json.dumps(value()) if value_type is str else value()

    stand_ins = {
        "launch": {"LaunchDescription": list},
        "launch.actions": {"DeclareLaunchArgument": declare, "ExecuteProcess": dict},
        "launch.substitutions": {
            "LaunchConfiguration": lambda name: lambda: str(given.get(name, defaults[name]))
        },
        "launch_ros": {},
        "launch_ros.actions": {"Node": dict},
        "launch_ros.parameter_descriptions": {"ParameterValue": typed},
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, members in stand_ins.items():
            patch.setitem(sys.modules, name, SimpleNamespace(**members))
        actions = runpy.run_path(str(file))["generate_launch_description"]()
    assert given.keys() <= defaults.keys()
    return filter(None, actions)


def launch(rig, install, name, **given):
    """Start the monitor and the other processes that an installed launch file describes."""

    def text(value):
        return value() if callable(value) else str(value)

    node, *others = describe(install / "steadyhand_ros/share/steadyhand_ros/launch" / name, given)
    package, namespace, (parameters,) = node["package"], text(node["namespace"]), node["parameters"]
    command = [install / package / "lib" / package / node["executable"], "--ros-args"]
    for parameter, value in parameters.items():
        command += ["-p", f"{parameter}:={text(value)}"]
    for old, new in [("__ns", namespace), *node["remappings"]]:
        command += ["-r", f"{old}:={text(new)}"]
    monitor = Monitor(run(rig, install, *command), given["out"])

    service = f"{namespace.rstrip('/')}/steadyhand/list_parameters"
    assert parameters.keys() <= set(rig.call(ListParameters, service).result.names)
    return monitor, [run(rig, install, *map(text, other["cmd"])) for other in others]


def test_the_monitor_launch_file_sets_parameters_a_namespace_and_a_remap(rig, install):
    given = {"namespace": "/left", "joint_states": "/driver/out", "profile": "so101"}
    monitor, _ = launch(rig, install, "monitor.launch.py", out=rig.folder / "out", **given)
    diagnostics = rig.listen(DiagnosticArray, "/diagnostics")
    others = [rig.publisher(JointState, t, heard=False) for t in ("/joint_states", "/left/other")]
    arm = rig.publisher(JointState, "/driver/out")
    for _, t_ns in paced(100, 100):
        for publisher in (arm, *others):
            publisher.publish(joint_state(t_ns, ["elbow_flex"], [0.5]))
    rig.until(lambda: diagnostics)
    monitor.stop()

    assert monitor.messages["checked"] == {"/driver/out": 100}


def test_the_replay_launch_file_checks_a_bag_and_ends(rig, install):
    bag = write_bag(rig.folder / "my bags")
    live = rig.publisher(JointState, "/joint_states", heard=False)
    given = {"bag": bag, "speed": 0, "out": rig.folder / "out"}
    monitor, (replay,) = launch(rig, install, "replay.launch.py", **given)

    assert not live.get_subscription_count()
    assert replay.wait(60) == 0
    assert monitor.wait().messages["checked"] == {"/joint_states": 100}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "until_end:=perhaps"], "The parameter until_end cannot be 'perhaps'"),
        (["-p", "state_topic:=[/a, '9 lives']"], "'9 lives' is not a ROS topic name"),
        (["-r", "nonsense"], "ROS 2 could not start"),
    ],
)
def test_a_bad_argument_is_explained(rig, install, arguments, message):
    node = install / "steadyhand_ros/lib/steadyhand_ros/monitor"
    process = run(rig, install, node, "--ros-args", *arguments, stderr=subprocess.STDOUT)
    output = process.communicate(timeout=60)[0]
    assert process.returncode == 2
    assert message in output
    assert "Traceback" not in output
