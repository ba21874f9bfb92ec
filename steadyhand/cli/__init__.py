"""The command line. Each command imports its work only when it runs, so `--help` is instant."""

import atexit
import gc
import io
import sys
import traceback
from typing import Any

import click

from steadyhand.cli import (
    audit,
    calibrate,
    curate,
    demo,
    evaluate,
    gap,
    label,
    monitor,
    preflight,
    prepare,
    replay,
    success,
    verify,
    watch,
)
from steadyhand.errors import SteadyhandError
from steadyhand.text import printable


class CouldNotRun(click.ClickException):
    """Status 1 is kept for a check that ran and failed."""

    exit_code = 2


class Commands(click.Group):
    """Shows the errors that users can act on as one message, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone
        except (SteadyhandError, OSError) as error:
            lines = str(error).split("\n")  # which may quote any name in a recording
            raise CouldNotRun("\n".join(map(printable, lines))) from error
        except KeyboardInterrupt as error:
            raise CouldNotRun("interrupted") from error
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            traceback.print_exc()
            raise CouldNotRun("this is a bug in Steadyhand: please report the above") from error


def _skip_last_sweep() -> None:
    if "torch" not in sys.modules:  # which would report its objects as leaked
        gc.freeze()


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="steadyhand")
def main() -> None:
    """Flag freezes, lag, limits and blur in robot data, live or recorded."""
    # Numba makes a great many lasting objects, and sweeping them is a fifth of a short run.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_sweep)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name may lie outside the locale's alphabet


main.add_command(replay.replay)
main.add_command(demo.demo)
main.add_command(monitor.monitor)
main.add_command(monitor.dashboard)
main.add_command(preflight.preflight)
main.add_command(audit.audit)
main.add_command(calibrate.calibrate)
main.add_command(curate.curate)
main.add_command(verify.verify)
main.add_command(prepare.prepare)
main.add_command(watch.watch)
main.add_command(evaluate.evaluate)
main.add_command(success.success)
main.add_command(gap.gap)
main.add_command(label.label)
