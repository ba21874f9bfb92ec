"""From findings to the very cells that are false, and the places where the record breaks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from steadyhand.findings import Finding
from steadyhand.kinds import KINDS
from steadyhand.offline.curation.columns import SOURCE_FRAME
from steadyhand.offline.curation.draft import Draft, runs, what
from steadyhand.offline.curation.rig import Rig
from steadyhand.offline.writing.rows import Mask, Rows
from steadyhand.records import SECOND_NS

LATE_PERIODS = 1.5


class Fault(NamedTuple):
    """Some false rows. With none, it is a break before `rows.start`."""

    kind: str
    reason: str
    rows: range
    mendable: bool = False
    joints: Mask | None = None  # those whose readings are false
    findings: tuple[Finding, ...] = ()
    fringe: int = 0  # of `rows`, those that resampling has only tainted from beside the fault


def start_draft(rows: Rows, repair_rows: int) -> Draft:
    """Make room for the rows that are missing from short holes, where the source numbered them.

    A hole with no numbers left free is split instead, so that `source.frame_index` counts on.
    """
    missing = np.diff(rows.frame_index, append=rows.frame_index[-1]) - 1
    missing[(missing < 0) | (missing > repair_rows) | (SOURCE_FRAME in rows.table.column_names)] = 0
    picks = np.repeat(np.arange(len(rows)), missing + 1)
    return Draft(rows.take(picks), picks) if missing.any() else Draft(rows)


def locate(draft: Draft, findings: Sequence[Finding], rig: Rig | None, fps: float) -> list[Fault]:
    """The faults that these findings name, and then any that the rows themselves show."""
    faults = [fault for finding in findings for fault in _named(draft, finding, rig, fps)]
    for rows in runs(draft.inserted):
        faults.append(Fault("gap", f"{len(rows)} row(s) are missing", rows, True))
    for key in draft.signals():
        mask = ~np.isfinite(draft.column(key)).all(axis=1)
        faults += [Fault("non_finite", f"{key} is not finite", rows, True) for rows in runs(mask)]
    skips = np.diff(draft.rows.frame_index) != 1
    if SOURCE_FRAME in draft.rows.table.column_names:
        skips |= np.diff(draft.column(SOURCE_FRAME)[:, 0]) != 1
    return faults + [Fault("gap", "Rows are missing", range(r, r)) for r in _after(skips)]


def _named(draft: Draft, finding: Finding, rig: Rig | None, fps: float) -> Iterator[Fault]:
    fault = Fault(finding.kind, what(finding), range(0), findings=(finding,))
    start_ns, end_ns = sorted((finding.start_ns or 0, finding.end_ns or 0))
    t_ns, resampled = draft.rows.t_ns, draft.rows.reach_ns > 0
    periods = np.diff(t_ns) * (fps / SECOND_NS)
    spoilt = draft.spanned(finding)
    breaks: list[int] = []
    if finding.kind == "gap" and not resampled:
        # Rows put into the hole have a fault of their own, and any others there are sound.
        inside = (t_ns[:-1] >= start_ns) & (t_ns[1:] <= end_ns)
        breaks = _after(inside & (periods > LATE_PERIODS))
        spoilt &= draft.inserted
    elif finding.kind == "clock":
        breaks = _after(spoilt[:-1] & ((periods <= 0) | (periods > LATE_PERIODS)))
        breaks = breaks or _after(spoilt[:-1])[-1:]
        spoilt[:] = False
    elif finding.kind == "jump" and not resampled:
        # It is dated by the first row beyond the step, which is a true one.
        breaks = [rows[-1] for rows in runs(spoilt) if rows[-1]]
        spoilt &= t_ns != end_ns
    yield from (fault._replace(rows=range(row, row)) for row in breaks)
    mendable = KINDS[finding.kind].remedy == "repair"
    in_action = finding.kind == "non_finite" and not finding.channels
    joints = rig.joints_of(finding) if rig and not in_action else None
    for rows in runs(spoilt):
        own_ns = t_ns[rows.start : rows.stop]
        fringe = int(((own_ns < start_ns) | (own_ns > end_ns)).sum())
        yield fault._replace(rows=rows, mendable=mendable, joints=joints, fringe=fringe)
    if not spoilt.any() and not mendable and not breaks:  # it fell between two resampled rows
        breaks = _after((t_ns[:-1] < start_ns) & (t_ns[1:] > end_ns))
        yield from (fault._replace(rows=range(row, row)) for row in breaks)


def _after(steps: Mask) -> list[int]:
    """The row that each of these steps leads to."""
    return [step + 1 for step in np.flatnonzero(steps).tolist()]
