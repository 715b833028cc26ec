"""Judge examples/ahc025.py by the rules of AHC025.

python benchmarks/ahc025_judge.py --official ../shared/ahc025/cases.csv   beside the 13th entry
python benchmarks/ahc025_judge.py --seeds 0 100 --fixed-work [--set HEAT=0.1 ...]   to tune

It bundles the solver, compiles it as AtCoder does, and plays each case against a new process. With
--fixed-work it calls the solver here with a clock that stands still, so that scores repeat exactly.
With --cpu-clock the bundle keeps to the limit in its own CPU time, which suits a busy machine.
Generated cases follow the contest's distribution, but are not the official ones of those seeds.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import ast
import csv
import importlib.util
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tadoru.compiled.bundle import bundle_script

SOLVER = Path(__file__).parents[1] / "examples/ahc025.py"
MEAN_WEIGHT, LIMIT_S = 100_000, 2.0
CLOCKS = "time.perf_counter", "time.process_time"
BANDS = [(2, 4), (4, 8), (8, 16), (16, 33), (2, 33)]  # of questions for each item


class Case(NamedTuple):
    bags: int
    questions: int
    weights: list[int]
    rival_score: float = np.nan


class RuleError(Exception):
    """The solver broke a rule."""


def generate(seed):
    rng = np.random.default_rng([25, seed])
    items = int(rng.integers(30, 101))
    bags, questions = int(rng.integers(2, items // 4 + 1)), round(items * 2 ** rng.uniform(1, 5))
    weights = []
    while len(weights) < items:
        if (weight := rng.exponential(MEAN_WEIGHT)) <= MEAN_WEIGHT * items / bags:
            weights.append(max(1, round(weight)))
    return Case(bags, questions, weights)


def read_official(path):
    with path.open() as file:
        return [
            Case(int(r["D"]), int(r["Q"]), [*map(int, r["weights"].split())], int(r["rival_score"]))
            for r in csv.DictReader(file)
        ]


def answer(case, line):
    numbers = [*map(int, line.split())]
    sizes, items = numbers[:2], numbers[2:]
    if not (items and min(sizes) > 0 and sum(sizes) == len(items) == len(set(items))):
        raise RuleError(f"not two sets that are disjoint and not empty: {line!r}")
    if min(items) < 0 or max(items) >= len(case.weights):
        raise RuleError(f"no such item: {line!r}")
    weights = [case.weights[item] for item in items]
    left, right = sum(weights[: sizes[0]]), sum(weights[sizes[0] :])
    return "<" if left < right else ">" if left > right else "="


def score(case, bag_of):
    if len(bag_of) != len(case.weights) or min(bag_of) < 0 or max(bag_of) >= case.bags:
        raise RuleError(f"not a bag for each item: {bag_of}")
    return 1 + round(100 * np.bincount(bag_of, case.weights, case.bags).std())


def play(command, case):
    """The score, and the process's seconds by the clock and of CPU."""
    began, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1) as solver:
        solver.stdin.write(f"{len(case.weights)} {case.bags} {case.questions}\n")
        for _ in range(case.questions):
            solver.stdin.write(answer(case, solver.stdout.readline()) + "\n")
        bag_of = [*map(int, solver.stdout.readline().split())]
        _, solver.returncode, usage = os.wait4(solver.pid, 0)
    if solver.returncode:
        raise RuleError(f"the solver ended with status {solver.returncode}")
    return score(case, bag_of), time.perf_counter() - began, usage.ru_utime + usage.ru_stime


def load_solver():
    spec = importlib.util.spec_from_file_location("ahc025", SOLVER)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def play_here(solver, case, clock=lambda: 0.0):
    began, cpu, weights, answers = time.perf_counter(), time.process_time(), case.weights, []

    def weigh(question):
        answers.append(int(np.sign(question @ weights[: len(question)])))
        return answers[-1]

    bag_of = solver.solve(len(weights), case.bags, case.questions, weigh, clock)
    if len(answers) != case.questions:
        raise RuleError(f"{len(answers)} questions were asked, not {case.questions}")
    return score(case, bag_of), time.perf_counter() - began, time.process_time() - cpu


def report(cases, results):
    scores, seconds, cpu_s = np.transpose(results)
    ratios = scores / [case.rival_score for case in cases]
    rates = np.array([case.questions / len(case.weights) for case in cases])
    print("| Q / N | Cases | Score | Over the 13th entry's | Won | Most s | Most CPU s |")
    print("|---" * 7 + "|")
    for low, high in BANDS:
        if (band := (low <= rates) & (rates < high)).any():
            mean, ratio = np.exp(np.log([scores[band], ratios[band]]).mean(axis=1))
            versus = "|" if np.isnan(ratio) else f"{ratio:.2f} | {(ratios[band] < 1).sum()}"
            print(
                f"| {low} to {min(high, 32)} | {band.sum()} | {mean:,.0f} | {versus} "
                f"| {seconds[band].max():.2f} | {cpu_s[band].max():.2f} |"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--official", type=Path, help="a table of cases and the rival's scores")
    parser.add_argument("--seeds", nargs=2, type=int, default=[0, 100], metavar=("FIRST", "END"))
    parser.add_argument("--fixed-work", action="store_true")
    parser.add_argument("--cpu-clock", action="store_true")
    parser.add_argument("--set", nargs="+", default=[], metavar="CONSTANT=VALUE")
    options = parser.parse_args()
    if options.set and not options.fixed_work:
        parser.error("--set needs --fixed-work")
    case_of = read_official(options.official).__getitem__ if options.official else generate
    cases, results = [*map(case_of, range(*options.seeds))], []
    with tempfile.TemporaryDirectory() as folder:
        if options.fixed_work:
            solver = load_solver()
            for name, _, value in (setting.partition("=") for setting in options.set):
                getattr(solver, name)  # to refuse a misspelt one
                setattr(solver, name, ast.literal_eval(value))
            run = partial(play_here, solver)
        else:
            command = [sys.executable, Path(folder) / "Main.py"]
            script, clock = Path(folder) / SOLVER.name, CLOCKS[options.cpu_clock]
            script.write_text(SOLVER.read_text().replace(CLOCKS[False], clock))
            bundle_script(script, command[1])
            subprocess.run([*command, "ONLINE_JUDGE"], check=True)
            run = partial(play, command)
        for seed, case in enumerate(cases, options.seeds[0]):
            results.append(run(case))
            shape = len(case.weights), case.bags, case.questions
            figures = "{} {:.2f} {:.2f}".format(*results[-1])
            print(seed, *shape, case.rival_score, figures, file=sys.stderr, flush=True)
    report(cases, results)
    longest = max(cpu_s if options.cpu_clock else seconds for _, seconds, cpu_s in results)
    sys.exit(not options.fixed_work and longest > LIMIT_S)


if __name__ == "__main__":
    main()
