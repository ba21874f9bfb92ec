"""Reading plans."""

from pathlib import Path

import yaml
from pydantic import ValidationError

from steadyhand.errors import SteadyhandError
from steadyhand.harness.plan import Plan


def load_plan(path: Path) -> Plan:
    """Read a plan, or raise an error that names the key at fault."""
    try:
        return Plan.model_validate(yaml.safe_load(path.read_bytes()))
    except (yaml.YAMLError, ValidationError) as error:
        raise SteadyhandError(f"{path}: {error}") from error
