import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import Result

from tests.fuzz import commands, interruption


class Ran(NamedTuple):
    out: Path
    result: Result
    steps: int  # that changed the file system


@pytest.fixture(scope="session")
def words(tmp_path_factory):
    """The inputs, which `undisturbed` adds each command's output to."""
    return commands.write_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="session")
def undisturbed(words, tmp_path_factory):
    """Each command, run once. That also loads all that a forked process will need."""
    if sys.platform != "linux":
        pytest.skip("it needs any character in a file's name, and a safe fork")
    ran = {}
    for name in commands.COMMANDS:
        folder, steps = tmp_path_factory.mktemp(name), []
        with commands.working_in(folder), interruption.before_each_step(folder, steps.append):
            result = commands.run(name, words)
        assert result.exit_code == (name == "audit"), result.output
        words[name] = folder / "here/out"
        ran[name] = Ran(words[name], result, len(steps))
    return ran
