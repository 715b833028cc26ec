"""The times between every pair of places."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, interval_ends
from tadoru.errors import InputError, printable
from tadoru.files.cells import Spelling
from tadoru.progress import long_call
from tadoru.roads.answers.matrices.gaps import on_pairs, on_places
from tadoru.roads.answers.matrices.pairs import kept_for, pair_times
from tadoru.roads.answers.prediction import DEFAULT_INTERVAL
from tadoru.roads.model.convergence import warn_if_unconverged
from tadoru.roads.model.fitted import By, Model
from tadoru.roads.model.times import Times
from tadoru.roads.notes import log
from tadoru.roads.trips.clock import When
from tadoru.roads.trips.place_table import PlacesSource, read_places

PREFERENCES = ("usual", "fastest")
MOST_PAIRS = 25_000_000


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
    conditions, streets = model.conditions(depart, by), kept_for(model).streets
    sources = [places] if destinations is None else [places, destinations]
    read = [read_places(source, model.network, spelling or Spelling()) for source in sources]
    if len(read[0].ids) * len(read[-1].ids) > MOST_PAIRS:
        raise InputError(
            f"{len(read[0].ids):,} by {len(read[-1].ids):,} places are too many: the limit is "
            f"{MOST_PAIRS:,} pairs. Give some origins at a time, with --to for all the places"
        )
    located = list(map(streets.locate, read))
    origins, ends = located[0], located[-1]
    notes = [note for one in located for note in on_places(one)]
    warn_if_unconverged(model)
    times = pair_times(model, origins, ends, conditions, prefer, interval)
    notes += on_pairs(origins, ends, np.isnan(times[0]))
    if destinations is None:
        times[:, *np.diag_indices(len(origins.ids))] = 0
    log(said := tuple(map(printable, notes)))
    return Matrix(origins.ids, ends.ids, times[0], times[1], times[2], interval, said)
