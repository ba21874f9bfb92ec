"""steadyhand label"""

import click

from steadyhand.cli import label_exchange, label_making, label_measures
from steadyhand.cli.listing import Listing


@click.group(cls=Listing)
def label() -> None:
    """Propose labels, have people correct them, and check agreement."""


label.offer(
    {
        "Labelling": [label_making.propose, label_exchange.export, label_exchange.import_],
        "After curation": [label_making.follow, label_making.attach],
        "Measuring": [label_measures.agree, label_measures.offset],
    }
)
