"""steadyhand label agree and offset"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from steadyhand.cli import label_options as own
from steadyhand.cli import options as shared
from steadyhand.cli.recording_options import recording_options
from steadyhand.text import counted

if TYPE_CHECKING:
    from steadyhand.offline.readers.options import ReadOptions

MAX_LINES = 10


@click.command()
@click.argument("files", type=shared.PATH, nargs=-1, required=True)
@own.report
@click.option(
    "--tolerance",
    "tolerance_s",
    type=float,
    default=0.2,
    show_default=True,
    metavar="SECONDS",
    help="How near two boundaries or instants must be to match.",
)
@own.schema
@shared.overwrite
def agree(files: tuple[Path, ...], out: Path | None, **choices: Any) -> None:
    """Measure how well annotators agree, and list their worst disagreements."""
    from steadyhand.offline.labels import agree as work

    result = work.agree(files, out, **choices)
    people = [pair for pair in result.pairs if pair.between_people]
    tables = [(f"mean of {len(people)} pairs of people", result.figures)] if len(people) > 1 else []
    for pair in [pair for pair in result.pairs if not (tables and pair.between_people)][:MAX_LINES]:
        tables.append(
            (f"{' and '.join(pair.annotators)}, {counted(pair.episodes, 'episode')}", pair.figures)
        )
    for title, figures in tables:
        own.say("Agree", title)
        own.say(
            "", *(f"{name:<28}{'-' if x is None else f'{x:.3f}'}" for name, x in figures.items())
        )
        click.echo()
    for worst in result.disagreements[:MAX_LINES]:
        span = f"{worst.start_s:.2f}" + (
            f" to {worst.end_s:.2f}" if worst.end_s > worst.start_s else ""
        )
        name = f"{worst.side} {worst.label}" if worst.side else worst.label
        own.say("Review", f"episode {worst.episode}, {name} at {span} s: {worst.text}")
    own.say("Note", *result.notes)
    own.say(
        "Written", str(out) if out else "nothing: give --out DIR for every pair and disagreement"
    )


@click.command()
@click.argument("recording")
@own.report
@click.option(
    "--led", metavar="SIGNAL", help="The channel or column that records a flashing light."
)
@click.option("--masks", type=shared.PATH, metavar="LABELS", help="Labels that hold contact masks.")
@own.cameras
@click.option(
    "--most",
    "most_s",
    type=float,
    default=0.5,
    show_default=True,
    metavar="SECONDS",
    help="The largest offset to look for.",
)
@shared.overwrite
@recording_options
def offset(recording: str, out: Path | None, options: "ReadOptions", **choices: Any) -> None:
    """Measure how late each camera is against the joints: by default, from their motion."""
    from steadyhand.cli.progress import progress_bar

    with progress_bar() as progress:
        from steadyhand.offline.labels.offset import measure_offsets
        from steadyhand.offline.readers import open_recording

        result = measure_offsets(
            open_recording(recording, options), out, progress=progress, **choices
        )
    for camera, usual_s in result.usual_s().items():
        usual = "no sure offset" if usual_s is None else f"{usual_s:+.3f} s as a rule"
        own.say("Offset", f"{camera}, by {result.method}: {usual}. Positive is a late picture.")
        episodes = [each for each in result.episodes if each.camera == camera]
        for each in episodes[:MAX_LINES]:
            found = each.reason or (
                f"{each.offset_s:+.3f} s, {each.offset_frames:+.1f} frames, "
                f"confidence {each.confidence:.2f}"
            )
            own.say("", f"episode {each.episode}: {found}")
        if episodes[MAX_LINES:]:
            own.say("", f"and {len(episodes) - MAX_LINES:,} more")
    own.say("Written", str(out / "offsets.jsonl") if out else "nothing: give --out DIR")
