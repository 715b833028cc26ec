"""Match GPS fixes to a network, and give the trips as a table of paths."""

import json
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadoru.errors import InputError
from tadoru.files.cells import Spelling
from tadoru.files.dates import offset_text
from tadoru.files.names import listed
from tadoru.files.parts import Source
from tadoru.progress import long_call
from tadoru.roads.network.road_network import RoadNetwork
from tadoru.roads.notes import log
from tadoru.roads.trips.clock import on_clock
from tadoru.roads.trips.inputs import table_and_network
from tadoru.roads.trips.kinds import Kind, kind_of
from tadoru.roads.trips.matched import Matching
from tadoru.roads.trips.owners import unique_ids
from tadoru.roads.trips.reading import Purpose, fix_reader
from tadoru.roads.trips.records import Reading, Trips, describe

_SEPARATORS = {" ": r"\s", "|": r"[|]", ";": ";"}  # and what no link's id may then hold
_DIGITS = 6


class Matches(NamedTuple):
    reading: Reading
    starts: pd.Series  # as text, to the second

    def table(self) -> pd.DataFrame:
        """As `read_trips` takes it."""
        trips = self.reading.trips
        offsets, _, weights = trips.paths
        is_shared = len(trips) > len(np.unique(trips.journeys))
        return pd.DataFrame(
            {
                "trip_id": unique_ids(trips.ids),
                **({"journey_id": trips.journeys + 1} if is_shared else {}),
                "start_time": self.starts.to_numpy(),
                "total_s": trips.totals.round(_DIGITS),
                "links": _lists(trips, self.reading.network),
                "first_fraction": weights[offsets[:-1]].round(_DIGITS),
                # The two cut a path of one link together.
                "last_fraction": np.where(
                    np.diff(offsets) > 1, weights[offsets[1:] - 1].round(_DIGITS), 1.0
                ),
                **{column: groups.to_numpy() for column, groups in trips.groups.items()},
            }
        )


@long_call
def match(
    network: object,
    fixes: Source,
    *,
    nodes: Source | None = None,
    length_unit: str | None = None,
    network_crs: str | None = None,
    mode: str | None = None,
    spelling: Spelling | None = None,
    by: str | Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """trip_id, start_time, total_s, links, first_fraction, last_fraction, and the columns `by`.

    The arguments are those of `read_inputs`. A log may hold several trips; one that gives none is
    left out, with a note.
    """
    options = nodes, length_unit, network_crs, mode
    found = matches(network, fixes, spelling, listed(by), *options, workers, scheduler)
    reading = found.reading
    reading.checked(1.0)
    if len(reading.skipped):
        log((describe(reading.skipped, len(reading.ids)),))
    return found.table()


def matches(
    network: object,
    fixes: Source,
    spelling: Spelling | None,
    by: list[str],
    nodes: Source | None,
    length_unit: str | None,
    network_crs: str | None,
    mode: str | None,
    workers: int | None,
    scheduler: str | None,
) -> Matches:
    table, roads = table_and_network(
        network, fixes, spelling, by, nodes, length_unit, network_crs, mode
    )
    if (kind := kind_of(table, roads, prefer_fixes=True)) is not Kind.FIXES:
        raise InputError(
            f"{table.name} holds {kind.value}, which fit takes as they are. Only GPS fixes, as "
            "trip_id,time,lon,lat, can be matched"
        )
    reader = fix_reader(
        table, Matching(roads, None, workers, scheduler), Purpose(by), any_zone=True
    )
    reading, moments = reader.read(None)
    log(reading.notes)
    return Matches(reading, _spelt(moments, reading.timezone))


def _spelt(moments: pd.Series, zone: str | None) -> pd.Series:
    """With each one's offset from UTC, if that is known, so that no reader need assume a clock."""
    local = on_clock(moments, zone)
    text: pd.Series = local.dt.strftime("%Y-%m-%dT%H:%M:%S")
    if zone and local.notna().any():
        minutes = ((local - moments).dt.total_seconds() // 60).fillna(0).astype(int)
        text += minutes.map({ahead: offset_text(ahead) or "Z" for ahead in minutes.unique()})
    return text.fillna("")


def _lists(trips: Trips, network: RoadNetwork) -> list[str]:
    """Between a separator that no link's id holds, or else as JSON."""
    ids, (offsets, links, _) = network.link_ids, trips.paths
    free = (mark for mark, held in _SEPARATORS.items() if not ids.str.contains(held).any())
    join = mark.join if (mark := next(free, None)) else partial(json.dumps, ensure_ascii=False)
    names = network.link_names[links].tolist()
    return [join(names[start:end]) for start, end in pairwise(offsets)]
