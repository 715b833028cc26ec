"""The `tadoru` command. Subcommands import their work lazily, so that start-up stays short."""

import signal
import sys
from pathlib import Path

import click

from tadoru.cli.ahc003 import ahc003
from tadoru.cli.bundle import bundle
from tadoru.cli.options import offer_quiet
from tadoru.cli.roads import COMMANDS
from tadoru.cli.streams import guard_standard_streams
from tadoru.errors import InputError, MissingExtraError
from tadoru.interrupts import interrupt_when_safe
lazy from tadoru.compiled.store import cache_root
lazy from tadoru.demo import DemoError, prepare, tour
lazy from tadoru.warm import warm

BAD_INPUT = 2
INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tadoru")
def tadoru() -> None:
    """Learn what each link of a network costs from noisy totals, and route on it."""


for command in (ahc003, bundle, *COMMANDS):
    tadoru.add_command(command)


@tadoru.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="tadoru-demo",
    show_default=True,
    help="The folder for the pages and the town's files.",
)
def demo(out: Path) -> None:
    """Play three official AHC003 cases, then fit a made-up town and route across it."""
    prepare()
    try:
        for line in tour(out):
            click.echo(line)
    except DemoError as error:
        raise click.ClickException(str(error)) from None


@tadoru.command("warm")
def warm_command() -> None:
    """Compile the kernels now, rather than at first use."""
    warm()
    click.echo(f"The kernels are ready in {cache_root()}")


offer_quiet(tadoru)


def main() -> None:
    # All unwind as Ctrl-C does, so that solvers are killed and half-written files removed.
    for stop in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(stop) is not signal.SIG_IGN:  # as it is under nohup
            signal.signal(stop, interrupt_when_safe)
    guard_standard_streams()
    try:
        sys.exit(tadoru(prog_name="tadoru", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort as abort:
        for note in getattr(abort.__cause__, "__notes__", ()):  # on how to go on
            click.echo(f"Stopped. {note}", err=True)
        sys.exit(INTERRUPTED)
    except MemoryError:
        click.echo("Error: there is not enough memory for this input", err=True)
        sys.exit(BAD_INPUT)
    except (InputError, MissingExtraError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(BAD_INPUT)
