"""The tour that `tadoru demo` runs."""

import filecmp
import shlex
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from tadoru import roads
from tadoru.ahc003.generator import generate
from tadoru.ahc003.judge import ACCEPTED, judge
from tadoru.ahc003.strategies import DEFAULT_STRATEGY, strategy_command, warm_strategy

SEEDS = (0, 1, 2)
_HELD_OUT, _DEPARTURE = 300, "08:00"
_PATIENCE_S = 60.0  # the tour shows times, and does not fail a slow machine for them


class DemoError(Exception):
    """The built-in solver failed."""


def prepare() -> None:
    warm_strategy(DEFAULT_STRATEGY)
    roads.warm_roads()


def tour(folder: Path) -> Iterator[str]:
    """Yield the lines to show as they become known. A town's files are left in `folder`."""
    yield from _contest()
    yield ""
    yield from _town(folder)


def _contest() -> Iterator[str]:
    yield "AHC003: find 1,000 short paths across a grid, told only each path's noisy length."
    yield f"Strategy: {DEFAULT_STRATEGY}. A player who knew every edge would score 1,000,000,000.\n"
    yield "seed     D  M        score  time"
    for seed in SEEDS:
        case, (spread, levels) = generate(seed)
        game = judge(case, strategy_command(), time_limit=_PATIENCE_S)
        if game.verdict != ACCEPTED:
            raise DemoError(f"seed {seed}: {game.verdict}, {game.reason}")
        yield f"{seed:4}  {spread:4}  {levels}  {game.score:11,}  {game.time_s:.2f} s"
    yield "\nNext: tadoru ahc003 bench 0-99 --out run.csv"


def _town(folder: Path) -> Iterator[str]:
    town = roads.generate_town()
    folder = _unspoilt(folder, town)
    town.write(folder)
    links, nodes, trips = (folder / f"{name}.csv" for name in ("links", "nodes", "trips"))
    yield f"A made-up town: {len(town.links)} links, and trips that give only a total time each."
    model = roads.fit(roads.read_network(links, nodes), town.trips[:-_HELD_OUT])
    yield f"Fitted to {len(model.trips):,} trips, and tested on the others:\n"
    yield str(roads.evaluate(model, town.trips[-_HELD_OUT:]))
    origin, destination = town.nodes["node_id"].iloc[[0, -1]]
    yield f"\nFrom node {origin} to node {destination}, leaving at {_DEPARTURE} on a weekday:"
    yield str(roads.route(model, origin, destination, depart=_DEPARTURE))
    yield f"\nIts files are in {folder}, as a template for your own."
    command = ["fit", links, trips, "--nodes", nodes, "--out", folder / "town.model"]
    yield f"Next: tadoru {shlex.join(map(str, command))}"


def _unspoilt(folder: Path, town: roads.Town) -> Path:
    """This folder or a numbered one, such that writing the town loses no one's edits."""
    with TemporaryDirectory() as scratch:
        town.write(Path(scratch))
        files = list(Path(scratch).iterdir())
        choices = (Path(f"{folder}-{k}") if k > 1 else folder for k in count(1))
        return next(
            choice
            for choice in choices
            if all(filecmp.cmp(f, choice / f.name) for f in files if (choice / f.name).exists())
        )
