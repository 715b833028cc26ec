"""The commands for real networks."""

import json
import logging
import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from tadoru.cli.options import FILE, TABLE, network_options, seed_option, spelling_options
from tadoru.files.overwrite import check_writable, refuse_overwriting
lazy from tadoru import ConvergenceWarning, roads
lazy from tadoru.files.export import write_table
lazy from tadoru.files.members import files_of
lazy from tadoru.report.network_map import write_map
lazy from tadoru.roads import Model, RoadNetwork, Spelling
lazy from tadoru.roads.model.convergence import UNCONVERGED
lazy from tadoru.roads.network.detect import network_files
lazy from tadoru.roads.trips.path_table import matches
lazy from tadoru.roads.trips.records import Reading, describe

_model = click.argument("model_file", metavar="MODEL", type=FILE)
_trips = click.argument("trips", type=TABLE, nargs=-1, required=True)
_interval = click.option(
    "--interval", default=0.9, show_default=True, help="The chance that an interval holds."
)
_skipped = click.option(
    "--skipped", type=FILE, help="Write every trip that cannot be used, with the reason."
)
_most_skipped = click.option(
    "--most-skipped",
    default=0.1,
    show_default=True,
    metavar="SHARE",
    help="Stop if more of the trips than this cannot be used.",
)
_by = click.option(
    "--by",
    multiple=True,
    metavar="COLUMN=GROUP",
    callback=lambda context, option, pairs: _groups(pairs),
    help="For one group, such as vehicle_type=truck, of a model fitted with --by.",
)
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


