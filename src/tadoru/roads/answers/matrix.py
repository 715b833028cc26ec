"""The times between every pair of places."""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from tadoru.arrays import Flags, Floats, interval_ends
from tadoru.cluster import open_workers
from tadoru.errors import InputError, printable, quoted
from tadoru.files.cells import Spelling
from tadoru.progress import announcing, long_call, progress_bar
from tadoru.roads.answers.matrices.quantiles import Quantiles, Summary
from tadoru.roads.answers.matrices.steps import Prices, StepGraph
from tadoru.roads.answers.matrices.stops import Located, Streets
from tadoru.roads.answers.matrices.sums import Summer, Sums
from tadoru.roads.answers.matrices.tables import Items, Tables
from tadoru.roads.answers.prediction import DEFAULT_INTERVAL
from tadoru.roads.model.convergence import warn_if_unconverged
from tadoru.roads.model.fitted import By, Model
from tadoru.roads.model.times import Conditions, Times
from tadoru.roads.notes import log
from tadoru.roads.trips.clock import When
from tadoru.roads.trips.matching.costs import cost_per_metre
from tadoru.roads.trips.matching.results import ONE_SPOT_M
from tadoru.roads.trips.place_table import PlacesSource, read_places
from tadoru.roads.trips.traces import NO_NODE

PREFERENCES = ("usual", "fastest")
MOST_PAIRS = 25_000_000

# At once on one thread: enough to repay making their graph, and few enough for Ctrl-C and caches.
_MOST_ORIGINS, _PAIRS_AT_ONCE, _STATES_AT_ONCE = 64, 2**13, 2**22
_MOST_NAMED = 10


@dataclass(frozen=True, eq=False, repr=False)
class Matrix:
    """Seconds, in arrays with a row for each origin and a column for each destination.

    A pair has NaN if no route joins it, or if either place is not on the network.
    """

    origins: pd.Index
    destinations: pd.Index
    estimate: Floats
    low: Floats
    high: Floats
    interval: float
    notes: tuple[str, ...]  # on the pairs that have NaN

    def __repr__(self) -> str:
        blank = np.count_nonzero(np.isnan(self.estimate))
        shape = f"{len(self.origins):,} origins and {len(self.destinations):,} destinations"
        return f"<Matrix of {shape}" + f", with {blank:,} pairs blank" * bool(blank) + ">"

    def table(self) -> pd.DataFrame:
        """from, to, estimate, low and high, with a row for each pair."""
        rows, columns = np.indices(self.estimate.shape, np.int32).reshape(2, -1)
        times = {name: getattr(self, name).ravel() for name in Times._fields}
        return pd.DataFrame({"from": self.origins[rows], "to": self.destinations[columns], **times})


class _Kept(NamedTuple):
    """From one call to the next."""

    streets: Streets
    items: Items


_kept = WeakKeyDictionary[Model, _Kept]()


@long_call
def matrix(
    model: Model,
    places: PlacesSource,
    destinations: PlacesSource | None = None,
    *,
    depart: When = None,
    by: By = None,
    prefer: str = "usual",
    interval: float = DEFAULT_INTERVAL,
    spelling: Spelling | None = None,
    progress: bool = True,
) -> Matrix:
    """From each place to each other, or to each of the `destinations`.

    Places are a table of place_id with lon,lat, x,y or node_id; an array of points; or a list of
    nodes' ids. The `usual` time is that of a driver who chooses the route, as `predict` gives it
    from end points. The `fastest` is that along the route which `route` gives.
    """
    interval_ends(interval)  # refuses a bad one before the places are read
    if prefer not in PREFERENCES:
        raise InputError(f"for a matrix, prefer must be {' or '.join(PREFERENCES)}, not {prefer!r}")
    conditions, streets = model.conditions(depart, by), _kept_for(model).streets
    sources = [places] if destinations is None else [places, destinations]
    read = [read_places(source, model.network, spelling or Spelling()) for source in sources]
    if len(read[0].ids) * len(read[-1].ids) > MOST_PAIRS:
        raise InputError(
            f"{len(read[0].ids):,} by {len(read[-1].ids):,} places are too many: the limit is "
            f"{MOST_PAIRS:,} pairs. Give some origins at a time, with --to for all the places"
        )
    located = list(map(streets.locate, read))
    origins, ends = located[0], located[-1]
    notes = [note for one in located for note in _on_places(one)]
    warn_if_unconverged(model)
    times = _times(model, origins, ends, conditions, prefer, interval)
    notes += _on_pairs(origins, ends, np.isnan(times[0]))
    if destinations is None:
        times[:, *np.diag_indices(len(origins.ids))] = 0
    log(said := tuple(map(printable, notes)))
    return Matrix(origins.ids, ends.ids, times[0], times[1], times[2], interval, said)


def _kept_for(model: Model) -> _Kept:
    if model not in _kept:
        movements = model.route_costs.movements
        assert model.choice
        items = Items(model.structure, model.timer, movements, model.posterior.draws)
        _kept[model] = _Kept(Streets(movements, model.choice.costs), items)
    return _kept[model]


