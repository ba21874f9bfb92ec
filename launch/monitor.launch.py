"""Watch a robot: `ros2 launch steadyhand_ros monitor.launch.py profile:=ur5e`."""

from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

ARGUMENTS = {
    "profile": ("", "A profile's name or file"),
    "out": ("", "A folder for findings.jsonl and summary.json"),
    "namespace": ("/", "Only the topics within it are discovered"),
    "joint_states": ("joint_states", "Give a topic, to check no other joint states"),
    "use_sim_time": ("false", "Wait for /clock, and stamp diagnostics from it"),
}


def generate_launch_description():
    types = {"profile": str, "out": str, "use_sim_time": bool}
    monitor = Node(
        package="steadyhand_ros",
        executable="monitor",
        namespace=LaunchConfiguration("namespace"),
        parameters=[
            {
                name: ParameterValue(LaunchConfiguration(name), value_type=kind)
                for name, kind in types.items()
            }
        ],
        remappings=[("joint_states", LaunchConfiguration("joint_states"))],
        output="screen",
    )
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, monitor])
