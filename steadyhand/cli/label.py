"""steadyhand label"""

import click

from steadyhand.cli import label_exchange, label_making, label_measures


@click.group()
def label() -> None:
    """Propose labels, have people correct them, and measure how well they agree."""


label.add_command(label_making.propose)
label.add_command(label_making.follow)
label.add_command(label_making.attach)
label.add_command(label_exchange.export)
label.add_command(label_exchange.import_)
label.add_command(label_measures.agree)
label.add_command(label_measures.offset)
