"""Play a bag to a monitor: `ros2 launch steadyhand_ros replay.launch.py bag:=my_bag`.

Unlike `ros2 bag play`, this never publishes on the bag's own command topics.
"""

from launch.actions import DeclareLaunchArgument, ExecuteProcess
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

ARGUMENTS = {
    "bag": (None, "A bag, or any other recording"),
    "speed": ("1", "1 is real time, and 0 is flat out with no loss"),
    "profile": ("", "A profile's name or file"),
    "out": ("", "A folder for findings.jsonl and summary.json"),
}


def generate_launch_description():
    texts = {
        name: ParameterValue(LaunchConfiguration(name), value_type=str)
        for name in ("profile", "out")
    }
    monitor = Node(
        package="steadyhand_ros",
        executable="monitor",
        namespace="/steadyhand/replay",  # where it discovers no robot that may be running
        parameters=[{**texts, "until_end": True}],
        remappings=[("/diagnostics", "/steadyhand/replay/diagnostics")],
        output="screen",
    )
    bag, speed = LaunchConfiguration("bag"), LaunchConfiguration("speed")
    replay = ExecuteProcess(
        cmd=["steadyhand", "replay", bag, "--to", "ros2", "--speed", speed], output="screen"
    )
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, monitor, replay])
