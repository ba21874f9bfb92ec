"""Joints that work in another part of their travel on the robot."""

import numpy as np

from steadyhand.harness.gap.arms import Arms
from steadyhand.harness.gap.latency import Responses
from steadyhand.harness.gap.motion import Motion, difference
from steadyhand.harness.gap.outcome import Outcome
from steadyhand.harness.gap.response import Response, commanded

LEAST_BEYOND = 0.15  # of a joint's scale, past all that SIM covers
NARROW = 0.6  # of the travel in SIM's smaller episodes
PINNED, PUSHED = 0.005, 0.08  # of a joint's scale


def check_stops(arms: Arms, responses: Responses) -> Outcome:
    """Find the joints that stand at an end of their range while their command goes on."""
    outcome = Outcome("ranges")
    for joint in arms.arm:
        response, name = responses[joint][1] or responses[joint][0], arms.names[joint]
        if response is None or arms.real.columns[joint].action != "target":
            continue
        for sign in (-1, 1):
            usual, _ = _push(arms.sim, joint, sign, responses[joint][0] or response, arms)
            push, stop = _push(arms.real, joint, sign, response, arms)
            if push > PUSHED * arms.scale[joint] + 2 * usual:
                outcome.found(name, f"REAL's {name} stops at {stop:.3g} while it is sent further.")
                for take in commanded(arms.real, joint):
                    take.command[:, joint] = sign * np.minimum(
                        sign * take.command[:, joint], sign * stop
                    )
    return outcome


def check_ranges(arms: Arms, outcome: Outcome) -> None:
    """Add to what `check_stops` found."""
    outcome.method = "Each joint's lowest and highest position in a typical episode."
    sim, real = arms.sim.ends(), arms.real.ends()
    for joint in arms.arm:
        name, scale = arms.names[joint], arms.scale[joint]
        (low, high), (least, most) = (np.median(ends[..., joint], axis=0) for ends in (sim, real))
        outcome.measured.append(
            {"joint": name, "sim_low": low, "sim_high": high, "real_low": least, "real_high": most}
        )
        covered = np.quantile(sim[:, 0, joint], 0.05), np.quantile(sim[:, 1, joint], 0.95)
        beyond = np.array([covered[0] - least, most - covered[1]]) > LEAST_BEYOND * scale
        moved = [difference(sim[:, end, joint], real[:, end, joint], 0) != 0 for end in (0, 1)]
        spans = [np.diff(ends[..., joint])[:, 0] for ends in (sim, real)]
        narrow = high - low >= scale and spans[1].max() < NARROW * np.quantile(spans[0], 0.1)
        if name not in outcome.where and ((beyond & moved).any() or narrow):
            outcome.found(
                name,
                f"{name} works from {least:.3g} to {most:.3g} in REAL, and from {low:.3g} to "
                f"{high:.3g} in SIM.",
            )
    if not arms.arm:
        outcome.skip("There are only grippers")


def _push(
    motion: Motion, joint: int, sign: int, response: Response, arms: Arms
) -> tuple[float, float]:
    """How far the command moves while the joint stands at one end, and where that end is."""
    takes = commanded(motion, joint)
    if not takes:
        return 0.0, 0.0
    stop = np.quantile(np.concatenate([sign * take.state[:, joint] for take in takes]), 0.995)
    step = motion.columns[joint].traits.step * (arms.factor[joint] if motion is arms.real else 1)
    pushes = []
    for take in takes:
        pinned = sign * take.state[:, joint] > stop - PINNED * arms.scale[joint]
        sent = response.follow(take.command[:, joint])[pinned]
        pushes.append(np.ptp(sent) - step if len(sent) else 0.0)
    return max(float(np.quantile(pushes, 0.6)), 0.0), sign * float(stop)
