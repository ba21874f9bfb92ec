"""Small datasets for `prepare`, and the rules again in plain pandas, sharing none of its code."""

import json

import numpy as np
import pandas as pd

from tests.offline.lerobot_writer import write_dataset

POSE = ["x", "y", "z", "roll", "pitch", "yaw", "gripper"]
ARM = ["waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate", "gripper"]
ALOHA = [f"{side}_{joint}" for side in ("left", "right") for joint in ARM]
HOME = np.array([0.5, 0.25, 0.25, 0, 0, 0, 0])


def write(root, actions, names, states=None, extra=None, **options):
    """One episode for each action. The state is a copy of it, unless given."""
    episodes = [
        {"action": np.float32(action), "observation.state": np.float32(state)} | more
        for action, state, more in zip(
            actions, states or actions, extra or [{}] * len(actions), strict=True
        )
    ]
    named = {"action": names, "observation.state": names}
    return write_dataset(root, episodes, names=named, **options)


def still(rows):
    return np.tile(HOME, (rows, 1))


def poses(seed, rows=120, fps=10):
    """A wandering hand whose roll crosses pi, with a few leaps and sometimes a long dash."""
    rng = np.random.default_rng(seed)
    speed = rng.normal(0, [0.1, 0.1, 0.1, 0.25, 0.25, 0.25], (rows, 6))
    speed[rng.random(rows) < 0.03, rng.integers(6)] = 1.5
    if seed % 3 == 0:
        speed[rows // 3 : rows // 3 + 30, 0] = 0.7
    pose = np.cumsum(speed, 0) / fps + [0.5, 0, 0.3, np.pi, 0, 0]
    pose[:, 3:] = (pose[:, 3:] + np.pi) % (2 * np.pi) - np.pi
    return np.c_[pose, 0.04 + 0.04 * np.sin(np.arange(rows) / 9 + seed)]


def joints(seed, rows=120):
    """Two arms in radians, as ALOHA orders them."""
    rng = np.random.default_rng(seed)
    wave = np.sin(np.arange(rows)[:, None] / rng.uniform(8, 16, 14) + rng.uniform(0, 6, 14))
    values = wave * np.linspace(0.8, 2.5, 14)
    values[:, [6, 13]] = 0.5 + 0.4 * wave[:, [6, 13]]
    return values


def write_mixture(path, *datasets, **top):
    entries = [{**entry, "path": str(entry["path"])} for entry in datasets]
    path.write_text(json.dumps({"datasets": entries, **top}))
    return path


def plain_delta_eef(frames, fps, chunk=50):
    """`frames` is by episode, each with the columns POSE. Gives the steps and the chunks."""
    low = min(frame["gripper"].min() for frame in frames.values())
    high = max(frame["gripper"].max() for frame in frames.values())
    steps, chunks = {}, {}
    for episode, frame in frames.items():
        delta = (frame.shift(-1) - frame).fillna(0)
        turn = delta.iloc[:, 3:6]
        turn = turn.where(turn.abs() < np.pi, (turn + np.pi) % (2 * np.pi) - np.pi)
        move, turn = ((each * fps).astype(np.float32) for each in (delta.iloc[:, :3], turn))
        invalid = (move.abs() > 0.5).any(axis=1) | (turn.abs() > 1).any(axis=1)
        gripper = ((frame["gripper"] - low) / (high - low)).astype(np.float32)
        steps[episode] = pd.concat([move / 0.5, turn, gripper, ~invalid.rename("valid")], axis=1)
        ahead = invalid[::-1].rolling(chunk, min_periods=1).sum()[::-1]
        chunks[episode] = ahead[ahead <= chunk / 2]
    return pd.concat(steps), pd.concat(chunks, names=["episode", "start"]).index.to_frame()
