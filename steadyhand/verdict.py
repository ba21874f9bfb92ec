"""Keep or redo: whether curation would have to split or reject a take."""

from collections.abc import Iterable
from typing import NamedTuple

from steadyhand.findings import Finding
from steadyhand.kinds import KINDS

REPAIRABLE_ROWS = 5
MAX_FROZEN_SHARE = 0.01
MAX_DEFECTIVE_SHARE = 0.05
MAX_BLIND_S = 0.5
BLINDING = {"camera_freeze": "was frozen", "blocked": "was covered", "camera_gap": "was missing"}


class Extent(NamedTuple):
    """One joint stream's share of a take. What lies outside its motion would be trimmed."""

    rows: int = 0
    period_ns: float = 1.0
    first_motion_ns: int = 0
    last_motion_ns: int = 0
    lag_s: float | None = None


def redo_reasons(
    findings: Iterable[Finding],
    extents: dict[str, Extent],
    blind_s: dict[str, float],
    cut_short: bool,
) -> tuple[str, ...]:
    """Why to record a take again, if at all.

    `blind_s` holds, by finding id, the seconds of motion that a camera's fault covered.
    """
    reasons = []
    frozen: dict[str, int] = {}
    defective: dict[str, int] = {}
    for finding in findings:
        kind = KINDS[finding.kind]
        where = "" if finding.start_s is None else f" at {finding.start_s:.1f} s"
        name = finding.kind.replace("_", " ")
        stream = finding.stream or ""
        if blind_s.get(finding.id, 0.0) > MAX_BLIND_S:
            reasons.append(f"{stream} {BLINDING[finding.kind]}{where}")
        elif kind.remedy == "reject":
            # A silence that ended with nothing lost leaves the record whole.
            if finding.kind != "silence" or cut_short:
                reasons.append(f"{name}{where}" if where else finding.message.split(". ")[0])
        elif kind.remedy in ("repair", "split") and stream in extents:
            extent = extents[stream]
            start_ns, end_ns = finding.start_ns or 0, finding.end_ns or 0
            rows = int(abs(end_ns - start_ns) / extent.period_ns + 0.25)
            rows += -1 if finding.kind == "gap" else 1  # a gap's ends are good rows
            defective[stream] = defective.get(stream, 0) + rows
            if finding.kind == "freeze":
                frozen[stream] = frozen.get(stream, 0) + rows
            inside = extent.first_motion_ns < start_ns and end_ns < extent.last_motion_ns
            if inside and (kind.remedy == "split" or rows > REPAIRABLE_ROWS):
                joint = f" on {finding.channels[0]}" if len(finding.channels) == 1 else ""
                reasons.append(f"{name}{joint}{where}")
    if not reasons:
        for stream, rows in defective.items():
            total = max(extents[stream].rows, rows, 1)
            if frozen.get(stream, 0) > MAX_FROZEN_SHARE * total:
                reasons.append(f"{frozen[stream] / total:.1%} of the rows were frozen")
            elif rows > MAX_DEFECTIVE_SHARE * total:
                reasons.append(f"{rows / total:.0%} of the rows were defective")
    return tuple(dict.fromkeys(reasons))
