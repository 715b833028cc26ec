"""Search for the questions that would teach most about the focus (Bayesian A-optimal design).

A question q gives each unknown a weight of 1, 0 or, in a comparison, -1. With S the covariance and
F the focus, its sum has variance q'Sq and reach q'SF'FSq, from which `Appraisal` has its value.
The search climbs from several starts, by changing one weight or two at a time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Ints, Rows
from tadoru.compiled.kernels import hot_kernel, inner_kernel, kernel
from tadoru.sums.appraisal import Appraisal
from tadoru.sums.vectors import add_rows, add_scaled

_PARTNERS = 6  # second changes that are tried with each first one
_UNEVEN = 2.0  # in sds; partners that leave a comparison further from even are passed over
_MOST_PASSES = 6
_STARTS_PER_CLIMB = 4
_LEAST_GAIN = 1.001  # as a ratio of values, so that rounding cannot pass for progress
_ROUNDING = 1e-14  # of a sum's variance, as a share of the largest unknown's


class Moments(NamedTuple):
    means: Floats
    covariance: Floats  # S
    reaches: Floats  # SF'FS


class Format(NamedTuple):
    """What may be asked, and how it is answered."""

    comparison: bool
    most: int  # unknowns in a question
    noise_variance: float
    relative_noise_variance: float  # for each unit of the sum's square


class _Tally(NamedTuple):
    """All that a question's value depends on."""

    mean: float
    variance: float
    reach: float
    size: float  # how many weights are not 0
    net: float  # their sum


class _Question(NamedTuple):
    weights: Floats  # q
    covariances: Floats  # Sq
    reaches: Floats  # SF'FSq


class _Changes(NamedTuple):
    """Ways to change one weight, in rising order of how far they move the mean."""

    unknowns: Ints
    steps: Floats
    shifts: Floats


@inner_kernel
def _relative_share_in_sign(squared_score: float) -> float:
    """The inverse of `share_in_sign`, over its least, roughly. Its slow rise guides a far start."""
    return 1 + squared_score * (0.363 + squared_score * (0.07 + squared_score * 0.02))


@inner_kernel
def _value(tally: _Tally, form: Format) -> float:
    """Up to a constant factor; -1 for a question that may not be asked."""
    if tally.size > form.most or tally.size <= (abs(tally.net) if form.comparison else 0):
        return -1.0
    variance = abs(tally.variance) + form.noise_variance
    if form.comparison:
        return abs(tally.reach) / (variance * _relative_share_in_sign(tally.mean**2 / variance))
    return abs(tally.reach) / (variance + form.relative_noise_variance * (tally.mean**2 + variance))


@inner_kernel
def _changed(tally: _Tally, moments: Moments, question: _Question, i: int, step: float) -> _Tally:
    """If `step` were added to weight i."""
    return _Tally(
        tally.mean + step * moments.means[i],
        tally.variance + step * (2 * question.covariances[i] + step * moments.covariance[i, i]),
        tally.reach + step * (2 * question.reaches[i] + step * moments.reaches[i, i]),
        tally.size + abs(question.weights[i] + step) - abs(question.weights[i]),
        tally.net + step,
    )


@inner_kernel
def _coupled(tally: _Tally, moments: Moments, i: int, j: int, product: float) -> _Tally:
    """With the terms that two changes share, given the product of their steps."""
    variance = tally.variance + 2 * product * moments.covariance[i, j]
    reach = tally.reach + 2 * product * moments.reaches[i, j]
    return _Tally(tally.mean, variance, reach, tally.size, tally.net)


@inner_kernel
def _change(tally: _Tally, moments: Moments, question: _Question, i: int, step: float) -> _Tally:
    tally = _changed(tally, moments, question, i, step)
    question.weights[i] += step
    add_scaled(question.covariances, step, moments.covariance[i])
    add_scaled(question.reaches, step, moments.reaches[i])
    return tally


@hot_kernel
def _become(question: _Question, moments: Moments, weights: Floats) -> _Tally:
    question.weights[:] = question.covariances[:] = question.reaches[:] = 0
    tally = _Tally(0.0, 0.0, 0.0, 0.0, 0.0)
    for i in range(len(weights)):
        if weights[i]:
            tally = _change(tally, moments, question, i, weights[i])
    return tally


