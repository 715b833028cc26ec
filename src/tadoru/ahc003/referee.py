"""The judge's rules: check each path, report its noisy length, and keep the score."""

from tadoru.ahc003.case import Case
from tadoru.ahc003.contest.rules import MOVES, SIZE, Query, edge_ends, round_half_up, score
from tadoru.ahc003.protocol import Solver
from tadoru.errors import InputError, quoted
from tadoru.interrupts import safe_interrupts


class WrongAnswerError(Exception):
    """A path that breaks the rules. `legal_part` is its edges up to there."""

    def __init__(self, reason: str, legal_part: list[int]) -> None:
        super().__init__(reason)
        self.legal_part = legal_part

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.legal_part)  # so that a process pool can pass it on


def _exits() -> list[dict[str, tuple[int, int]]]:
    """For each vertex, the (next vertex, edge) that each possible move leads to."""
    letters = {step: letter for letter, step in MOVES.items()}
    exits: list[dict[str, tuple[int, int]]] = [{} for _ in range(SIZE * SIZE)]
    for edge, (one, other) in enumerate(edge_ends()):
        exits[one][letters[other - one]] = other, edge
        exits[other][letters[one - other]] = one, edge
    return exits


_EXITS = _exits()


def follow_path(query: Query, path: str) -> list[int]:
    """The edges of a legal answer to a query."""
    vertex, visited, edges = query.source, {query.source}, list[int]()
    for letter in path:
        if letter not in _EXITS[vertex]:
            if letter not in MOVES:
                raise WrongAnswerError(f"{quoted(path)} is not made of U, D, L and R", edges)
            raise WrongAnswerError(f"the path leaves the grid at {divmod(vertex, SIZE)}", edges)
        vertex, edge = _EXITS[vertex][letter]
        if vertex in visited:
            raise WrongAnswerError(f"the path visits {divmod(vertex, SIZE)} twice", edges)
        visited.add(vertex)
        edges.append(edge)
    if vertex != query.target:
        raise WrongAnswerError(
            f"the path ends at {divmod(vertex, SIZE)}, not {(query.ti, query.tj)}", edges
        )
    return edges


class Referee:
    """One game of one case."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self.ratios: list[float] = []  # shortest length / path length, for each query so far

    def measure(self, path: str) -> int:
        """Take the answer to the next query, and return the length to report."""
        query, shortest, noise_factor = self._case.turns[len(self.ratios)]
        length = sum(map(self._case.edges.__getitem__, follow_path(query, path)))
        if length < shortest:
            raise InputError(
                f"the case is inconsistent: it gives query {len(self.ratios) + 1} a shortest "
                f"length of {shortest}, but its edges allow {length}"
            )
        self.ratios.append(shortest / length)
        return round_half_up(length * noise_factor)


@safe_interrupts()
def play(case: Case, solver: Solver) -> int:
    """Play a Python solver in this process, with no time limit, and return its score."""
    referee = Referee(case)
    for turn in case.turns:
        solver.learn(referee.measure(solver.answer(turn.query)))
    return score(referee.ratios)
