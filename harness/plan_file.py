"""Reading plans as people type them, and drafting one to fill in."""

import json
import re
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import jinja2
import yaml
from pydantic import BaseModel, ValidationError

from steadyhand.bounded_yaml import BoundedLoader
from steadyhand.errors import SteadyhandError
from steadyhand.harness.plan import Plan
from steadyhand.text import printable

Model = TypeVar("Model", bound=BaseModel)

MAX_PLAN_BYTES = 256 << 10
_TAG = "tag:yaml.org,2002:"
_PLAIN_VALUES = {
    "null": r"~|null|",
    "bool": r"[Tt]rue|TRUE|[Ff]alse|FALSE",
    "int": r"-?(0|[1-9][0-9]{0,30})",
    "float": r"-?[0-9]*\.[0-9]+([eE][-+]?[0-9]+)?|-?[0-9]+[eE]-[0-9]+",
    "merge": r"<<",
}


class _Loader(BoundedLoader):
    """Leaves `off`, `005000`, `1:30` and dates as text, and drops keys with no value."""

    yaml_implicit_resolvers = {  # noqa: RUF012 (PyYAML's own attribute)
        None: [(_TAG + tag, re.compile(f"({form})$")) for tag, form in _PLAIN_VALUES.items()]
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        return {key: value for key, value in mapping.items() if value is not None}


def load_plan(path: Path) -> Plan:
    """Read a plan, or raise an error that names the key at fault."""
    if not path.is_file():
        raise SteadyhandError(
            f"{path} is not a file: write a plan with `steadyhand eval plan {path}`"
        )
    with path.open("rb") as file:
        return parse_plan(file.read(MAX_PLAN_BYTES + 1), path)


def parse_plan(content: bytes | str, name: object) -> Plan:
    """As `load_plan`, from the file's content. A key with no value takes its default."""
    if len(content) > MAX_PLAN_BYTES:
        raise SteadyhandError(f"{name} is over {MAX_PLAN_BYTES >> 10} kB: not a plan")
    try:
        return checked(Plan, yaml.load(content, _Loader), name)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        cause = printable(" ".join(str(error).split()))
        raise SteadyhandError(f"{name} is not valid YAML in UTF-8: {cause}") from error


def draft(plan: Plan) -> str:
    """A commented file with the plan's task, names, checkpoints and test. The rest is blank."""
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["quoted"] = lambda value: json.dumps(value, ensure_ascii=False)
    template = files(__package__).joinpath("plan_template.yaml.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(plan=plan, test=plan.test)


def checked(model: type[Model], content: object, name: object) -> Model:
    """Validate a plan or a part of one. `name` says in an error where they came from."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A list is also called too short when its items are at fault.
        problems = [p for p in error.errors() if p["type"] != "too_short" or not p["input"]]
        lines = "".join(f"\n  {printable(_explain(problem))}" for problem in problems[:5])
        raise SteadyhandError(f"correct this in {name}:{lines}") from error


def _explain(problem: Any) -> str:
    where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    message = {
        "extra_forbidden": "no such key here: check its spelling and its indentation",
        "model_type": "should hold `key: value` lines",
        "tuple_type": "should be a list, such as [a, b]",
        "string_type": "should be text: put it in quotes",
        "missing": "is missing",
    }.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return f"{where}: {message}" if where else str(message)
