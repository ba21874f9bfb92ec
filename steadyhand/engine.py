"""From records to findings and verdicts. Live and offline runs both go through here."""

import math
from collections import deque
from typing import NamedTuple

from steadyhand.detectors.camera_stream import CameraDetector
from steadyhand.detectors.joints.detector import JointDetector
from steadyhand.errors import SteadyhandError
from steadyhand.findings import Alarm, Check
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
from steadyhand.takes import Takes, Update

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
        self._joint_stamp_faults: deque[tuple[str, float | None]] = deque(maxlen=4096)
        self._takes = Takes(live, self._motion_s)
        self._findings = self._takes.findings

    @property
    def episode(self) -> int | None:
        """The open take's episode number."""
        return self._takes.open.episode if self._takes.open else None

    @property
    def take(self) -> int | None:
        """The open take's number, counted from 0, on a live engine."""
        return self._takes.open.number if self._takes.open else None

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
            last_ns = int(detector.clock["last_ns"]) if detector.rows else self._takes.origin_ns
            alarms = self._watchdogs[stream].check(now_ns, last_ns, detector.rhythm)
            updates += self._findings(alarms, stream)
        return updates

    def retire(self, stream: str) -> None:
        """The stream's producer has said goodbye, so outside a take its silence is no fault."""
        if stream in self._watchdogs and not self._takes.open:
            self._watchdogs[stream].heard_ns = None

    def finish(self) -> list[Update]:
        """Close all that is open. A take that had no end mark is judged as cut short."""
        return self._end(None)

    def checks(self) -> list[Check]:
        """Which checks ran on each stream, and why the others could not."""
        checks = [check for each in self._detectors().values() for check in each.checks()]
        if self._live or len(self._watchdogs) > 1:
            return checks + [Check("silence", stream, "ran") for stream in self._joints]
        reason = "it takes a timer, or another stream that goes on"
        return checks + [Check("silence", stream, "not run", reason) for stream in self._joints]

    def status(self) -> list[StreamStatus]:
        """Every stream, joints first."""
        statuses = []
        for stream, detector in self._detectors().items():
            period_ns = float(detector.rhythm["period_ns"])
            rate_hz = float(detector.clock["rate_hz"]) or (period_ns and SECOND_NS / period_ns)
            silent = self._watchdogs[stream].alarm is not None
            status = StreamStatus(stream, False, rate_hz or None, detector.declared_hz, silent)
            if isinstance(detector, JointDetector):
                statuses.append(status._replace(lag_s=detector.settings.action.lag_s))
            else:
                sharpness, picture = detector.judge.sharpness, detector.meter.thumbnail
                statuses.append(
                    status._replace(is_camera=True, sharpness=sharpness, thumbnail=picture)
                )
        return statuses

    def _detectors(self) -> dict[str, JointDetector | CameraDetector]:
        return {**self._joints, **self._cameras}

    def _push_joints(self, block: JointBlock) -> list[Update]:
        stream = block.stream
        detector = self._joints.get(stream)
        updates: list[Update] = []
        if detector is None or block.names != detector.names:
            if not len(block.t_ns):
                return updates
            fitted = self._profile.joint_stream(stream, block.names)
            traits, timing = self._profile.joints.get(fitted), self._profile.timing.get(fitted)
            fresh = JointDetector(block, self._profile.hardware, traits, timing)
            self._admit(stream, int(block.t_ns[0]), is_camera=False)
            if detector:
                change = f"from {len(detector.names)} to {len(block.names)} joints, or their names"
                notice = Alarm("stream_change", detail=f"{stream} changed {change}")
                updates += self._findings([*detector.end_episode(), notice], stream)
            detector = self._joints[stream] = fresh
        alarms = self._heard(stream, block.arrival_ns, detector.push(block))
        if alarms:
            updates += self._told_once(alarms, stream)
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
        self._takes.note_time(first_ns)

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
                updates += self._told_once(camera.release(motions, overdue_ns), stream)
        return updates

    def _told_once(self, alarms: list[Alarm], stream: str) -> list[Update]:
        """Findings, less those of a camera that shares its stamps, and their fault, with joints."""
        if stream in self._joints:
            self._joint_stamp_faults += filter(None, map(_stamp_fault, alarms))
        elif alarms:
            alarms = [each for each in alarms if _stamp_fault(each) not in self._joint_stamp_faults]
        return self._findings(alarms, stream)

    def _push_mark(self, mark: EpisodeMark) -> list[Update]:
        if mark.edge == "start":
            updates = self._end(None)
            self._takes.start(mark)
            for watchdog in self._watchdogs.values():
                watchdog.heard_ns, watchdog.patient = mark.arrival_ns, True
            return updates
        updates = self._end(mark.t_ns) if self._takes.open else []
        if mark.edge == "discard":
            return updates[:-1] + self._takes.discard()  # in place of the verdict, which is last
        return updates

    def _end(self, end_ns: int | None) -> list[Update]:
        """Close the take, or the stretch between takes."""
        updates = self._release_frames(math.inf)
        detectors = self._detectors()
        rows = max((each.rows for each in self._joints.values()), default=0)
        rows = rows or max((each.rows for each in self._cameras.values()), default=0)
        last_ns = {
            name: int(each.clock["last_ns"]) for name, each in detectors.items() if each.rows
        }
        latest_ns = max(last_ns.values(), default=self._takes.origin_ns)
        cut_short = end_ns is None
        for stream, detector in detectors.items():
            watchdog = self._watchdogs[stream]
            if end_ns is not None and detector.clock["started"]:
                watchdog.compare(min(latest_ns, end_ns), last_ns[stream], detector.rhythm)
            cut_short |= watchdog.alarm is not None and not watchdog.is_camera
            watchdog.heard_ns = None
            updates += self._told_once(detector.end_episode() + watchdog.close([]), stream)
        extents = {stream: each.extent for stream, each in self._joints.items()}
        updates += self._takes.end(
            latest_ns if end_ns is None else end_ns, rows, extents, cut_short
        )
        for joints in self._joints.values():
            joints.motion.rows = 0
        self._joint_stamp_faults.clear()
        return updates

    def _motion_s(self, start_ns: int, end_ns: int) -> float:
        """For how much of a span the robot was, or may have been, moving."""
        resting = (each.motion.resting_s(start_ns, end_ns) for each in self._joints.values())
        return (end_ns - start_ns) / SECOND_NS - min(resting, default=0.0)
