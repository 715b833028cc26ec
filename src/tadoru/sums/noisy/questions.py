"""Search for the questions that would teach most about the focus (Bayesian A-optimal design).

A question q gives each unknown a weight of 1, 0 or, in a comparison, -1. With S the covariance and
F the focus, its sum has variance q'Sq and reach q'SF'FSq, from which it has its value.
The search climbs from several starts, by changing one weight or two at a time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tadoru.arrays import Floats, Ints, Rows
from tadoru.compiled.kernels import hot_kernel, inner_kernel, kernel, outlined_kernel
from tadoru.sums.appraisal import comparison_value, total_value
from tadoru.sums.noisy.ranges import Answered, is_answered, is_ordered, note_answered
from tadoru.sums.noisy.spread import Spread
from tadoru.sums.vectors import add_scaled, sparse_product, transposed_product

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
    certain: bool  # a comparison with no noise, which is worth nothing a second time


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


_comparison_value, _total_value = inner_kernel(comparison_value), inner_kernel(total_value)


@inner_kernel
def _value(tally: _Tally, form: Format) -> float:
    """-1 for a question that may not be asked."""
    if tally.size > form.most or tally.size <= (abs(tally.net) if form.comparison else 0):
        return -1.0
    variance, reach, noise = abs(tally.variance), abs(tally.reach), form.noise_variance
    if form.comparison:
        return _comparison_value(tally.mean, variance, reach, noise)
    return _total_value(tally.mean, variance, reach, noise, form.relative_noise_variance)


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


@inner_kernel
def _is_new(
    answered: Answered, weights: Floats, i: int, step: float, j: int, other: float, form: Format
) -> bool:
    """Whether a question would be worth asking, if `step` and `other` were added to two weights."""
    if not form.certain:
        return True
    weights[i] += step
    weights[j] += other
    new = not is_answered(answered, weights)
    weights[i] -= step
    weights[j] -= other
    return new


@hot_kernel
def _climb(
    rng: Generator,
    question: _Question,
    tally: _Tally,
    moments: Moments,
    form: Format,
    answered: Answered,
    every: _Changes,
    changes: _Changes,
) -> float:
    """Improve a question in place, and give its value. `changes` is room to work in.

    A comparison teaches little unless its sides are nearly even. So each change is tried with the
    partners that would best restore the balance.
    """
    value = _value(tally, form) * _is_new(answered, question.weights, 0, 0.0, 0, 0.0, form)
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
            if not best > max(_LEAST_GAIN * value, 0.0):
                continue
            j, other = changes.unknowns[chosen], changes.steps[chosen] * (chosen >= 0)
            if _is_new(answered, question.weights, i, step, j, other, form):
                tally, value = _change(tally, moments, question, i, step), best
                if other:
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


@outlined_kernel
def _write_best_pair(
    moments: Moments, form: Format, answered: Answered, blank: _Question, out: Floats
) -> None:
    """The best new comparison of one unknown with another, if there is any."""
    nothing, best, pair = _become(blank, moments, out[:0]), -1.0, (0, 0)
    for i in range(len(out)):
        one = _changed(nothing, moments, blank, i, 1.0)
        for j in range(i):
            both = _coupled(_changed(one, moments, blank, j, -1.0), moments, i, j, -1.0)
            value = _value(both, form)
            if value <= best or is_ordered(answered, i, j):  # which is the quicker check
                continue
            if _is_new(answered, blank.weights, i, 1.0, j, -1.0, form):
                best, pair = value, (i, j)
    if best >= 0:
        out[:] = 0
        out[pair[0]], out[pair[1]] = 1.0, -1.0


@hot_kernel
def _expect_answer(moments: Moments, question: _Question, tally: _Tally, form: Format) -> None:
    """Take off the covariance that an answer is expected to remove: gain (Sq)(Sq)'."""
    unit = _Tally(tally.mean, tally.variance, 1.0, tally.size, tally.net)
    gain = _value(unit, form)
    for i in range(len(question.weights)):
        own = gain * question.covariances[i]
        add_scaled(moments.covariance[i], -own, question.covariances)
        add_scaled(moments.reaches[i], -own, question.reaches)
        shared = gain * (own * tally.reach - question.reaches[i])
        add_scaled(moments.reaches[i], shared, question.covariances)


@kernel
def _search(
    rng: Generator,
    moments: Moments,
    form: Format,
    answered: Answered,
    every: _Changes,
    directions: Floats,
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
            value = _climb(rng, question, tally, moments, form, answered, every, spare)
            if value > best:
                best = value
                for i in range(size):
                    found[number, i] = question.weights[i]
        if form.certain:
            if best <= 0:  # every climb was hemmed in by answered questions
                _write_best_pair(moments, form, answered, question, found[number])
            note_answered(answered, found[number])
        _expect_answer(moments, question, _become(question, moments, found[number]), form)
    return found


def find_questions(
    rng: Generator,
    spread: Spread,
    focus: Rows,
    form: Format,
    answered: Answered,
    count: int,
    climbs: int,
) -> Ints:
    """(count, unknowns). Each question allows for what those before it are expected to teach."""
    size, means, covariance = len(spread.means), spread.means, spread.covariance()
    with_focus = sparse_product(focus, covariance)
    moments = Moments(means, covariance, with_focus.T @ with_focus)
    floor = _ROUNDING * float(covariance.diagonal().max())
    form = form._replace(noise_variance=form.noise_variance + floor)
    steps = np.repeat([-2.0, -1.0, 1.0, 2.0], size)
    unknowns = np.arange(4 * size, dtype=np.uint32) % size  # unsigned, to index faster
    shifts = steps * (means if form.comparison else 1 + rng.random(size))[unknowns]
    order = shifts.argsort()
    errors = spread.errors(rng, count * climbs * _STARTS_PER_CLIMB)
    # F'Fe is the weights that would best measure an error e.
    directions = transposed_product(focus, sparse_product(focus, errors), size)
    directions = directions.T.copy().reshape(count, climbs, -1, size)
    changes = _Changes(unknowns[order], steps[order], shifts[order])
    return _search(rng, moments, form, answered, changes, directions).astype(np.int64)
