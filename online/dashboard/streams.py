"""The joint traces and the camera tiles."""

import math
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from rich.segment import Segment
from rich.style import Style

from steadyhand.online.dashboard.paint import (
    BADGE,
    FAINT,
    INK,
    PLAIN,
    WORDS,
    Line,
    badge,
    fit,
    hertz,
    short_name,
)
from steadyhand.online.state import JointState, StreamState, Thumbnail

MIN_COLUMN = 20  # cells for a joint's name and trace
STATS = 7  # cells beside a thumbnail
BARS = dict(enumerate(" " + "".join("▁▂▃▄▅▆▇"[level * 7 // 255] for level in range(255))))
GREYS = 24  # as many as a 256-colour terminal has


def joint_rows(streams: Sequence[StreamState], columns: int) -> int:
    """The height that these streams need."""
    return sum(1 + math.ceil(len(stream.joints) / columns) for stream in streams)


def camera_rows(cameras: int, width: int) -> int:
    """The most height that 4:3 thumbnails can use."""
    return 1 + min(width // cameras - STATS - 2, 40) * 3 // 8


def draw_joints(streams: Sequence[StreamState], width: int, height: int) -> list[Line]:
    """A heading for each stream, over its joints in as few columns as the height allows."""
    most = max(width // MIN_COLUMN, 1)
    columns = next((n for n in range(1, most) if joint_rows(streams, n) <= height), most)
    share = max(height // max(len(streams), 1) - 1, 0) * columns
    crowded = joint_rows(streams, columns) > height
    lines = []
    for stream in streams:
        joints = stream.joints
        if crowded:  # those in trouble get the room
            joints = tuple(sorted(joints, key=lambda joint: joint.health == "ok")[:share])
        lines.append(_heading(stream, len(joints)))
        rows = math.ceil(len(joints) / columns)
        longest = max((len(short_name(joint.name, 24)) for joint in joints), default=0)
        for row in range(rows):
            cells = (_joint(joint, width // columns, longest) for joint in joints[row::rows])
            lines.append([segment for cell in cells for segment in cell])
    return lines


def draw_cameras(cameras: Sequence[StreamState], width: int, height: int) -> list[Line]:
    """Side by side: a name, over a thumbnail with the rate and sharpness beside it."""
    tile = width // max(len(cameras), 1)
    lines: list[Line] = [[] for _ in range(height)]
    for camera in cameras if height else ():
        mark = badge(camera.health)
        room = tile - mark.cell_length
        lines[0] += [mark, fit(f" {short_name(camera.name, room - 2)}", room)]
        picture = draw_picture(camera.thumbnail, tile - STATS - 2, height - 1)
        sharpness = "…" if camera.sharpness is None else f"{camera.sharpness:.0%}"
        stats = [(hertz(camera.rate_hz), PLAIN), ("sharp", FAINT), (sharpness, PLAIN)]
        if camera.unchecked:
            stats.append((f"-{camera.unchecked}", INK["quality"]))
        stats += [("", PLAIN)] * height
        for line, pixels, (text, style) in zip(lines[1:], picture, stats, strict=False):
            line += [*pixels, fit(f" {text}", tile - len(pixels), style)]
    return lines


def _heading(stream: StreamState, shown: int) -> Line:
    facts = [hertz(stream.rate_hz) + (f" of {stream.declared_hz:g}" if stream.declared_hz else "")]
    joints = len(stream.joints)
    facts.append(f"{joints} joints" if shown == joints else f"{shown} of {joints} joints shown")
    if not stream.commanded:
        facts.append("no commands")
    elif stream.lag_s is not None:
        facts.append(f"usual lag {stream.lag_s * 1000:.0f} ms")
    name = fit(f" {stream.name}", min(len(stream.name), 30) + 3, PLAIN + Style(bold=True))
    lost = Segment(f" · {stream.unchecked} lost" * bool(stream.unchecked), INK["quality"])
    return [badge(stream.health), name, Segment(" · ".join(facts), PLAIN), lost]


def _joint(joint: JointState, width: int, longest: int) -> Line:
    name_width = min(longest, max(width * 2 // 5, width // 2 if width < 32 else 0))
    value = f" {joint.value:7.{2 if abs(joint.value) < 1000 else 0}f}"[:8] if width >= 48 else ""
    room = max(width - name_width - len(value) - 2, 1)
    trace = joint.trace[-room:].decode("latin-1").translate(BARS).rjust(room)
    label = BADGE[joint.health] if joint.health in WORDS and joint.health != "quiet" else FAINT
    return [
        fit(short_name(joint.name, name_width), name_width, label),
        Segment(f" {trace}", INK[joint.health]),
        Segment(f"{value} ", FAINT),
    ]


def draw_picture(thumbnail: Thumbnail | None, width: int, height: int) -> list[Line]:
    """Two pixels to a cell, one above the other."""
    lines: list[Line] = [[] for _ in range(height)]
    if thumbnail is None or min(width, height) < 1:
        return lines
    grey = np.frombuffer(thumbnail.grey, np.uint8).reshape(thumbnail.height, thumbnail.width)
    scale = min(width / thumbnail.width, 2 * height / thumbnail.height)
    size = max(round(thumbnail.width * scale), 1), 2 * max(round(thumbnail.height * scale / 2), 1)
    small = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    levels = (small.astype(int) * GREYS // 256).tolist()
    for line, upper, lower in zip(lines, levels[::2], levels[1::2], strict=False):
        line += map(_cell, upper, lower)
    return lines


@cache
def _cell(upper: int, lower: int) -> Segment:
    return Segment("▀", Style(color=f"color({232 + upper})", bgcolor=f"color({232 + lower})"))
