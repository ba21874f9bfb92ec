"""steadyhand eval"""

import io
import sys

import click

from steadyhand.cli import evaluate_plan, evaluate_results, evaluate_run


@click.group("eval")
def evaluate() -> None:
    """Compare policies in as few rollouts as honesty allows."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name may lie outside the locale's alphabet


evaluate.add_command(evaluate_plan.plan)
evaluate.add_command(evaluate_run.run)
evaluate.add_command(evaluate_results.analyze)
evaluate.add_command(evaluate_results.report)
