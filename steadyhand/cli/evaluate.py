"""steadyhand eval"""

import click

from steadyhand.cli import evaluate_plan, evaluate_results, evaluate_run


@click.group("eval")
def evaluate() -> None:
    """Compare policies in as few rollouts as honesty allows."""


evaluate.add_command(evaluate_plan.plan)
evaluate.add_command(evaluate_run.run)
evaluate.add_command(evaluate_results.analyze)
evaluate.add_command(evaluate_results.report)
