"""`make bench` keeps up with the command line."""

from benchmarks.commands.table import CASES
from steadyhand.cli import main


def test_every_command_has_a_row():
    commands = {
        f"{name} {inner}".strip()
        for name, command in main.commands.items()
        for inner in getattr(command, "commands", [""])
    }
    assert len(commands) > 20
    assert commands <= CASES.keys()
