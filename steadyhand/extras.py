"""Says how to install an optional library that is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from steadyhand.errors import SteadyhandError


def how_to_install(extra: str) -> str:
    python = ", on Python 3.12 or later" if extra == "lerobot" else ""
    return f'Run `pip install ".[{extra}]"` in a clone of Steadyhand{python}.'


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the imports that `purpose` needs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SteadyhandError(f"{purpose} needs {error.name}. {how_to_install(extra)}") from error
