"""steadyhand verify"""

from collections import defaultdict
from typing import TYPE_CHECKING

import click

from steadyhand.cli import recording_options

if TYPE_CHECKING:
    from steadyhand.offline.verify import Verification

MAX_LINES = 12  # of defects, and of notices


@click.command()
@click.argument("dataset")
@click.option(
    "--min-rows",
    type=click.IntRange(min=1),
    metavar="ROWS",
    help="The shortest episode allowed. Default: a curated dataset's own minimum.",
)
@click.option("--no-stock", is_flag=True, help="Do not load it in LeRobot, whose import is slow.")
@recording_options.follow_links
def verify(dataset: str, min_rows: int | None, no_stock: bool, follow_links: bool) -> None:
    """Check that a LeRobot dataset is sound to train on.

    Exits with 0 if it found no defect, 1 if it did, and 2 if it could not run.
    """
    from steadyhand.cli.progress import progress_bar

    with progress_bar() as progress:
        from steadyhand.offline import verify as work
        from steadyhand.offline.readers import open_recording
        from steadyhand.offline.readers.options import ReadOptions

        opened = open_recording(dataset, ReadOptions(follow_links=follow_links))
        try:
            result = work.verify(opened, min_rows=min_rows, stock=not no_stock, progress=progress)
        except work.VerificationError as error:
            result = error.result
    _print(result)
    if result.defects:
        raise SystemExit(1)


def _print(result: "Verification") -> None:
    from steadyhand.cli.audit_summary import say
    from steadyhand.text import counted

    size = f"{counted(result.episodes, 'episode')}, {counted(result.rows, 'row')}"
    say("Verify", f"{result.path} ({result.format}): {size}")
    click.echo()
    for label, findings, colour in (
        ("defect", result.defects, "red"),
        ("notice", result.notices, "cyan"),
    ):
        for finding in findings[:MAX_LINES]:
            say(label, finding.message, colour)
        if findings[MAX_LINES:]:
            say(label, f"and {len(findings) - MAX_LINES} more", colour)
    by_reason: dict[str, list[str]] = defaultdict(list)
    for check in result.checks:
        by_reason[check.reason].append(check.kind)
    say("checked", ", ".join(dict.fromkeys(by_reason.pop(""))))
    for reason, names in by_reason.items():
        say("not run", f"{', '.join(dict.fromkeys(names))}: {reason}")
    click.echo()
    say(
        "Result", f"{counted(len(result.defects), 'defect')}.", "red" if result.defects else "green"
    )
