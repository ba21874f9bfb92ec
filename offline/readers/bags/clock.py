"""Chooses a topic's clock: header stamps where they can be trusted, else arrival times.

Stamps are preferred, even if they must be shifted, because a recorder receives in bursts.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from steadyhand.findings import Alarm
from steadyhand.records import SECOND_NS, Times

MS = 1_000_000
JOINT_DELAY_NS = 100 * MS  # the longest believable trip from the stamp to the recorder
CAMERA_DELAY_NS = SECOND_NS
EARLY_NS = 5 * MS  # how long before its stamp a message may seem to arrive
STEP_NS = 250 * MS  # a smaller change in the delay is the recorder's doing, not the clock's
MAX_STEPS = 16  # a clock that steps more often is of no use
_USED_ARRIVAL = "so the bag's arrival times were used as the clock"
_USED_STAMPS = "the header stamps were used as the clock, shifted to match the arrival times"


class Clock(NamedTuple):
    t_ns: Times  # never decreasing, and comparable with the bag's arrival times
    alarms: list[Alarm]
    skew_ns: int = 0  # what was added to the first stamps


def settle(
    topic: str, stamp_ns: Times, arrival_ns: Times, delay_ns: int, skew_ns: int = 0
) -> Clock:
    """Time one topic's messages. `skew_ns` is the shift that the robot's other stamps needed."""
    arrival_ns, rewound = _unwound(arrival_ns)
    if not stamp_ns.any():
        return Clock(
            arrival_ns, [_alarm(f"The header stamps of {topic} are zero, {_USED_ARRIVAL}")]
        )
    offset_ns, advance_ns = arrival_ns - stamp_ns, np.diff(stamp_ns)
    cuts = np.flatnonzero((advance_ns < -MS) | (np.diff(offset_ns) < -2 * STEP_NS)) + 1
    if len(cuts) > MAX_STEPS and advance_ns.min() < -MS:
        back_s = advance_ns.min() / SECOND_NS
        how = f"jump back {np.sum(advance_ns < -MS)} times, by up to {-back_s:.3g} s"
        return Clock(
            arrival_ns, [_alarm(f"The header stamps of {topic} {how}, {_USED_ARRIVAL}", back_s)]
        )

    t_ns, alarms, shifts = arrival_ns.copy(), list[Alarm](), list[int]()
    last_floor_ns, trusted = 0, False
    # A latched first message is old by design.
    first = 1 if len(cuts) and cuts[0] == 1 and advance_ns[0] > 0 else 0
    for start, stop in pairwise(sorted({first, *cuts[:MAX_STEPS].tolist(), len(t_ns)})):
        ordered = np.sort(offset_ns[start:stop])
        floor_ns, usual_ns = int(ordered[len(ordered) // 20]), int(ordered[len(ordered) // 2])
        step_ns = last_floor_ns - floor_ns
        if not shifts:
            believable = [s for s in (skew_ns, 0) if -EARLY_NS <= floor_ns - s <= delay_ns]
            shifts.append(believable[0] if believable else floor_ns)
        elif advance_ns[start - 1] < -MS or abs(step_ns) > STEP_NS:
            shifts.append(shifts[-1] - step_ns)
        else:
            shifts.append(shifts[-1])
        stalled = 2 * np.sum(advance_ns[start : stop - 1] == 0) > stop - start
        drifting = abs(shifts[-1]) > SECOND_NS and usual_ns - floor_ns > STEP_NS
        if stalled or drifting:
            alarms.append(_alarm(f"The header stamps of {topic} do not keep time, {_USED_ARRIVAL}"))
        else:
            t_ns[start:stop] = stamp_ns[start:stop] + shifts[-1]
            if len(shifts) == 1 and abs(floor_ns) > SECOND_NS:
                how = f"are {_spoken(abs(floor_ns))} {'behind' if floor_ns > 0 else 'ahead of'}"
                detail = f"The header stamps of {topic} {how} its arrival times; {_USED_STAMPS}"
                alarms.append(_alarm(detail, -floor_ns / SECOND_NS))
            elif trusted and (shifts[-1] != shifts[-2] or advance_ns[start - 1] < -MS):
                step_ns = step_ns if abs(step_ns) > MS else int(advance_ns[start - 1])
                _add_step(alarms, topic, int(t_ns[start]), step_ns / SECOND_NS)
        last_floor_ns, trusted = floor_ns, not (stalled or drifting)
    if rewound and not alarms:
        alarms.append(
            _alarm(f"The arrival times of {topic} jump back; its header stamps were used")
        )
    if first:
        t_ns[0] = min(t_ns[0], t_ns[1] - 1)
    return Clock(np.maximum.accumulate(t_ns), alarms, shifts[0])


def _unwound(arrival_ns: Times) -> tuple[Times, bool]:
    """Carry on where the recorder's own clock was set back."""
    advance_ns = np.diff(arrival_ns, prepend=arrival_ns[0])
    if rewound := bool((back := advance_ns < -STEP_NS).any()):
        arrival_ns = arrival_ns + np.cumsum(back * (int(np.median(advance_ns)) - advance_ns))
    return np.maximum.accumulate(arrival_ns), rewound


def _add_step(alarms: list[Alarm], topic: str, t_ns: int, step_s: float) -> None:
    """A stray stamp steps out and back again, which is one fault."""
    if alarms and alarms[-1].end_ns is not None and t_ns - alarms[-1].end_ns < SECOND_NS:
        alarms[-1] = alarms[-1]._replace(end_ns=t_ns)
    else:
        how = f"jump {'back' if step_s < 0 else 'forward'} by {_spoken(abs(step_s) * SECOND_NS)}"
        alarm = _alarm(f"The header stamps of {topic} {how}; {_USED_STAMPS}", step_s)
        alarms.append(alarm._replace(start_ns=t_ns, end_ns=t_ns, raised_ns=t_ns))


def _alarm(detail: str, value: float | None = None) -> Alarm:
    advice = "Stamp each message at capture, from a clock that is synchronised with the recorder's"
    return Alarm("clock", value=value, detail=detail, advice=advice)


def _spoken(duration_ns: float) -> str:
    seconds = duration_ns / SECOND_NS
    for unit, size in (
        ("years", 365.25 * 86400),
        ("days", 86400),
        ("hours", 3600),
        ("minutes", 60),
    ):
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"