class _Echo(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


logging.getLogger("tadoru").addHandler(_Echo())  # where the readers send their notes


def _tell_columns(read: RoadNetwork | Reading) -> None:
    """Those lines that the reader thought too plain for a note."""
    for line in read.columns:
        if line not in read.notes:
            click.echo(line, err=True)


def _files(*tables: Path | None) -> list[Path]:
    return [file for table in tables if table for file in files_of(table)]


def _account_for(reading: Reading, skipped: Path | None, most_skipped: float) -> None:
    if skipped:
        write_table(skipped, reading.skipped)
    reading.checked(most_skipped)
    if len(reading.skipped):
        click.echo(describe(reading.skipped, len(reading.ids)), err=True)


def _quieten_convergence_warnings() -> None:
    """A command says it once, in its own words."""
    ignoring = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    click.get_current_context().with_resource(ignoring)


def _load(file: Path) -> Model:
    _quieten_convergence_warnings()
    if not (model := roads.load(file)).is_converged:
        click.echo(f"Warning: {file} is {UNCONVERGED}", err=True)
    return model


def _groups(pairs: tuple[str, ...]) -> dict[str, str] | str | None:
    if len(pairs) == 1 and "=" not in pairs[0]:
        return pairs[0]
    return {column: group for column, _, group in (pair.partition("=") for pair in pairs)}


def _save(model: Model, out: Path) -> None:
    report = roads.convergence(model)
    roads.save(model, out)
    trips = model.trips.journeys.max() + 1  # whole ones, where the model holds their pieces
    click.echo(f"Wrote {out}: {model.network.links:,} links, {trips:,} trips\n{report}")


def _check_outputs(out: Path, skipped: Path | None, network: Path, *tables: Path | None) -> None:
    inputs = [*_files(*tables), *network_files(network)]
    refuse_overwriting(out, *inputs)
    refuse_overwriting(skipped, out, *inputs)
    check_writable(out)


@click.command()
@_network
@_trips
@click.option("--out", type=FILE, required=True, metavar="MODEL", help="The file to write.")
@network_options
@_group_columns
@click.option("--effort", default=1.0, show_default=True, help="Scales the number of sweeps.")
@_skipped
@_most_skipped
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
    _quieten_convergence_warnings()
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
    _account_for(reading, skipped, most_skipped)
    _save(roads.fit(reading.network, reading, most_skipped=most_skipped, **options), out)


@click.command()
@_network
@click.argument("fixes", type=TABLE, nargs=-1, required=True)
@click.option("--out", type=FILE, required=True, metavar="TRIPS", help="The table to write.")
@network_options
@_group_columns
@_skipped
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
    _account_for(found.reading, skipped, 1.0)
    write_table(out, found.table())
    click.echo(f"Wrote {out}: {len(found.reading.trips):,} trips")


@click.command()
@_model
@_trips
@click.option("--out", type=FILE, help="Write the new model here, and leave MODEL as it is.")
@_skipped
@_most_skipped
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
    """Add trips to a model, from a warm start. TRIPS is as for fit."""
    refuse_overwriting(out, *_files(*trips))
    refuse_overwriting(skipped, model_file, out, *_files(*trips))
    check_writable(out := out or model_file)
    with roads.locked(out) if out.exists() else nullcontext():
        model = _load(model_file)
        reading = model.read(
            trips, spelling, workers=options["workers"], scheduler=options["scheduler"]
        )
        _account_for(reading, skipped, most_skipped)
        _save(roads.update(model, reading, most_skipped=most_skipped, **options), out)


@click.command()
@_model
@_trips
@click.option("--out", type=FILE, required=True, help="A .csv, .csv.gz, .parquet or .xlsx file.")
@_interval
@_skipped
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
    refuse_overwriting(out, model_file, *_files(*trips))
    refuse_overwriting(skipped, model_file, *_files(*trips), out)
    model = _load(model_file)
    reading = model.read(trips, spelling, with_totals=False)
    _account_for(reading, skipped, 1.0)
    write_table(out, roads.predict(model, reading, interval=interval).drop(columns="problem"))
    click.echo(f"Wrote {out}: {len(reading.trips):,} estimates")


@click.command()
@_model
@_trips
@_interval
@_skipped
@_most_skipped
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
    refuse_overwriting(skipped, model_file, *_files(*trips))
    model = _load(model_file)
    reading = model.read(trips, spelling)
    _account_for(reading, skipped, most_skipped)
    click.echo(roads.evaluate(model, reading, interval=interval, most_skipped=most_skipped))


@click.command()
@_model
@click.option("--out", type=FILE, required=True, help="A .geojson file, or a table such as .csv.")
@click.option("--at", metavar="TIME", help="08:30 on a weekday, or 2024-01-31T08:30.")
@_by
@_interval
def links(model_file: Path, out: Path, **options: Any) -> None:
    """Write each link's seconds, credible interval, trip count and speed."""
    refuse_overwriting(out, model_file)
    table = roads.write_links(_load(model_file), out, **options)
    flags = "".join(f", {n:,} {flag}" for flag, n in table["flag"].value_counts().items() if flag)
    click.echo(f"Wrote {out}: {len(table):,} links{flags}")


# A western longitude starts with a minus sign, and is not an option.
@click.command(context_settings={"ignore_unknown_options": True})
@_model
@click.argument("origin", metavar="FROM")
@click.argument("destination", metavar="TO")
@click.option("--depart", metavar="TIME", help="08:30 on a weekday, or 2024-01-31T08:30.")
@click.option(
    "--prefer",
    type=click.Choice(["fastest", "reliable", "usual"]),
    default="fastest",
    show_default=True,
)
@_by
@_interval
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--map", "page", type=FILE, metavar="PAGE", help="Also draw it on the map, as HTML.")
def route(
    model_file: Path,
    origin: str,
    destination: str,
    as_json: bool,
    page: Path | None,
    **options: Any,
) -> None:
    """Print a route and its ETA. FROM and TO are node ids, or lon,lat."""
    refuse_overwriting(page, model_file)
    model = _load(model_file)
    found = roads.route(model, origin, destination, **options)
    is_plain = "".join(found.links + found.nodes).isprintable()
    click.echo(json.dumps(vars(found), ensure_ascii=not is_plain) if as_json else found)
    if page:
        write_map(
            page,
            model,
            title=model_file.name,
            route=found,
            at=options["depart"],
            interval=found.interval,
        )
        click.echo(f"Wrote {page}", err=True)


@click.command("map")
@_model
@click.option("--out", type=FILE, required=True, metavar="PAGE", help="The HTML page to write.")
@click.option(
    "--trips", "--test", type=TABLE, multiple=True, help="Test trips, to show error and coverage."
)
@_interval
@_most_skipped
@spelling_options
def network_map(
    model_file: Path,
    out: Path,
    trips: tuple[Path, ...],
    interval: float,
    most_skipped: float,
    spelling: Spelling,
) -> None:
    """Write a page with the network's map, its links and the fit's diagnostics."""
    refuse_overwriting(out, model_file, *_files(*trips))
    model, evaluation = _load(model_file), None
    if trips:
        reading = model.read(trips, spelling)
        _account_for(reading, None, most_skipped)
        evaluation = roads.evaluate(model, reading, interval=interval, most_skipped=most_skipped)
    write_map(out, model, title=model_file.name, evaluation=evaluation, interval=interval)
    click.echo(f"Wrote {out}")


@click.command()
@_model
def upgrade(model_file: Path) -> None:
    """Rewrite a model from an earlier Tadoru, so that it opens at once."""
    check_writable(model_file)
    with roads.locked(model_file) if model_file.exists() else nullcontext():
        _save(_load(model_file), model_file)


COMMANDS = (fit, match, update, upgrade, predict, evaluate, links, route, network_map)
