"""The `matrix` command."""

from pathlib import Path
from typing import Any

import click

from tadoru.cli.options import FILE, TABLE, spelling_options
from tadoru.cli.roads.common import by_option, files_in, interval_option, load_model, model_argument
from tadoru.files.overwrite import check_writable, refuse_overwriting
lazy from tadoru import roads
lazy from tadoru.files.export import write_table


@click.command()
@model_argument
@click.argument("places", type=TABLE)
@click.option("--out", type=FILE, required=True, help="A .csv, .csv.gz, .parquet or .xlsx file.")
@click.option("--to", "destinations", type=TABLE, help="Destinations, if they are other places.")
@click.option("--depart", metavar="TIME", help="08:30 on a weekday, or 2024-01-31T08:30.")
@click.option(
    "--prefer",
    type=click.Choice(["usual", "fastest"]),
    default="usual",
    show_default=True,
    help="The routes that drivers choose, or the fastest.",
)
@by_option
@interval_option
@spelling_options
def matrix(
    model_file: Path, places: Path, out: Path, destinations: Path | None, **options: Any
) -> None:
    """Write the seconds between every pair of places, with intervals.

    PLACES is a table of place_id with lon,lat, or x,y, or node_id.
    """
    refuse_overwriting(out, model_file, *files_in(places, destinations))
    check_writable(out)
    found = roads.matrix(load_model(model_file), places, destinations, **options)
    write_table(out, table := found.table())
    blank = table["estimate"].isna().sum()
    click.echo(f"Wrote {out}: {len(table):,} pairs" + f", {blank:,} blank" * bool(blank))
