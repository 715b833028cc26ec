"""Warm eight chains up, and draw from them until they agree."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, offsets_of
from tadoru.compiled.lanes import LANES
from tadoru.mcmc.diagnostics import Diagnostics
from tadoru.mcmc.driver import Chains, generators
from tadoru.mcmc.lanes import new_stream
from tadoru.mcmc.verdict import Standard, Verdict, judge
from tadoru.progress import progress_bar, showing_progress
from tadoru.sums.hierarchy.design import build_design
from tadoru.sums.hierarchy.draws import BRANCHES, ROWS_PER_DRAW, Draw, KeptDraws
from tadoru.sums.hierarchy.estimation import Estimator
from tadoru.sums.hierarchy.model import Factor, Posterior, Sums, prior_centres
from tadoru.sums.hierarchy.noise import NoiseModel
from tadoru.sums.hierarchy.ridges import find_ridges
from tadoru.sums.hierarchy.sampler import CYCLE, Sweeps, Watched
from tadoru.sums.hierarchy.state import State, forked, new_state, work_out

STANDARD = Standard(least_ess=24, median_ess=128, chains=LANES)
DRAWS = 128  # that are kept whole

_MORE_SWEEPS = "More sweeps, as the chains disagree"
_FIRST_ROUNDS = 2  # in which every total is explained, so that no slow item passes for stops
_OFFSETS_JUDGED, _COOLING_FROM, _COOLING_ROUNDS = 0.4, 0.5, 0.1  # shares of warm-up
_QUICK_SWEEP_S = 1e-3  # a larger problem is thorough only if its first run falls short
_MOST_THIN = 2**9  # a posterior that needs more is beyond the method, however quick a sweep is
_FAR_BELOW = 0.4
_SMALL_CODES = 2**22  # so few are kept to two bytes each, as are those on ridges


class Problem(NamedTuple):
    factors: list[Factor]
    sums: Sums
    totals: Floats  # in units of a typical one
    noise: NoiseModel
    coefficient_sds: Floats
    watched: Watched
    leaders: Ints  # for each item, one of the first term's; see Inference.reliefs
    known: Floats | float = 0.0  # a part of each total's mean that is none of these sums


class Schedule(NamedTuple):
    rounds: int  # of warm-up, each of CYCLE sweeps
    thin: int  # sweeps between the watched draws
    draws: int = DRAWS  # a multiple of 16


class Inference:
    """The chains start apart, or else from an `earlier` posterior of the same factors' names."""

    def __init__(
        self,
        problem: Problem,
        seed: int,
        workers: int | None = None,
        earlier: Posterior | None = None,
    ) -> None:
        self._factors, self._workers, self._rngs = (
            problem.factors,
            workers,
            generators(seed, BRANCHES),
        )
        self._is_kept = np.array([factor.kept for factor in problem.factors])
        self._design, self._keys = build_design(
            problem.factors, problem.sums, problem.totals - problem.known
        )
        self._estimator = Estimator(
            problem.factors, self._design, problem.noise, problem.coefficient_sds, problem.known
        )
        self._state = new_state(self._design, new_stream(self._rngs[0]))
        self._start(earlier)
        self._sweeps = Sweeps(self._design, self._estimator.priors(ordinary=True), problem.watched)
        self._is_new, self._leaders, self._usual_base = (
            True,
            problem.leaders,
            self._design.base.copy(),
        )
        # Where an item of the first term is far below its like, the priors of the other items that
        # it leads are lowered by these factors, or their sum could never be found to be small.
        self.reliefs: Floats = np.ones(len(problem.sums.terms[0].base))

    @property
    def sweep_s(self) -> float:
        return self._sweeps.sweep_s

    def converge(self, schedule: Schedule, budget_s: float) -> Posterior:
        """Run twice as long each time, until the standard is met or a run would be over budget."""

        def affords(longer: Schedule) -> bool:
            return _sweeps_in(longer) * self.sweep_s <= budget_s and longer.thin <= _MOST_THIN

        is_only_run = not affords(schedule._replace(thin=2 * schedule.thin))
        posterior = self.run(schedule, may_go_on=is_only_run)
        while not is_converged(posterior):
            schedule = schedule._replace(
                rounds=schedule.rounds * (2 - posterior.is_settled), thin=2 * schedule.thin
            )
            if not affords(schedule):
                break
            posterior = self.run(schedule, _MORE_SWEEPS)
        return posterior

    def run(
        self, schedule: Schedule, label: str = "Sweeps", *, may_go_on: bool = False
    ) -> Posterior:
        """If it `may_go_on`, a run that is half way to the standard samples for as long again."""
        # Any compiling is then announced, which it would not be within a silent block.
        self._sweeps.advance(
            self._rngs[0], self._state, 0, 0, np.empty((1, self._sweeps.size), np.float32)
        )
        with _drawing(label, _sweeps_in(schedule)) as draw:
            self._warm_up(schedule.rounds, draw)
            sample = self._forked(schedule.draws)
            sample.fill(schedule.thin, draw)
        is_settled = self._estimator.is_settled(schedule.rounds)
        if may_go_on and is_settled and _is_within_a_doubling(sample.diagnostics()):
            with _drawing(_MORE_SWEEPS, _sweeps_in(schedule._replace(rounds=0))) as draw:
                sample.drop_every_other()
                sample.fill(2 * schedule.thin, draw)
        return self._posterior(sample, is_settled)

    def _start(self, earlier: Posterior | None) -> None:
        layout, estimator = self._design.layout, self._estimator
        known = {factor.name: f for f, factor in enumerate(earlier.factors)} if earlier else {}
        pairs = [(f, known[one.name]) for f, one in enumerate(self._factors) if one.name in known]
        sds, outlying = estimator.variances.sds.copy(), estimator.variances.outlying.copy()
        if earlier and len(earlier.variances.noise.scale) == len(estimator.variances.noise.scale):
            for f, old in pairs:
                sds[f], outlying[f] = earlier.variances.sds[old], earlier.variances.outlying[old]
            estimator.variances = earlier.variances._replace(sds=sds, outlying=outlying)
        spreads = (sds * [factor.learnt for factor in self._factors])[layout.factor_of, None]
        effects = self._state.effects
        effects[:] = spreads * self._rngs[0].standard_normal(effects.shape, np.float32)
        effects += prior_centres(self._factors, sds)[layout.factor_of, None]
        if earlier:
            before = earlier.effects(slice(-LANES, None))
            for f, old in pairs:
                levels, old_levels = (
                    np.arange(*first[k : k + 2])
                    for first, k in ((layout.first_level, f), (earlier.first_level, old))
                )
                _, now, then = np.intersect1d(
                    self._keys[levels], earlier.keys[old_levels], True, True
                )
                effects[levels[now]] = before[old_levels[then]]

    def _warm_up(self, rounds: int, draw: Draw) -> None:
        sweeps, state, estimator = self._sweeps, self._state, self._estimator
        chains = Chains(sweeps, self._rngs[:1], [state], workers=1)
        is_thorough = not self._is_new or sweeps.sweep_s < _QUICK_SWEEP_S
        if self._is_new:
            for _ in range(_FIRST_ROUNDS):
                _clear_tallies(state)
                draw(chains, CYCLE)
            estimator.follow(state, 1.0)
        sweeps.is_thorough = is_thorough
        for done in range(rounds):
            sweeps.priors = estimator.priors()
            _clear_tallies(state)
            draw(chains, CYCLE)
            late = max(done - _COOLING_FROM * rounds, 0)
            rate = 1 / (1 + late / (_COOLING_ROUNDS * rounds))
            estimator.improve(state, rate)
            estimator.follow(state, rate)
            if done in (rounds // 4, rounds // 2):
                self._relieve()
            if done == int(_OFFSETS_JUDGED * rounds):
                estimator.close_offsets()
            if is_thorough and done in (rounds // 4, rounds - 1):
                sweeps.follow(find_ridges(self._design, sweeps.priors, state))
        sweeps.priors, self._is_new = estimator.priors(), False

    def _relieve(self) -> None:
        count = len(self.reliefs)
        self.reliefs = np.minimum(
            np.exp(np.median(self._state.effects[:count], axis=1)) / _FAR_BELOW, 1
        )
        self._design.base[count:] = (self._usual_base * self.reliefs[self._leaders])[count:]
        work_out(self._design, self._state)

    def _forked(self, draws: int) -> KeptDraws:
        states = [self._state, forked(self._design, self._state, new_stream(self._rngs[1]))]
        chains = Chains(self._sweeps, self._rngs, states, workers=self._workers)
        levels = self._is_kept[self._design.layout.factor_of]
        return KeptDraws(chains, draws, levels, len(self._sweeps.watched.totals))

    def _posterior(self, sample: KeptDraws, is_settled: bool) -> Posterior:
        effects = sample.effects.reshape(-1, *sample.effects.shape[2:])
        is_exact = effects.size <= _SMALL_CODES or len(self._sweeps.ridges.items.columns) > 0
        return Posterior(
            self._factors,
            offsets_of(np.diff(self._design.layout.first_level) * self._is_kept),
            self._keys[sample.levels],
            *coded(effects, np.int16 if is_exact else np.int8),
            np.hstack(sample.coefficients),
            self._estimator.variances,
            len(self._design.totals),
            sample.diagnostics(),
            is_settled,
        )


def is_converged(posterior: Posterior) -> bool:
    return posterior.is_settled and all(_verdict(one).converged for one in posterior.diagnostics)


def _verdict(found: Diagnostics) -> Verdict:
    """On all but the worst fiftieth. Among many items, some will always have two explanations."""
    order = np.argsort(np.nan_to_num(np.fmin(found.ess_bulk, found.ess_tail)), kind="stable")
    kept = order[len(order) // 50 :]
    mcse, bulk, tail, r_hat = np.array(found[:4])[:, kept]
    stuck = [found.stuck[k] for k in kept]
    return judge(Diagnostics(mcse, bulk, tail, r_hat, stuck), STANDARD, str)


def _is_within_a_doubling(diagnostics: tuple[Diagnostics, Diagnostics]) -> bool:
    verdicts = [_verdict(one) for one in diagnostics]
    return not all(v.converged for v in verdicts) and all(v.shortfall <= 2 for v in verdicts)


@contextmanager
def _drawing(label: str, sweeps: int) -> Iterator[Draw]:
    with progress_bar(label) as report:
        done = 0

        def draw(chains: Chains[State], thin: int) -> Floats:
            nonlocal done
            with showing_progress(False):
                row = chains.draw(1, thin)
            done += thin * len(chains.states)
            report(min(done, sweeps), sweeps)
            return row

        yield draw


def _sweeps_in(schedule: Schedule) -> int:
    return CYCLE * schedule.rounds + schedule.draws // LANES * ROWS_PER_DRAW * schedule.thin


def _clear_tallies(state: State) -> None:
    for tally in state.tallies:
        tally[:] = 0


def coded(effects: Floats, kind: type[np.signedinteger]) -> tuple[Ints, Floats, Floats]:
    """Each level's draws as whole numbers across its range. `effects` is (draw, level, lane)."""
    low, high = effects.min(axis=0).min(axis=1), effects.max(axis=0).max(axis=1)
    centres, steps = (low + high) / 2, np.maximum(high - low, 1e-3) / (2 * np.iinfo(kind).max - 16)
    codes = np.empty((effects.shape[1], len(effects), effects.shape[2]), kind)
    for draw, lanes in enumerate(effects):
        codes[:, draw] = np.rint((lanes - centres[:, None]) / steps[:, None])
    return codes.reshape(len(codes), len(effects) * effects.shape[2]), centres, steps
