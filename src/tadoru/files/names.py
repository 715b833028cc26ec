"""Recognise a table's columns by their names."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

Vocabulary = Mapping[str, Sequence[str]]  # our name for a column: others', the likeliest first
Chosen = Mapping[str, str | Sequence[str]]  # our name: the file's; "" for no column at all

CHOSEN, OURS = -1, 0  # ranks; other tools' names count from 1
_LONGEST_NAME = 200  # a row that is tried as a header may hold whole paths


class Match(NamedTuple):
    rank: int
    place: int  # in the header


Meanings = dict[str, list[Match]]  # for each of our columns, its candidates, the best first
UNFIT, POSSIBLE, LIKELY = 0, 1, 2


class TableKind(NamedTuple):
    """How to recognise one kind of table."""

    vocabulary: Vocabulary
    # How well a candidate for one of our columns fits, given all the others and some of its cells.
    fitness: Callable[[str, Match, Meanings, pd.Series], int] = lambda *_: LIKELY
    # Sets of columns, any of which makes a sheet one of these; in ranks, the most wanted first.
    marks: Sequence[Sequence[Collection[str]]] = ()
    name: str = ""  # which goes before a column's name to tell it from another table's


@lru_cache(maxsize=2**15)
def plain_name(name: str) -> str:
    """Without case or punctuation, so that `Total (s)` and `total_s` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).lower())


def listed(theirs: str | Sequence[str]) -> list[str]:
    return [theirs] if isinstance(theirs, str) else list(theirs)


class Names:
    """What each name in a header may mean. The user's choices come before the vocabulary."""

    def __init__(self, kind: TableKind, chosen: Chosen) -> None:
        self.kind, vocabulary = kind, kind.vocabulary
        self.chosen = {ours: listed(chosen[ours]) for ours in chosen if ours in vocabulary}
        ranked = [
            (rank, name, ours)
            for ours, others in vocabulary.items()
            if self.chosen.get(ours) != [""]
            for rank, name in enumerate((ours, *others))
        ]
        ranked.sort(reverse=True)  # so that a name that is listed twice keeps its best rank
        self._meanings: dict[str, dict[str, int]] = {}
        for rank, name, ours in ranked:
            self._meanings.setdefault(plain_name(name), {})[ours] = rank
        for ours, names in self.chosen.items():
            self._meanings.update({plain_name(name): {ours: CHOSEN} for name in names if name})

    def meanings(self, header: Iterable[object]) -> Meanings:
        found: Meanings = {}
        for place, name in enumerate(header):
            for ours, rank in self._meanings.get(plain_name(str(name)[:_LONGEST_NAME]), {}).items():
                found.setdefault(ours, []).append(Match(rank, place))
        return {ours: sorted(matches) for ours, matches in found.items()}

    def score(self, header: Iterable[object]) -> int:
        """How like this kind of table's it is. Another tool's name may be a coincidence."""
        return sum(3 if best.rank <= OURS else 1 for best, *_ in self.meanings(header).values())
