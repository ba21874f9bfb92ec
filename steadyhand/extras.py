"""Says how to install an optional library that is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from steadyhand.errors import SteadyhandError


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the imports that `purpose` needs."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f'Run `pip install ".[{extra}]"` in a clone of Steadyhand.'
        raise SteadyhandError(f"{purpose} needs {error.name}. {advice}") from error
