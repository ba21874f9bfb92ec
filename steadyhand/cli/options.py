"""Options that several commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)

profile = click.option(
    "--profile",
    metavar="P",
    help="A shipped robot's name, a URDF, or a file from `calibrate`. Default: learn the rig.",
)
ray = click.option(
    "--ray",
    metavar="ADDRESS",
    help="Spread the work over a Ray cluster: HOST:PORT, auto, or local to start one.",
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace an earlier output.")
