"""From records to findings and verdicts. Live and offline runs both go through here."""

import math
from collections import deque
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from steadyhand.detectors.camera_stream import CameraDetector
from steadyhand.detectors.joints.detector import JointDetector
from steadyhand.errors import SteadyhandError
from steadyhand.findings import Alarm, Check, Finding, Verdict, to_finding
from steadyhand.kinds import KINDS
from steadyhand.profile import Profile
from steadyhand.records import (
    SECOND_NS,
    EpisodeMark,
    Frame,
    JointBlock,
    Loss,
    MeasuredFrames,
    Pixels,
    Record,
)
from steadyhand.silence import Watchdog
from steadyhand.verdict import BLINDING, redo_reasons

Update = Finding | Verdict

JOINT_WAIT_NS = SECOND_NS // 10  # how long a live frame waits for the joint rows of its time


class StreamStatus(NamedTuple):
    """One stream at a glance."""

    name: str
    is_camera: bool
    rate_hz: float | None  # measured
    declared_hz: float | None
    silent: bool
    lag_s: float | None = None  # the usual, from action to state
    sharpness: float | None = None  # as a share of the usual at that speed
    thumbnail: Pixels | None = None


@dataclass(slots=True)
class _Take:
    episode: int
    number: int | None
    origin_ns: int
    findings: list[Finding] = field(default_factory=list)
    blind_s: dict[str, float] = field(default_factory=dict)


def _stamp_fault(alarm: Alarm) -> tuple[str, float | None] | None:
    """What two streams with the same time stamps would both report."""
    if alarm.kind in ("gap", "camera_gap", "clock"):
        return alarm.kind.removeprefix("camera_"), alarm.start_ns
    return ("rate", alarm.value) if alarm.kind == "rate" else None


