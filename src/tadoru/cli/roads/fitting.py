"""The commands that read trips, and make or change a model."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from tadoru.cli.options import FILE, TABLE, network_options, seed_option, spelling_options
from tadoru.cli.roads.common import (
    account_for,
    files_in,
    load_model,
    model_argument,
    most_skipped_option,
    quieten_convergence_warnings,
    skipped_option,
    trips_argument,
)
from tadoru.files.overwrite import check_writable, refuse_overwriting
lazy from tadoru import roads
lazy from tadoru.files.export import write_table
lazy from tadoru.roads import Model, RoadNetwork, Spelling
lazy from tadoru.roads.network.detect import network_files
lazy from tadoru.roads.trips.path_table import matches
lazy from tadoru.roads.trips.records import Reading

_workers = click.option(
    "--workers", type=click.IntRange(1), help="Cores to use: all to match, and two to sample."
)
_scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Match the trips on this Dask cluster."
)
_network = click.argument("network", type=TABLE)
_group_columns = click.option(
    "--by", multiple=True, metavar="COLUMN", help="Of groups, such as vehicle_type."
)


def _tell_columns(read: RoadNetwork | Reading) -> None:
    """Those lines that the reader thought too plain for a note."""
    for line in read.columns:
        if line not in read.notes:
            click.echo(line, err=True)


def _save(model: Model, out: Path) -> None:
    report = roads.convergence(model)
    roads.save(model, out)
    trips = model.trips.journeys.max() + 1  # whole ones, where the model holds their pieces
    click.echo(f"Wrote {out}: {model.network.links:,} links, {trips:,} trips\n{report}")
    if model.pending:
        click.echo("The newest trips move the day's traffic, and say little of any one link")
    if groups := len(set(model.changes.findings.groups.tolist())):
        click.echo(f"Changes in links' times: {groups:,}. To list them: tadoru changes")


def _check_outputs(out: Path, skipped: Path | None, network: Path, *tables: Path | None) -> None:
    inputs = [*files_in(*tables), *network_files(network)]
    refuse_overwriting(out, *inputs)
    refuse_overwriting(skipped, out, *inputs)
    check_writable(out)


@click.command()
@_network
@trips_argument
@click.option("--out", type=FILE, required=True, metavar="MODEL", help="The file to write.")
@network_options
@_group_columns
@click.option("--effort", default=1.0, show_default=True, help="Scales the number of sweeps.")
@skipped_option
@most_skipped_option
@_workers
@_scheduler
@seed_option
@spelling_options
def fit(
    network: Path,
    trips: tuple[Path, ...],
    out: Path,
    nodes: Path | None,
    length_unit: str | None,
    network_crs: str | None,
    mode: str | None,
    skipped: Path | None,
    most_skipped: float,
    spelling: Spelling,
    **options: Any,
) -> None:
    """Learn each link's time from trips.

    NETWORK is an OpenStreetMap extract (.osm or .osm.pbf), a table of links, a GMNS folder, or a
    .tntp or .graphml file. TRIPS is one or more files, folders or archives, of one of these:

    \b
      GPS fixes   trip_id,time,lon,lat; or GPX
      end points  trip_id,start_time,total_s,from_lon,from_lat,to_lon,to_lat
      paths       trip_id,start_time,total_s,links

    The id and the start are optional, and an end_time will do for the total. Coordinates may be x
    and y, with --crs; and end points may be nodes, as from,to.
    """
    _check_outputs(out, skipped, network, *trips, nodes)
    quieten_convergence_warnings()
    reading = roads.read_inputs(
        network,
        trips,
        nodes=nodes,
        length_unit=length_unit,
        network_crs=network_crs,
        mode=mode,
        spelling=spelling,
        **{name: options[name] for name in ("by", "workers", "scheduler")},
    )
    _tell_columns(reading.network)
    _tell_columns(reading)
    account_for(reading, skipped, most_skipped)
    _save(roads.fit(reading.network, reading, most_skipped=most_skipped, **options), out)


@click.command()
@_network
@click.argument("fixes", type=TABLE, nargs=-1, required=True)
@click.option("--out", type=FILE, required=True, metavar="TRIPS", help="The table to write.")
@network_options
@_group_columns
@skipped_option
@_workers
@_scheduler
@spelling_options
def match(
    network: Path,
    fixes: tuple[Path, ...],
    out: Path,
    by: tuple[str, ...],
    skipped: Path | None,
    **options: Any,
) -> None:
    """Write the trips in GPS logs, each with its path.

    NETWORK is as for fit. FIXES is one or more files, folders or archives, of GPX or of tables of
    trip_id,time,lon,lat. A log may hold many trips. They are written as
    trip_id,start_time,total_s,links,first_fraction,last_fraction, with any columns named by --by.
    """
    _check_outputs(out, skipped, network, *fixes, options["nodes"])
    found = matches(network, fixes, by=list(by), **options)
    _tell_columns(found.reading.network)
    _tell_columns(found.reading)
    account_for(found.reading, skipped, 1.0)
    write_table(out, found.table())
    click.echo(f"Wrote {out}: {len(found.reading.trips):,} trips")


@click.command()
@model_argument
@trips_argument
@click.option("--out", type=FILE, help="Write the new model here, and leave MODEL as it is.")
@click.option("--full", is_flag=True, help="Sample the links again, however few the trips.")
@skipped_option
@most_skipped_option
@_workers
@_scheduler
@seed_option
@spelling_options
def update(
    model_file: Path,
    trips: tuple[Path, ...],
    out: Path | None,
    skipped: Path | None,
    most_skipped: float,
    spelling: Spelling,
    **options: Any,
) -> None:
    """Add trips to a model, and follow today's traffic. TRIPS is as for fit."""
    refuse_overwriting(out, *files_in(*trips))
    refuse_overwriting(skipped, model_file, out, *files_in(*trips))
    check_writable(out := out or model_file)
    with roads.locked(out) if out.exists() else nullcontext():
        model = load_model(model_file)
        reading = model.read(
            trips, spelling, workers=options["workers"], scheduler=options["scheduler"]
        )
        account_for(reading, skipped, most_skipped)
        _save(roads.update(model, reading, most_skipped=most_skipped, **options), out)


@click.command()
@model_argument
def upgrade(model_file: Path) -> None:
    """Rewrite a model from an earlier Tadoru, so that it opens at once."""
    check_writable(model_file)
    with roads.locked(model_file) if model_file.exists() else nullcontext():
        _save(load_model(model_file), model_file)
