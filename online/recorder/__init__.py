"""The flight recorder: what the monitor saw, as MCAP files of standard ROS 2 messages."""

from steadyhand.online.recorder.sink import Recorder

__all__ = ["Recorder"]
