"""Turns the kernels' events into alarms."""

from steadyhand.detectors.camera import events
from steadyhand.findings import Alarm, State

_STATES: tuple[State, ...] = ("open", "closed", "withdrawn")
_KINDS = {
    events.BLUR: "blur",
    events.EXPOSURE: "exposure",
    events.BLOCKED: "blocked",
    events.FREEZE: "camera_freeze",
    events.LAG: "camera_lag",
}


def to_alarm(camera: str, event: tuple[int, int, int, int, int, float, float]) -> Alarm:
    """`event` is a row of EVENT."""
    kind, state, start_ns, end_ns, raised_ns, value, limit = event
    if kind == events.BARS:
        return Alarm("letterbox", value=value)
    if kind == events.RESIZED:
        detail = f"{camera} changed its image size part-way, to {value:.0f}x{limit:.0f}"
        return Alarm("stream_change", detail=detail)
    if kind == events.REPEATS:
        return _repeats(camera, value, limit)
    detail = ""
    if kind == events.EXPOSURE:
        too_bright = value > limit if limit > 0 else value > 128
        detail = f"{camera} was too {'bright' if too_bright else 'dark'}: mean grey {value:.0f}"
        detail += f", against its usual {limit:.0f}" if limit > 0 else " of 255"
    return Alarm(
        _KINDS[kind],
        start_ns,
        end_ns,
        raised_ns,
        value,
        limit if limit > 0 else None,
        state=_STATES[state],
        detail=detail,
    )


def _repeats(camera: str, new_hz: float, frame_hz: float) -> Alarm:
    habit = f"{1 - new_hz / frame_hz:.0%} of its frames"
    if abs(frame_hz / new_hz - 2) < 0.12:
        habit = "every second frame"
    return Alarm(
        "rate",
        value=new_hz,
        limit=frame_hz,
        detail=f"{camera} repeats {habit}: new pictures come at {new_hz:.0f} Hz, "
        f"not {frame_hz:.0f} Hz",
        advice="Raise the camera's own rate (dim light and a shared USB port both lower it), "
        "or record at that rate",
    )
