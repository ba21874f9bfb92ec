"""One joint stream's kernel state, seen from Python: what is set before and between rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyhand.detectors.compiled import zeros
from steadyhand.detectors.histogram import BINS, quantile
from steadyhand.detectors.joints import lag
from steadyhand.detectors.joints.learning import (
    CommandEvidence,
    centre_and_spread,
    classify_action,
    guess_radian,
    joint_habits,
    noise_sigmas,
    usual_delay,
)
from steadyhand.detectors.joints.pipeline import EPISODE_OFFSET, STATE
from steadyhand.detectors.joints.rig import HISTOGRAMS, LANES, MAX_SAMPLE_HZ, RING
from steadyhand.hardware import Evidence, Hardware, Limits, resolve_limits
from steadyhand.joint_names import is_gripper, parse_name
from steadyhand.records import SECOND_NS, Units
from steadyhand.traits import ActionType, JointTraits, StreamTraits

NEVER = np.iinfo(np.int64).max
ASSUMED_HZ = 30.0  # until a stream with no declared rate has shown its own
MATURE_S = 5.0  # of motion, after which a joint's range so far says something of its true one
LONGEST_USUAL_HOLD_S = 0.1
LEAST_LAG_CHANGE_S = 0.04
LAG_SEARCH_S = 0.7  # beyond a fitted delay
_STORED = ("low", "high", "step", "noise", "leap", "velocity", "jerk", "effort", "error")
_STORED += ("stepwise", "command_leap", "gain")
_NOT_A_JOINT = {"vel", "velocity", "action", "cmd", "command", "target", "goal", "leader"}


class Settings:
    """Owns the kernel's state, and keeps its settings in step with what is known of the rig."""

    def __init__(
        self, names: Sequence[str], hardware: Hardware | None, units: Units | None
    ) -> None:
        self.names, self.hardware, self.units = names, hardware, units
        self.array = zeros(STATE)
        self.state: Any = self.array.reshape(())
        self.rig, self.delays = self.state["rig"], self.state["delays"]
        self.counts = np.zeros((HISTOGRAMS, len(names), BINS), np.int32)
        self.evidence = CommandEvidence(len(names))
        self.action: ActionType | None = None
        self.lag_s: float | None = None
        self.lag_spread_s = self.delay_margin_s = self.moved_s = 0.0
        self.delay_s = math.nan
        self.fitting = False  # a recording is being fitted, so no lag is unusual yet
        self._acceleration = np.zeros(len(names))
        self._episode_bytes = self.array.view(np.uint8)[EPISODE_OFFSET:]
        self._arm = self._named_arm = np.array([not is_gripper(name) for name in names])

        width = len(names)
        self.rig["width"] = width
        self.rig["z"], self.rig["learning"] = noise_sigmas(width), True
        self.rig["source"], self.rig["lowest"] = -1, -np.inf
        for name in ("highest", "fastest", "strongest"):
            self.rig[name] = np.inf
        self.joints("low")[:], self.joints("high")[:] = 1.0, -1.0  # empty, until a first reading
        self.limits: Limits | None = None
        self._set_pace()
        self.start_episode()

    def joints(self, name: str) -> NDArray[Any]:
        """One of the rig's per-joint fields, to read or to write."""
        return self.rig[name][: len(self.names)]  # type: ignore[no-any-return]

    @property
    def sample_s(self) -> float:
        return float(self.rig["period_s"] * self.rig["stride"])

    def start_episode(self) -> None:
        self._episode_bytes[:] = 0
        self.state["events"]["row"] = 0
        self.state["follow"]["delay"] = self._delay_samples

    def match_commands(self, command_names: Sequence[str]) -> None:
        """Pair each joint with its command: by name, or failing that by position."""
        columns = {_joint_key(name): k for k, name in enumerate(command_names)}
        source = [columns.get(_joint_key(name), -1) for name in self.names]
        if set(command_names) & set(self.names):
            exact = {name: k for k, name in enumerate(command_names)}
            source = [exact.get(name, -1) for name in self.names]
        elif max(source) < 0 and len(command_names) == len(self.names):
            source = list(range(len(self.names)))
        self.joints("source")[:], self.rig["in_order"] = source, source == list(range(len(source)))
        self.state["intake"]["order"] = self.state["intake"]["order_seen"] = 0
        self._set_following()

    def adopt(self, traits: StreamTraits) -> None:
        """Take a fitted profile's traits, and stop learning."""
        by_name = {joint.name: joint for joint in traits.joints}
        for field in _STORED:
            self.joints(field)[:] = [getattr(by_name[name], field) for name in self.names]
        self.rig["learning"] = False
        self.units = self.units or traits.units
        self.action, self.moved_s = traits.action, traits.moved_s
        self.lag_s, self.lag_spread_s = traits.lag_s, traits.lag_spread_s
        self.delay_s = math.nan if traits.delay_s is None else traits.delay_s
        self.delay_margin_s = traits.delay_margin_s
        self._hold_s = traits.hold_s
        self.delays["both_ways"] = self.delays["established"] = True
        self.review()
        if traits.delay_s is not None:
            lags = self.delays["early"] + max((traits.delay_s + LAG_SEARCH_S) / self.sample_s, 8)
            self.delays["lags"] = min(int(lags), self.delays["lags"])

    def review(self) -> None:
        """Bring the settings up to date, and say when the kernel is to ask again."""
        rig, state = self.rig, self.state
        self._set_pace()
        if rig["learning"]:
            self._learn()
        self._set_scales()
        self._set_following()
        self._set_limits()
        state["stale"] = True
        rows, moved, second = int(state["rows"]), int(rig["moved_rows"]), int(rig["second"])
        if rig["learning"] or state["rhythm"]["learning"]:
            state["review_rows"] = rows + min(max(rows // 2, 1), 1 << 14)
            state["review_moved_rows"] = moved + min(max(moved // 8, second // 3, 2), 1 << 14)
        else:
            state["review_rows"] = state["review_moved_rows"] = NEVER

    def forget_measures(self) -> None:
        """Keep the settings, and measure everything again by them."""
        self.counts[:] = 0
        self.delays["counts"] = self.state["holds"]["counts"] = self.rig["moved_rows"] = 0
        self.state["review_rows"] = self.state["review_moved_rows"] = NEVER
        self.evidence.forget()

    def traits(self) -> StreamTraits:
        """What has been learnt, to six digits."""
        values = {field: self.joints(field) for field in _STORED}
        values["acceleration"] = self._acceleration
        joints = (
            JointTraits(name=name, **{key: _short(each[j]) for key, each in values.items()})
            for j, name in enumerate(self.names)
        )
        return StreamTraits(
            joints=tuple(joints),
            units=self.units or (self.limits.units if self.limits else None),
            moved_s=_short(self.moved_s),
            hold_s=_short(self._hold_s),
            action=self.action,
            lag_s=None if self.lag_s is None else _short(self.lag_s),
            lag_spread_s=_short(self.lag_spread_s),
            delay_s=_short(self.delay_s) if math.isfinite(self.delay_s) else None,
            delay_margin_s=_short(self.delay_margin_s),
        )

    _delay_samples = 0
    _hold_s = 0.0

    def _set_pace(self) -> None:
        rig, delays, rhythm = self.rig, self.delays, self.state["rhythm"]
        period_ns = float(rhythm["period_ns"] or rhythm["declared_ns"])
        period_s = period_ns / SECOND_NS or 1 / ASSUMED_HZ
        settled = abs(period_s / float(rig["period_s"] or math.inf) - 1) < 0.25
        rig["period_s"], rig["second"] = period_s, max(round(1 / period_s), 1)
        rig["hold_rows"] = self._hold_s / period_s
        if settled:
            return  # sizes in samples must not flicker with the estimate of the rate
        rig["stride"] = math.ceil(1 / (period_s * MAX_SAMPLE_HZ))
        early = max(round(lag.EARLIEST_S / self.sample_s), 4)
        delays["early"], delays["lags"] = (
            early,
            early + max(round(lag.LONGEST_S / self.sample_s), 8),
        )
        delays["stretch"] = 4 * max(round(lag.STRETCH_S / self.sample_s / 4), 1)
        delays["counts"] = 0
        self._restart_lag()

    def _restart_lag(self) -> None:
        """Empty the buffers of steps, whose layout has changed."""
        used = (lag.MAX_LAGS + lag.MAX_STRETCH) * (len(self.names) + 3)
        self.delays["lead"][:used] = self.delays["follow"][:used] = 0
        self.state["lag"]["filled"] = 0

    def _learn(self) -> None:
        rig, period_s = self.rig, float(self.rig["period_s"])
        self.moved_s = int(rig["moved_rows"]) * period_s
        habits = joint_habits(self.counts, 1 / self.sample_s)
        self._acceleration = habits.pop("acceleration")
        for name, values in habits.items():
            self.joints(name)[:] = values
        span = float(quantile(self.state["holds"]["counts"], 0.995, 20))
        self._hold_s = min(span * period_s if span > 2 else 0.0, LONGEST_USUAL_HOLD_S)
        rig["hold_rows"] = self._hold_s / period_s
        self._learn_action()
        delay, spread = usual_delay(self.delays["counts"], int(self.delays["early"]))
        self.delay_s, self.delay_margin_s = delay * self.sample_s, 1.3 * spread * self.sample_s
        if len(self.evidence.delays_s) >= 4:
            _, between_episodes_s = centre_and_spread(self.evidence.delays_s)
            self.delay_margin_s = max(self.delay_margin_s, 3.5 * between_episodes_s)
        self.lag_s = self.delay_s if math.isfinite(delay) else None
        if self.evidence.lags_s and self.lag_s is not None:
            self.lag_s, self.lag_spread_s = centre_and_spread(self.evidence.lags_s)
        self.delays["established"] = bool(self.evidence.lags_s)
        self.delays["both_ways"] = len(self.evidence.lags_s) >= 5

    def _learn_action(self) -> None:
        mapped, gain = self.joints("source") >= 0, self.joints("gain")
        sums = self.evidence.sums(self.state["follow"])
        enough = (0.05 * self.joints("scale").astype(float)) ** 2 * max(1 / self.sample_s, 10)
        active = mapped & (sums[0] > enough) & (sums[1] > 0) & (enough > 0)
        if self.action == "velocity" or not mapped.any():
            return
        intake, slot = self.state["intake"], (self.state["events"]["row"] - 1) % RING
        position = intake["position"][slot, : len(gain)][mapped]
        distance = np.abs(intake["command"][slot, : len(gain)][mapped] - position)
        near = np.median(distance) <= 0.3 * np.median(np.abs(position)) + 0.02
        if active.any() and self.moved_s >= 1.0:
            action, gains = classify_action(sums, active, self._arm, self.sample_s)
            if action != "velocity" or not (near and self.action == "target"):
                self.action, gain[:] = action, gains
        elif self.action is None and near and self.state["events"]["row"]:
            gain[:] = 1.0  # until there is motion to judge by, it is taken for a target
        gain[~mapped] = 0.0

    def _set_scales(self) -> None:
        rig, stepwise = self.rig, self.joints("stepwise")
        # Unnamed fingers give themselves away by moving in steps while other joints glide.
        glides = (self.joints("leap") > 0) & (stepwise < 0.3)
        self._arm = self._named_arm & ~((stepwise > 0.8) & glides.any())
        self.joints("gripper")[:] = ~self._arm
        arm = self._arm if self._arm.any() else ~self._arm
        low, high, step = (self.joints(name)[arm] for name in ("low", "high", "step"))
        extents = np.maximum(np.abs(low), np.abs(high))[low <= high]
        rig["usual_step"] = finest = float(step[step > 0].min()) if step.any() else 0.0
        rig["radian"] = radian = guess_radian(extents, finest)
        # Early on a joint has shown little of its range, so a generous one is assumed.
        least = max(radian, 500 * finest) * max(1 / (3 + self.moved_s), 0.11)
        widest = float((high - low).max())
        rig["least_scale"] = min(least, 0.3 * widest) if self.moved_s > MATURE_S else least

    def _set_following(self) -> None:
        rig, delays, state = self.rig, self.delays, self.state
        follows = (self.joints("gain") != 0) & (self.joints("source") >= 0)
        if rig["integrate"] != (self.action == "velocity"):
            state["orders"]["command"][:, : len(follows)] = state["stuck"]["anchor"] = np.nan
            delays["counts"] = 0
        rig["commanded"], rig["integrate"] = follows.any(), self.action == "velocity"
        rig["independent"] = self.action != "copy"
        joints = np.flatnonzero(follows & self._arm if (follows & self._arm).any() else follows)
        # With a lane that never moves, so that a stretch is whole groups of sixteen.
        joints = np.append(joints, [LANES - 1] * (-len(joints) % 4))
        if delays["channels"] != len(joints):
            self._restart_lag()
        delays["channels"], delays["joints"][: len(joints)] = len(joints), joints
        usual = self.delay_s / self.sample_s
        delays["usual"] = math.nan if self.fitting else usual
        margin_s = max(1.8 * self.sample_s, LEAST_LAG_CHANGE_S, self.delay_margin_s)
        doubt = 1 / max(int(delays["counts"].sum()), 1) if rig["learning"] else 0.0
        delays["margin"] = margin_s / self.sample_s * (1 + doubt / 2)
        delays["trail"] = 0.0 if self.lag_s is None else self.lag_s / self.sample_s - usual
        delay = usual if math.isfinite(usual) else 0.1 / self.sample_s
        self._delay_samples = min(max(round(delay), 0), int(delays["lags"]))
        state["follow"]["delay"] = self._delay_samples

    def _set_limits(self) -> None:
        low, high, step = (self.joints(name) for name in ("low", "high", "step"))
        evidence = Evidence(self.names, self.units, low, high, step, self.moved_s)
        limits = resolve_limits(self.hardware, evidence)
        if limits.pending and self.limits and self.limits.units:
            return  # a corrupt row has muddied what was already settled
        self.limits = limits
        self.joints("lowest")[:], self.joints("highest")[:] = limits.low, limits.high
        self.joints("fastest")[:], self.joints("strongest")[:] = limits.velocity, limits.effort
        self.joints("margin")[:] = limits.margin
        self.state["limited"] = np.isfinite(limits.low).any()


def _joint_key(name: str) -> tuple[str, ...]:
    """A name without the words that only say what is measured or commanded."""
    parsed = parse_name(name)
    return (parsed.side, *(word for word in parsed.words if word not in _NOT_A_JOINT))


def _short(number: float) -> float:
    return float(f"{number:.6g}")
