"""Whether one run is better than another, seed by seed."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import stdtrit

from tadoru.ahc003.results import Result, another_contest
from tadoru.ahc003.summary import MILLION, groups
from tadoru.arrays import interval_ends
from tadoru.errors import InputError

_MOVERS = 5  # each way
_CONFIDENCE = 0.95
# Paths that ignore every total score some 600 million, so a run below this is of other points.
_LEAST_MEDIAN_SCORE = 100 * MILLION
_PERFECT_SCORE = 1000 * MILLION


class Difference(NamedTuple):
    """A mean of paired differences, in points, and its 95% confidence interval by Student's t."""

    cases: int
    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, differences: Sequence[float]) -> "Difference":
        count, mean = len(differences), statistics.fmean(differences)
        if count == 1:
            return cls(count, mean, -math.inf, math.inf)
        standard_error = statistics.stdev(differences) / math.sqrt(count)
        low, high = mean + standard_error * stdtrit(count - 1, interval_ends(_CONFIDENCE))
        return cls(count, mean, float(low), float(high))

    @property
    def within_noise(self) -> bool:
        return self.low <= 0 <= self.high

    def __str__(self) -> str:
        if self.cases == 1:
            return _in_millions(self.mean)[0]
        return "{} ({} to {})".format(*_in_millions(self.mean, self.low, self.high))


def _in_millions(*points: float) -> list[str]:
    """Signed, to two decimals, or as many as give the largest two significant digits."""
    largest = max(map(abs, points)) / MILLION
    decimals = max(1 - math.floor(math.log10(largest)), 2) if largest else 2
    return [f"{one / MILLION:+.{decimals}f}" for one in points]


@dataclass(frozen=True, repr=False)
class Comparison:
    """Print it. Every difference is B's score less A's."""

    pairs: list[tuple[Result, Result]]  # from B's worst seed to its best
    differences: dict[str, Difference]  # for "all", each M, and each third of D
    only_a: list[int]  # seeds
    only_b: list[int]

    def __repr__(self) -> str:
        means = (statistics.fmean(r.score for r in run) for run in zip(*self.pairs, strict=True))
        lines = ["Mean scores, millions: A {:.2f}, B {:.2f}".format(*(m / MILLION for m in means))]
        lines.append("They are taken to be AHC003's, where higher is better.")
        lines += ["", f"{'':12} cases  B - A (95% interval)"]
        lines += [f"{name:12} {one.cases:5}  {one}" for name, one in self.differences.items()]
        losses = [pair for pair in self.pairs[:_MOVERS] if pair[1].score < pair[0].score]
        gains = [pair for pair in self.pairs[::-1][:_MOVERS] if pair[1].score > pair[0].score]
        for title, movers in (("B gained most on", gains), ("B lost most on", losses)):
            lines += [f"\n{title}:", *map(_mover, movers)] if movers else []
        return "\n".join([*lines, "", *self._cautions(), self.verdict])

    @property
    def verdict(self) -> str:
        overall = self.differences["all"]
        if all(a.score == b.score for a, b in self.pairs):
            return "The scores are the same on every shared seed."
        if overall.within_noise:
            return "The difference is within noise: these seeds do not tell A and B apart."
        return f"{'B' if overall.mean > 0 else 'A'} is better, by more than noise."

    def _cautions(self) -> list[str]:
        cautions = []
        if self.only_a or self.only_b:
            cautions.append(
                f"The seed sets differ: {len(self.only_a):,} only in A, and {len(self.only_b):,} "
                f"only in B. Only the {len(self.pairs):,} shared seeds are compared."
            )
        for name, run in zip("AB", zip(*self.pairs, strict=True), strict=True):
            if failed := sum(result.score == 0 for result in run):
                cautions.append(f"{name} failed {failed:,} of these cases, and scores 0 on them.")
        return cautions


def _mover(pair: tuple[Result, Result]) -> str:
    a, b = pair
    return f"  seed {a.seed} (D = {a.D}, M = {a.M}): {_in_millions(b.score - a.score)[0]}"


def _check_scores(name: str, run: Sequence[Result]) -> None:
    """Another contest's may be better when lower, and its cases have no D or M."""
    scores = sorted(result.score for result in run if result.score)
    if not scores:
        return
    best, middle = scores[-1], scores[len(scores) // 2]
    if best > _PERFECT_SCORE:
        evidence = f"its best score is {best:,}"
    elif middle < _LEAST_MEDIAN_SCORE and not all(result.solver for result in run):
        evidence = f"its median score is {middle:,}"
    else:
        return
    raise another_contest(f"run {name}", f"{evidence}, where AHC003's are 100 to 1,000 million")


def compare(a: Sequence[Result], b: Sequence[Result]) -> Comparison:
    """Pair two runs by seed. Seeds differ by far more than solvers do, so no others count."""
    _check_scores("A", a)
    _check_scores("B", b)
    in_a, in_b = ({result.seed: result for result in run} for run in (a, b))
    gains = {seed: in_b[seed].score - in_a[seed].score for seed in sorted(in_a.keys() & in_b)}
    if not gains:
        raise InputError("the seed sets differ: the two runs have no seed in common")
    pairs = [(in_a[seed], in_b[seed]) for seed in sorted(gains, key=gains.__getitem__)]
    differences = {
        name: Difference.of([gains[result.seed] for result in members])
        for name, members in groups([first for first, _ in pairs]).items()
    }
    return Comparison(pairs, differences, sorted(in_a.keys() - gains), sorted(in_b.keys() - gains))
