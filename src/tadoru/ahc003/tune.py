"""Search a strategy's settings with Optuna, and confirm the winner on fresh seeds."""

import random
import statistics
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from tadoru.ahc003.compare import Difference
from tadoru.ahc003.contest.rules import TIME_LIMIT, check_time_limit
from tadoru.ahc003.experiments.entrant import Entrant
from tadoru.ahc003.experiments.tuning_log import Trial, TuningLog
from tadoru.ahc003.experiments.workers import PlaySeeds, parallel_games
from tadoru.ahc003.judge import ACCEPTED
from tadoru.ahc003.seeds import check_seed
from tadoru.ahc003.settings_file import write_settings
from tadoru.ahc003.solvers.settings import DEFAULTS
from tadoru.ahc003.strategies import DEFAULT_STRATEGY, Strategy
from tadoru.arrays import whole_number
from tadoru.errors import InputError, import_extra
from tadoru.files.overwrite import check_writable
from tadoru.progress import long_call, progress_bar

# The settings that size the work are left to --time-limit: more would always win, until too late.
SEARCHED: dict[str, dict[str, tuple[float, float]]] = {
    "article": {"optimism": (0.3, 3.0), "memory": (10, 300)},
    "best": {
        "optimism": (0.2, 1.3),
        "early_restraint": (0.0, 0.9),
        "kept_optimism": (0.3, 1.3),
        "curiosity": (0.0, 1000.0),
        "curious_until": (400, 900),
        "revision": (0.5, 1.0),
    },
}
_PRUNING_P, _PRUNE_EVERY = 0.1, 5  # games


@dataclass(frozen=True, repr=False)
class Tuning:
    """Print it. A gain is the winner's score less the defaults'."""

    winner: Strategy
    chosen: Strategy  # the winner if it is ahead on the fresh seeds too, or else the defaults
    tuned_gain: Difference  # flattered, as these seeds chose the winner
    fresh_gain: Difference | None  # None if the defaults won
    trials: int
    pruned: int
    failed: int  # games, which scored 0

    def __repr__(self) -> str:
        lines = [f"{self.trials} trials, of which {self.pruned} were stopped early."]
        lines[0] += f" {self.failed:,} games failed twice, and count as 0." if self.failed else ""
        if (fresh := self.fresh_gain) is None:
            return f"{lines[0]} None beat the defaults, which are kept."
        verdict = "Confirmed: it is ahead by more than noise."
        if fresh.mean <= 0:
            verdict = "Not confirmed: it is not ahead on fresh seeds, so the defaults are kept."
        elif fresh.within_noise:
            verdict = "Not confirmed: it is kept, but its lead is within noise."
        lines += [f"Winner: {self.winner}", "Gain over the defaults, millions (95% interval):"]
        lines.append(f"  {self.tuned_gain} on the {self.tuned_gain.cases:,} seeds that chose it")
        return "\n".join([*lines, f"  {fresh} on {fresh.cases:,} fresh seeds", verdict])


def log_beside(out: Path) -> Path:
    return out.with_name(f"{out.stem}.tuning.json")


@long_call
def tune(
    seeds: Sequence[int],
    out: Path,
    strategy: str = DEFAULT_STRATEGY,
    *,
    trials: int = 30,
    fresh: Sequence[int] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    time_limit: float = TIME_LIMIT,
    guard: bool = True,
    seed: int = 0,
    progress: bool = True,
) -> Tuning:
    """Write the chosen settings to `out`. The first trial is the defaults.

    `fresh` is by default as many seeds again, after the last. Every game goes into a log beside
    `out`, and the same call goes on from there. `jobs`, `scheduler` and `guard` are as for
    `bench`.
    """
    defaults, shared = Strategy(strategy), sorted(set(map(check_seed, seeds)))
    whole_number(trials, "trials", 2)
    if fresh is None and shared:
        fresh = range(shared[-1] + 1, shared[-1] + 1 + len(shared))
    others = sorted(set(map(check_seed, fresh or ())))
    if min(len(shared), len(others)) < 2 or set(shared) & set(others):
        raise InputError("tuning needs 2 or more seeds, and 2 or more other ones to confirm on")
    check_writable(out)
    task = {"strategy": strategy, "seeds": shared, "time_limit": check_time_limit(time_limit)}
    log = TuningLog(log_beside(out), task | {"guard": guard})
    planned = max(trials, len(log.trials)) * len(shared) + 2 * len(others)

    def games_done() -> int:
        over = sum(trial.value is not None for trial in log.trials) * len(shared)
        going = sum(len(trial.scores) for trial in log.trials if trial.value is None)
        confirming = sum(
            len(trial.scores.keys() - shared) for trial in log.trials if not trial.pruned
        )
        return min(over + going + confirming, planned)

    with (
        _quiet_optuna() as optuna,
        progress_bar("Games") as report,
        parallel_games(Entrant(defaults), jobs, scheduler) as play,
    ):
        games = _Games(
            play, strategy, time_limit, guard, log, lambda: report(games_done(), planned)
        )
        search = _Search(optuna, games, shared, seed)
        try:
            while len(log.trials) < trials or log.trials[-1].value is None:
                search.run_trial()
            first, best = log.trials[0], search.best
            for trial in (first, best) if best is not first else ():
                games.play(trial, others)
        except KeyboardInterrupt as stop:
            stop.add_note(f"The same command goes on from {log_beside(out)}.")
            raise
        finally:
            log.save()
    winner = Strategy(strategy, best.settings)
    fresh_gain = None if best is first else _gain(best, first, others)
    chosen = winner if fresh_gain and fresh_gain.mean > 0 else defaults
    write_settings(out, chosen)
    pruned = sum(trial.pruned for trial in log.trials)
    failed = sum(score == 0 for trial in log.trials for score in trial.scores.values())
    gains = _gain(best, first, shared), fresh_gain
    return Tuning(winner, chosen, *gains, len(log.trials), pruned, failed)


