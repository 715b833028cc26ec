"""Judge a solver that is written in any language."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from tadoru.ahc003.case import Case
from tadoru.ahc003.contest.process import SolverError, SolverProcess
from tadoru.ahc003.contest.rules import TIME_LIMIT, check_time_limit, score
from tadoru.ahc003.contest.stream import Stream
from tadoru.ahc003.contest.terrain import Parameters, draw_terrain, estimate_parameters
from tadoru.ahc003.referee import Referee, WrongAnswerError
from tadoru.errors import InputError

ACCEPTED = "ok"
FAILURE_MARK = "#Verdict:"  # begins a line after a failed game's paths, which alone may look good


class Outcome(NamedTuple):
    """How a game went."""

    score: int  # 0 unless accepted
    verdict: str  # "ok", "wrong", "crashed", "late" or "flooded"
    time_s: float  # wall time from start to exit
    cpu_s: float
    reason: str  # for a failure, the query (counted from 1) and what happened
    stderr: str  # its last 8 KiB, if it was kept


def judge(
    case: Case,
    command: Sequence[str],
    *,
    time_limit: float = TIME_LIMIT,
    paths: TextIO | None = None,
    keep_stderr: bool = False,
) -> Outcome:
    """Play a case against a command, and copy its answers to `paths`, with the verdict if it fails.

    The solver's standard error passes through, unless `keep_stderr` is set.
    """
    check_run(command, time_limit)
    referee = Referee(case)
    answers = []
    verdict, reason = ACCEPTED, ""
    with SolverProcess(command, time_limit, keep_stderr=keep_stderr) as solver:
        try:
            reply = ""
            for turn in case.turns:
                solver.send(reply + " ".join(map(str, turn.query)))  # one write wakes it once
                answers.append(solver.receive())
                reply = f"{referee.measure(answers[-1])}\n"
            solver.finish(reply.rstrip())
        except (WrongAnswerError, SolverError) as error:
            verdict = error.verdict if isinstance(error, SolverError) else "wrong"
            done = len(referee.ratios)
            when = f"after query {done}" if done == len(case.turns) else f"query {done + 1}"
            reason = f"{when}: {error}"
        elapsed = solver.elapsed
    if paths is not None:
        paths.writelines(answer + "\n" for answer in answers)
        if verdict != ACCEPTED:
            paths.write(f"{FAILURE_MARK} {verdict}, {reason}\n")
    points = score(referee.ratios) if verdict == ACCEPTED else 0
    return Outcome(points, verdict, elapsed, solver.cpu_time, reason, solver.kept_stderr)


def check_run(command: Sequence[str], time_limit: float) -> None:
    if not command or isinstance(command, str):
        raise InputError("give the solver's command as a list of words")
    check_time_limit(time_limit)


def find_parameters(case: Case, path: Path) -> tuple[Parameters, bool]:
    """A case's D and M, and whether they are exact, as when the file is named by its seed."""
    if re.fullmatch(r"\d{1,20}", path.stem):
        parameters, edges = draw_terrain(Stream(int(path.stem)))
        if edges == case.edges:
            return parameters, True
    return estimate_parameters(case.edges), False
