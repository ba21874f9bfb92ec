"""The views that a profile keeps of each camera, against which a live rig is compared."""

import base64
from collections.abc import Mapping, Sequence

import numpy as np

from steadyhand.detectors.camera.measures import VIEW_HEIGHT, VIEW_WIDTH, Measures
from steadyhand.detectors.camera.traits import CameraTraits, Reference
from steadyhand.detectors.camera.view import View, view_of
from steadyhand.records import JointBlock, MeasuredFrames, Times

MOST_EPISODES = 8
GLANCE_FRAMES = VIEW_HEIGHT  # each frame keeps one row of the view


def with_references(
    cameras: Mapping[str, CameraTraits], episodes: Sequence[Sequence[JointBlock | MeasuredFrames]]
) -> dict[str, CameraTraits]:
    """Add how some episodes began, and for a fixed camera, how they looked on the whole."""
    stride = max(-(-len(episodes) // MOST_EPISODES), 1)
    found: dict[str, list[Reference]] = {name: [] for name in cameras}
    for episode in episodes[::stride]:
        blocks = [each for each in episode if isinstance(each, JointBlock) and len(each.t_ns)]
        for frames in episode:
            if isinstance(frames, MeasuredFrames) and frames.stream in cameras:
                first = slice(GLANCE_FRAMES)
                pose = pose_during(frames.t_ns[first], blocks)
                found[frames.stream] += _reference(frames.measures[first], pose)
                if not cameras[frames.stream].moves:
                    found[frames.stream] += _reference(frames.measures, {})
    return {name: cameras[name].model_copy(update={"views": tuple(found[name])}) for name in found}


def pose_during(t_ns: Times, blocks: Sequence[JointBlock]) -> dict[str, tuple[float, float]]:
    """Each joint's reading at the first and the last of these times."""
    pose = {}
    for block in blocks if len(t_ns) else ():
        rows = np.abs(block.t_ns - t_ns[[0, -1], None]).argmin(axis=1)
        for name, (first, last) in zip(block.names, block.position[rows].T.tolist(), strict=True):
            if np.isfinite(first + last):
                pose[name] = float(f"{first:.4g}"), float(f"{last:.4g}")
    return pose


def view_in(reference: Reference) -> View:
    picture = np.frombuffer(base64.b64decode(reference.picture), np.uint8)
    return View(picture.reshape(VIEW_HEIGHT, VIEW_WIDTH), steady=True)


def _reference(measures: Measures, pose: dict[str, tuple[float, float]]) -> list[Reference]:
    if (view := view_of(measures)) is None or not view.steady:
        return []
    return [Reference(picture=base64.b64encode(view.picture.tobytes()).decode(), pose=pose)]