def _times(
    model: Model,
    origins: Located,
    ends: Located,
    conditions: Conditions,
    prefer: str,
    interval: float,
) -> Floats:
    """(3, origins, destinations)."""
    movements, (streets, items) = model.route_costs.movements, _kept_for(model)
    shape, unknown = (
        (len(origins.ids), len(ends.ids)),
        model.end_to_end if prefer == "usual" else None,
    )
    size = max(
        min(_MOST_ORIGINS, _PAIRS_AT_ONCE // shape[1], _STATES_AT_ONCE // len(movements.place)), 1
    )
    batches = [range(first, min(first + size, shape[0])) for first in range(0, shape[0], size)]
    parts: dict[int, Sums] = {}
    with open_workers(None, None, threads=True) as crew:
        with announcing("Timing the links"):
            tables, quantiles = items.tables(conditions, crew), Quantiles(model, conditions)
            prices, tastes = _prices(model, conditions, tables, streets, prefer)
            graph = StepGraph(movements, prices, ends.stops, shape[1])
        summer = Summer(graph, origins.stops, tables, quantiles, tastes, items.doubts)
        with progress_bar("Origins") as report:
            for first, sums in crew.map(lambda own: (own.start, summer.sums(own)), batches):
                parts[first] = sums
                report(min(len(parts) * size, shape[0]), shape[0])
    sizes, summaries = zip(*(parts.pop(own.start) for own in batches), strict=True)
    summary = Summary(*map(np.hstack, zip(*summaries, strict=True)))
    del summaries
    route_sizes = np.concatenate(sizes).reshape(shape)
    times = np.full((3, *shape), np.nan)
    with announcing("Working out the intervals"):
        times[:, route_sizes > 0] = quantiles.times(summary, interval, unknown)
    times[:, _are_one_spot(model, origins, ends, route_sizes)] = 0
    return times


def _prices(
    model: Model, conditions: Conditions, tables: Tables, streets: Streets, prefer: str
) -> tuple[Prices, Floats]:
    """And the tastes of the drivers, if they choose."""
    assert model.choice
    if prefer == "usual":
        steps, links = model.route_costs.usual.step_costs, model.choice.link_costs
        tastes, besides = model.end_to_end.drivers
    else:
        steps, links = model.route_costs.timed(conditions).step_costs, tables.link_means
        tastes, besides = np.empty((len(links), 0), np.float32), steps
    return Prices(steps, links, cost_per_metre(links, streets.plane), besides), tastes


def _are_one_spot(model: Model, origins: Located, ends: Located, sizes: Floats) -> Flags:
    """As for a trip that ends where it starts. Two nodes are two spots, however near."""
    is_node = origins.nodes[:, None] != NO_NODE
    is_near = np.hypot(*(origins.points.T[:, :, None] - ends.points.T[:, None])) < ONE_SPOT_M
    is_near |= (sizes < ONE_SPOT_M) & model.network.has_lengths
    are_one: Flags = (sizes == 0) | np.where(
        is_node & (ends.nodes != NO_NODE), origins.nodes[:, None] == ends.nodes, is_near
    )
    are_one[origins.faults.index], are_one[:, ends.faults.index] = False, False
    return are_one


def _on_places(places: Located) -> list[str]:
    faults, count = places.faults, len(places.ids)
    lines = [f"  {quoted(places.ids[k])} {faults[k]}" for k in faults.index[:_MOST_NAMED]]
    lines += [f"  and {len(faults) - len(lines):,} more"] * (len(faults) > len(lines))
    if len(faults) == count:
        advice = "Check that the model's network covers them, and their --crs."
        raise InputError(
            "\n".join([f"none of the places in {places.name} is on the network", *lines, advice])
        )
    said = f"{len(faults):,} of {count:,} places are not on the network, so their times are blank"
    return ["\n".join([said, *lines])] * bool(lines)


def _on_pairs(origins: Located, ends: Located, is_blank: Flags) -> list[str]:
    """A place that is cut off is named, rather than each of its pairs."""
    is_blank[origins.faults.index], is_blank[:, ends.faults.index] = False, False
    count, lines = np.count_nonzero(is_blank), list[str]()
    leaving, entering = is_blank.sum(axis=1), is_blank.sum(axis=0)
    while leaving.any() and len(lines) < _MOST_NAMED:
        row, column = int(leaving.argmax()), int(entering.argmax())
        if leaving[row] >= entering[column]:
            way = f"from {quoted(origins.ids[row])} to {_some(ends.ids[is_blank[row]])}"
            entering -= is_blank[row]
            leaving[row], is_blank[row] = 0, False
        else:
            way = f"to {quoted(ends.ids[column])} from {_some(origins.ids[is_blank[:, column]])}"
            leaving -= is_blank[:, column]
            entering[column], is_blank[:, column] = 0, False
        lines.append(f"  {way}")
    lines += [f"  and {leaving.sum():,} more"] * bool(leaving.any())
    return ["\n".join([f"no route joins {count:,} of the pairs, which are blank", *lines])] * bool(
        count
    )


def _some(ids: pd.Index) -> str:
    return quoted(ids[0]) + f" and {len(ids) - 1:,} more" * (len(ids) > 1)
