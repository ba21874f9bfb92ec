"""steadyhand eval"""

import click

from steadyhand.cli import evaluate_plan, evaluate_results, evaluate_run
from steadyhand.cli.listing import Listing


@click.group("eval", cls=Listing)
def evaluate() -> None:
    """Compare policies in as few rollouts as honesty allows."""


evaluate.offer(
    {
        "On the robot": [evaluate_plan.plan, evaluate_run.run, evaluate_results.report],
        "From a spreadsheet": [evaluate_results.analyze],
    }
)
