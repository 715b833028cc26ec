"""Options that several commands share."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import click

from tadoru.ahc003.contest.rules import TIME_LIMIT
from tadoru.ahc003.strategies import DEFAULT_STRATEGY, STRATEGIES, Strategy
from tadoru.files.overwrite import refuse_overwriting
from tadoru.progress import showing_progress
lazy from tadoru.ahc003.settings_file import read_settings
lazy from tadoru.files.cells import Spelling

Command = Callable[..., None]

SOLVER_FAILED = 1
FILE = click.Path(dir_okay=False, path_type=Path)
TABLE = click.Path(path_type=Path)  # a file, a folder or an archive

seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, help="For the random draws."
)
time_limit_option = click.option(
    "--time-limit",
    type=click.FloatRange(0, min_open=True),
    default=TIME_LIMIT,
    show_default=True,
    metavar="SECONDS",
    help="Wall time allowed for a case. The best strategy sizes its work by it.",
)
guard_option = click.option(
    "--guard/--no-guard",
    default=True,
    help="With no guard, a strategy does all its work however slow the machine, and may run over.",
)


_QUIET = click.Option(
    ["--quiet"],
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, quiet: context.with_resource(showing_progress(not quiet)),
    help="Show no progress. Results, warnings and errors still show.",
)


def offer_quiet(command: click.Command) -> None:
    """Give --quiet to a command and to all below it, so that it can be typed at any level."""
    command.params.append(_QUIET)
    if isinstance(command, click.Group):
        for below in command.commands.values():
            offer_quiet(below)


def _with(command: Command, *options: Callable[[Command], Command]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def spelling_options(command: Command) -> Command:
    """The options that settle how a table is read, as the one argument `spelling`."""

    @wraps(command)
    def spelt(**options: Any) -> None:
        given = {name: options.pop(name) for name in Spelling._fields if name in options}
        command(spelling=Spelling(**given), **options)

    return _with(
        spelt,
        click.option("--encoding", default="utf-8", show_default=True, help="Of CSV files."),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"])),
        click.option("--timezone", metavar="NAME", help="Local time, such as Europe/Lisbon."),
        click.option("--crs", help="Of the coordinates x and y, such as EPSG:32616."),
        click.option(
            "--column",
            "columns",
            multiple=True,
            metavar="OURS=THEIRS",
            callback=lambda context, option, pairs: _columns(pairs),
            help="Name a column, as in total_s=secs. With no THEIRS, use none.",
        ),
        click.option(
            "--repeats",
            type=click.Choice(["merge", "keep"]),
            help="For a link that a path has twice running, as from a map matcher.",
        ),
        click.option(
            "--stop",
            "stop_s",
            type=float,
            metavar="SECONDS",
            help="Standing still for this long ends a trip in a GPS log.  [default: 110]",
        ),
        click.option("--trust-units", is_flag=True, help="Accept absurd speeds and lengths."),
    )


def network_options(command: Command) -> Command:
    """The options that settle how a network is read."""
    return _with(
        command,
        click.option("--nodes", type=TABLE, help="A table of node_id,lon,lat."),
        click.option(
            "--length-unit", type=click.Choice(["m", "km", "ft", "mi"]), help="Of 'length'."
        ),
        click.option(
            "--network-crs", metavar="CRS", help="The network's, if --crs is the trips' alone."
        ),
        click.option(
            "--mode",
            help="car, taxi, bus, truck, bicycle or walk; for tables, rail or all.  [default: car]",
        ),
    )


def _columns(pairs: tuple[str, ...]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for ours, equals, theirs in (pair.partition("=") for pair in pairs):
        if not equals:
            raise click.BadParameter(f"{ours!r} is not OURS=THEIRS, as total_s=secs is.")
        columns.setdefault(ours.strip(), []).append(theirs.strip())
    return columns


def strategy_options(command: Command) -> Command:
    """The options that choose a built-in solver, as the one argument `strategy`, or None."""

    @wraps(command)
    def chosen(
        strategy: str | None, settings: Path | None, changes: tuple[str, ...], **others: Any
    ) -> None:
        refuse_overwriting(others.get("out"), settings)
        asked = strategy or settings or changes
        command(strategy=_strategy(strategy, settings, changes) if asked else None, **others)

    return _with(
        chosen,
        click.option("--strategy", type=click.Choice(STRATEGIES), help="A built-in solver."),
        click.option("--settings", type=FILE, help="A file of its settings, as `tune` writes."),
        click.option("--set", "changes", multiple=True, metavar="NAME=VALUE", help="One setting."),
    )


def _strategy(name: str | None, file: Path | None, changes: tuple[str, ...]) -> Strategy:
    base = Strategy(name or DEFAULT_STRATEGY)
    if file:
        base = read_settings(file)
        if name not in (None, base.name):
            raise click.UsageError(f"{file} has settings for {base.name}, not {name}.")
    settings = dict(base.settings)
    for setting, _, value in (change.partition("=") for change in changes):
        settings[setting] = value
        with suppress(ValueError):  # Strategy then says what was wanted
            settings[setting] = float(value)
    return Strategy(base.name, settings)


def worker_options(command: Command) -> Command:
    return _with(
        command,
        click.option(
            "--jobs", type=click.IntRange(1), help="Cases at once.  [default: one a core]"
        ),
        click.option("--scheduler", metavar="ADDRESS", help="Play on this Dask cluster."),
    )
