"""The commands that give tables of times."""

from pathlib import Path
from typing import Any

import click

from tadoru.cli.options import FILE, spelling_options
from tadoru.cli.roads.common import (
    account_for,
    by_option,
    files_in,
    interval_option,
    load_model,
    model_argument,
    most_skipped_option,
    skipped_option,
    trips_argument,
)
from tadoru.errors import counted
from tadoru.files.overwrite import refuse_overwriting
lazy from tadoru import roads
lazy from tadoru.files.export import write_table
lazy from tadoru.roads import Spelling


@click.command()
@model_argument
@trips_argument
@click.option("--out", type=FILE, required=True, help="A .csv, .csv.gz, .parquet or .xlsx file.")
@interval_option
@skipped_option
@spelling_options
def predict(
    model_file: Path,
    trips: tuple[Path, ...],
    out: Path,
    interval: float,
    skipped: Path | None,
    spelling: Spelling,
) -> None:
    """Write each trip's estimated seconds, with a predictive interval.

    TRIPS is as for fit, but needs no totals.
    """
    refuse_overwriting(out, model_file, *files_in(*trips))
    refuse_overwriting(skipped, model_file, *files_in(*trips), out)
    model = load_model(model_file)
    reading = model.read(trips, spelling, with_totals=False)
    account_for(reading, skipped, 1.0)
    write_table(out, roads.predict(model, reading, interval=interval).drop(columns="problem"))
    click.echo(f"Wrote {out}: {len(reading.trips):,} estimates")


@click.command()
@model_argument
@trips_argument
@interval_option
@skipped_option
@most_skipped_option
@spelling_options
def evaluate(
    model_file: Path,
    trips: tuple[Path, ...],
    interval: float,
    skipped: Path | None,
    most_skipped: float,
    spelling: Spelling,
) -> None:
    """Print error and coverage on trips, beside those of one speed. TRIPS is as for fit."""
    refuse_overwriting(skipped, model_file, *files_in(*trips))
    model = load_model(model_file)
    reading = model.read(trips, spelling)
    account_for(reading, skipped, most_skipped)
    click.echo(roads.evaluate(model, reading, interval=interval, most_skipped=most_skipped))


@click.command()
@model_argument
@click.option("--out", type=FILE, required=True, help="A .geojson file, or a table such as .csv.")
@click.option("--at", metavar="TIME", help="08:30 on a weekday, or 2024-01-31T08:30.")
@by_option
@interval_option
def links(model_file: Path, out: Path, **options: Any) -> None:
    """Write each link's seconds, credible interval, trip count and speed."""
    refuse_overwriting(out, model_file)
    table = roads.write_links(load_model(model_file), out, **options)
    flags = "".join(f", {n:,} {flag}" for flag, n in table["flag"].value_counts().items() if flag)
    click.echo(f"Wrote {out}: {len(table):,} links{flags}")


@click.command()
@model_argument
@click.option("--out", type=FILE, required=True, help="A .csv, .csv.gz, .parquet or .xlsx file.")
def changes(model_file: Path, out: Path) -> None:
    """Write the links whose time has probably changed, and since when."""
    refuse_overwriting(out, model_file)
    table = roads.changes(model := load_model(model_file))
    write_table(out, table.assign(since=table["since"].dt.date))
    groups = counted(table["group"].nunique(), "group")
    click.echo(f"Wrote {out}: {counted(len(table), 'link')}, in {groups}")
    if "times" not in model.structure.facts:
        click.echo("Note: the model's trips had no start times, so no change can show", err=True)
