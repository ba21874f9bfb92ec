"""steadyhand audit"""

from pathlib import Path

import click

from steadyhand.cli import options


@click.command()
@click.argument("recording")
@click.option("--out", type=options.PATH, metavar="DIR", help="A folder for the full results.")
@options.profile
@click.option("--no-video", is_flag=True, help="Check the rows alone, and open no video.")
@click.option(
    "--chunk",
    type=click.IntRange(min=1),
    metavar="ROWS",
    help="Report episodes shorter than this action chunk. Default: two seconds.",
)
@options.overwrite
def audit(
    recording: str,
    out: Path | None,
    profile: str | None,
    no_video: bool,
    chunk: int | None,
    overwrite: bool,
) -> None:
    """Find the bad frames and episodes of a recording.

    Exits with 0 if it found no defect, 1 if it did, and 2 if it could not run.
    """
    from steadyhand.cli.progress import progress_bar

    with progress_bar() as progress:
        from steadyhand.cli.audit_summary import print_summary
        from steadyhand.offline import audit as work

        result = work.audit(
            recording,
            out,
            profile,
            video=not no_video,
            chunk_rows=chunk,
            overwrite=overwrite,
            progress=progress,
        )
    print_summary(result, out)
    if result.has_defect:
        raise SystemExit(1)
