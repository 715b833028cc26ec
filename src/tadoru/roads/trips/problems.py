"""The reasons for which trips in a table cannot be used."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tadoru.arrays import Ints


class Problems:
    """The first reason found against each trip."""

    def __init__(self) -> None:
        self._found: dict[int, tuple[str, str]] = {}

    def __len__(self) -> int:
        return len(self._found)

    def note(self, trips: Ints, reason: str, detail: Callable[[int], str]) -> None:
        for trip in trips.tolist():
            if trip not in self._found:
                self._found[trip] = reason, detail(trip)

    def note_entries(
        self, offsets: Ints, entries: Ints, reason: str, detail: Callable[[int], str]
    ) -> None:
        trips, first = np.unique(np.searchsorted(offsets, entries, "right") - 1, return_index=True)
        entry = dict(zip(trips.tolist(), entries[first].tolist(), strict=True))
        self.note(trips, reason, lambda trip: detail(entry[trip]))

    def add(self, more: Problems, places: Ints) -> None:
        """`places` has the number here of each of the trips that those are about."""
        for trip, problem in more._found.items():
            self._found.setdefault(int(places[trip]), problem)

    def others(self, count: int) -> Ints:
        return np.delete(np.arange(count), list(self._found))

    def table(self, ids: pd.Index) -> pd.DataFrame:
        """trip_id, reason and detail, indexed by place in `ids`."""
        rows = sorted(self._found)
        found = [(name, *self._found[row]) for name, row in zip(ids[rows], rows, strict=True)]
        return pd.DataFrame(found, rows, ["trip_id", "reason", "detail"])
