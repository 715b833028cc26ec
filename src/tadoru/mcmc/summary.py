"""A run's summary."""

import math
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from tadoru.arrays import Floats, interval_ends
from tadoru.errors import InputError
from tadoru.mcmc.diagnostics import Diagnostics
from tadoru.mcmc.verdict import FOR_SUMMARIES, judge, some_of

if TYPE_CHECKING:
    from pandas import DataFrame

_ADVICE = "Try a longer warmup and more draws. If that does not help, reparameterise the model."


class Summary:
    """Print it, or index it by a parameter's label: `summary["mu"]["mean"]`.

    `columns` holds each figure as an array over the parameters.
    """

    def __init__(
        self,
        labels: list[str],
        draws: Floats,
        found: Diagnostics,
        interval: float,
        doubts: Sequence[str] = (),
        notes: Sequence[str] = (),
    ) -> None:
        self._ends, pooled = interval_ends(interval), draws.reshape(-1, len(labels))
        low, high = np.quantile(pooled, self._ends, axis=0)
        self.labels, self.interval = labels, interval
        self.columns: dict[str, Floats] = {
            "mean": pooled.mean(axis=0),
            "sd": pooled.std(axis=0, ddof=int(len(pooled) > 1)),
            "low": low,
            "high": high,
            **{
                name: getattr(found, name).copy()
                for name in ("mcse", "ess_bulk", "ess_tail", "r_hat")
            },
        }
        self.problems = judge(found, FOR_SUMMARIES, labels.__getitem__).problems + list(doubts)
        self._notes = list(notes)

    @property
    def converged(self) -> bool:
        """Whether no diagnostic found a problem. None can see a mode that no chain reached."""
        return not self.problems

    def to_frame(self) -> "DataFrame":
        """A row for each parameter. `attrs` has `converged`, `problems` and `interval`."""
        frame: DataFrame = import_module("pandas").DataFrame(self.columns, index=self.labels)
        frame.attrs = {name: getattr(self, name) for name in ("converged", "problems", "interval")}
        return frame.rename_axis("parameter")

    def __getitem__(self, label: str) -> dict[str, float]:
        if label not in self.labels:
            known = some_of(range(len(self.labels)), self.labels.__getitem__)
            raise InputError(f"there is no parameter {label!r}; there are {known}")
        return {
            name: float(column[self.labels.index(label)]) for name, column in self.columns.items()
        }

    def __repr__(self) -> str:
        ends = {"low": f"{100 * self._ends[0]:g}%", "high": f"{100 * self._ends[1]:g}%"}
        rows = [["", *(ends.get(name, name) for name in self.columns)]]
        rows += [
            [label, *_cells(*figures)]
            for label, *figures in zip(self.labels, *self.columns.values(), strict=True)
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in rows
        ]
        lines += self._notes
        if self.problems:
            lines += [
                "NOT CONVERGED. Do not rely on these figures:",
                *(f"- {p}" for p in self.problems),
                _ADVICE,
            ]
        return "\n".join(lines)


def _cells(*figures: float) -> list[str]:
    """The first five to the precision that the sd warrants, then the two sizes and R-hat."""
    sd = figures[1]
    places = 3 - math.floor(math.log10(sd)) if 0 < sd < math.inf else math.inf
    forms = [f".{max(places, 0)}f" if -6 < places < 12 else ".6g"] * 5 + [".0f", ".0f", ".3f"]
    return [
        "-" if math.isnan(v) else format(v, form) for v, form in zip(figures, forms, strict=True)
    ]
