"""The arguments, options and notes that the commands for networks share."""

import logging
import warnings
from pathlib import Path

import click

from tadoru.cli.options import FILE, TABLE
lazy from tadoru import ConvergenceWarning, roads
lazy from tadoru.files.export import write_table
lazy from tadoru.files.members import files_of
lazy from tadoru.roads import Model
lazy from tadoru.roads.model.convergence import UNCONVERGED
lazy from tadoru.roads.trips.records import Reading, describe

model_argument = click.argument("model_file", metavar="MODEL", type=FILE)
trips_argument = click.argument("trips", type=TABLE, nargs=-1, required=True)
interval_option = click.option(
    "--interval", default=0.9, show_default=True, help="The chance that an interval holds."
)
skipped_option = click.option(
    "--skipped", type=FILE, help="Write every trip that cannot be used, with the reason."
)
most_skipped_option = click.option(
    "--most-skipped",
    default=0.1,
    show_default=True,
    metavar="SHARE",
    help="Stop if more of the trips than this cannot be used.",
)
by_option = click.option(
    "--by",
    multiple=True,
    metavar="COLUMN=GROUP",
    callback=lambda context, option, pairs: _groups(pairs),
    help="For one group, such as vehicle_type=truck, of a model fitted with --by.",
)


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


logging.getLogger("tadoru").addHandler(_Echo())  # where the readers send their notes


def files_in(*tables: Path | None) -> list[Path]:
    return [file for table in tables if table for file in files_of(table)]


def account_for(reading: Reading, skipped: Path | None, most_skipped: float) -> None:
    if skipped:
        write_table(skipped, reading.skipped)
    reading.checked(most_skipped)
    if len(reading.skipped):
        click.echo(describe(reading.skipped, len(reading.ids)), err=True)


def quieten_convergence_warnings() -> None:
    """A command says it once, in its own words."""
    ignoring = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    click.get_current_context().with_resource(ignoring)


def load_model(file: Path) -> Model:
    quieten_convergence_warnings()
    if not (model := roads.load(file)).is_converged:
        click.echo(f"Warning: {file} is {UNCONVERGED}", err=True)
    return model


def _groups(pairs: tuple[str, ...]) -> dict[str, str] | str | None:
    if len(pairs) == 1 and "=" not in pairs[0]:
        return pairs[0]
    return {column: group for column, _, group in (pair.partition("=") for pair in pairs)}
