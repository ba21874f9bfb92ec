"""Whether the joints are the profile's, in its units, and where it has seen them."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from steadyhand.online.preflight.report import Item
from steadyhand.records import Floats, JointBlock
from steadyhand.traits import JointTraits, StreamTraits
from steadyhand.units import MAX_DEG, MAX_RAD

MARGIN = 0.25  # of a joint's range: new episodes go a little beyond the earlier ones
NOTED_MARGIN = 0.1
DEGREES = math.degrees(1)
FINER = 10  # a step this many times below the encoder's shows a larger unit


def check_joints(name: str, live: JointBlock, traits: StreamTraits) -> Iterator[Item]:
    seen = [joint for joint in traits.joints if joint.low <= joint.high]
    if missing := [joint.name for joint in seen if joint.name not in live.names]:
        reason = f"{name} lacks {_some(missing)}; it has {_some(live.names)}"
        yield Item("joints", name, "no-go", f"{reason}. Check that the profile is this robot's.")
        return
    columns = [live.names.index(joint.name) for joint in seen]
    if columns != sorted(columns) or len(live.names) != len(traits.joints):
        reason = f"{name} has more joints than the profile, or lists them in another order"
        yield Item("joints", name, "note", f"{reason}. A policy must take them by name.")
    position = live.position[:, columns].astype(float)
    read = np.isfinite(position)
    if unread := [joint.name for joint, ever in zip(seen, read.any(0), strict=True) if not ever]:
        yield Item("joints", name, "no-go", f"{_some(unread)} gave no reading. Check the driver.")
    elif seen:
        position[~read] = np.nan
        yield (units := _check_units(name, live, traits, seen, position))
        if units.status != "no-go":
            yield _check_ranges(name, seen, np.nanmedian(position, axis=0))


def joint_spans(traits: StreamTraits) -> dict[str, float]:
    seen = [joint for joint in traits.joints if joint.low <= joint.high]
    return dict(zip((j.name for j in seen), _spans(seen).tolist() if seen else (), strict=True))


def _spans(joints: Sequence[JointTraits]) -> Floats:
    """Each joint's range. One that hardly moved is given the reach of the others."""
    least = np.percentile(_reach(joints), 75, method="lower") + 1e-3
    return np.maximum([joint.high - joint.low for joint in joints], least)


def _outside(
    joints: Sequence[JointTraits], values: Floats, margin: float = MARGIN
) -> NDArray[np.bool_]:
    low, high = np.array([(joint.low, joint.high) for joint in joints]).T
    return np.asarray(np.maximum(low - values, values - high) > margin * _spans(joints))


def _reach(joints: Sequence[JointTraits]) -> Floats:
    return np.array([max(abs(joint.low), abs(joint.high)) for joint in joints])


def _check_ranges(name: str, joints: Sequence[JointTraits], values: Floats) -> Item:
    far = bool(_outside(joints, values).any())
    outside = np.flatnonzero(_outside(joints, values, MARGIN if far else NOTED_MARGIN))
    if not len(outside):
        return Item("range", name, "go", "in range")
    places = "; ".join(
        f"{joint.name} is at {value:.4g}, outside {joint.low:.4g} to {joint.high:.4g}"
        for joint, value in ((joints[j], values[j]) for j in outside[:4])
    )
    more = f"; and {len(outside) - 4} more" * (len(outside) > 4)
    advice = "Move the robot to where episodes start, or check its calibration"
    reason = f"{name} is {'a little ' * (not far)}out of range: {places}{more}. {advice}."
    return Item("range", name, "no-go" if far else "note", reason)


def _check_units(
    name: str, live: JointBlock, traits: StreamTraits, joints: Sequence[JointTraits], rows: Floats
) -> Item:
    def differ(evidence: str) -> Item:
        return Item("units", name, "no-go", f"{name} {evidence}. Send what the dataset holds.")

    if live.units and traits.units and live.units != traits.units:
        return differ(f"is in {live.units}, and the profile in {traits.units}")
    values, reach = np.nanmedian(rows, axis=0), _reach(joints)
    strays = _outside(joints, values).sum()
    few = len(joints) / 4  # a gripper often has a unit of its own
    if (
        strays > few
        and _outside(joints, values / DEGREES).sum() <= few
        and np.median(reach) < MAX_RAD
    ):
        return differ("seems to be in degrees or on a scale of ±100, and the profile in radians")
    if np.median(np.abs(values)) > MAX_DEG > np.median(reach) and not (rows % 1 > 0).any():
        return differ("seems to be in servo ticks, and the profile is not")

    # Radians lie well inside most ranges in degrees, so being in range proves nothing.
    wide = reach > 2 * MAX_RAD
    if wide.sum() > 2 * few and (np.nanmax(np.abs(rows[:, wide]), axis=0) > MAX_RAD).sum() <= 1:
        steps = np.abs(np.diff(rows, axis=0))
        finest = np.where(steps > 0, steps, np.inf).min(axis=0, initial=np.inf)
        usual = np.array([joint.step for joint in joints])
        known = wide & (usual > 0) & np.isfinite(finest)
        finer = 2 * (finest[known] * FINER < usual[known]).sum() > known.sum()
        as_is, as_radians = (_on_grid(joints, rows[-1] * scale) for scale in (1, DEGREES))
        if finer or as_radians > as_is or _outside(joints, values * DEGREES).sum() < strays:
            return differ("seems to be in radians, and the profile in a smaller unit, as degrees")
        if not (known.any() or as_is) and not (live.units and traits.units):
            reason = f"{name} rests so near zero that it could be in radians. Move it a little."
            return Item("units", name, "not checked", reason)
    if strays > few and not (live.units and traits.units):
        return Item("units", name, "not checked", f"{name} is too far out to tell its units.")
    return Item("units", name, "go", "units")


def _on_grid(joints: Sequence[JointTraits], values: Floats) -> bool:
    """Whether these are readings that the profile's encoders can give, as chance seldom allows."""
    counts = np.array(
        [  # Whole counts span a joint's range, which gives its step more exactly.
            (x - j.low) / (j.high - j.low) * round((j.high - j.low) / j.step)
            for j, x in zip(joints, values.tolist(), strict=True)
            if 0 < j.step < j.high - j.low
        ]
    )
    hits = np.abs(counts - np.rint(counts)) < 0.05
    return bool(hits.sum() >= max(4, 0.6 * len(hits)))


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6)
