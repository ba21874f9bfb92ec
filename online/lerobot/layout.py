"""From one step of a LeRobot loop to records, named as our reader names the saved dataset's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from steadyhand.online.lerobot.channels import ACTION, IMAGES, STATE, effort_picks, position_picks
from steadyhand.records import Floats, Frame, JointBlock

Values = Mapping[str, Any]


class Layout:
    """The names in a state vector and an action vector, and the colour cameras' streams."""

    def __init__(self, state: Sequence[str], action: Sequence[str], cameras: Sequence[str]) -> None:
        self._state, self._action, self._cameras = state, action, cameras
        self._positions, self._commands = position_picks(state), position_picks(action)
        self._joints = tuple(state[i] for i in self._positions)
        commanded = tuple(action[i] for i in self._commands)
        self._commanded = None if commanded == self._joints else commanded
        self._efforts = effort_picks(state, self._joints)

    @classmethod
    def of_robot(cls, observed: Values, commanded: Values) -> "Layout":
        """From a robot's `observation_features` and `action_features`."""
        shapes = {key: kind for key, kind in observed.items() if isinstance(kind, tuple)}
        return cls(
            [key for key, kind in observed.items() if kind is float],
            [key for key, kind in commanded.items() if kind is float],
            [IMAGES + key for key, shape in shapes.items() if _is_colour(shape)],
        )

    @classmethod
    def of_dataset(cls, features: Mapping[str, Values]) -> "Layout":
        """From a dataset's `features`, which follow any processors between it and the robot."""
        images = {key: f for key, f in features.items() if f["dtype"] in ("video", "image")}
        return cls(
            _channels(features.get(STATE)),
            _channels(features.get(ACTION)),
            [key for key, feature in images.items() if _is_colour(feature["shape"])],
        )

    def frame(self, observation: Values, action: Values | None = None) -> Values:
        """What a dataset would be given for this step. A missing number is NaN."""
        frame = {key: observation.get(key.removeprefix(IMAGES)) for key in self._cameras}
        frame[STATE] = [observation.get(name) for name in self._state]
        if action is not None:
            frame[ACTION] = [action.get(name) for name in self._action]
        return frame

    def records(
        self, frame: Values, t_ns: int, rate_hz: float | None
    ) -> Iterator[JointBlock | Frame]:
        """One dataset frame's row and images."""
        if self._joints:
            state = _row(frame[STATE])
            block = JointBlock(STATE, self._joints, np.array([t_ns]), state[:, self._positions])
            block.rate_hz = rate_hz
            if self._commands and ACTION in frame:
                block.command = _row(frame[ACTION])[:, self._commands]
                block.command_names = self._commanded
            if self._efforts:
                block.effort = state[:, self._efforts]
            yield block
        for camera in self._cameras:
            if frame.get(camera) is not None:
                image = np.asarray(frame[camera])
                channels_first = image.shape[0] == 3
                image = np.moveaxis(image, 0, -1) if channels_first else image
                yield Frame(camera, t_ns, image, "rgb", rate_hz)


def _row(values: Any) -> Floats:
    return np.asarray(values, np.float32).reshape(1, -1)


def _is_colour(shape: Sequence[int]) -> bool:
    return len(shape) == 3 and 3 in (shape[0], shape[2])


def _channels(feature: Values | None) -> list[str]:
    if feature is None:
        return []
    names, width = feature.get("names"), feature["shape"][0]
    if isinstance(names, Mapping):  # as in {"motors": [...]}
        names = [name for group in names.values() for name in group]
    return list(names) if names and len(names) == width else [f"joint_{i}" for i in range(width)]
