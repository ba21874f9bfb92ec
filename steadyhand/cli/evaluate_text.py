"""Forecasts and results in the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from steadyhand.harness.outcomes import Run
from steadyhand.harness.plan import Plan
from steadyhand.harness.report import conclusion, sections, wording
from steadyhand.harness.summary import summarise
from steadyhand.text import printable


def say(line: str, style: str = "") -> None:
    Console().print(Text(printable(line), style), soft_wrap=True)


def show_forecast(plan: Plan, baseline_rate: float, warn: bool) -> None:
    from steadyhand.harness.forecast import advice, forecast  # the only use of Numba here

    rows = [
        [*map(wording.percent, each[:2]), f"{each.winner:.1%}", f"{each.rollouts:.0f}"]
        for each in forecast(plan, baseline_rate)
    ]
    header = ["Baseline", "Candidate", "Chance of a winner", "Expected rollouts"]
    title = "Power and cost" + (
        ", for each comparison" if plan.rule.alpha < plan.test.alpha else ""
    )
    _show(sections.Section("", title, wording.hypothesis(plan), [header, *rows]))
    if len(plan.policies) > 2:
        most = len(plan.policies) * plan.test.max_pairs
        say(f"The run lasts until its slowest comparison is decided: at most {most:,} rollouts.")
    for line in filter(None, [advice(plan, baseline_rate), *(plan.warnings() if warn else ())]):
        say(f"Warning: {line}", "yellow")


def show_results(run: Run) -> None:
    """The figures first, so that the conclusion is what stays on the screen."""
    summary = summarise(run)
    for section in sections.results(run, summary):
        if section.table:
            _show(section)
    if run.imported:
        for line in run.departures:
            say(f"Note: {line}", "yellow")
    first, *rest = conclusion(run)
    say(first, "bold")
    for line in rest:
        say(line)


def _show(section: sections.Section) -> None:
    say(section.title, "bold")
    for line in section.text:
        say(line)
    header, *rows = ([Text(printable(cell)) for cell in row] for row in section.table)
    table = Table(box=None, header_style="dim")
    for index, heading in enumerate(header):
        table.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = Console()
    # In a pipe or a file, a row stays on one line.
    (console if console.is_terminal else Console(width=1000)).print(table, "")
