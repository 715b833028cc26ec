"""What a question would teach, and the search for a good one."""

import itertools

import numpy as np
import pytest
from scipy import sparse, stats
from support import MOST_STANDARD_ERRORS, agrees

from tadoru import Exponential, InputError, MultivariateNormal, NoisySums, Normal, Uniform, Within
from tadoru.sums.appraisal import Appraisal
from tadoru.sums.noisy import posterior

SIZE = 7


def normal_model(seed=1):
    """A model, its exact means and covariance, and its focus."""
    rng = np.random.default_rng(seed)
    means, root = rng.uniform(1, 6, SIZE), rng.normal(size=(SIZE, SIZE))
    focus = rng.normal(size=(2, SIZE))
    sums = NoisySums(SIZE, MultivariateNormal(means, root @ root.T), seed=seed)
    sums.focus(focus)
    return sums, means, root @ root.T, focus


def test_a_total_s_value_is_the_variance_that_it_removes():
    sums, means, covariance, focus = normal_model()
    np.testing.assert_allclose(sums.covariance(), covariance, atol=1e-9)
    row = np.array([1.0, 0, 2, 0, 0, -1, 0])
    appraisal = sums.appraise(sparse.csr_array([row]))
    np.testing.assert_allclose(appraisal[:2], [[row @ means], [row @ covariance @ row]])
    sums.observe(range(SIZE), 3.0, weights=row, noise=2.0)
    removed = np.trace(focus @ (covariance - sums.covariance()) @ focus.T)
    assert appraisal.value_of_total(2.0) == pytest.approx([removed])
    assert appraisal.value_of_total(Within(absolute=12**0.5)) == pytest.approx([removed])


@pytest.mark.parametrize(("offset", "noise"), [(0, None), (5, None), (-3, 4.0)])
def test_a_comparison_s_value_is_the_variance_that_it_removes_on_average(offset, noise):
    (sums, means, covariance, focus), rng = normal_model(), np.random.default_rng(2)
    row, errors = focus[0], rng.multivariate_normal(np.zeros(SIZE), covariance, 400_000)
    above = rng.normal(errors @ row, noise or 0) > offset
    moves = np.array([errors[above == side].mean(axis=0) for side in (False, True)])[1 * above]
    removed = np.sum((errors @ focus.T) ** 2 - ((errors - moves) @ focus.T) ** 2, axis=1)
    appraisal = sums.appraise([row])
    assert agrees(removed, appraisal.value_of_comparison(row @ means + offset, noise=noise))
    assert not agrees(removed, appraisal.value_of_total(noise or 1e-9))
    assert appraisal.value_of_comparison(1e9) == [0]


@pytest.mark.parametrize("most", [2, 3, None])
@pytest.mark.parametrize("kind", ["comparison", "noisy comparison", "total", "relative total"])
def test_a_suggestion_is_nearly_the_best_of_all_questions(kind, most):
    noise = {"comparison": None, "relative total": Within(0.5)}.get(kind, 3.0)
    every = np.array([*itertools.product([0, 1] if "total" in kind else [-1, 0, 1], repeat=SIZE)])
    sizes = abs(every).sum(axis=1)
    least = 0 if "total" in kind else abs(every.sum(axis=1))
    every, shares = every[(sizes > least) & (sizes <= (most or SIZE))], []
    for seed in range(10):
        sums = normal_model(seed)[0]
        if "total" in kind:
            found = sums.suggest_totals(noise=noise, most=most)
            values = sums.appraise(every).value_of_total(noise)
        else:
            found = sums.suggest_comparisons(noise=noise, most=most)
            values = sums.appraise(every).value_of_comparison(noise=noise)
        (value,) = values[(every == found).all(axis=1)]
        shares.append([value / values.max(), values.mean() / values.max()])
    suggested, at_random = np.mean(shares, axis=0)
    assert at_random < 0.5 < 0.95 < suggested


