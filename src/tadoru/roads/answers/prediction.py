"""Predict trips' times, and measure those predictions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tadoru.arrays import Floats, interval_ends
from tadoru.files.cells import Spelling
from tadoru.files.parts import Source
from tadoru.progress import long_call, progress_bar
from tadoru.roads.model.convergence import warn_if_unconverged
from tadoru.roads.model.fitted import Model
from tadoru.roads.model.spurs import SHARE_DRIVEN, without_spurs
from tadoru.roads.model.times import Conditions, Times
from tadoru.roads.trips.clock import period_of
from tadoru.roads.trips.copies import copies
from tadoru.roads.trips.overlap import same_ends, same_ids
from tadoru.roads.trips.records import DEFAULT_MOST_SKIPPED, Reading, Trips, path_sums

DEFAULT_INTERVAL = 0.9

_TRIPS_AT_ONCE = 25_000
_GROUPS = 5


def _times(model: Model, trips: Trips, interval: float) -> Floats:
    """(3, trips). Trips of one period go together, as they share the most."""
    warn_if_unconverged(model)
    times = np.empty((3, len(trips)))
    order = np.argsort(period_of(trips.minutes), kind="stable")
    with progress_bar("Trips") as report:
        for first in range(0, len(trips), _TRIPS_AT_ONCE):
            chosen = order[first : first + _TRIPS_AT_ONCE]
            if len(seen := chosen[~trips.is_open[chosen]]):
                times[:, seen] = _along_paths(model, trips.take(seen), interval)
            if len(unseen := chosen[trips.is_open[chosen]]):
                times[:, unseen] = model.end_to_end.times(trips.take(unseen), interval)
            report(first + len(chosen), len(trips))
    return times


def _along_paths(model: Model, trips: Trips, interval: float) -> Floats:
    """A path with spurs gets an interval that runs from their not being driven to their being."""

    def timed(some: Trips) -> Floats:
        conditions = Conditions(some.minutes, some.groups)
        return np.array(model.timer.trip_times(some.paths, conditions, interval))

    times, direct = timed(trips), without_spurs(model.structure, trips.paths)
    if len(cut := np.flatnonzero(np.diff(direct.offsets) < np.diff(trips.paths.offsets))):
        estimate, low, _ = timed(replace(trips, paths=direct).take(cut))
        estimate += SHARE_DRIVEN * (times[0, cut] - estimate)
        times[:2, cut] = np.minimum([estimate, low], times[:2, cut])
    return times


@long_call
def predict(
    model: Model,
    trips: Source | Reading,
    *,
    interval: float = DEFAULT_INTERVAL,
    spelling: Spelling | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """trip_id, estimate, low and high in seconds, in the order given.

    Low and high bound a posterior predictive interval, which allows for one trip's own noise, and
    for its route if that is not given. A trip that cannot be used keeps its row, with no figures
    and the reason under `problem`.
    """
    interval_ends(interval)  # refuses a bad one before the trips are read
    reading = model.read(trips, spelling, with_totals=False)
    times = np.full((3, len(reading.ids)), np.nan)
    usable = np.delete(np.arange(len(reading.ids)), reading.skipped.index.to_numpy(np.int64))
    times[:, usable] = _times(model, reading.checked(1.0), interval)
    table = pd.DataFrame({"trip_id": reading.ids, **Times(*times)._asdict()})
    return table.assign(problem=reading.skipped["reason"].reindex(table.index, fill_value=""))


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Print it. Errors are in seconds, and the other figures are shares."""

    scores: pd.DataFrame  # `error`, `relative_error` and `coverage`, of `model` and `baseline`
    by_length: pd.DataFrame  # the model's, in each fifth of the trips from the shortest up
    trips: pd.DataFrame  # trip_id, total_s, estimate, low, high
    interval: float
    baseline: str
    skipped: pd.DataFrame  # trip_id, reason and detail, of the trips that could not be used
    learnt_from: int  # how many of `trips` the model was fitted to

    @property
    def caution(self) -> str:
        """Blank, if the trips are all new to the model."""
        if not self.learnt_from:
            return ""
        some = "all" if self.learnt_from == len(self.trips) else f"{self.learnt_from:,}"
        return f"The model was fitted to {some} of these trips, so expect larger errors on others."

    def __repr__(self) -> str:
        labels = ["Tadoru", self.baseline, *(f"  fifth {k + 1}" for k in self.by_length.index)]
        rows = [
            f"{label:<22}{error:>9.4g} s{relative:>16.1%}{coverage:>14.1%}"
            for label, (error, relative, coverage) in zip(
                labels, np.vstack([self.scores, self.by_length]), strict=True
            )
        ]
        title, covered = f"{len(self.trips):,} trips", f"in {100 * self.interval:g}% range"
        header = f"{title:<14}mean absolute error  relative error{covered:>14}"
        lines = [header, *rows[:2], "Tadoru, from the shortest routes up:", *rows[2:], self.caution]
        return "\n".join(filter(None, lines))


@long_call
def evaluate(
    model: Model,
    trips: Source | Reading,
    *,
    interval: float = DEFAULT_INTERVAL,
    spelling: Spelling | None = None,
    most_skipped: float = DEFAULT_MOST_SKIPPED,
    progress: bool = True,
) -> Evaluation:
    """Error and coverage on trips with known totals, beside those of one speed everywhere."""
    ends = interval_ends(interval)
    reading = model.read(trips, spelling)
    tested = reading.checked(most_skipped)
    ours = Times(*_times(model, tested, interval))

    sizes, learnt = (path_sums(t.paths, model.network.sizes) for t in (tested, model.trips))
    paces = np.quantile(model.trips.totals / learnt, ends)
    plain = Times(*np.outer([model.trips.totals.sum() / learnt.sum(), *paces], sizes))

    def scored(times: Times) -> pd.DataFrame:
        errors = np.abs(times.estimate - tested.totals)
        inside = (times.low <= tested.totals) & (tested.totals <= times.high)
        return pd.DataFrame(
            {"error": errors, "relative_error": errors / tested.totals, "coverage": inside}
        )

    fifth = np.argsort(np.argsort(sizes, kind="stable")) * _GROUPS // len(sizes)
    return Evaluation(
        pd.DataFrame({"model": scored(ours).mean(), "baseline": scored(plain).mean()}).T,
        scored(ours).groupby(fifth).mean(),
        pd.DataFrame({"trip_id": tested.ids, "total_s": tested.totals, **ours._asdict()}),
        interval,
        "One speed" if model.network.has_lengths else "One time per link",
        reading.skipped,
        _learnt_from(model, tested),
    )


def _learnt_from(model: Model, trips: Trips) -> int:
    """How many of these trips `update` would refuse, as the model has them already."""
    own = model.trips
    again = same_ids(own, trips)
    if not again and len(alike := np.flatnonzero(np.isin(own.totals, trips.totals))):
        again = {*trips.ids[copies(own.take(alike).joined(trips))[len(alike) :]]}
    return int(trips.ids.isin(again | same_ends(model.network, own, trips)).sum())
