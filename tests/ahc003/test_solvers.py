import io
import subprocess
import sys
from itertools import count, islice

import numpy as np
import pytest
from scipy import stats
from support import NOT_ON_ATCODER, assert_refused, run_tadoru

from tadoru.ahc003.contest.rules import GREATEST_D, LEAST_D, LINE_LENGTH
from tadoru.ahc003.contest.stream import Stream
from tadoru.ahc003.contest.terrain import draw_parameters
from tadoru.ahc003.generator import generate
from tadoru.ahc003.judge import judge
from tadoru.ahc003.protocol import serve
from tadoru.ahc003.referee import play
from tadoru.ahc003.solvers import article
from tadoru.ahc003.solvers.best import BestSolver
from tadoru.ahc003.solvers.deadline import Deadline
from tadoru.ahc003.solvers.settings import Settings, settings_for
from tadoru.ahc003.strategies import STRATEGIES, make_solver, warm_strategy
from tadoru.errors import InputError

REPLICATES = 4
PRIOR_OF_D = np.arange(LEAST_D, GREATEST_D + 1)


def seeds_with(levels, low, high):
    for seed in count(200_000):
        truth = draw_parameters(Stream(seed))
        if truth.levels == levels and low <= truth.spread <= high:
            yield seed


def finds_d(draws, truths):
    """Whether posteriors are far narrower than the prior, and no further out than their sds allow.

    Errors in posterior sds have squares that sum to about a chi-squared.
    """
    sds = draws.std(axis=1)
    squares = np.sum(((draws.mean(axis=1) - truths) / sds) ** 2)
    return sds.max() < PRIOR_OF_D.std() / 4 and squares < stats.chi2.isf(1e-5, len(truths))


def test_the_article_s_constants_are_derived():
    assert pytest.approx(3_001_111.1, abs=0.1) == article.LEVEL_VARIANCE
    assert pytest.approx(467_777.8, abs=0.1) == article.DEVIATION_VARIANCE


@pytest.mark.slow
def test_both_play_well_and_best_plays_better():
    cases = [generate(seed)[0] for seed in range(6)]
    means = {
        name: np.mean([play(case, make_solver(name)) for case in cases]) for name in STRATEGIES
    }
    assert 968e6 < means["article"] < means["best"] - 2e6


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_seed_fixes_the_paths(case, strategy):
    short = case._replace(turns=case.turns[:120])
    first, again, other = (play(short, make_solver(strategy, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("levels", [1, 2])
@pytest.mark.parametrize(("low", "high"), [(100, 130), (1970, 2000)])
@pytest.mark.slow
def test_best_finds_d_and_m_at_the_extremes(levels, low, high):
    scores, posteriors, truths = [], [], []
    for seed in islice(seeds_with(levels, low, high), REPLICATES):
        (case, truth), solver = generate(seed), BestSolver()
        scores.append(play(case, solver))
        posteriors.append(solver.tracker.refit(1000))  # a game's last refit has too few for an sd
        truths.append(truth.spread)
    assert min(scores) > 940e6
    split_share = np.mean([draws.splits < LINE_LENGTH for draws in posteriors])
    assert split_share == pytest.approx(levels - 1, abs=0.3)
    assert all((np.ptp(draws.values, axis=0) > 0).all() for draws in posteriors)

    spreads = np.array([draws.spreads for draws in posteriors])
    assert finds_d(spreads, truths)
    assert not finds_d(spreads + (100 if low == LEAST_D else -200), truths)
    assert not finds_d(np.tile(PRIOR_OF_D, (REPLICATES, 1)), truths)


@pytest.mark.parametrize("totals", [[1], [10**9], [1, 10**9, 70_000]])
def test_best_answers_legally_whatever_it_is_told(case, totals):
    class Misinformed(BestSolver):
        def learn(self, _):
            super().learn(totals[self._turn % len(totals)])

    assert play(case, Misinformed()) > 0


def test_work_grows_with_the_time_limit():
    assert settings_for(2.0) == Settings()
    assert (
        settings_for(0.1).trials
        < settings_for(1.7).trials
        < Settings().trials
        < settings_for(9).trials
    )
    for limit in (0.1, 2, np.inf):
        turns = settings_for(limit).refit_turns()
        assert turns == sorted(set(turns))


@pytest.mark.parametrize(
    ("slowness", "warning"), [(1.0, ""), (1.5, "refits are thinned"), (2.2, "learning stops")]
)
def test_the_guard_acts_only_on_a_slow_machine(case, capsys, slowness, warning):
    """On a pretend clock, by which a game takes 1.5 s."""
    now = 0.0

    def spend(seconds):
        nonlocal now
        now += slowness * seconds

    class Timed(BestSolver):
        def answer(self, query):
            spend(0.0002)
            return super().answer(query)

        def observe(self, edges, total):
            spend(0.0003)
            super().observe(edges, total)

        def refit(self):
            spend(0.035 - 0.018 * self._turn / 1000)
            super().refit()

    solver = Timed(deadline=Deadline(2.0, Settings().refit_turns(), clock=lambda: now))
    spend(0.5)
    points = play(case, solver)
    said = capsys.readouterr().err
    assert now < 2.0
    assert warning in said
    assert (points == play(case, BestSolver())) == (not said) == (not warning)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 0 30 0\n", "line 1: .*from 0 to 29"),
        ("0 0 9\n", "line 1: .*found 3 values"),
        ("0 0 9 9\n\nfar\n", "line 3: .*'far'"),
        ("0 0 9 9\n90000\n", "line 3: the input ended"),
    ],
)
def test_a_bad_protocol_line_is_named(text, message):
    with pytest.raises(InputError, match=message):
        serve(make_solver("article"), io.StringIO(text), io.StringIO())


def test_solve_reports_bad_input_without_a_traceback():
    assert_refused(run_tadoru("ahc003", "solve", input="1 2 3 x\n"), "input line 1")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_warming_leaves_nothing_to_compile(case_file, strategy):
    warm_strategy(strategy)
    code = (
        "import sys; from numba.core import event\n"
        "from tadoru.ahc003 import case, referee, strategies; from pathlib import Path\n"
        "with event.install_recorder('numba:compile') as compiled:\n"
        f"    solver = strategies.make_solver({strategy!r})\n"
        "    referee.play(case.read_case(Path(sys.argv[1])), solver)\n"
        "print(len(compiled.buffer), 'scipy.linalg' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, case_file], text=True)
    assert output.split() == ["0", "False"]


@pytest.mark.slow
def test_the_bundle_plays_as_solve_does_without_the_package(case, tmp_path):
    main = tmp_path / "Main.py"
    assert run_tadoru("ahc003", "bundle", "--out", main).returncode == 0
    # Only what AtCoder has may be imported; the package must come from the bundle.
    guard = f"import sys; {NOT_ON_ATCODER}\n"
    where = "\nimport tadoru; assert tadoru.__file__.startswith(sys.path[0])\n"
    guard += "import time; time.perf_counter = lambda: 0.0\n"  # the deadline never nears
    main.write_text(guard + main.read_text().replace("\n_unpack()\n", "\n_unpack()" + where))
    subprocess.run([sys.executable, main, "ONLINE_JUDGE"], check=True, stdin=subprocess.DEVNULL)
    compiled = sorted(tmp_path.glob("tadoru-*/kernels/*/*/*"))
    outcome = judge(case, [sys.executable, str(main)], time_limit=60)
    assert outcome.score == play(case, make_solver())
    assert compiled
    assert compiled == sorted(tmp_path.glob("tadoru-*/kernels/*/*/*"))
