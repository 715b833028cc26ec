"""The times from each of some places to each of some others."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tadoru.arrays import Flags, Floats
from tadoru.cluster import Workers, open_workers
from tadoru.progress import announcing, progress_bar
from tadoru.roads.answers.matrices.quantiles import Quantiles, Summary
from tadoru.roads.answers.matrices.steps import Prices, StepGraph
from tadoru.roads.answers.matrices.stops import Located, Streets
from tadoru.roads.answers.matrices.sums import Summer, Sums
from tadoru.roads.answers.matrices.tables import Items, Tables
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.times import Conditions
from tadoru.roads.trips.matching.costs import cost_per_metre
from tadoru.roads.trips.matching.results import ONE_SPOT_M
from tadoru.roads.trips.traces import NO_NODE

# At once on one thread: enough to repay making their graph, and few enough for Ctrl-C and caches.
_MOST_ORIGINS, _PAIRS_AT_ONCE, _STATES_AT_ONCE = 64, 2**14, 2**21


class Kept(NamedTuple):
    """From one call to the next."""

    streets: Streets
    items: Items


_kept = WeakKeyDictionary[Model, Kept]()


def kept_for(model: Model) -> Kept:
    if model not in _kept:
        movements = model.route_costs.movements
        assert model.choice
        items = Items(model.structure, model.timer, movements, model.posterior.draws)
        _kept[model] = Kept(Streets(movements, model.choice.costs), items)
    return _kept[model]


def pair_times(
    model: Model,
    origins: Located,
    ends: Located,
    conditions: Conditions,
    prefer: str,
    interval: float,
) -> Floats:
    """(3, origins, destinations), as in Times."""
    movements, (streets, items) = model.route_costs.movements, kept_for(model)
    shape = len(origins.ids), len(ends.ids)
    with open_workers(None, None, threads=True) as crew:
        with announcing("Timing the links"):
            tables, quantiles = items.tables(conditions, crew), Quantiles(model, conditions)
            prices, tastes = _prices(model, conditions, tables, streets, prefer)
            graph = StepGraph(movements, prices, ends.stops, shape[1])
        summer = Summer(graph, origins.stops, tables, quantiles, tastes, items.doubts)
        most = min(_PAIRS_AT_ONCE // shape[1], _STATES_AT_ONCE // len(movements.place))
        unknown = model.end_to_end if prefer == "usual" else None
        is_placed = any((places.stops.node == NO_NODE).any() for places in (origins, ends))
        prepare = partial(quantiles.prepare, unknown, is_placed)
        at_once = min(max(most, 1), _MOST_ORIGINS)
        sizes, summary = _all_sums(summer, shape[0], at_once, crew, meanwhile=prepare)
        sizes, times = sizes.reshape(shape), np.full((3, *shape), np.nan)
        with announcing("Working out the intervals"):
            for own, found in zip(
                times, quantiles.times(summary, interval, unknown, crew), strict=True
            ):
                own[sizes > 0] = found
    np.copyto(times, 0, where=_are_one_spot(model, origins, ends, sizes))
    return times


def _all_sums(
    summer: Summer, origins: int, at_once: int, crew: Workers, meanwhile: Callable[[], None]
) -> Sums:
    """`meanwhile` may be long, so it runs on this thread, which sees Ctrl-C."""
    batches = [range(origins)[first : first + at_once] for first in range(0, origins, at_once)]
    tasks, parts = list[Future[Sums]](), list[Sums]()
    try:
        tasks.extend(crew.submit(summer.sums, batch) for batch in batches)
        with progress_bar("Origins") as report:
            meanwhile()
            for batch, task in zip(batches, tasks, strict=True):
                parts.append(task.result())
                report(batch.stop, origins)
    finally:
        for task in tasks:
            task.cancel()
    sizes, summaries = zip(*parts, strict=True)
    return Sums(np.concatenate(sizes), Summary(*map(np.hstack, zip(*summaries, strict=True))))


def _prices(
    model: Model, conditions: Conditions, tables: Tables, streets: Streets, prefer: str
) -> tuple[Prices, Floats]:
    """And the tastes of the drivers, if they choose."""
    assert model.choice
    if prefer == "usual":
        steps, links = model.route_costs.usual.step_costs.copy(), model.choice.link_costs
        steps[model.route_costs.movements.avoidable_resorts] = np.inf  # which would clog the heap
        tastes, besides = model.end_to_end.drivers
    else:
        steps, links = model.route_costs.timed(conditions).step_costs, tables.link_means.clip(0)
        tastes, besides = np.empty((len(links), 0), np.float32), steps
    return Prices(steps, links, cost_per_metre(links, streets.plane), besides), tastes


def _are_one_spot(model: Model, origins: Located, ends: Located, sizes: Floats) -> Flags:
    """As for a trip that ends where it starts. Two nodes are two spots, however near."""
    is_node = origins.nodes[:, None] != NO_NODE
    east, north = (origins.points[:, k, None] - ends.points[:, k] for k in range(2))
    is_near = east**2 + north**2 < ONE_SPOT_M**2
    is_near |= (sizes < ONE_SPOT_M) & model.network.has_lengths
    are_one: Flags = (sizes == 0) | np.where(
        is_node & (ends.nodes != NO_NODE), origins.nodes[:, None] == ends.nodes, is_near
    )
    are_one[origins.faults.index], are_one[:, ends.faults.index] = False, False
    return are_one
