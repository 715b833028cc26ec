"""Compile the kernels of the change-point models ahead of time, in double precision."""

from tadoru.arrays import identity_rows
from tadoru.sums.lines.model import ChangePointSums
from tadoru.sums.lines.tracker import LineTracker
from tadoru.sums.priors import Uniform


def warm_kernels() -> None:
    model = ChangePointSums([2], Uniform(0, 10), seed=0)
    tracker = LineTracker([2], Uniform(0, 10), 1.0, seed=0)
    for one in (model, tracker):
        one.observe([0], 5.0, noise=1.0)
    model.sample(1)
    tracker.refit()
    tracker.interval()
    first = identity_rows(1)
    tracker.focus(first)
    tracker.appraise(first)


def warm_collapsed() -> None:
    """Apart from the rest, since it would take up most of a contest's compile phase."""
    model = ChangePointSums([1, 1], Uniform(0, 10), seed=0)
    model.observe([0, 1], 9.0, noise=1e-3)
    model.sample(1)
