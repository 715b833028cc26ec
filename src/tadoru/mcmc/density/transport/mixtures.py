"""Refit a mixture of maps to draws: one mode at a time, with as many maps as it is worth."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Flags, Floats, Ints
from tadoru.mcmc.density.transport.fitting import Fit, fitted_map, standardised
from tadoru.mcmc.density.transport.maps import Mixture, write_log_densities

NEGLIGIBLE_LOG_MASS = -12.0  # of a mode, beside the largest
_LEAST_WEIGHT = 0.02  # shared among the components, in case a mass is underrated
_FEWEST_DRAWS = 24  # to fit a map to
_DRAWS_TO_JUDGE = 900
_OVERLAP = 0.01  # of the smaller of two components, for them to be of one mode
_MARKED_TERMS = 0.5  # the sum of the squares of their coefficients
_POOR_FIT = 0.5  # the variance of log(posterior / mixture) at which to try more maps
_MOST_MAPS_IN_A_MODE = 8
_INEFFICIENCY = 1.5  # of the robust estimates, beside maximum likelihood
_DRAWS_TO_SPLIT = 10  # effective, for each coordinate of each half
_LEAST_GAIN_OF_A_MAP = 0.05  # in mean log density, since each makes every move slower


class Sample(NamedTuple):
    points: Floats  # (draw, coordinate)
    heights: Floats  # the posterior's log density there
    efficiency: float  # effective draws for each one

    def where(self, chosen: Flags) -> "Sample":
        if chosen.all():
            return self
        return Sample(self.points[chosen], self.heights[chosen], self.efficiency)

    def thinned(self, most: int) -> "Sample":
        every = 1 + len(self.points) // most
        return Sample(self.points[::every].copy(), self.heights[::every], self.efficiency)

    @property
    def ess(self) -> float:
        return max(self.efficiency * len(self.points), 4.0)


def log_sum(values: Floats) -> Floats:
    """Of exp(values), over the first axis."""
    return np.asarray(values[0] if len(values) == 1 else np.logaddexp.reduce(values, axis=0))


def mixed(parts: Sequence[Mixture], log_masses: Floats) -> Mixture:
    """The parts' components together, weighed by a mass for each."""
    maps = Mixture(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]
    shares = np.exp(log_masses - log_sum(log_masses))
    weights = (1 - _LEAST_WEIGHT) * shares + _LEAST_WEIGHT / len(shares)
    return maps._replace(weights=weights, log_masses=log_masses)


def components(maps: Mixture, chosen: Ints) -> Mixture:
    return mixed([Mixture._make(array[chosen] for array in maps)], maps.log_masses[chosen])


def _log_densities(maps: Mixture, points: Floats) -> Floats:
    """(component, point), with the weights."""
    out = np.empty((len(maps.weights), len(points)))
    write_log_densities(maps, points, np.empty((2, points.shape[1])), out)
    return np.fmax(out, -1e300) + np.log(maps.weights)[:, None]


def is_bent(maps: Mixture) -> bool:
    """Whether it follows a marked curve or funnel, by its terms or by several maps for a mode."""
    split = len(np.unique(maps.modes)) < len(maps.modes)
    return bool(split or (maps.term_coefficients**2).sum() > _MARKED_TERMS * len(maps.weights))


def log_weights(maps: Mixture, sample: Sample) -> Floats:
    """Of the posterior over the mixture."""
    return sample.heights - log_sum(_log_densities(maps, sample.points))


def _modes(responsibilities: Floats) -> Ints:
    """For each component, the first of those that it is linked to by overlaps."""
    totals = responsibilities.sum(axis=1)
    shared = responsibilities @ responsibilities.T
    linked = shared > _OVERLAP * np.maximum(np.minimum.outer(totals, totals), _FEWEST_DRAWS)
    linked |= np.eye(len(totals), dtype=bool)
    for _ in range(len(totals).bit_length()):
        linked = linked @ linked
    return linked.argmax(axis=1)


def _is_covered(maps: Mixture, members: Ints, sample: Sample, parts: Floats) -> bool:
    """Whether the other components are as dense at these ones' centres as at some of the draws."""
    centres = np.empty((len(members), sample.points.shape[1]))
    np.put_along_axis(centres, maps.order[members], maps.centres[members], axis=1)
    others = np.delete(_log_densities(maps, centres), members, axis=0)
    return bool(log_sum(others).min() > log_sum(parts).min())


def _is_finite(fit: Fit) -> bool:
    return bool(np.isfinite(fit.maps.quantiles.sum() + fit.maps.log_slopes.sum()))