def _gain(trial: Trial, over: Trial, seeds: Sequence[int]) -> Difference:
    return Difference.of([trial.scores[seed] - over.scores[seed] for seed in seeds])


@contextmanager
def _quiet_optuna() -> Iterator[Any]:
    optuna = import_extra("optuna", "tune")
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            warnings.simplefilter("ignore", RuntimeWarning)  # from a rank test on equal scores
            yield optuna
    finally:
        optuna.logging.set_verbosity(verbosity)


@dataclass
class _Games:
    play_seeds: PlaySeeds
    strategy: str
    time_limit: float
    guard: bool
    log: TuningLog
    report: Callable[[], None]

    def play(
        self, trial: Trial, seeds: Sequence[int], stop: Callable[[], bool] = lambda: False
    ) -> None:
        """A game that fails is played once more, so that a stalled machine condemns no trial."""
        entrant = Entrant(Strategy(self.strategy, trial.settings), self.time_limit, self.guard)
        for last_chance in (False, True):
            missing = [seed for seed in seeds if seed not in trial.scores]
            for result in self.play_seeds(entrant, takewhile(lambda _: not stop(), missing)):
                if result.verdict != ACCEPTED and last_chance and trial is self.log.trials[0]:
                    raise InputError(
                        f"the defaults failed twice on seed {result.seed} ({result.reason}); "
                        "try fewer --jobs, or a longer --time-limit"
                    )
                if result.verdict == ACCEPTED or last_chance:
                    trial.scores[result.seed] = result.score
                    self.log.save_if_due()
                    self.report()


class _Search:
    """The study is rebuilt from the log, so its trials depend on no break and no order of games."""

    def __init__(self, optuna: Any, games: _Games, seeds: list[int], seed: int) -> None:
        self.games, self._optuna, self._seeds, self._seed = games, optuna, seeds, seed
        self._trials, kinds = games.log.trials, optuna.distributions
        self._space = {
            name: kinds.IntDistribution(low, high)
            if isinstance(low, int)
            else kinds.FloatDistribution(low, high, step=0.01)
            for name, (low, high) in SEARCHED[games.strategy].items()
        }
        pruner = optuna.pruners.WilcoxonPruner(p_threshold=_PRUNING_P)
        self._study = optuna.create_study(direction="maximize", pruner=pruner)
        for trial in self._trials:
            if trial.value is not None:
                steps = {k: trial.scores[s] for k, s in enumerate(seeds) if s in trial.scores}
                self._study.add_trial(
                    optuna.trial.create_trial(
                        params=trial.settings,
                        distributions=self._space,
                        value=trial.value,
                        intermediate_values=steps,
                    )
                )

    @property
    def best(self) -> Trial:
        best: Trial = self._trials[self._study.best_trial.number]
        return best

    def run_trial(self) -> None:
        number = len(self._study.trials)
        if not self._trials:
            usual = DEFAULTS[self.games.strategy]._asdict()
            self._trials.append(Trial({name: usual[name] for name in self._space}))
        if number < len(self._trials):
            self._study.enqueue_trial(self._trials[number].settings)
        rng = random.Random(f"{self._seed} {number}")
        self._study.sampler = self._optuna.samplers.TPESampler(seed=rng.getrandbits(32))
        asked = self._study.ask(self._space)
        if number == len(self._trials):
            self._trials.append(Trial({name: round(v, 2) for name, v in asked.params.items()}))
        # In a new order each time, so that no few seeds decide what is pruned.
        trial, order = (
            self._trials[number],
            rng.sample(list(enumerate(self._seeds)), len(self._seeds)),
        )
        told: list[int] = []

        def hopeless() -> bool:
            while not trial.pruned and len(told) < len(order):
                step, seed = order[len(told)]
                if seed not in trial.scores:
                    break
                asked.report(trial.scores[seed], step)
                told.append(seed)
                due = number > 0 and len(told) % _PRUNE_EVERY == 0 and len(told) < len(order)
                trial.pruned = due and bool(asked.should_prune())
            return trial.pruned

        trial.pruned = False
        self.games.play(trial, [seed for _, seed in order], hopeless)
        if hopeless():  # Its seeds may be easy ones, so it is placed by how far it trails.
            trial.value = self._study.best_value + min(_gain(trial, self.best, told).mean, -1)
        else:
            trial.value = statistics.fmean(trial.scores[seed] for seed in self._seeds)
        self._study.tell(asked, trial.value)
