"""Plots of a run. Each returns a Matplotlib figure, to show with pyplot or to save."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from tadoru.arrays import Floats
from tadoru.errors import InputError
from tadoru.mcmc.parameters import Selection
from tadoru.mcmc.run import Run
from tadoru.report.colours import COLOURS

_MOST_PANELS, _MOST_IN_PAIRS, _MOST_ASKED = 12, 5, 48
_MOST_POINTS = 5000
_BINS = 50


def _chosen(run: Run, parameters: Selection | None, most: int) -> tuple[list[int], str]:
    """The columns to draw, and a note if some were left out."""
    places = run.layout.select(parameters).tolist()
    most = most if parameters is None else _MOST_ASKED
    note = f"The first {most} of {len(places)} parameters" if len(places) > most else ""
    return places[:most], note


def _panels(
    run: Run, parameters: Selection | None, across: int, width: float
) -> tuple[Figure, dict[int, Any]]:
    places, note = _chosen(run, parameters, _MOST_PANELS)
    across = min(across, len(places))
    down = -(-len(places) // across)
    figure = plt.figure(figsize=(width * across, 0.4 + 1.9 * down), layout="constrained")
    panels = {place: figure.add_subplot(down, across, k) for k, place in enumerate(places, 1)}
    for place, axes in panels.items():
        axes.set_title(run.layout.labels[place], parse_math=False, fontsize="medium")
        axes.set_prop_cycle(color=COLOURS)
    if note:
        figure.suptitle(note)
    return figure, panels


def _autocovariance(chains: Floats) -> Floats:
    """Each chain's, at every lag, up to a common factor."""
    length = chains.shape[1]
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * length)
    return np.fft.irfft(abs(spectrum) ** 2)[:, :length]


def _kept_draws(run: Run) -> Floats:
    if run.draws.shape[1] < 2:
        raise InputError("this run has too few draws after warm-up to plot; extend it first")
    return run.draws


def _legend(figure: Figure) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles[:9], labels[:9], loc="outside lower center", ncols=5, frameon=False)


def _histogram(axes: Any, values: Floats) -> None:
    """Whole numbers get a bar each, since other bins would show a false comb."""
    low, high = values.min(), values.max()
    whole = high - low < 4 * _BINS and (values == values.round()).all()
    bins = np.arange(low - 0.5, high + 1) if whole else _BINS
    axes.hist(values.ravel(), bins, density=True, color=COLOURS[0])
    axes.set_yticks([])


def plot_trace(run: Run, parameters: Selection | None = None) -> Figure:
    """Each chain's path, with warm-up shaded."""
    figure, panels = _panels(run, parameters, across=2, width=4.8)
    warmup = run.warmup_draws.shape[1]
    for place, axes in panels.items():
        paths = np.hstack([run.warmup_draws[..., place], run.draws[..., place]])
        shown = np.arange(0, paths.shape[1], 1 + paths.shape[1] // _MOST_POINTS)
        if warmup:
            axes.axvspan(-warmup, 0, color="0.88", label="warm-up")
        for chain, path in enumerate(paths):
            axes.plot(shown - warmup, path[shown], linewidth=0.6, alpha=0.8, label=f"chain {chain}")
        axes.set_xlabel("draw")
        axes.margins(x=0)
    _legend(figure)
    return figure


def plot_histogram(
    run: Run, parameters: Selection | None = None, *, interval: float = 0.9
) -> Figure:
    """Each parameter's posterior, with its mean and credible interval."""
    draws, columns = _kept_draws(run), run.summary(interval).columns
    figure, panels = _panels(run, parameters, across=3, width=3.4)
    for place, axes in panels.items():
        ends = columns["low"][place], columns["high"][place]
        axes.axvspan(*ends, color="0.88", label=f"{100 * interval:g}% interval")
        _histogram(axes, draws[..., place])
        axes.axvline(columns["mean"][place], color=COLOURS[1], label="mean")
    _legend(figure)
    return figure


def plot_autocorrelation(
    run: Run, parameters: Selection | None = None, *, lags: int = 40
) -> Figure:
    """How long each chain remembers. A stuck chain shows as a line at 1."""
    draws = _kept_draws(run)
    figure, panels = _panels(run, parameters, across=3, width=3.4)
    for place, axes in panels.items():
        chains = draws[..., place]
        for chain, covariance in enumerate(_autocovariance(chains)[:, : lags + 1]):
            moved = np.ptp(chains[chain]) > 0
            axes.plot(
                covariance / covariance[0] if moved else np.ones_like(covariance),
                label=f"chain {chain}",
            )
        axes.axhline(0, color="0.6", linewidth=0.8)
        axes.set(xlabel="lag", ylim=(-0.3, 1.05))
    _legend(figure)
    return figure


def plot_pairs(run: Run, parameters: Selection | None = None) -> Figure:
    """Each parameter against each other one, with histograms down the diagonal."""
    places, note = _chosen(run, parameters, _MOST_IN_PAIRS)
    pooled, count = _kept_draws(run)[..., places].reshape(-1, len(places)), len(places)
    points = pooled[:: 1 + len(pooled) // _MOST_POINTS]
    figure = plt.figure(figsize=(1 + 1.9 * count,) * 2, layout="constrained")
    for row, column in zip(*np.tril_indices(count), strict=True):
        axes = figure.add_subplot(count, count, int(row * count + column + 1))
        if row == column:
            _histogram(axes, pooled[:, row])
        else:
            axes.plot(
                points[:, column], points[:, row], ".", markersize=2, alpha=0.25, color=COLOURS[0]
            )
        if row == count - 1:
            axes.set_xlabel(run.layout.labels[places[column]], parse_math=False)
        if column == 0 and row > 0:
            axes.set_ylabel(run.layout.labels[places[row]], parse_math=False)
    if note:
        figure.suptitle(note)
    return figure
