"""The tour that `tadoru demo` runs."""

import filecmp
import io
import shlex
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from tadoru import roads
from tadoru.ahc003.generator import generate
from tadoru.ahc003.judge import ACCEPTED, judge
from tadoru.ahc003.replay import replay
from tadoru.ahc003.strategies import DEFAULT_STRATEGY, strategy_command, warm_strategy
from tadoru.files.atomic import replacing
from tadoru.files.export import write_table
from tadoru.report.game import write_game_page
from tadoru.report.network_map import write_map
from tadoru.roads.warm import warm_roads

SEEDS = (0, 1, 2)
_HELD_OUT, _DEPARTURE = 300, "08:00"
_FIX_EVERY_S, _END_POINTS = 15, 500
_PATIENCE_S = 60.0  # the tour shows times, and does not fail a slow machine for them


class DemoError(Exception):
    """The built-in solver failed."""


def prepare() -> None:
    warm_strategy(DEFAULT_STRATEGY)
    warm_roads()


def tour(folder: Path) -> Iterator[str]:
    """Yield the lines to show as they become known. Pages and a town's files go in `folder`."""
    town = roads.generate_town()
    folder = _unspoilt(folder, town)
    write_templates(town, folder)
    yield from _contest(folder / "game.html")
    yield ""
    yield from _town(town, folder)
    yield f"\nOpen in a browser:\n  {folder / 'game.html'}  the last game, query by query"
    yield f"  {folder / 'map.html'}   the town, with that route"


def _contest(page: Path) -> Iterator[str]:
    yield "AHC003: find 1,000 short paths across a grid, told only each path's noisy length."
    yield f"Strategy: {DEFAULT_STRATEGY}. A player who knew every edge would score 1,000,000,000.\n"
    yield "seed     D  M        score  time"
    for seed in SEEDS:
        (case, parameters), paths = generate(seed), io.StringIO()
        game = judge(case, strategy_command(), time_limit=_PATIENCE_S, paths=paths)
        if game.verdict != ACCEPTED:
            raise DemoError(f"seed {seed}: {game.verdict}, {game.reason}")
        spread, levels = parameters
        yield f"{seed:4}  {spread:4}  {levels}  {game.score:11,}  {game.time_s:.2f} s"
    again = replay(case, paths.getvalue().splitlines(), DEFAULT_STRATEGY)
    write_game_page(page, again, title=f"AHC003: seed {seed}", parameters=parameters)
    yield "\nNext: tadoru ahc003 bench 0-99 --out run.csv"


def _town(town: roads.Town, folder: Path) -> Iterator[str]:
    streets, logs, fixes = folder / "town.osm", folder / "fixes.csv", town.fixes(_FIX_EVERY_S)
    yield f"A made-up town: an OpenStreetMap file, and trips with a GPS fix every {_FIX_EVERY_S} s."
    is_held_out = fixes["trip_id"].isin(town.trips["trip_id"][-_HELD_OUT:])
    reading = roads.read_inputs(streets, fixes[~is_held_out])
    model = roads.fit(reading.network, reading)
    yield f"Fitted to {len(reading.trips):,} trips, and tested on the others:\n"
    yield str(tested := roads.evaluate(model, fixes[is_held_out]))
    origin, destination = map(tuple, town.nodes[["lon", "lat"]].to_numpy()[[0, -1]].tolist())
    yield f"\nFrom corner to corner, leaving at {_DEPARTURE} on a weekday:"
    yield str(found := roads.route(model, origin, destination, depart=_DEPARTURE))
    write_map(
        folder / "map.html",
        model,
        title="A made-up town",
        evaluation=tested,
        route=found,
        at=_DEPARTURE,
    )
    yield f"\nIts files are in {folder}, as templates for your own:"
    yield "  networks  town.osm; links.csv with nodes.csv"
    yield "  trips     fixes.csv; end_points.csv; trips.csv, with paths on links.csv"
    command = ["fit", streets, logs, "--out", folder / "town.model"]
    yield f"Next: tadoru {shlex.join(map(str, command))}"


def write_templates(town: roads.Town, folder: Path) -> None:
    town.write(folder)
    write_table(folder / "fixes.csv", town.fixes(_FIX_EVERY_S))
    write_table(folder / "end_points.csv", town.end_points()[:_END_POINTS])
    with replacing(folder / "town.osm") as stream:
        stream.write(town.osm().encode())


def _unspoilt(folder: Path, town: roads.Town) -> Path:
    """This folder or a numbered one, such that writing the town loses no one's edits."""
    with TemporaryDirectory() as scratch:
        write_templates(town, Path(scratch))
        files = list(Path(scratch).iterdir())
        choices = (Path(f"{folder}-{k}") if k > 1 else folder for k in count(1))
        return next(
            choice
            for choice in choices
            if all(filecmp.cmp(f, choice / f.name) for f in files if (choice / f.name).exists())
        )
