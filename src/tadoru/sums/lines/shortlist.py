"""Lines with only a few of their possible splits, so that a collapsed sweep's matrices stay small.

A *system* is [G g] for such lines, as running sums, with levels measured from the prior's mean.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.sums.lines.gibbs import Lines, level_count
from tadoru.sums.lines.mixture import Mixture

NOTHING = -1


class Shortlist(NamedTuple):
    """Lines as a system has them, which is with only some of their possible splits."""

    starts: Ints  # (lines + 1,)
    unknowns: Ints  # for each of the system's rows, the unknown at which its running sum ends
    split: Ints  # (lines,): how many of a line's rows take its first level
    components: Ints  # (lines, 2): of the prior's mixture, for each level


class Levels(NamedTuple):
    """Some levels, each of which is one running sum less another."""

    ends: Ints
    befores: Ints  # NOTHING for a line's first level
    means: Floats  # of their priors
    variances: Floats


@hot_kernel
def _write_places(rng: Generator, own: int, places: int, out: Ints) -> None:
    """Evenly spaced places round a ring, in rising order, among which is `own`."""
    count = len(out)
    gap = 1 if rng.random() < 0.5 else 1 + int(places // count * rng.random())
    first = (own - gap * int(count * rng.random())) % places
    wrapped = max(count - (places - first + gap - 1) // gap, 0)
    for k in range(count):
        out[k] = (first + gap * ((k - wrapped) % count)) % places


@kernel
def shortlist(rng: Generator, lines: Lines, components: Ints, width: int) -> Shortlist:
    """Up to `width` rows a line: some splits, its own among them, and its end.

    Every split on a list is equally likely to have led to that list. So the line can be sampled as
    if it were one of that shorter length.
    """
    starts, split = np.zeros_like(lines.starts), lines.split.copy()
    unknowns = np.empty(width * len(split), np.int64)
    for line in range(len(split)):
        places, own = lines.starts[line + 1] - lines.starts[line] - 1, lines.split[line] - 1
        starts[line + 1] = starts[line] + min(width, places + 1)
        rows = unknowns[starts[line] : starts[line + 1]]
        if places:
            _write_places(
                rng, own if own < places else int(places * rng.random()), places, rows[:-1]
            )
        rows[-1] = places
        for k in range(len(rows)):
            split[line] = k + 1 if rows[k] == own else split[line]
            rows[k] += lines.starts[line]
    return Shortlist(starts, unknowns[: starts[-1]], split, components)


@hot_kernel
def write_splits(listed: Shortlist, lines: Lines) -> None:
    for line in range(len(lines.split)):
        cut = listed.unknowns[listed.starts[line] + listed.split[line] - 1]
        lines.split[line] = cut - lines.starts[line] + 1


@kernel
def system_of(precision: Floats, shift: Floats, lines: Shortlist, power: float) -> Floats:
    """Of the likelihood raised to this power."""
    size = len(lines.unknowns)
    system = np.empty((size, size + 1))
    for i in range(size):
        source, target = precision[lines.unknowns[i]], system[i]
        for j in range(size):
            target[j] = power * source[np.uint64(lines.unknowns[j])]
        target[size] = power * shift[lines.unknowns[i]]
    return system


@kernel
def levels_of(lines: Shortlist, mixture: Mixture, first: int, end: int, origin: int) -> Levels:
    """Those of the lines from `first` up to `end`, in a system that begins at line `origin`."""
    most, count = 2 * (end - first), 0
    ends, befores, components = np.empty((3, most), np.int64)
    for line in range(first, end):
        cut = lines.starts[line] + lines.split[line] - 1 - lines.starts[origin]
        last = lines.starts[line + 1] - 1 - lines.starts[origin]
        for side in range(level_count(lines, line)):
            ends[count], befores[count] = (last, cut) if side else (cut, NOTHING)
            components[count], count = lines.components[line, side], count + 1
    means, variances = np.empty(count), np.empty(count)
    for i in range(count):
        means[i], variances[i] = mixture.means[components[i]], mixture.variances[components[i]]
    return Levels(ends[:count], befores[:count], means, variances)


@hot_kernel
def write_levels(values: Floats, origin: float, lines: Lines) -> None:
    """`values` are in the order of `levels_of`, and are measured from `origin`."""
    used = 0
    for line in range(len(lines.split)):
        for side in range(level_count(lines, line)):
            lines.levels[line, side], used = origin + values[used], used + 1
