"""Whether each camera shows the profile's view, from the same place and in the same light."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from steadyhand.detectors.camera.reference import GLANCE_FRAMES, pose_during, view_in
from steadyhand.detectors.camera.traits import CameraTraits
from steadyhand.detectors.camera.view import View, compare, outline, view_of
from steadyhand.online.preflight.listener import Heard
from steadyhand.online.preflight.report import Item
from steadyhand.records import JointBlock

SAME_POSE = 0.03  # of a joint's range
CARRIED_SHIFT = 0.08  # of the width: what so small a difference of pose can do to a wrist's view
SWAP_MATCH, SWAP_MARGIN = 0.6, 0.25  # likeness to another camera's view, and above that to its own
LIGHT = float(np.log(1.25))
MOST_GLANCES = 16

Pose = Mapping[str, tuple[float, float]]


class Camera:
    """One live camera beside its traits. A carried one is compared only at the same pose."""

    def __init__(
        self,
        name: str,
        heard: Heard,
        traits: CameraTraits,
        joints: Sequence[JointBlock],
        spans: Mapping[str, float],
    ) -> None:
        self.name, self._traits = name, traits
        self._measures = measures = np.concatenate(heard.rows)
        self._references = [view_in(reference) for reference in traits.views]
        whole = view_of(measures)
        self._views = [whole] if whole and whole.steady else []
        self._pairs: list[tuple[View, View]] = []  # a reference, and a live view that should match
        self._rivals: list[tuple[View, View]] = []  # two references that should match
        stride = max(GLANCE_FRAMES // 2, len(measures) // MOST_GLANCES)
        posed = list(zip(self._references, (each.pose for each in traits.views), strict=True))
        if not traits.moves:
            self._pairs = [(reference, whole) for reference in self._references if whole]
            self._rivals = list(combinations(self._references, 2))
            return
        self._rivals = [(a, b) for (a, p), (b, q) in combinations(posed, 2) if _near(p, q, spans)]
        for start in range(0, len(measures) - GLANCE_FRAMES + 1, stride):
            part = slice(start, start + GLANCE_FRAMES)
            if view := view_of(measures[part]):
                now = pose_during(np.array(heard.frame_ns[part]), joints)
                self._pairs += [(then, view) for then, pose in posed if _near(pose, now, spans)]

    def check(self, others: Collection["Camera"]) -> Iterator[Item]:
        yield (view := self._check_view(others))
        if view.check != "camera_swap":
            yield self._check_light()

    def _check_view(self, others: Collection["Camera"]) -> Item:
        name, item = self.name, partial(Item, "view", self.name)
        changes = [compare(outline(then), outline(now)) for then, now in self._pairs]
        shifts = [shift for change, shift in changes if change == "shifted"]
        leeway = CARRIED_SHIFT if self._traits.moves else 0.0
        views = self._views + [now for _, now in self._pairs]
        for other in others:
            likeness = _likeness(views, other._references)
            if likeness >= max(SWAP_MATCH, _likeness(views, self._references) + SWAP_MARGIN):
                reason = f"{self.name} shows the view of {other.name}"
                advice = "Device numbers changed: open cameras by serial number or by port"
                return Item("camera_swap", self.name, "no-go", f"{reason}. {advice}.")
        if any(change == "same" for change, _ in changes) or min(shifts, default=1) < leeway:
            return item("go", "view")
        if not changes:
            return item("not checked", f"The view of {name}: {self._why_not()}.")
        if shifts:
            what = f"{name} has moved by {min(shifts):.0%} of its width"
            return item("no-go", f"{what}. Put it back, and tighten its mount.")
        agreed = [compare(outline(a), outline(b))[0] != "different" for a, b in self._rivals]
        if len(agreed) >= 1 + 2 * self._traits.moves and np.mean(agreed) > 0.75:
            return item(
                "no-go", f"{name} shows another view. Check where it points, and its device."
            )
        return item("not checked", f"The view of {name}: it is new, as it was in most episodes.")

    def _why_not(self) -> str:
        if not self._references:
            return "the profile holds no steady one. Run `calibrate` on episodes that start at rest"
        if len(self._measures) < GLANCE_FRAMES:
            return f"it needs {GLANCE_FRAMES} frames. Give more --seconds"
        if view_of(self._measures) is None:
            return "it shows nothing"
        return "it is carried, and the robot was not at a pose where an episode started"

    def _check_light(self) -> Item:
        """Pixel by pixel where a reference applies, so that a large new object changes little."""
        traits = self._traits
        if self._pairs:
            limit = LIGHT * (1 + traits.moves)
            gains = [
                float(np.median(np.log((now.picture + 4.0) / (then.picture + 4.0))))
                for then, now in self._pairs
            ]
        elif traits.sharpness is not None:
            limit = max(LIGHT * (1 + 2 * traits.moves), 3 * traits.brightness_spread)
            levels = np.percentile(self._measures["brightness"], [10, 50, 90])
            gains = np.log((levels + 4) / (traits.brightness + 4)).tolist()
        else:
            return Item("light", self.name, "not checked", f"{self.name} has no usual brightness.")
        if abs(gain := min(gains, key=abs)) <= limit:
            return Item("light", self.name, "go", "light")
        what = f"{self.name} has {np.exp(gain):.0%} of its brightness in the profile"
        return Item("light", self.name, "no-go", f"{what}. Check the lights, and its exposure.")


def _near(pose: Pose, other: Pose, spans: Mapping[str, float]) -> bool:
    return bool(pose) and all(
        name in other and np.abs(np.subtract(ends, other[name])).max() <= SAME_POSE * spans[name]
        for name, ends in pose.items()
        if name in spans
    )


def _likeness(views: Sequence[View], references: Sequence[View]) -> float:
    if not (views and references):
        return 0.0
    a, b = (np.array([outline(view).ravel() for view in each]) for each in (views, references))
    return float((a @ b.T).max())
