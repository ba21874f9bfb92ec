"""Tiny made-up rollouts: a red block that is carried to a green mat, or somewhere else."""

import numpy as np

from steadyhand.harness.success.training import train
from tests.offline.lerobot_writer import CAMERA, reach, write_dataset

FPS, ROWS, DONE_ROW = 5, 20, 15
START, MAT, ASTRAY = (8, 36), (48, 12), (48, 38)


def picture(done=False, at=None, light=1.0):
    """An RGB view, with the block on the mat if it is `done`, and else at the start or `at`."""
    image = np.full((48, 64, 3), (90, 100, 120), float)
    image[4:20, 40:56] = 40, 170, 60
    x, y = np.round(at if at is not None else MAT if done else START).astype(int)
    image[y - 5 : y + 5, x - 5 : x + 5] = 200, 40, 40
    return np.clip(image * light, 0, 255).astype(np.uint8)


def film(seed, success, light=None):
    """The block jumps to its end at DONE_ROW, so that the true moment is plain."""
    rng = np.random.default_rng(seed)
    light = light or rng.uniform(0.7, 1.2)
    start, middle = START + rng.uniform(-2, 2, 2), rng.uniform((16, 8), (30, 40))
    end = (MAT if success else ASTRAY) + rng.uniform(-1.5, 1.5, 2)
    for row in range(ROWS):
        at = start + (middle - start) * row / DONE_ROW if row < DONE_ROW else end
        yield picture(at=at, light=light)


def write_rollouts(root, outcomes, frames=None, cameras=(CAMERA,), first_seed=0):
    frames = frames or (lambda number, _: film(first_seed + number, outcomes[number]))
    episodes = [reach(0, ROWS, FPS)] * len(outcomes)
    return write_dataset(root, episodes, fps=FPS, cameras=cameras, frames=frames)


def trained_model(folder):
    """The file of a detector that may judge, for the camera `top`. It needs no torch."""
    outcomes = [number % 2 == 0 for number in range(24)]
    rollouts = write_rollouts(folder / "rollouts", outcomes)
    train(rollouts, folder / "detector", dict(enumerate(outcomes)), backbone="pixels")
    return folder / "detector"
