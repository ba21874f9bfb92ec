"""Each run of false rows is trimmed, repaired or split at. None is ever closed up."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from steadyhand.detectors.joints.leaps import TURNS
from steadyhand.offline.curation.columns import HELD, REPAIRED
from steadyhand.offline.curation.draft import Draft, runs
from steadyhand.offline.curation.faults import Fault
from steadyhand.offline.curation.rig import Rig
from steadyhand.offline.writing.rows import Mask
from steadyhand.records import Floats

Cells = dict[str, Mask]  # (rows, width), by column


def mend(draft: Draft, faults: Sequence[Fault], rig: Rig | None, repair_rows: int) -> None:
    """Deal with every fault, so that the rows which are kept are true or marked as repaired."""
    for fault in faults:
        if not fault.rows and not draft.breaks[fault.rows.start]:
            draft.breaks[fault.rows.start] = True
            draft.decide("split", fault.kind, fault.reason, fault.rows, fault.findings)
    if not (faults := [fault for fault in faults if fault.rows]):
        return
    false = np.zeros(len(draft), bool)
    for fault in faults:
        false[fault.rows.start : fault.rows.stop] = True
    cells = _false_cells(draft, faults, rig)
    spoilt = runs(np.any([false, *(mask.any(axis=1) for mask in cells.values())], axis=0))
    starts, causes = np.array([rows.start for rows in spoilt]), defaultdict(list)
    for fault in faults:
        causes[int(starts.searchsorted(fault.rows.start, "right")) - 1].append(fault)
    position = draft.values(draft.rows.position) if rig and draft.rows.position else None

    for index, rows in enumerate(spoilt):
        own = causes[index]
        kind, reason = own[0].kind, own[0].reason
        findings = dict.fromkeys(finding for fault in own for finding in fault.findings)
        if rows.start == 0 or rows.stop == len(draft):
            draft.cut("trim", kind, reason, rows, findings)
            continue
        if not all(fault.mendable for fault in own) or _meets_break(draft, rows):
            objection = "the record breaks there"
        elif false[rows.start : rows.stop].sum() > repair_rows:
            objection = f"that is over {repair_rows} rows"
        else:
            objection = _implausible(draft, rows, cells, position, rig) if rig else ""
        if objection:
            draft.cut("split", kind, f"{reason}; not repaired, as {objection}", rows, findings)
        else:
            _interpolate(draft, rows, cells)
            draft.decide("repair", kind, reason, rows, findings)


def _meets_break(draft: Draft, rows: range) -> bool:
    return bool(draft.breaks[rows.start : rows.stop + 1].any())


def _false_cells(draft: Draft, faults: Sequence[Fault], rig: Rig | None) -> Cells:
    rows, inserted = draft.rows, draft.inserted
    draft.marks[HELD] |= inserted  # its other columns are those of the row before
    cells = {key: ~np.isfinite(draft.column(key)) | inserted[:, None] for key in draft.signals()}
    if not rig or not rows.position:
        return cells

    def spoil(place: tuple[str, int], mask: Mask) -> None:
        key, channel = place
        cells.setdefault(key, np.zeros(draft.column(key).shape, bool))[:, channel] |= mask

    false = np.repeat(inserted[:, None], len(rig.names), axis=1)
    for fault in faults:
        if fault.joints is not None:
            false[fault.rows.start : fault.rows.stop] |= fault.joints
    for place, mask in zip(draft.places(rows.position), false.T, strict=True):
        spoil(place, mask)
    if rows.command and rig.traits.action == "copy":  # of the same, the next or the last row
        readings = np.where(false, draft.values(rows.position), np.nan)
        readings = np.pad(readings, ((1, 1), (0, 0)), constant_values=np.nan)
        command, places = draft.values(rows.command), draft.places(rows.command)
        for joint in np.flatnonzero(false.any(axis=0) & (rig.command >= 0)):
            for shift in range(3):
                echo = readings[shift : shift + len(draft), joint] == command[:, rig.command[joint]]
                spoil(places[rig.command[joint]], echo)
    return cells


def _implausible(draft: Draft, rows: range, cells: Cells, position: Floats | None, rig: Rig) -> str:
    """Why the robot cannot have gone straight from the row before these to the row after."""
    if position is None or draft.rows.position is None:
        return ""
    false = np.array(
        [
            cells[key][rows.start : rows.stop, i].any()
            for key, i in draft.places(draft.rows.position)
        ]
    )
    span, before, after = len(rows) + 1, rows.start - 1, rows.stop
    move = position[after] - position[before]
    # The least acceleration that joins this pace to those on either side, over half the span each.
    kink = np.zeros_like(move)
    for first in (before - 1, after):
        sound = 0 <= first < len(draft) - 1 and not draft.breaks[first + 1]
        if sound and not any(mask[first : first + 2].any() for mask in cells.values()):
            kink = np.fmax(kink, np.abs(position[first + 1] - position[first] - move / span))
    tests = {
        "wraps around": is_wrap(position[before], position[after]),
        "would move too far or too fast": np.abs(move) > rig.reach[min(span, len(rig.reach)) - 1],
        "would accelerate too hard": kink / ((span + 1) / 2) > rig.acceleration,
    }
    for objection, fails in tests.items():
        if (joints := np.flatnonzero(fails & false)).size:
            return f"{rig.names[joints[0]]} {objection}"
    return ""


def _interpolate(draft: Draft, rows: range, cells: Cells) -> None:
    window = slice(rows.start - 1, rows.stop + 1)
    for key, mask in cells.items():
        for channel in np.flatnonzero(mask[window].any(axis=0)):
            values = draft.edit(key)[window, channel]
            false, true = (
                np.flatnonzero(mask[window, channel]),
                np.flatnonzero(~mask[window, channel]),
            )
            ends = values[true].astype(np.float64)
            if is_wrap(ends[:-1], ends[1:]).any() or _is_switch(draft.rows.matrix(key)[:, channel]):
                values[false] = values[true[true.searchsorted(false) - 1]]
            else:
                values[false] = np.interp(false, true, ends)
    draft.marks[REPAIRED][rows.start : rows.stop] = True


def _is_switch(values: Floats) -> bool:
    """Whether a channel has only two values, as an open-or-close command has."""
    return len(np.unique(values[np.isfinite(values)])) <= 2


def is_wrap(before: Floats, after: Floats) -> Mask:
    """Where going straight would be the long way round, in radians, degrees, ±100 or ticks."""
    turns = np.array(TURNS)[:, None]
    low, high = np.minimum(before, after), np.maximum(before, after)
    signed = (np.abs(low + turns / 2) < turns / 4) & (np.abs(high - turns / 2) < turns / 4)
    unsigned = (np.abs(low) < turns / 4) & (np.abs(high - turns) < turns / 4)
    return np.asarray((signed | unsigned).any(axis=0))
