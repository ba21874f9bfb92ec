"""The demo robot with what is truly known of it: its events, its path, and planted offsets."""

from dataclasses import replace

import numpy as np

from steadyhand.offline.labels.files import LabelSet
from steadyhand.offline.labels.label import Mask, proposal
from steadyhand.online.demo.arm import GRIPPER, HOLDING, reach
from steadyhand.online.demo.robot import NAMES, PHYSICS_HZ
from steadyhand.online.demo.scene import point_m
from tests.offline.lerobot_writer import write_dataset
from tests.offline.simulated import Simulated

SIDES = ("left", "right")


def true_events(take, arm):
    """In seconds, from the physics and not the encoders.

    The fingers are half-way between open and the block at a grasp and a release. They touch it
    from "contact" until "let go".
    """
    opening = take.truth.joints[:, arm, GRIPPER]
    touching = np.flatnonzero(opening <= HOLDING)
    wide = np.flatnonzero(opening > (HOLDING + opening.max()) / 2)
    steps = {
        "grasp": wide[wide < touching[0]][-1],
        "contact": touching[0],
        "let go": touching[-1],
        "release": wide[wide > touching[-1]][0],
    }
    return {name: step / PHYSICS_HZ for name, step in steps.items()}


def true_path(take, arm):
    """The gripper's x, y and z at each row."""
    joints = take.truth.joints[(take.joints.t_ns * PHYSICS_HZ / 1e9).round().astype(int), arm]
    _, out_m, up_m = reach(joints)
    return np.column_stack([point_m(arm, joints, out_m), up_m])


def write_demo(root, episodes=2, cameras=("overhead",), still_rows=0):
    """A LeRobot dataset at 25 Hz with a pose column for each arm, and the takes in it."""
    takes = Simulated([()] * episodes, cameras, rate_hz=25).takes
    rows = np.append(np.zeros(still_rows, int), np.arange(len(takes[0].joints.t_ns)))
    columns = [
        {
            "observation.state": take.joints.position[rows],
            "action": take.joints.command[rows],
            **{
                f"observation.{side}_ee_pose": true_path(take, arm)[rows].astype(np.float32)
                for arm, side in enumerate(SIDES)
            },
        }
        for take in takes
    ]

    def frames(episode, key):
        images = [frame.image for frame in takes[episode].frames(key.rpartition(".")[2])]
        return [images[row] for row in rows]

    keys = [f"observation.images.{camera}" for camera in cameras]
    names = {"observation.state": NAMES, "action": NAMES}
    return write_dataset(root, columns, fps=25, cameras=keys, frames=frames, names=names), takes


class Late(Simulated):
    """In each episode the cameras are so many frames late. With `light`, they see `led` flash."""

    def __init__(self, frames_late, cameras=("overhead",), light=None, **robot):
        super().__init__([()] * len(frames_late), cameras, **robot)
        self.frames_late, random = frames_late, np.random.default_rng(1)
        spans_s = np.full(70, 0.12) if light == "regular" else random.uniform(0.1, 0.5, 70)
        self.switches_s = np.cumsum(spans_s) if light else []

    def lit(self, t_ns):
        return np.searchsorted(self.switches_s, t_ns / 1e9) % 2

    def shown(self, episode):
        """For each frame, the one that it should have been."""
        count = round(7 * self.takes[0].robot.fps)
        return (np.arange(count) - self.frames_late[episode]).clip(0, count - 1)

    def joints(self, episode):
        [block] = super().joints(episode)
        command = np.column_stack([block.command, self.lit(block.t_ns)]).astype(np.float32)
        return [replace(block, command=command, command_names=(*NAMES, "led"))]

    def frames(self, episode, camera):
        true = list(super().frames(episode, camera))
        for frame, index in zip(true, self.shown(episode.number), strict=True):
            image = true[index].image.copy()
            image[10:13, 100:103] = 250 if self.lit(true[index].t_ns) else 40
            yield replace(frame, image=image)

    def contact_masks(self):
        """As a segmenter would draw them: ragged, and now and then missing."""
        labels, random, fps = [], np.random.default_rng(2), self.takes[0].robot.fps
        for episode, take in enumerate(self.takes):
            events = true_events(take, 0)
            for frame, index in enumerate(self.shown(episode)):
                seen = (
                    events["contact"] <= index / fps <= events["let go"] and random.random() > 0.03
                )
                inside = (np.arange(400) < seen * random.integers(30, 50)).reshape(20, 20)
                fields = {"camera": self.cameras[0], "mask": Mask.of(inside), "by": "test"}
                labels.append(proposal(episode, "hand_mask", "contact_mask", frame / fps, **fields))
        return LabelSet(labels)