def test_the_questions_of_a_batch_allow_for_each_other():
    sums = NoisySums(4, Normal(0, [4, 3, 2, 1]), seed=1)
    assert sums.suggest_totals(4, noise=0.1, most=1).tolist() == np.eye(4).tolist()


def test_suggested_comparisons_teach_far_more_than_random_ones():
    def error(choose):
        rng, sums = np.random.default_rng(1), NoisySums(20, Exponential(1), seed=1)
        truth = rng.exponential(size=20)
        for _ in range(150):
            question = choose(rng, sums)
            sums.compare_many(question * np.sign(question @ truth))
        return np.std(sums.estimate() / sums.estimate().sum() - truth / truth.sum())

    at_random = error(lambda rng, _: rng.permutation([1, -1] * 10)[None])
    assert error(lambda _, sums: sums.suggest_comparisons()) < at_random / 3


def test_with_no_fit_the_answers_come_from_draws(monkeypatch):
    monkeypatch.setattr(posterior, "MOST_FITTED", 0)
    sds = np.append(5.0, np.ones(299))
    sums = NoisySums(300, Normal(0, sds), seed=1)
    assert agrees((sums.covariance()[1:, 1:] - np.eye(299))[np.triu_indices(299)], 0)
    assert agrees(sums.covariance().diagonal()[:0:-1], 1)
    sums.bound([0], low=-100)  # so that it is not normal
    reaches = sums.appraise(np.eye(300)).reaches[1:]  # chance alone would add a third
    assert abs(reaches.mean() - 1) < MOST_STANDARD_ERRORS * reaches.std() / 299**0.5
    assert sums.suggest_totals(noise=1.0, most=1).argmax() == 0


def test_with_no_fit_a_suggestion_is_not_appraised_on_the_draws_that_chose_it(monkeypatch):
    monkeypatch.setattr(posterior, "MOST_FITTED", 0)
    sums = NoisySums(300, Uniform(0, 12**0.5), seed=1)
    question = sums.suggest_totals(noise=0.1)
    assert sums.appraise(question).value_of_total(0.1) == pytest.approx([1], abs=0.3)


@pytest.mark.parametrize("noise", [0.5, 1e-4])
@pytest.mark.parametrize("totals", [0, 20, 60])
def test_with_no_fit_a_normal_posterior_is_appraised_exactly(totals, noise, monkeypatch):
    def model():
        sums = NoisySums(40, Normal(3, np.linspace(1, 100, 40)), seed=1)
        sums.observe_many(matrix[:totals], np.ones(totals), noise=noise)
        sums.focus(matrix[-3:])
        return sums

    matrix = np.random.default_rng(1).integers(-1, 2, (70, 40))
    matrix[65], fitted = 0, model()
    monkeypatch.setattr(posterior, "MOST_FITTED", 0)
    solved, exact = model(), fitted.appraise(matrix)
    for found, wanted in zip(solved.appraise(matrix), exact, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-6 * abs(wanted).max())
    best = fitted.appraise(np.eye(40)).value_of_total(noise).argmax()
    assert solved.suggest_totals(noise=noise, most=1).argmax() == best


def test_the_share_that_a_sign_explains_is_the_normal_s():
    scores = np.linspace(-4, 4, 81)
    exact = stats.norm.pdf(scores) ** 2 / (stats.norm.cdf(scores) * stats.norm.sf(scores))
    assert Appraisal(scores, *np.ones((2, 81))).value_of_comparison() == pytest.approx(exact, 4e-4)


def test_a_comparison_whose_answer_is_certain_is_worth_nothing():
    sums = NoisySums(5, Uniform(0, 10), seed=1)
    sums.compare_many([[1, -1, 0, 0, 0], [0, 1, -1, 0, 0], [1, 0, 0, 1, -1]])
    sums.compare([3], [4], noise=1.0)
    sums.bound([3], low=4)
    known = [[1, -1, 0, 0, 0], [-2, 0, 0, -2, 2], [-1, 0, 1, 0, 0], [0, 0, 0, 1, 0]]
    appraisal = sums.appraise([*known, [0, 0, 0, 1, -1]])
    assert (appraisal.value_of_comparison([0, 0, 0, 3, 0]) > 0).tolist() == [0, 0, 0, 0, 1]
    assert appraisal.value_of_comparison([1, -1, -1, 5, 0]).all()
    assert appraisal.value_of_comparison(noise=1.0).all()


