"""steadyhand label"""

import io
import sys

import click

from steadyhand.cli import label_exchange, label_making, label_measures


@click.group()
def label() -> None:
    """Propose labels, have people correct them, and measure how well they agree."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name may lie outside the locale's alphabet


label.add_command(label_making.propose)
label.add_command(label_making.follow)
label.add_command(label_making.attach)
label.add_command(label_exchange.export)
label.add_command(label_exchange.import_)
label.add_command(label_measures.agree)
label.add_command(label_measures.offset)
