"""Joints that work in another part of their travel on the robot."""

import numpy as np
from numpy.typing import NDArray

from steadyhand.harness.gap.arms import Arms
from steadyhand.harness.gap.latency import Responses
from steadyhand.harness.gap.motion import Take, difference
from steadyhand.harness.gap.outcome import Outcome
from steadyhand.harness.gap.response import Response, commanded

LEAST_BEYOND = 0.2  # of a joint's scale, past all that SIM covers
LEAST_RATIO = 1.6  # between the travels
LEAST_RAD = 0.1
PINNED, PUSHED = 0.005, 0.08  # of a joint's scale


def check_stops(arms: Arms, responses: Responses) -> Outcome:
    """Find the joints that stand at an end of their range while their command goes on."""
    outcome = Outcome("ranges")
    for joint in arms.arm:
        response, name = responses[joint][1] or responses[joint][0], arms.names[joint]
        if response is None or arms.real.columns[joint].action != "target":
            continue
        least, near = PUSHED * arms.scale[joint], PINNED * arms.scale[joint]
        ours, theirs = commanded(arms.sim, joint), commanded(arms.real, joint)
        for sign in (-1, 1) if ours and theirs else ():
            ends = [float(np.max(sign * take.state[:, joint])) for take in ours]
            reach = np.median(ends)
            stop = float(np.quantile(sign * arms.real.states[:, joint], 0.995))
            if reach < stop + arms.caution * max(least, LEAST_RAD * arms.radian):
                continue
            # A finger on an object stands still in SIM too, wherever the object is.
            usual = [
                _push(take, joint, sign * take.state[:, joint] > end - near, response)
                for take, end in zip(ours, ends, strict=True)
            ]
            pushes = [
                _push(take, joint, sign * take.state[:, joint] > stop - near, response)
                for take in theirs
            ]
            step = arms.real.columns[joint].traits.step * arms.factor[joint]
            if np.quantile(pushes, 0.6) > least + step + 2 * np.median(usual):
                outcome.found(
                    name,
                    f"REAL's {name} stops at {sign * stop:.3g} while it is sent further, and SIM's "
                    f"goes on to {sign * reach:.3g}.",
                )
                for take in theirs:
                    take.command[:, joint] = sign * np.minimum(sign * take.command[:, joint], stop)
    return outcome


def check_ranges(arms: Arms, outcome: Outcome) -> None:
    """Add to what `check_stops` found."""
    outcome.method = "Each joint's lowest and highest position in a typical episode."
    sim, real = arms.sim.ends(), arms.real.ends()
    asked = np.abs(np.median(arms.sim.ends(True), axis=0) - np.median(arms.real.ends(True), axis=0))
    places = {take.number: n for n, take in enumerate(arms.sim.takes)}
    replayed = [
        real[n] - sim[places[twin.number]]
        for n, take in enumerate(arms.real.takes)
        if (twin := arms.twins.get(take.number))
    ]
    for joint in arms.arm:
        name, scale = arms.names[joint], arms.scale[joint]
        ours, theirs = sim[..., joint], real[..., joint]
        (low, high), (least, most) = np.median(ours, axis=0), np.median(theirs, axis=0)
        outcome.measured.append(
            {"joint": name, "sim_low": low, "sim_high": high, "real_low": least, "real_high": most}
        )
        margin = arms.caution * max(LEAST_BEYOND * scale, LEAST_RAD * arms.radian)
        # Where the commands cover one range, it is contact or a slow start that differs.
        if name in outcome.where or asked[:, joint].max() < margin / 3:
            continue
        covered = np.quantile(ours[:, 0], 0.05), np.quantile(ours[:, 1], 0.95)
        beyond = np.array([covered[0] - least, most - covered[1]]) > margin
        moved = [difference(ours[:, end], theirs[:, end], 0) != 0 for end in (0, 1)]
        spans = [np.log(np.diff(ends)[:, 0] + margin / 10) for ends in (ours, theirs)]
        resized = max(high - low, most - least) >= scale and difference(
            spans[0], spans[1], arms.caution * np.log(LEAST_RATIO)
        )
        unlike_twin = replayed and np.median(np.abs(replayed).max(axis=1)[:, joint]) > margin
        if (beyond & moved).any() or resized or unlike_twin:
            outcome.found(
                name,
                f"{name} works from {least:.3g} to {most:.3g} in REAL, and from {low:.3g} to "
                f"{high:.3g} in SIM.",
            )
    if not arms.arm:
        outcome.skip("There are only grippers")


def _push(take: Take, joint: int, pinned: NDArray[np.bool_], response: Response) -> float:
    """How far the command moves over the samples in which the joint is pinned."""
    return float(np.ptp(response.follow(take.command[:, joint])[pinned])) if pinned.any() else 0.0
