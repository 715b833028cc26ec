"""Gibbs sampling of each line's split with every level integrated out, for precise totals.

Such totals pin a line's levels once the other lines' are fixed, so the cheap sweep sticks. Here the
lines are halved again and again, and each half is swept with the other's levels integrated out.
That leaves one line with a likelihood of its own, and all of them cost about one inversion.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Ints
from tadoru.compiled.kernels import hot_kernel, kernel
from tadoru.mcmc.metropolis import metropolis_accepts
from tadoru.sums.lines.gibbs import (
    LevelPrior,
    Lines,
    count_split_lines,
    draw_levels,
    draw_split,
    level_count,
    level_precision,
    level_shifts,
    normal_log_density,
    split_log_evidence,
    tabulate_splits,
)
from tadoru.sums.lines.integrate import draw_jointly, integrated, log_evidence
from tadoru.sums.lines.mixture import Mixture, draw_component, mixture_log_density, stretched
from tadoru.sums.lines.posterior import LinePosterior, LineState
from tadoru.sums.lines.shortlist import (
    Shortlist,
    levels_of,
    shortlist,
    system_of,
    write_levels,
    write_splits,
)
from tadoru.sums.lines.sweeps import inset


class Collapse(NamedTuple):
    """What a collapsed sweep needs, worked out once for a posterior."""

    posterior: LinePosterior
    centred_shift: Floats  # g, for levels that are measured from the prior's mean
    mixture: Mixture
    width: int  # of a line's shortlist


@hot_kernel
def _log_mixture_ratio(
    mixture: Mixture, normal: LevelPrior, levels: tuple[float, float], count: int
) -> float:
    """log(mixture's density / normal density), over the first `count` of a line's levels."""
    total = 0.5 * count * math.log(2 * math.pi * normal.variance)
    for side in range(count):
        level = levels[side]
        total += mixture_log_density(mixture, level) - normal_log_density(normal, level)
    return total


@kernel
def _update_line(
    rng: Generator,
    system: Floats,
    lines: Shortlist,
    line: int,
    prior_variance: float,
    mixture: Mixture,
    whole_log_odds: float,
) -> None:
    """Draw its split and components, given a system of this line alone."""
    length, normal = len(system), LevelPrior(0.0, prior_variance, -math.inf, math.inf)
    shift, log_weights = system[:, -1].copy(), np.empty(length)
    table = tabulate_splits(system, np.array([0, length]), prior_variance)
    split_log_evidence(table, 0, shift, normal, log_weights)
    split = draw_split(
        rng, log_weights, whole_log_odds + math.log(length - 1) if length > 1 else 0.0
    )
    if len(mixture.means) > 1:  # that was only a proposal, under the normal
        own, old_split, broad = lines.components[line], lines.split[line], (0.0, prior_variance)
        data = level_precision(system, split - 1, length - 1)
        new = draw_levels(rng, data, level_shifts(shift, split), broad, broad)
        old = draw_levels(
            rng,
            level_precision(system, old_split - 1, length - 1),
            level_shifts(shift, old_split),
            (mixture.means[own[0]], mixture.variances[own[0]]),
            (mixture.means[own[1]], mixture.variances[own[1]]),
        )
        log_ratio = _log_mixture_ratio(mixture, normal, new, 1 + (split < length))
        log_ratio -= _log_mixture_ratio(mixture, normal, old, 1 + (old_split < length))
        if not metropolis_accepts(rng, log_ratio):
            split, new = old_split, old
        own[0], own[1] = draw_component(rng, mixture, new[0]), draw_component(rng, mixture, new[1])
    lines.split[line] = split


@kernel
def _sweep(
    rng: Generator, system: Floats, lines: Shortlist, posterior: LinePosterior, mixture: Mixture
) -> None:
    """Update every line, forwards or else backwards at random, which makes the sweep reversible."""
    starts, count, backwards = lines.starts, len(lines.split), rng.random() < 0.5
    split_lines = count_split_lines(lines)
    # Each entry is a system, the range of lines that it holds, and the range to keep of those.
    waiting = [(system, 0, count, 0, count)]
    while waiting:
        system, origin, limit, first, end = waiting.pop()
        if end - first < limit - origin:
            low, high = (end, limit) if first == origin else (origin, first)
            others, base = levels_of(lines, mixture, low, high, origin), starts[origin]
            system = integrated(system, others, starts[first] - base, starts[end] - base)
        if end - first > 1:
            middle = (first + end) // 2
            halves = (system, first, end, first, middle), (system, first, end, middle, end)
            waiting.append(halves[0] if backwards else halves[1])
            waiting.append(halves[1] if backwards else halves[0])
            continue
        split_lines -= lines.split[first] < len(system)
        odds = posterior.whole_log_odds[split_lines] if len(system) > 1 else 0.0
        _update_line(rng, system, lines, first, posterior.prior.variance, mixture, odds)
        split_lines += lines.split[first] < len(system)


@kernel
def _log_correction(lines: Lines, prior: LevelPrior, mixture: Mixture) -> float:
    """log(the prior's density / the mixture's), over all the levels in use."""
    total = 0.0
    for line in range(len(lines.split) if len(mixture.means) > 1 else 0):
        for side in range(level_count(lines, line)):
            level = lines.levels[line, side]
            if not prior.low <= level <= prior.high:
                return -math.inf
            total -= math.log(prior.high - prior.low)
            total -= mixture_log_density(mixture, level - prior.mean)
    return total


@kernel
def _draw_components(rng: Generator, mixture: Mixture, levels: Floats) -> Ints:
    components = np.empty(levels.shape, np.int64)
    for line in range(len(levels)):
        for side in range(2):
            components[line, side] = draw_component(rng, mixture, levels[line, side])
    return components


@kernel
def transition(rng: Generator, collapse: Collapse, powers: Floats, state: LineState) -> None:
    """Sweep under the likelihood raised to each of the powers, and then draw the levels.

    The powers must read the same backwards. With several, this is a tempered transition (Neal,
    1996), which can cross between modes.
    """
    posterior, count = collapse.posterior, len(state.split)
    prior = inset(posterior.prior, state.spread[0])
    mixture = stretched(collapse.mixture, prior)
    old = Lines(posterior.starts, state.split, state.levels)
    new = Lines(posterior.starts, state.split.copy(), state.levels.copy())
    components, log_ratio = _draw_components(rng, mixture, old.levels - prior.mean), 0.0
    for rung, power in enumerate(powers):
        listed = shortlist(rng, new, components, collapse.width)
        system = system_of(posterior.likelihood.precision, collapse.centred_shift, listed, power)
        _sweep(rng, system, listed, posterior, mixture)
        write_splits(listed, new)
        levels = levels_of(listed, mixture, 0, count, 0)
        if rung + 1 < len(powers):
            log_ratio += log_evidence(system, levels, powers[rung + 1] / power)
            log_ratio -= log_evidence(system, levels, 1.0)

    write_levels(draw_jointly(rng, system, levels), prior.mean, new)
    log_ratio += _log_correction(new, prior, mixture) - _log_correction(old, prior, mixture)
    if metropolis_accepts(rng, log_ratio):
        for line in range(count):
            old.split[line] = new.split[line]
            old.levels[line, 0], old.levels[line, 1] = new.levels[line, 0], new.levels[line, 1]