@pytest.mark.parametrize("batch", [1, 4])
def test_no_pair_is_suggested_whose_order_is_known_until_all_are(batch):
    truth, above = np.random.default_rng(1).exponential(size=16), np.zeros((16, 16), bool)
    sums = NoisySums(16, Exponential(1), seed=1)
    while left := 16 * 15 // 2 - above.sum():
        questions = sums.suggest_comparisons(min(batch, left), most=2)
        questions *= np.sign(questions @ truth).astype(int)[:, None]
        pairs = questions.argmax(axis=1), questions.argmin(axis=1)
        assert len(np.unique(questions, axis=0)) == len(questions)
        assert not above[pairs].any()
        sums.compare_many(questions)
        above[pairs] = True
        for k in range(16):
            above |= above[:, [k]] & above[[k]]
    assert sorted(sums.suggest_comparisons(most=2)[0]) == [-1] + [0] * 14 + [1]


def test_a_batch_repeats_no_larger_comparison_either():
    questions = NoisySums(4, Exponential(1), seed=1).suggest_comparisons(10)
    assert len(np.unique([*questions, *-questions], axis=0)) == 20


def test_odd_questions_have_answers():
    sums = NoisySums(3, Uniform(0, 10), seed=1)
    assert sums.suggest_comparisons(most=10**30).any()
    assert sums.suggest_totals(noise=1.0, most=10**30).any()
    nothing = sums.appraise(np.zeros((1, 3)))
    assert nothing.value_of_total(Within(0.1)) == nothing.value_of_comparison(1.0) == [0]
    assert not len(sums.appraise(np.zeros((0, 3))).value_of_comparison())


def test_a_bounded_posterior_s_covariance():
    def ordered(seed):
        sums = NoisySums(2, Uniform(0, 1), seed=seed)
        sums.compare([0], [1])
        return sums

    exact = np.array([[2, 1], [1, 2]]) / 36
    assert agrees([ordered(seed).covariance(count=400) for seed in range(100)], exact)
    assert abs(ordered(1).covariance(approximate=True) - exact).max() < exact.min() / 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.focus(np.zeros((2, SIZE))), "focus is empty"),
        (lambda s: s.focus(np.ones((2, 3))), "7 columns"),
        (lambda s: s.focus(1e200 * np.eye(SIZE)), "largest weight"),
        (lambda s: s.focus(1e-200 * np.eye(SIZE)), "largest weight"),
        (lambda s: s.appraise(1j * np.eye(SIZE)), "complex"),
        (lambda _: MultivariateNormal(0, 1j * np.eye(2)), "complex"),
        (lambda s: s.appraise([[np.nan] * SIZE]), "finite"),
        (lambda s: s.appraise(np.eye(SIZE)).value_of_total(-1), "noise"),
        (lambda s: s.appraise(np.eye(SIZE)).value_of_comparison([1, 2]), "length 7"),
        (lambda s: s.suggest_comparisons(0), "count"),
        (lambda s: s.suggest_comparisons(10**9), "count times tries"),
        (lambda s: s.suggest_comparisons(most=1), "most"),
        (lambda s: s.suggest_comparisons(noise=Within(0.1)), "noise"),
        (lambda s: s.suggest_totals(noise=1.0, tries=0), "tries"),
        (lambda s: s.covariance(count=1), "count"),
        (lambda _: NoisySums(1, Normal(0, 1)).suggest_comparisons(), "at least 2"),
        (lambda _: NoisySums(10_001, Normal(0, 1)).covariance(), "10,000"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(normal_model()[0])
