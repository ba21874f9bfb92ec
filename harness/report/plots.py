"""The report's plots, as SVG. Each repeats what a table or a sentence beside it says."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from steadyhand.harness.outcomes import Run
from steadyhand.harness.plan import Plan
from steadyhand.harness.progress import Comparison
from steadyhand.harness.report import wording
from steadyhand.harness.report.sections import LABELS, has_stages
from steadyhand.harness.statistics.designs import design_for
from steadyhand.harness.summary import Rate, Summary, counted_rollouts, measured, tested
from steadyhand.text import printable

MAX_PATHS = 10
MAX_CONDITIONS = 24
STYLE = {
    "text.parse_math": False,  # a name with dollar signs is no formula
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "svg.hashsalt": "steadyhand",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


class Plot(NamedTuple):
    section: str
    caption: str
    svg: str


def draw(run: Run, summary: Summary) -> list[Plot]:
    with mpl.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")
        return [
            Plot(section, caption, _svg(axes)) for section, caption, axes in _plots(run, summary)
        ]


def _plots(run: Run, summary: Summary) -> Iterator[tuple[str, str, Axes]]:
    plan, policies, comparisons = run.plan, summary.policies, tested(run)
    if not (rollouts := counted_rollouts(run, comparisons)):
        return
    for each in comparisons[: MAX_PATHS if run.testable else 0]:
        if each.pairs:
            against = f"{each.candidate} against {wording.rival(plan, each.baseline)}"
            yield (
                "test",
                f"{against}: the test stops on entering a shaded region.",
                _path(plan, each),
            )
    rows = [("Overall", {p.name: p.success for p in policies})]
    if 1 < len(plan.conditions) <= MAX_CONDITIONS:
        rows += [
            (c.name, {p.name: p.conditions.get(c.name) for p in policies}) for c in plan.conditions
        ]
    yield "rates", "Success rates and their intervals.", _intervals(rows, "Success")
    if has_stages(run):
        rows = [(stage, {p.name: p.stages.get(stage) for p in policies}) for stage in plan.stages]
        yield "stages", "How far the rollouts got.", _intervals(rows, "Completed the stage")
    times = {n: measured((r for r in rollouts if r.policy == n), "seconds") for n in plan.names}
    if any(times.values()):
        yield "measures", "Each successful rollout, and the median.", _times(times)


def _path(plan: Plan, comparison: Comparison) -> Axes:
    """The lead after each pair, and the leads that would have ended the test there."""
    outcomes = np.array(list(comparison.pairs.values())[: comparison.decision.pairs], int)
    steps = np.insert(outcomes[:, 1] - outcomes[:, 0], 0, 0)
    lead, discordant, pairs = steps.cumsum(), np.abs(steps).cumsum(), np.arange(len(steps))
    better, worse, first, last = 2 * design_for(plan.rule)[pairs, discordant].T - discordant
    reach = min(better[-1], discordant[-1])
    top, bottom = (
        max(lead.max(), reach) + 4,
        min(lead.min(), -reach if plan.rule.sides == 2 else 0) - 4,
    )
    floor = np.maximum(first, worse + 2) if plan.rule.sides == 2 else bottom
    regions = (
        ("better", "#1d7f52", better, top, better <= discordant),
        ("worse", "#c62f3b", bottom, worse, worse >= -discordant),
        ("give up", "#6b7487", floor, np.minimum(last, better - 2), last >= first),
    )
    axes, edges = _axes(2.8), np.arange(len(pairs) + 1) - 0.5
    for label, colour, low, high, possible in regions:
        if (shown := possible & (high >= low)).any():
            upper, lower = np.where(shown, high + 0.5, 0), np.where(shown, low - 0.5, 0)
            axes.stairs(upper, edges, baseline=lower, fill=True, fc=colour, alpha=0.25, label=label)
    axes.plot(pairs, lead, color="#1b2230", marker="o", markevery=[len(pairs) - 1])
    paired = plan.test.fixed_rate is None
    axes.set(xlabel=f"{wording.unit(plan).title()}s", ylim=(bottom, top), xlim=(0, pairs[-1] + 0.5))
    axes.set_ylabel("Wins less losses" if paired else "Successes less failures")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    if axes.patches:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def _intervals(rows: list[tuple[str, dict[str, Rate | None]]], label: str) -> Axes:
    names = list(rows[0][1])
    axes = _axes(0.8 + len(rows) * (0.14 * len(names) + 0.12))
    handles = []
    for index, name in enumerate(names):
        shift = (index - (len(names) - 1) / 2) * 0.6 / len(names)
        rates = {row + shift: rate for row, (_, cells) in enumerate(rows) if (rate := cells[name])}
        lows, highs = [r.low for r in rates.values()], [r.high for r in rates.values()]
        axes.hlines(list(rates), lows, highs, f"C{index}")
        shares = [r.count / r.of for r in rates.values()]
        handles += axes.plot(shares, list(rates), "osD^v"[index % 5], color=f"C{index}")
    axes.set_yticks(range(len(rows)), [_label(name) for name, _ in rows])
    axes.set(xlim=(-0.02, 1.02), ylim=(len(rows) - 0.5, -0.5), xlabel=label)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", alpha=0.3)
    axes.legend(handles, map(_label, names), loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def _times(times: Mapping[str, list[float]]) -> Axes:
    axes = _axes(0.8 + 0.4 * len(times))
    for row, seconds in enumerate(times.values()):
        if seconds:
            jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(seconds))
            axes.plot(seconds, row + jitter, ".", color=f"C{row}", alpha=0.6)
            axes.vlines(np.median(seconds), row - 0.35, row + 0.35, "#1b2230")
    axes.set_yticks(range(len(times)), [_label(name) for name in times])
    axes.set(ylim=(len(times) - 0.5, -0.5), xlim=(0, None), xlabel=LABELS["seconds"])
    return axes


def _label(name: str) -> str:
    return textwrap.fill(printable(name), 24, max_lines=2, placeholder="…")


def _axes(height: float) -> Axes:
    return Figure((7.5, height), layout="constrained").add_subplot()


def _svg(axes: Axes) -> str:
    figure, text = axes.figure, io.StringIO()
    assert isinstance(figure, Figure)
    figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()
