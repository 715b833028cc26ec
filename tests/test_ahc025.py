"""The AHC025 example, and the judge that measures it."""

import itertools
import sys

import ahc025_judge as judge
import numpy as np
import pytest

CASE = judge.Case(bags=2, questions=1, weights=[1, 2, 3, 10])


@pytest.fixture(scope="module")
def solver():
    return judge.load_solver()


def test_the_judge_follows_the_rules():
    lines = "1 1 0 1", "2 1 0 1 2", "1 2 3 0 1"
    assert [judge.answer(CASE, line) for line in lines] == ["<", "=", ">"]
    assert judge.score(CASE, [0, 0, 0, 1]) == 201
    for line in "", "1 1 0 0", "0 2 0 1", "1 1 0 4", "1 1 -1 0", "2 1 0 1":
        with pytest.raises(judge.RuleError):
            judge.answer(CASE, line)
    with pytest.raises(judge.RuleError):
        judge.score(CASE, [0, 0, 1, 2])


def test_it_beats_the_13th_entry_on_official_cases(solver, shared):
    cases = judge.read_official(shared / "ahc025/cases.csv")
    cases = [case for case in cases if len(case.weights) <= 50][:8]  # which are the quickest
    ratios = [judge.play_here(solver, case)[0] / case.rival_score for case in cases]
    assert np.log(ratios).mean() < 0


def test_a_step_of_the_search_knows_its_change_in_cost(solver):
    rng, bag_of = np.random.default_rng(1), np.arange(13) % 5
    root = rng.normal(size=(13, 13))
    moments = root @ root.T

    def cost():
        return np.trace((errors := solver.bag_errors(bag_of, 5)) @ moments @ errors.T)

    for _ in range(20):
        expected = cost() + solver.exchange(rng, moments, bag_of, 5, 6, 10.0)
        assert cost() == pytest.approx(expected)
    before = cost()
    solver.descend(moments, bag_of, 5)
    assert cost() < before


def test_on_a_slow_machine_it_learns_less_but_keeps_the_rules_and_the_limit(solver):
    case, clock = judge.generate(0)._replace(questions=3000), itertools.count(0.9, 0.003)
    hurried = judge.play_here(solver, case, clock.__next__)[0]
    assert next(clock) < judge.LIMIT_S
    assert 10 * hurried < judge.play_here(solver, case, lambda: 10.0)[0]  # with no time at all


def test_it_speaks_the_protocol_even_when_every_weight_is_equal():
    case = judge.Case(bags=3, questions=60, weights=[100_000] * 30)
    judge.play([sys.executable, judge.SOLVER], case)  # which raises if a rule is broken
    assert len(judge.SOLVER.read_text().splitlines()) <= 300