class Engine:
    """Runs every check on every stream. What the profile does not cover is learnt as it comes.

    Each stream's records must come in order, and an episode's between its marks. A `live` engine
    numbers takes, and also reports findings as they open or are withdrawn.
    """

    def __init__(self, profile: Profile | None = None, live: bool = False) -> None:
        self._profile, self._live = profile or Profile(), live
        self._joints: dict[str, JointDetector] = {}
        self._cameras: dict[str, CameraDetector] = {}
        self._watchdogs: dict[str, Watchdog] = {}
        self._told: set[tuple[str, str | None, tuple[str, ...]]] = set()
        self._joint_stamp_faults: deque[tuple[str, float | None]] = deque(maxlen=4096)
        self._take: _Take | None = None
        self._last_verdict: Verdict | None = None
        self._takes = self._next_episode = 0
        self._run_origin_ns: int | None = None

    @property
    def episode(self) -> int | None:
        """The open take's episode number."""
        return self._take.episode if self._take else None

    @property
    def take(self) -> int | None:
        """The open take's number, counted from 0, on a live engine."""
        return self._take.number if self._take else None

    def push(self, record: Record) -> list[Update]:
        """Take one record, and return what it brings to light."""
        if isinstance(record, JointBlock):
            return self._push_joints(record)
        if isinstance(record, Frame | MeasuredFrames):
            return self._push_frames(record)
        if isinstance(record, Loss):
            return self._push_loss(record)
        return self._push_mark(record)

    def report(self, alarm: Alarm, stream: str | None) -> list[Update]:
        """Raise an alarm that no detector can see, such as a message that could not be read."""
        return self._findings([alarm], stream)

    def tick(self, now_ns: int) -> list[Update]:
        """Run the timers. All that arrived before `now_ns` must have been pushed."""
        updates = self._release_frames(now_ns - JOINT_WAIT_NS)
        for stream, detector in self._detectors().items():
            last_ns = int(detector.clock["last_ns"]) if detector.rows else self._origin_ns
            period_ns = float(detector.rhythm["period_ns"] or detector.rhythm["declared_ns"])
            alarms = self._watchdogs[stream].check(now_ns, last_ns, period_ns)
            updates += self._findings(alarms, stream)
        return updates

    def retire(self, stream: str) -> None:
        """The stream's producer has said goodbye, so outside a take its silence is no fault."""
        if stream in self._watchdogs and not self._take:
            self._watchdogs[stream].heard_ns = None

    def finish(self) -> list[Update]:
        """Close all that is open. A take that had no end mark is judged as cut short."""
        return self._end(None)

    def checks(self) -> list[Check]:
        """Which checks ran on each stream, and why the others could not."""
        checks = [check for each in self._detectors().values() for check in each.checks()]
        if self._live:
            checks += [Check("silence", stream, "ran") for stream in self._joints]
        else:
            checks.append(Check("silence", None, "not run", "only a live stream can fall silent"))
        return checks

    def status(self) -> list[StreamStatus]:
        """Every stream, joints first."""
        statuses = []
        for stream, detector in self._detectors().items():
            period_ns = float(detector.rhythm["period_ns"])
            rate_hz = float(detector.clock["rate_hz"]) or period_ns and SECOND_NS / period_ns
            silent = self._watchdogs[stream].alarm is not None
            status = StreamStatus(stream, False, rate_hz or None, detector.declared_hz, silent)
            if isinstance(detector, JointDetector):
                statuses.append(status._replace(lag_s=detector.settings.lag_s))
            else:
                view = detector.judge.sharpness, detector.meter.thumbnail
                statuses.append(
                    status._replace(is_camera=True, sharpness=view[0], thumbnail=view[1])
                )
        return statuses

    def _detectors(self) -> dict[str, JointDetector | CameraDetector]:
        return {**self._joints, **self._cameras}

    @property
    def _origin_ns(self) -> int:
        return self._take.origin_ns if self._take else self._run_origin_ns or 0

    def _push_joints(self, block: JointBlock) -> list[Update]:
        stream = block.stream
        detector = self._joints.get(stream)
        updates: list[Update] = []
        if detector is None or (
            block.names is not detector.names and block.names != detector.names
        ):
            if not len(block.t_ns):
                return updates
            self._admit(stream, int(block.t_ns[0]), is_camera=False)
            profile = self._profile
            fresh = JointDetector(
                block, profile.hardware, profile.joints.get(stream), profile.timing.get(stream)
            )
            if detector:
                change = f"from {len(detector.names)} to {len(block.names)} joints, or their names"
                notice = Alarm("stream_change", detail=f"{stream} changed {change}")
                updates += self._findings([*detector.end_episode(), notice], stream)
            detector = self._joints[stream] = fresh
        alarms = self._heard(stream, block.arrival_ns, detector.push(block))
        if alarms:
            self._joint_stamp_faults += filter(None, map(_stamp_fault, alarms))
            updates += self._findings(alarms, stream)
        if self._cameras:
            updates += self._release_frames()
        return updates

    def _push_frames(self, record: Frame | MeasuredFrames) -> list[Update]:
        stream, profile = record.stream, self._profile
        if stream not in self._cameras:
            if isinstance(record, MeasuredFrames) and not len(record.t_ns):
                return []
            first_ns = record.t_ns if isinstance(record, Frame) else int(record.t_ns[0])
            self._admit(stream, first_ns, is_camera=True)
            traits, timing = profile.cameras.get(stream), profile.timing.get(stream)
            self._cameras[stream] = CameraDetector(stream, record.rate_hz, traits, timing)
        camera = self._cameras[stream]
        camera.hold(self._heard(stream, record.arrival_ns, camera.push(record)))
        return self._release_frames()

    def _admit(self, stream: str, first_ns: int, is_camera: bool) -> None:
        watchdog = self._watchdogs.setdefault(stream, Watchdog(is_camera))
        if watchdog.is_camera != is_camera:
            raise SteadyhandError(f"{stream} names both a camera and joints: rename one")
        if self._run_origin_ns is None:
            self._run_origin_ns = first_ns

    def _heard(self, stream: str, arrival_ns: int | None, alarms: list[Alarm]) -> list[Alarm]:
        watchdog = self._watchdogs[stream]
        watchdog.heard_ns, watchdog.patient = arrival_ns, False
        return watchdog.close(alarms) if watchdog.alarm else alarms

    def _push_loss(self, loss: Loss) -> list[Update]:
        detector = self._joints.get(loss.stream) or self._cameras.get(loss.stream)
        if detector is None:
            return []
        detector.skip()
        withdrawn = self._watchdogs[loss.stream].close([], lost=loss.count > 0)
        return self._findings(self._heard(loss.stream, loss.arrival_ns, withdrawn), loss.stream)

    def _release_frames(self, overdue_ns: float = -math.inf) -> list[Update]:
        updates: list[Update] = []
        for stream, camera in self._cameras.items():
            if camera.waiting:
                motions = [self._joints[name].motion for name in sorted(self._joints)]
                alarms = camera.release(motions, overdue_ns)
                updates += self._findings(self._unshared(alarms), stream)
        return updates

    def _unshared(self, alarms: list[Alarm]) -> list[Alarm]:
        """Drop a camera's timing faults where it shares its stamps, and their fault, with joints."""
        return [alarm for alarm in alarms if _stamp_fault(alarm) not in self._joint_stamp_faults]

    def _push_mark(self, mark: EpisodeMark) -> list[Update]:
        if mark.edge == "start":
            updates = self._end(None)
            episode = self._next_episode if mark.episode is None else mark.episode
            self._take = _Take(episode, self._takes if self._live else None, mark.t_ns)
            self._takes, self._next_episode = self._takes + 1, episode + 1
            if self._run_origin_ns is None:
                self._run_origin_ns = mark.t_ns
            for watchdog in self._watchdogs.values():
                watchdog.heard_ns, watchdog.patient = mark.arrival_ns, True
            return updates
        updates = self._end(mark.t_ns) if self._take else []
        verdict = self._last_verdict
        if mark.edge == "discard" and verdict and not verdict.discarded:
            self._last_verdict = replace(verdict, discarded=True)
            self._next_episode = verdict.episode
            updates = [update for update in updates if update is not verdict]
            updates.append(self._last_verdict)
        return updates

    def _end(self, end_ns: int | None) -> list[Update]:
        """Close the take, or the stretch between takes."""
        updates = self._release_frames(math.inf)
        take, detectors = self._take, self._detectors()
        rows = max((each.rows for each in (self._joints or self._cameras).values()), default=0)
        latest_ns = [int(each.clock["last_ns"]) for each in detectors.values() if each.rows]
        cut_short = end_ns is None
        for stream, detector in detectors.items():
            watchdog = self._watchdogs[stream]
            cut_short |= watchdog.alarm is not None and not watchdog.is_camera
            watchdog.heard_ns = None
            alarms = detector.end_episode() + watchdog.close([])
            if watchdog.is_camera:
                alarms = self._unshared(alarms)
            else:
                self._joint_stamp_faults += filter(None, map(_stamp_fault, alarms))
            updates += self._findings(alarms, stream)
        if take:
            extents = {stream: each.extent for stream, each in self._joints.items()}
            reasons = redo_reasons(take.findings, extents, take.blind_s, cut_short)
            end_ns = max(latest_ns, default=take.origin_ns) if end_ns is None else end_ns
            lags = (each.lag_s for each in self._joints.values() if each.lag_s is not None)
            self._last_verdict = Verdict(
                take.episode,
                take.number,
                "redo" if reasons else "keep",
                reasons,
                round((end_ns - take.origin_ns) / SECOND_NS, 6),
                rows,
                cut_short,
                lag_s=next(lags, None),
            )
            updates.append(self._last_verdict)
        for joints in self._joints.values():
            joints.motion.rows = 0
        self._joint_stamp_faults.clear()
        self._take = None
        return updates

    def _findings(self, alarms: list[Alarm], stream: str | None) -> list[Update]:
        findings: list[Update] = []
        take = self._take
        for alarm in alarms:
            if alarm.state != "closed" and not self._live:
                continue
            kind = KINDS[alarm.kind]
            if kind.severity == "notice" and kind.scope == "dataset":
                findings += self._notice(alarm, stream)
                continue
            finding = to_finding(alarm, stream, self.episode, self._origin_ns, self.take)
            findings.append(finding)
            if take and alarm.state == "closed" and kind.severity in ("defect", "quality"):
                take.findings.append(finding)
                if alarm.kind in BLINDING and alarm.start_ns is not None and alarm.end_ns:
                    take.blind_s[finding.id] = self._motion_s(alarm.start_ns, alarm.end_ns)
        return findings

    def _notice(self, alarm: Alarm, stream: str | None) -> list[Update]:
        """A standing trait is told once. One that begins after the first take says where."""
        key = (alarm.kind, stream, alarm.channels)
        if key in self._told:
            return []
        self._told.add(key)
        finding = to_finding(alarm, stream, None, self._origin_ns)
        if alarm.kind == "offset" and self._take and self._takes > 1:
            message = f"From episode {self.episode} on, {finding.message}"
            finding = finding._replace(episode=self.episode, take=self.take, message=message)
        return [finding]

    def _motion_s(self, start_ns: int, end_ns: int) -> float:
        """For how much of a span the robot was, or may have been, moving."""
        resting = (each.motion.resting_s(start_ns, end_ns) for each in self._joints.values())
        return (end_ns - start_ns) / SECOND_NS - min(resting, default=0.0)
