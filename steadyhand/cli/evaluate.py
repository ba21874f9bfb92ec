"""steadyhand eval"""

import click


@click.group("eval")
def evaluate() -> None:
    """Compare policies in as few rollouts as honesty allows."""
