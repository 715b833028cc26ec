"""The `export` command."""

from pathlib import Path
from typing import Any

import click

from tadoru.cli.options import FILE
from tadoru.cli.roads.common import by_option, interval_option, load_model, model_argument
from tadoru.errors import InputError
from tadoru.files.overwrite import refuse_overwriting
lazy from tadoru import roads
lazy from tadoru.roads.answers.exports.osrm import SPEEDS, TURNS

_OWN_OPTIONS = {"osrm": ("extract", "prefer", "calibrate"), "graphml": ("interval",)}


@click.command()
@model_argument
@click.option("--to", type=click.Choice(list(_OWN_OPTIONS)), required=True, help="The format.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    required=True,
    help="For osrm, a folder; for graphml, a file.",
)
@click.option("--at", metavar="TIME", help="08:30 on a weekday, or 2024-01-31T08:30.")
@by_option
@click.option(
    "--extract",
    type=FILE,
    help="OSRM's extract, which shows where it adds seconds of its own between junctions.",
)
@click.option(
    "--prefer",
    type=click.Choice(["fastest", "usual"]),
    default="fastest",
    show_default=True,
    help="The routes that OSRM will take.",
)
@click.option(
    "--calibrate/--no-calibrate",
    default=True,
    show_default=True,
    help="Scale OSRM's times to those of real trips, which do not all take its route.",
)
@interval_option
def export(model_file: Path, to: str, out: Path, **options: Any) -> None:
    """Write the model's times for OSRM, or as a graph for OSMnx."""
    options = _options_for(to, options)
    if to == "graphml":
        refuse_overwriting(out, model_file)
        edges = roads.write_graphml(load_model(model_file), out, **options)
        click.echo(f"Wrote {out}: {edges:,} edges")
        return
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; for OSRM, --out names a folder")
    for name in (SPEEDS, TURNS):
        refuse_overwriting(out / name, model_file, options["extract"])
    files = roads.write_osrm(load_model(model_file), out, **options)
    click.echo(
        f"Wrote {files.speeds} and {files.turns}, for OSRM's {files.profile} profile: "
        f"{files.segment_count:,} segments and {files.turn_count:,} turns"
    )
    if files.journeys:
        click.echo(
            f"The model's times were multiplied by {files.factor:.3f}, to match "
            f"{files.journeys:,} of its journeys between the same places"
        )


def _options_for(to: str, options: dict[str, Any]) -> dict[str, Any]:
    """Another format's option is refused, and not ignored."""
    context = click.get_current_context()
    others = {name: kind for kind, own in _OWN_OPTIONS.items() if kind != to for name in own}
    for name, kind in others.items():
        if context.get_parameter_source(name) != click.core.ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name} is only for --to {kind}.")
    return {name: value for name, value in options.items() if name not in others}
