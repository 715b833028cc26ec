"""Observations that rule the state out, contradict each other, or make no sense."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from tadoru import (
    ContradictionError,
    Exponential,
    InputError,
    MultivariateNormal,
    NoisySums,
    Normal,
    TruncatedExponential,
    Uniform,
    Within,
)
from tadoru.sums.noisy import feasible, posterior
from tadoru.sums.noisy.terms import END, first_broken


@pytest.fixture(params=[500, 0], ids=["small", "large"], autouse=True)
def size(request, monkeypatch):
    monkeypatch.setattr(posterior, "MOST_FITTED", request.param)


def counted_from_1(kind):
    by_columns = kind is sparse.csc_array
    indices, offsets = ([1, 1], [0, 1, 1, 1, 2]) if by_columns else ([1, 4], [0, 2])
    return kind((np.ones(2), indices, offsets), shape=(1, 4))


def begun():
    sums = NoisySums(4, Uniform(0, 10), seed=1)
    sums.observe([0, 1], 5.0, noise=Within(0.1))
    sums.observe([3], 7.0, noise=Within(0.1))
    sums.compare([2], [0, 1])
    return sums


def assert_unchanged(sums):
    other = begun()
    assert sums.observations == 3
    for one in (sums, other):
        one.observe([0, 2], 14.0, noise=Within(0.01))
    np.testing.assert_array_equal(sums.estimate(), other.estimate())
    np.testing.assert_array_equal(sums.draws(), other.draws())


def test_it_finds_its_way_into_a_far_corner():
    rng = np.random.default_rng(1)
    truth, sums = rng.choice([0.01, 9.99], 30), NoisySums(30, Uniform(0, 10), seed=1)
    matrix = rng.normal(size=(80, 30))
    for count, row in enumerate(matrix, 1):
        sums.observe(range(30), row @ truth, weights=row, noise=Within(absolute=1e-3))
        if count % 20 == 0:
            assert abs((sums.draws(3) - truth) @ matrix[:count].T).max() < 1.0001e-3


def test_linear_programming_finds_a_point_when_the_quicker_ways_give_up(monkeypatch):
    monkeypatch.setattr(feasible, "relax", lambda *_: False)
    monkeypatch.setattr(feasible, "find_centre", lambda *_, **__: None)
    terms = begun()._posterior.terms
    assert first_broken(terms, feasible.find_feasible(terms, np.full(4, -5.0), 0), 0) == END


@pytest.mark.parametrize(
    ("observe", "observations", "unknowns"),
    [
        (lambda s: s.observe([2], 3.0, noise=Within(0.1)), [0, 2, 3], []),
        (lambda s: s.compare([0, 1], [2]), [2, 3], []),
        (lambda s: s.observe([0], 9.0, noise=Within(0.1)), [0, 3], [1]),
        (lambda s: s.observe([2], 11.0, noise=Within(absolute=1)), [3], [2]),
        (lambda s: s.compare_many([[1, -1, 0, 0], [0, 0, 0, -1]]), [4], None),
    ],
)
def test_a_contradiction_is_named_and_changes_nothing(observe, observations, unknowns):
    sums = begun()
    with pytest.raises(ContradictionError, match="no values fit observation") as caught:
        observe(sums)
    error = pickle.loads(pickle.dumps(caught.value))
    if unknowns is None:  # either the prior or observation 1 will do as the other party
        assert set(observations) <= set(error.observations) <= {1, *observations}
    else:
        assert (error.observations, error.unknowns) == (observations, unknowns)
    assert_unchanged(sums)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.observe([4], 1.0, noise=1), "from 0 to 3"),
        (lambda s: s.observe([-1], 1.0, noise=1), "from 0 to 3"),
        (lambda s: s.observe([0.5], 1.0, noise=1), "whole numbers"),
        (lambda s: s.observe([], 1.0, noise=1), "empty"),
        (lambda s: s.observe([1, 1], 1.0, weights=[1, -1], noise=1), "cancel"),
        (lambda s: s.observe([0], np.nan, noise=1), "finite"),
        (lambda s: s.observe([0], "1", noise=1), "finite number"),
        (lambda s: s.observe([0], 1.0, noise=-1), "above 0"),
        (lambda s: s.observe([0], 1.0, noise=Within(absolute=-1)), "above 0"),
        (lambda s: s.observe([0], 1.0, noise=Within(10)), "between 0 and 1"),
        (lambda s: s.observe([0], 0.0, noise=Within(0.1)), "no room"),
        (lambda s: s.observe([0], 1.0, weights=[np.inf], noise=1), "finite"),
        (lambda s: s.compare([0], []), "empty"),
        (lambda s: s.compare([0], [0]), "cancel"),
        (lambda s: s.compare_many([[1, 0, 0, 0], [0, 0, 0, 0]]), "sum 1 of the batch"),
        (lambda s: s.observe_many(np.ones((2, 3)), [1, 1], noise=1), "4 columns"),
        (lambda s: s.observe_many(np.ones((2, 4)), [1, 1, 1], noise=1), "length 2"),
        (lambda s: s.observe_many(np.ones((2, 4)), 1.0, noise=1), "length 2"),
        (lambda s: s.observe_many(np.ones((2, 4)), [1, 1], noise=[1]), "1 noises"),
        (lambda s: s.observe_many(counted_from_1(sparse.csr_array), [1], noise=1), "count from 0"),
        (lambda s: s.compare_many(counted_from_1(sparse.csr_matrix)), "count from 0"),
        (lambda s: s.compare_many(counted_from_1(sparse.csc_array)), "count from 0"),
        (lambda s: s.observe([1, 1, 1], 1.0, weights=[0.1, 0.2, -0.3], noise=1), "cancel"),
        (lambda s: s.observe([0], 1.0, noise=Within(np.ones(2))), "must be a number"),
        (lambda s: Normal([1, 2], [1, 2, 3]), "of one length"),
        (lambda s: Normal(np.zeros((2, 2)), 1), "of one length"),
        (lambda s: Uniform("low", 1), "needs numbers"),
        (lambda s: Normal([1, 2], [1, 0]), "sd above 0"),
        (lambda s: NoisySums(3, Normal([1, 2], 1)), "2 priors for 3"),
        (lambda s: s.estimate(sweeps=-1), "sweeps"),
        (lambda s: s.estimate(milliseconds=np.nan), "milliseconds"),
        (lambda s: s.interval(90), "between 0 and 1"),
        (lambda s: s.draws(10**12), "count"),
        (lambda s: s.predict([0], noise=-1), "above 0"),
        (lambda s: NoisySums(10**9, Normal(0, 1)), "100,000"),
        (lambda s: NoisySums(3, [Exponential(1)]), "1 priors for 3"),
        (lambda s: NoisySums(3, (0, 10)), "prior must be"),
        (lambda s: NoisySums(3, Normal(0, 1), revisits=0), "revisits"),
        (lambda s: NoisySums(3, MultivariateNormal(0, np.eye(2))), "2 priors for 3"),
        (lambda s: MultivariateNormal(0, [1, 2]), "square"),
        (lambda s: MultivariateNormal(0, [[1, 0], [0, 0]]), "an sd above 0"),
        (lambda s: MultivariateNormal(0, [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda s: MultivariateNormal(0, [[1, 2], [2, 1]]), "semidefinite"),
        (lambda s: MultivariateNormal([0, 0, 0], np.eye(2)), "length 2"),
        (lambda s: MultivariateNormal(0, np.eye(2), 1, 0), "MultivariateNormal needs low below"),
        (lambda s: TruncatedExponential(1, -1, 2), "low at 0 or more"),
        (lambda s: s.bound([0]), "at least one of them finite"),
        (lambda s: s.bound([0], low=2, high=1), "low below high"),
        (lambda s: s.bound([0], low=np.nan), "low below high"),
        (lambda s: s.bound_many(np.eye(4), low=[1, 2]), "or 4 of them"),
        (lambda s: s.tie([0], [1], within=1e-18), "lost in the rounding"),
        (lambda s: s.observe([0, 1], 0, weights=[1, -1], noise=Within(absolute=1e-18)), "rounding"),
        (lambda s: s.tie([0], [1], within=0), "width above 0"),
        (lambda s: s.compare([0], [1], noise=Within(0.1)), "noise must be None"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call, message):
    sums = begun()
    with pytest.raises(InputError, match=message):
        call(sums)
    assert_unchanged(sums)


def test_a_prior_with_arrays_is_one_for_each_unknown():
    means, sds = np.array([1.0, 5.0, 9.0]), np.array([1.0, 2.0, 3.0])
    for kind, parameters in (Normal, (means, sds)), (Uniform, (means, 10)), (Exponential, [sds]):
        listed = [kind(*one) for one in np.broadcast(*parameters)]
        together, apart = (NoisySums(3, prior, seed=1) for prior in (kind(*parameters), listed))
        np.testing.assert_array_equal(together.draws(), apart.draws())


def test_only_certain_answers_can_contradict_and_a_prior_s_couplings_are_not_counted():
    sums = NoisySums(3, [MultivariateNormal(0, [[1, 0.5], [0.5, 1]]), Uniform(0, 1)], seed=1)
    sums.bound([0], high=-1.0, noise=1e-3)
    sums.bound([0], low=1.0)
    sums.compare([1], [0])
    with pytest.raises(ContradictionError) as caught:
        sums.bound([1], high=0.5)
    assert (caught.value.observations, sums.observations) == ([1, 2, 3], 3)