@inner_kernel
def _allowed(question: _Question, changes: _Changes, k: int, form: Format) -> bool:
    weight = question.weights[changes.unknowns[k]] + changes.steps[k]
    return bool((-1 if form.comparison else 0) <= weight <= 1)


@inner_kernel
def _keep_allowed(question: _Question, every: _Changes, form: Format, out: _Changes) -> int:
    count = 0
    for k in range(len(every.steps)):
        out.unknowns[count], out.steps[count] = every.unknowns[k], every.steps[k]
        out.shifts[count] = every.shifts[k]
        count += _allowed(question, every, k, form)
    return count


@hot_kernel
def _climb(
    rng: Generator,
    question: _Question,
    tally: _Tally,
    moments: Moments,
    form: Format,
    every: _Changes,
    changes: _Changes,
) -> float:
    """Improve a question in place, and give its value. `changes` is room to work in.

    A comparison teaches little unless its sides are nearly even. So each change is tried with the
    partners that would best restore the balance.
    """
    value = _value(tally, form)
    for _ in range(_MOST_PASSES):
        count, before = _keep_allowed(question, every, form, changes), value
        first, partner = int(rng.random() * count), 0
        for visit in range(first, first + count):
            k = visit - count if visit >= count else visit
            if not _allowed(question, changes, k, form):
                continue
            i, step = changes.unknowns[k], changes.steps[k]
            one = _changed(tally, moments, question, i, step)
            wanted = -one.mean if form.comparison else -changes.shifts[k]
            while partner < count and changes.shifts[partner] < wanted:
                partner += 1
            while partner > 0 and changes.shifts[partner - 1] > wanted:
                partner -= 1
            best, chosen = _value(one, form), -1
            furthest = max(tally.mean**2, _UNEVEN**2 * (one.variance + form.noise_variance))
            for m in range(max(partner - _PARTNERS // 2, 0), min(partner + _PARTNERS // 2, count)):
                if form.comparison and (one.mean + changes.shifts[m]) ** 2 > furthest:
                    continue
                j, other = changes.unknowns[m], changes.steps[m]
                both = _changed(one, moments, question, j, other)
                paired = _value(_coupled(both, moments, i, j, step * other), form)
                if paired > best and j != i and _allowed(question, changes, m, form):
                    best, chosen = paired, m
            if best > max(_LEAST_GAIN * value, 0.0):
                tally, value = _change(tally, moments, question, i, step), best
                if chosen >= 0:
                    j, other = changes.unknowns[chosen], changes.steps[chosen]
                    tally = _change(tally, moments, question, j, other)
        if value == before:
            break
    return value


@hot_kernel
def _write_start(rng: Generator, direction: Floats, form: Format, out: Floats) -> None:
    """Round a direction to a question that may be asked, from a random cut-off."""
    highest = lowest = 0
    for i in range(len(out)):
        highest = i if direction[i] > direction[highest] else highest
        lowest = i if direction[i] <= direction[lowest] else lowest
    share, room = rng.random(), min(form.most, len(out)) - 1 - form.comparison
    first = int(rng.random() * len(out))
    for visit in range(first, first + len(out)):
        i = visit % len(out)
        left = direction[i] > share * direction[highest]
        right = form.comparison and direction[i] < share * direction[lowest]
        out[i] = int(left) - int(right) if room and i != highest and i != lowest else 0.0
        room -= out[i] != 0
    out[lowest] = -1.0 if form.comparison else 0.0
    out[highest] = 1.0


@hot_kernel
def _expect_answer(moments: Moments, question: _Question, tally: _Tally, form: Format) -> None:
    """Take off the covariance that an answer is expected to remove: gain (Sq)(Sq)'."""
    unit = _Tally(tally.mean, tally.variance, 1.0, tally.size, tally.net)
    gain = _value(unit, form) * (2 / math.pi if form.comparison else 1.0)
    for i in range(len(question.weights)):
        own = gain * question.covariances[i]
        add_scaled(moments.covariance[i], -own, question.covariances)
        add_scaled(moments.reaches[i], -own, question.reaches)
        shared = gain * (own * tally.reach - question.reaches[i])
        add_scaled(moments.reaches[i], shared, question.covariances)


@kernel
def _search(
    rng: Generator, moments: Moments, form: Format, every: _Changes, directions: Floats
) -> Floats:
    """`directions` is (questions, climbs, starts, unknowns). Each climb takes its best start."""
    size = len(moments.means)
    found, start, best_start = np.zeros((len(directions), size)), np.empty(size), np.empty(size)
    question = _Question(np.empty(size), np.empty(size), np.empty(size))
    spare = _Changes(every.unknowns.copy(), every.steps.copy(), every.shifts.copy())
    for number in range(len(directions)):
        best = -math.inf
        for climb in range(directions.shape[1]):
            best_begun = -math.inf
            for k in range(directions.shape[2]):
                _write_start(rng, directions[number, climb, k], form, start)
                value = _value(_become(question, moments, start), form)
                if value > best_begun:
                    best_begun, start, best_start = value, best_start, start
            tally = _become(question, moments, best_start)
            value = _climb(rng, question, tally, moments, form, every, spare)
            if value > best:
                best = value
                for i in range(size):
                    found[number, i] = question.weights[i]
        _expect_answer(moments, question, _become(question, moments, found[number]), form)
    return found


@kernel
def _sums_of_rows(sums: Rows, matrix: Floats) -> Floats:
    """sums @ matrix"""
    product = np.zeros((len(sums.offsets) - 1, matrix.shape[1]))
    for row in range(len(product)):
        add_rows(product[row], 1.0, sums, row, matrix)
    return product


@kernel
def _directions(focus: Rows, errors: Floats) -> Floats:
    """F'F e, for each column e of `errors`: the weights that would best measure such an error."""
    directions, amounts = np.zeros_like(errors), _sums_of_rows(focus, errors)
    for row in range(len(amounts)):
        for k in range(focus.offsets[row], focus.offsets[row + 1]):
            add_scaled(directions[focus.columns[k]], focus.weights[k], amounts[row])
    return directions


def appraise(sums: Rows, focus: Rows, means: Floats, root: Floats, *, drawn: bool) -> Appraisal:
    """The covariance is root @ root.T. If that is from draws, chance would inflate the reaches."""
    loadings, focused = _sums_of_rows(sums, root), _sums_of_rows(focus, root)
    variances = np.square(loadings).sum(axis=1)
    reaches = (np.linalg.multi_dot([loadings, focused.T, focused]) * loadings).sum(axis=1)
    if drawn:
        reaches -= variances * np.vdot(focused, focused) / (root.shape[1] - 1)
    sum_means = _sums_of_rows(sums, means.reshape(-1, 1))[:, 0]
    return Appraisal(sum_means, variances, np.maximum(reaches, 0))


def find_questions(
    rng: Generator, means: Floats, root: Floats, focus: Rows, form: Format, count: int, climbs: int
) -> Ints:
    """(count, unknowns). Each question allows for what those before it are expected to teach."""
    size, covariance = len(means), root @ root.T
    with_focus = _sums_of_rows(focus, covariance)
    moments = Moments(means, covariance, with_focus.T @ with_focus)
    floor = _ROUNDING * covariance.diagonal().max()
    form = form._replace(noise_variance=form.noise_variance + floor)
    steps = np.repeat([-2.0, -1.0, 1.0, 2.0], size)
    unknowns = np.arange(4 * size, dtype=np.uint32) % size  # unsigned, to index faster
    shifts = steps * (means if form.comparison else 1 + rng.random(size))[unknowns]
    order = shifts.argsort()
    errors = root @ rng.uniform(-1, 1, (root.shape[1], count * climbs * _STARTS_PER_CLIMB))
    directions = _directions(focus, errors).T.copy().reshape(count, climbs, -1, size)
    changes = _Changes(unknowns[order], steps[order], shifts[order])
    return _search(rng, moments, form, changes, directions).astype(np.int64)
