"""Compile ahead of time."""

from tadoru.ahc003.generator import generate
from tadoru.ahc003.strategies import STRATEGIES, warm_strategy
from tadoru.compiled.store import require_saved
from tadoru.graph.warm import warm_kernels as warm_graph
from tadoru.mcmc.density.steps.groups.warm import warm_kernels as warm_groups
from tadoru.mcmc.density.steps.warm import warm_kernels as warm_steps
from tadoru.mcmc.density.warm import warm_kernels as warm_default_step
from tadoru.roads.warm import warm_roads
from tadoru.sums.lines.warm import warm_collapsed
from tadoru.sums.lines.warm import warm_kernels as warm_lines
from tadoru.sums.noisy.warm import warm_kernels as warm_sums


def warm_sampler() -> None:
    for warm_part in (warm_default_step, warm_steps, warm_groups):
        warm_part()


def warm() -> None:
    """Compile the kernels and cache them on disk, so that no later call waits for that."""
    generate(0)
    require_saved()  # now too, rather than only after all the work
    for strategy in STRATEGIES:
        warm_strategy(strategy)
    for warm_part in (warm_graph, warm_sampler, warm_lines, warm_collapsed, warm_sums, warm_roads):
        warm_part()
    require_saved()
