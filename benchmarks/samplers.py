"""Tadoru beside JAGS, nutpie, BlackJAX and emcee, one after another on one core (Linux).

python benchmarks/samplers.py ../shared/samplers [--draws 2000 20000] [--peers tadoru jags]
    [--models heights radon_all] [--python nutpie=OTHER/bin/python]

Needs `apt install jags` and `pip install nutpie pymc blackjax emcee arviz`, and `tadoru warm`.
A peer that has no build for this Python can be run by another, with --python.
"""

import argparse
import importlib
import itertools
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from peers import timed

PEERS = ("tadoru", "jags", "jags_glm", "nutpie", "blackjax", "emcee")
PYTHON_PEERS = ("tadoru", "nutpie", "blackjax", "emcee")
# The others, and coal in JAGS, run at the first length only: they would take minutes.
ALL_LENGTHS = ("heights", "eight_schools", "coal")
SEEDS = range(1, 42)  # one run's rate varies by a factor of two with what warm-up happens to learn
ENOUGH_S = 2  # no more seeds for a model once it has taken this long

# The model of the README, as a user would first write it.
OUR_COLD_START = """
import numpy as np
import tadoru
def log_density(x, y):
    mu, sigma = x[0], x[1]
    prior = -0.5 * ((mu - 170) / 20) ** 2 - 0.5 * (sigma / 10) ** 2
    return prior - len(y) * np.log(sigma) - 0.5 * np.sum(((y - mu) / sigma) ** 2)
run = tadoru.sample(log_density, {{"mu": 170, "sigma": 5}}, data={y}, bounds={{"sigma": (0, None)}})
print(run.summary())
"""
# The same figures by the quickest way to ArviZ, its array interface.
PEER_COLD_START = """
import numpy as np
from arviz_stats.base import array_stats as az
from peers.with_{peer} import prepare
_, draws = prepare("heights", {{"y": np.array({y})}})(1, 2000)
for x in np.moveaxis(draws, 2, 0):
    print(x.mean(), x.std(), np.quantile(x, [0.05, 0.95]), az.mcse(x), az.ess(x, method="bulk"),
          az.ess(x, method="tail", prob=(0.05, 0.95)), az.rhat(x))
"""


def measure(peer, folder, lengths, models):
    """The median of least bulk ESS per second, and the worst R-hat, for each of a peer's models."""
    from arviz_stats.base import array_stats
    from reference import read_entry

    module, figures = importlib.import_module(f"peers.with_{peer}"), {}
    names = [name for name in module.MODELS if not models or name.partition(",")[0] in models]
    runs = {name: module.prepare(name, read_entry(folder, name)["data"]) for name in names}
    for (name, run), draws in itertools.product(runs.items(), lengths):
        if draws != lengths[0] and (name not in ALL_LENGTHS or (peer, name) == ("jags", "coal")):
            continue
        if peer in ("tadoru", "blackjax", "nutpie"):
            run(0, draws if peer == "blackjax" else 10)  # they compile on the first call
        rates, r_hats, spent = [], [], 0
        for seed in SEEDS:
            seconds, values = run(seed, draws)
            axes = {"chain_axis": 0, "draw_axis": 1}
            rates.append(float(array_stats.ess(values, method="bulk", **axes).min() / seconds))
            r_hats.append(float(array_stats.rhat(values, **axes).max()))
            if (spent := spent + seconds) > ENOUGH_S:
                break
        figures[f"{name}, {draws:,} draws"] = statistics.median(rates), max(r_hats)
    return figures


def python(interpreter, *arguments):
    command = [interpreter, *map(str, arguments)]
    return subprocess.check_output(command, cwd=Path(__file__).parent, text=True)


def cold_start(peer, interpreter, folder):
    """The least of a few tries, each a new process."""
    y = json.loads((folder / "exact.json").read_text())["heights"]["data"]["y"]
    script = (OUR_COLD_START if peer == "tadoru" else PEER_COLD_START).format(peer=peer, y=y)
    return min(
        timed(python, interpreter, "-c", script)[0]
        for _ in range(3 if peer in ("tadoru", "emcee") else 2)
    )


def cell(figures):
    return f"{float(f'{figures[0]:.3g}'):,.0f}{'*' * (figures[1] > 1.01)}" if figures else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--draws", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--models", nargs="*", default=[], help="only these, with no cold start")
    parser.add_argument("--python", nargs="+", default=[], metavar="PEER=INTERPRETER")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        print(json.dumps(measure(options.worker, options.folder, options.draws, options.models)))
        return
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    table, interpreters = {}, dict.fromkeys(PEERS, sys.executable)
    for peer, _, path in (pair.partition("=") for pair in options.python):
        if peer not in PEERS or not Path(path).is_file():
            parser.error(f"--python takes a peer and an interpreter's path, not {peer}={path}")
        interpreters[peer] = Path(path).absolute()
    chosen = ["--draws", *options.draws, "--models", *options.models]
    for peer in options.peers:
        said = python(
            interpreters[peer], Path(__file__).name, options.folder, *chosen, "--worker", peer
        )
        table[peer] = json.loads(said.splitlines()[-1])
        print(peer, table[peer], file=sys.stderr, flush=True)
    print("| Least bulk ESS a second |", " | ".join(table), "|\n" + "|---" * (len(table) + 1) + "|")
    for name in dict.fromkeys(name for figures in table.values() for name in figures):
        print(f"| {name} |", " | ".join(cell(one.get(name)) for one in table.values()), "|")
    if not options.models:
        colds = [
            f"{cold_start(p, interpreters[p], options.folder):.2f}" if p in PYTHON_PEERS else ""
            for p in table
        ]
        print("| Start to summary, s |", " | ".join(colds), "|")
    print("\n* R-hat above 1.01")


if __name__ == "__main__":
    main()
