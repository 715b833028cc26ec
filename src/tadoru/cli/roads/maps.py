"""The commands that can draw a map."""

import json
from pathlib import Path
from typing import Any

import click

from tadoru.cli.options import FILE, TABLE, spelling_options
from tadoru.cli.roads.common import (
    account_for,
    by_option,
    files_in,
    interval_option,
    load_model,
    model_argument,
    most_skipped_option,
)
from tadoru.files.overwrite import refuse_overwriting
lazy from tadoru import roads
lazy from tadoru.report.network_map import write_map
lazy from tadoru.roads import Spelling


# A western longitude starts with a minus sign, and is not an option.
@click.command(context_settings={"ignore_unknown_options": True})
@model_argument
@click.argument("origin", metavar="FROM")
@click.argument("destination", metavar="TO")
@click.option("--depart", metavar="TIME", help="08:30 on a weekday, or 2024-01-31T08:30.")
@click.option(
    "--prefer",
    type=click.Choice(["fastest", "reliable", "usual"]),
    default="fastest",
    show_default=True,
)
@by_option
@interval_option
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
    model = load_model(model_file)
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
            by=options["by"],
            interval=found.interval,
        )
        click.echo(f"Wrote {page}", err=True)


@click.command("map")
@model_argument
@click.option("--out", type=FILE, required=True, metavar="PAGE", help="The HTML page to write.")
@click.option(
    "--trips", "--test", type=TABLE, multiple=True, help="Test trips, to show error and coverage."
)
@click.option("--at", metavar="TIME", help="Open at 08:30 on a weekday, or at 2024-01-31T08:30.")
@by_option
@interval_option
@most_skipped_option
@spelling_options
def network_map(
    model_file: Path,
    out: Path,
    trips: tuple[Path, ...],
    interval: float,
    most_skipped: float,
    spelling: Spelling,
    **shown: Any,
) -> None:
    """Write a page with the network's map, its links and the fit's diagnostics."""
    refuse_overwriting(out, model_file, *files_in(*trips))
    model, evaluation = load_model(model_file), None
    if trips:
        reading = model.read(trips, spelling)
        account_for(reading, None, most_skipped)
        evaluation = roads.evaluate(model, reading, interval=interval, most_skipped=most_skipped)
    write_map(out, model, title=model_file.name, evaluation=evaluation, interval=interval, **shown)
    click.echo(f"Wrote {out}")