def _fit_by_label(sample: Sample, labels: Ints, factors: Floats, normal: bool) -> Fit | None:
    counts = np.bincount(labels)
    used = np.flatnonzero(counts >= _FEWEST_DRAWS)
    parts = [sample.where(labels == label) for label in used]
    try:
        fits = [
            fitted_map(part.points, part.ess, factors[label], normal=normal)
            for label, part in zip(used, parts, strict=True)
        ]
    except np.linalg.LinAlgError:  # the draws hardly moved
        return None
    if not fits or not all(map(_is_finite, fits)):
        return None
    maps = mixed([fit.maps for fit in fits], np.log(counts[used]))
    return Fit(maps, sum(fit.parameters for fit in fits))


def _halved(points: Floats, labels: Ints) -> Ints:
    """Labels 2k and 2k + 1 for those of k, on each side of its principal axis's median."""
    halves = 2 * labels
    for label in np.flatnonzero(np.bincount(labels) >= 2 * _FEWEST_DRAWS):
        standard = np.nan_to_num(np.tanh(standardised(points[labels == label].T)[0] / 2))
        along = np.linalg.eigh(standard @ standard.T)[1][:, -1] @ standard
        halves[labels == label] += along > np.median(along)
    return halves


class Refitting(NamedTuple):
    rng: Generator
    jumped: bool  # whether the draws could move between the components
    marginal: bool  # whether the heights are of these coordinates alone, and so give the masses
    may_split: bool
    normal: bool  # whether a map must be a normal distribution

    def refitted(self, maps: Mixture, sample: Sample) -> tuple[Mixture, Flags]:
        """The new mixture, and which draws are of the modes that it keeps."""
        count = len(sample.points)
        if len(maps.weights) == 1:
            new = self._refit_mode(maps, sample, np.zeros(count, np.int64))
            return new._replace(modes=np.zeros_like(new.modes)), np.ones(count, bool)
        parts = _log_densities(maps, sample.points)
        responsibilities = np.exp(parts - log_sum(parts))
        labels = (responsibilities.cumsum(axis=0)[:-1] < self.rng.random(count)).sum(axis=0)
        modes, found = _modes(responsibilities), []
        for mode in np.unique(modes):
            members, inside = np.flatnonzero(modes == mode), modes[labels] == mode
            new = components(maps, members)
            unused = self.jumped and not inside.any()
            if unused and (not self.marginal or _is_covered(maps, members, sample, parts)):
                continue
            if inside.sum() >= _FEWEST_DRAWS:
                own = np.searchsorted(members, labels[inside])
                new = self._refit_mode(new, sample.where(inside), own)
            if not self.marginal:
                new = new._replace(log_masses=np.log(new.weights * max(inside.sum(), 1)))
            found.append(new._replace(modes=np.full(len(new.modes), mode)))
        masses = np.array([log_sum(one.log_masses) for one in found])
        found = [found[k] for k in np.flatnonzero(~(masses < masses.max() + NEGLIGIBLE_LOG_MASS))]
        new = mixed(found, np.concatenate([one.log_masses for one in found]))
        return new, np.isin(modes[labels], new.modes)

    def _refit_mode(self, maps: Mixture, sample: Sample, labels: Ints) -> Mixture:
        """The best of some fits by Akaike's criterion, with the masses that it implies."""
        some = sample.thinned(_DRAWS_TO_JUDGE)

        def judged(fit: Fit) -> tuple[float, Floats, Mixture]:
            log_ratios = log_weights(fit.maps, some)
            penalty = _INEFFICIENCY * fit.parameters / sample.ess
            penalty += _LEAST_GAIN_OF_A_MAP * len(fit.maps.weights)
            return -float(log_ratios.mean()) - penalty, log_ratios, fit.maps

        fits = [judged(Fit(maps, 0)), *map(judged, self._fits(maps, sample, labels))]
        room = min(_MOST_MAPS_IN_A_MODE, sample.ess / (_DRAWS_TO_SPLIT * sample.points.shape[1]))
        may_split = self.may_split and 2 * len(maps.weights) <= room
        if may_split and min(log_ratios.var() for _, log_ratios, _ in fits) > _POOR_FIT:
            halves, factors = _halved(sample.points, labels), maps.factors.repeat(2, axis=0)
            if fit := _fit_by_label(sample, halves, factors, self.normal):
                fits.append(judged(fit))
        _, log_ratios, new = max(fits, key=lambda one: one[0])
        return new._replace(
            log_masses=np.log(new.weights) + np.sort(log_ratios)[len(log_ratios) // 2]
        )

    def _fits(self, maps: Mixture, sample: Sample, labels: Ints) -> Iterator[Fit]:
        """A map for each component's draws; and one for all."""
        each = _fit_by_label(sample, labels, maps.factors, self.normal)
        pooled = None
        if len(maps.weights) > 1:
            heaviest = np.full_like(labels, np.bincount(labels).argmax())
            pooled = _fit_by_label(sample, heaviest, maps.factors, self.normal)
        return filter(None, (each, pooled))
