"""A run's summary, and the verdict on whether it can be trusted."""

import math
from collections.abc import Iterable

import numpy as np

from tadoru.arrays import Floats
from tadoru.errors import InputError
from tadoru.mcmc.diagnostics import FEWEST_DRAWS, Diagnostics

# As Vehtari and others (2021) advise.
HIGHEST_R_HAT = 1.01
LEAST_ESS = 400

_MOST_NAMED = 6


class Summary:
    """Print it, or index it by a parameter's label: `summary["mu"]["mean"]`.

    `columns` holds each figure as an array over the parameters, and suits `pandas.DataFrame`.
    """

    def __init__(
        self, labels: list[str], draws: Floats, found: Diagnostics, interval: float
    ) -> None:
        if not 0 < interval < 1:
            raise InputError(f"interval must be between 0 and 1, such as 0.9, not {interval}")
        pooled = draws.reshape(-1, len(labels))
        low, high = np.quantile(pooled, [(1 - interval) / 2, (1 + interval) / 2], axis=0)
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
        short = draws.shape[1] < FEWEST_DRAWS
        self.problems = ["there are too few draws to tell"] if short else _problems(labels, found)

    @property
    def converged(self) -> bool:
        """Whether no diagnostic found a problem. None can see a mode that no chain reached."""
        return not self.problems

    def __getitem__(self, label: str) -> dict[str, float]:
        if label not in self.labels:
            raise InputError(f"there is no parameter {label!r}; there are {_some(self.labels)}")
        return {
            name: float(column[self.labels.index(label)]) for name, column in self.columns.items()
        }

    def __repr__(self) -> str:
        ends = {"low": f"{50 * (1 - self.interval):g}%", "high": f"{50 * (1 + self.interval):g}%"}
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
        if self.problems:
            lines += [
                "NOT CONVERGED. Do not rely on these figures:",
                *(f"- {p}" for p in self.problems),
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


def _problems(labels: list[str], found: Diagnostics) -> list[str]:
    problems = []
    if stuck := [
        f"{label} (chains {chains})"
        for label, chains in zip(labels, found.stuck, strict=True)
        if chains
    ]:
        problems.append(f"stuck, never moving: {_some(stuck)}. Check the start and the steps")
    if apart := [labels[k] for k in np.flatnonzero(found.r_hat >= HIGHEST_R_HAT)]:
        problems.append(
            f"the chains disagree (R-hat of {HIGHEST_R_HAT} or more) on {_some(apart)}. Lengthen "
            "warmup and draws, or look for several modes"
        )
    if few := [
        labels[k] for k in np.flatnonzero(np.fmin(found.ess_bulk, found.ess_tail) < LEAST_ESS)
    ]:
        problems.append(f"under {LEAST_ESS} effective draws of {_some(few)}. Extend the run")
    return problems


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    more = f" and {len(listed) - _MOST_NAMED} more" if len(listed) > _MOST_NAMED else ""
    return ", ".join(listed[:_MOST_NAMED]) + more
