"""What a bench run came to, as text."""

import ast
import math
import statistics
from collections.abc import Sequence
from contextlib import suppress

from tadoru.ahc003.judge import ACCEPTED
from tadoru.ahc003.results import Result
from tadoru.errors import printable

THIRDS_OF_D = ((100, 733), (734, 1366), (1367, 2000))
MILLION = 1e6
_FAILURES_TOLD_IN_FULL, _LINES_IN_FULL, _LINE_CHARACTERS = 3, 20, 200


def groups(results: Sequence[Result]) -> dict[str, list[Result]]:
    """All the cases, then those of each M, and of each third of the range of D."""
    named = {"all": list(results)}
    for levels in (1, 2):
        named[f"M = {levels}"] = [result for result in results if levels == result.M]
    for low, high in THIRDS_OF_D:
        named[f"D {low}-{high}"] = [result for result in results if low <= result.D <= high]
    return {name: members for name, members in named.items() if members}


def mean_and_error(scores: Sequence[float]) -> str:
    """The mean ± its standard error, in millions."""
    mean = f"{statistics.fmean(scores) / MILLION:7.2f}"
    if len(scores) < 2:
        return mean
    return f"{mean} ± {statistics.stdev(scores) / math.sqrt(len(scores)) / MILLION:.2f}"


def summarise(results: Sequence[Result]) -> str:
    """Scores by M and D, the slowest time, and every case that failed or warned."""
    lines = [f"{'':12} cases  mean score ± standard error, millions"]
    for name, members in groups(results).items():
        scores = [result.score for result in members]
        lines.append(f"{name:12} {len(members):5}  {mean_and_error(scores)}")
    slowest = max(results, key=lambda result: result.time_s)
    most_cpu = max(result.cpu_s for result in results)
    lines.append(
        f"Slowest: {slowest.time_s:.2f} s (seed {slowest.seed}). Most CPU: {most_cpu:.2f} s."
    )
    failures = sum(result.verdict != ACCEPTED for result in results)
    lines.append(f"Failed: {failures} of {len(results)}." + (" Each scores 0." if failures else ""))
    told = 0
    for result in results:
        if result.verdict != ACCEPTED:
            lines.append(f"  seed {result.seed}: {result.verdict}, {result.reason}")
            lines += _last_words(result, _LINES_IN_FULL if told < _FAILURES_TOLD_IN_FULL else 1)
            told += bool(result.stderr)
        elif result.stderr.startswith("warning", 1):
            lines.append(f"  seed {result.seed}: {result.stderr}")
    return "\n".join(lines)


def _last_words(result: Result, most: int) -> list[str]:
    said = result.stderr
    with suppress(SyntaxError, ValueError):  # a table from elsewhere may not have it in quotes
        said = str(ast.literal_eval(said))
    lines = said.splitlines()
    shown = [f"    | {printable(line[:_LINE_CHARACTERS])}" for line in lines[-most:]]
    return shown if len(lines) <= most else ["    (more in the column stderr)", *shown]
