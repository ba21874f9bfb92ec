"""How long work tells its caller how far it has come."""

from collections.abc import Callable

# Called with the name of a stage, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """The default: show nothing."""
