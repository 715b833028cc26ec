"""The plot of two bench runs, seed by seed."""

from pathlib import Path

from matplotlib.figure import Figure

from tadoru.ahc003.compare import Comparison
from tadoru.ahc003.summary import MILLION
from tadoru.errors import InputError
from tadoru.files.atomic import replacing
from tadoru.report.colours import COLOURS

_FORMATS = ("png", "svg", "pdf")


def plot_comparison(comparison: Comparison) -> Figure:
    """Each seed's difference against its D, and each group's mean with its 95% interval."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    seeds, means = figure.subplots(1, 2, width_ratios=[3, 2])
    for levels, colour, marker in zip((1, 2), COLOURS, "o^", strict=False):
        pairs = [(a, b) for a, b in comparison.pairs if levels == a.M]
        gains = [(b.score - a.score) / MILLION for a, b in pairs]
        seeds.scatter(
            [a.D for a, _ in pairs], gains, 14, colour, marker=marker, label=f"M = {levels}"
        )
    seeds.axhline(0, color="grey", linewidth=0.8)
    seeds.set(xlabel="D", ylabel="B - A, millions")
    seeds.legend(frameon=False)

    rows = comparison.differences.values()
    half_widths = [(row.high - row.mean) / MILLION if row.cases > 1 else 0 for row in rows]
    centres, names = [row.mean / MILLION for row in rows], list(comparison.differences)
    means.errorbar(centres, names, xerr=half_widths, fmt="o", capsize=3, color=COLOURS[0])
    means.axvline(0, color="grey", linewidth=0.8)
    means.invert_yaxis()
    means.set_xlabel("mean of B - A, with its 95% confidence interval")
    figure.suptitle(comparison.verdict, fontsize="medium")
    return figure


def write_comparison_plot(path: Path, comparison: Comparison) -> None:
    if (kind := path.suffix.lower().lstrip(".")) not in _FORMATS:
        raise InputError(f"a plot's name must end in .png, .svg or .pdf, unlike {path}")
    with replacing(path) as stream:
        plot_comparison(comparison).savefig(stream, format=kind, dpi=120)
