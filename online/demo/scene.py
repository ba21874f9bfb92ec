"""What the simulated cameras see: a wooden bench with odds and ends, two arms and their blocks."""

from typing import NamedTuple

import cv2
import numpy as np

from steadyhand.online.demo.arm import GRIPPER, Array, reach
from steadyhand.records import Pixels

CAMERAS = ("overhead", "left_wrist", "right_wrist")
BENCH_PX = 1024
BENCH_M = 1.4
BASES_M = np.array([[-0.48, 0.0], [0.48, 0.0]])
HEADINGS = (0.0, np.pi)
BLOCK_COLOURS = ((215, 60, 50), (50, 110, 215))
SUBPIXEL = 4  # bits, so that slow motion does not show as steps


class Moment(NamedTuple):
    joints: Array  # (arms, joints): the true ones, whatever the encoders say
    blocks_m: Array  # (arms, 2)


def point_m(arm: int, joints: Array, out_m: Array) -> Array:
    """The place on the bench under a point of an arm."""
    angle = HEADINGS[arm] + joints[..., 0]
    return np.asarray(BASES_M[arm] + np.stack([out_m * np.cos(angle), out_m * np.sin(angle)], -1))


class Scene:
    def __init__(self, random: np.random.Generator, height: int, width: int) -> None:
        self._size = width, height
        self._bench = _bench(random)
        self._noise = random.normal(0, 2.0, (2 * height, 2 * width, 3)).round().astype(np.int16)
        self._from_above = self._view(np.zeros(2), 0.0, 1.15)
        self._backdrop = self._warp(cv2.GaussianBlur(self._bench, (0, 0), 0.8), self._from_above)

    def render(self, camera: str, moment: Moment) -> Pixels:
        """One camera's RGB view, before its sensor's noise."""
        if camera == "overhead":
            image = self._backdrop.copy()
            self._draw_blocks(image, self._from_above, moment)
            for arm, joints in enumerate(moment.joints):
                self._draw_arm(image, arm, joints)
            return image
        arm = CAMERAS.index(camera) - 1
        joints = moment.joints[arm]
        _, out_m, up_m = reach(joints)
        angle = HEADINGS[arm] + joints[0] + joints[5] + np.pi / 2
        view = self._view(point_m(arm, joints, out_m), angle, 0.3 + 0.9 * float(up_m))
        image = self._warp(self._bench, view)
        self._draw_blocks(image, view, moment)
        width, height = self._size
        for side in (-1, 1):
            x = width * (0.5 + side * (0.04 + 0.13 * joints[GRIPPER]))
            ends = np.array([[x + side * 0.1 * width, height], [x, 0.55 * height]])
            _line(image, ends, (35, 35, 40), width / 22)
        return image

    def add_noise(self, image: Pixels, random: np.random.Generator) -> Pixels:
        width, height = self._size
        top, left = random.integers(height), random.integers(width)
        noise = self._noise[top : top + height, left : left + width]
        return np.asarray(cv2.add(image, noise, dtype=cv2.CV_8U), np.uint8)

    def _view(self, centre_m: Array, angle: float, across_m: float) -> Array:
        """The affine map from the bench, in metres, to a camera's pixels."""
        cos, sin = np.cos(angle), np.sin(angle)
        turn = np.array([[cos, sin], [-sin, cos]]) * self._size[0] / across_m
        return np.column_stack([turn, np.array(self._size) / 2 - turn @ centre_m])

    def _warp(self, bench: cv2.typing.MatLike, view: Array) -> Pixels:
        scale, corner = BENCH_M / BENCH_PX, -BENCH_M / 2
        to_metres = np.array([[scale, 0, corner], [0, scale, corner], [0, 0, 1]])
        seen = cv2.warpAffine(bench, view @ to_metres, self._size, borderMode=cv2.BORDER_REFLECT)
        return np.asarray(seen, np.uint8)

    def _draw_blocks(self, image: Pixels, view: Array, moment: Moment) -> None:
        square_m = 0.02 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        for centre_m, colour in zip(moment.blocks_m, BLOCK_COLOURS, strict=True):
            corners = _fixed((centre_m + square_m) @ view[:, :2].T + view[:, 2])
            cv2.fillConvexPoly(image, corners, colour, cv2.LINE_AA, SUBPIXEL)

    def _draw_arm(self, image: Pixels, arm: int, joints: Array) -> None:
        elbow_m, out_m, _ = reach(joints)
        points_m = point_m(arm, joints, np.array([0.0, elbow_m, out_m - 0.03, out_m]))
        points = points_m @ self._from_above[:, :2].T + self._from_above[:, 2]
        unit = self._size[0] / 100
        _line(image, points[[0, 0]], (45, 45, 50), 11 * unit)
        _line(image, points[:2], (25, 25, 30), 6 * unit)
        _line(image, points[1:3], (30, 30, 35), 5 * unit)
        _line(image, points[1:3], (195, 200, 205), 2 * unit)
        angle = HEADINGS[arm] + joints[0] + joints[5]
        across = np.array([-np.sin(angle), np.cos(angle)]) * (1 + 3 * joints[GRIPPER]) * unit
        for side in (-1, 1):
            _line(image, points[2:] + side * across, (240, 150, 30), 1.5 * unit)


def _bench(random: np.random.Generator) -> Pixels:
    def mottle(rows: int, columns: int) -> Array:
        coarse = random.normal(size=(rows, columns)).astype(np.float32)
        return np.asarray(cv2.resize(coarse, (BENCH_PX, BENCH_PX), interpolation=cv2.INTER_CUBIC))

    grain = 0.09 * mottle(8, 8) + 0.07 * mottle(150, 12) + 0.04 * mottle(340, 200)
    wood = (1 + grain)[..., None] * np.array([176, 146, 108], np.float32)
    bench: Pixels = np.clip(wood, 0, 255).astype(np.uint8)
    for _ in range(170):
        centre, size = random.uniform(0, BENCH_PX, 2), random.uniform(6, 42, 2)
        box = cv2.boxPoints((tuple(centre), tuple(size), random.uniform(0, 180)))
        colour = (random.uniform(45, 205) + random.uniform(-25, 25, 3)).tolist()
        cv2.fillConvexPoly(bench, _fixed(np.asarray(box)), colour, cv2.LINE_AA, SUBPIXEL)
    return bench


def _line(image: Pixels, ends: Array, colour: tuple[int, int, int], width: float) -> None:
    cv2.polylines(image, [_fixed(ends)], False, colour, max(1, round(width)), cv2.LINE_AA, SUBPIXEL)


def _fixed(points: Array) -> "np.typing.NDArray[np.int32]":
    return (points * (1 << SUBPIXEL)).round().astype(np.int32)
