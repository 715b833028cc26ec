"""The page that plays an AHC003 game back."""

from os import PathLike
from typing import Any

import numpy as np

from tadoru.ahc003.contest.rules import LINE_LENGTH, LINES, SIZE
from tadoru.ahc003.contest.terrain import Parameters, estimate_parameters
from tadoru.ahc003.replay import BELIEF_EVERY, Replay
from tadoru.ahc003.solvers.belief import Belief
from tadoru.arrays import interval_ends
from tadoru.report.packing import packed
from tadoru.report.page import write_page

_FULL = 255  # a chance of 1, as a byte
_INTERVAL = 0.9  # of D's credible interval


def write_game_page(
    path: str | PathLike[str],
    game: Replay,
    *,
    title: str = "AHC003",
    parameters: Parameters | None = None,
) -> None:
    """Without the case's true `parameters`, D and M are estimated from its edges."""
    truth = parameters or estimate_parameters(game.case.edges)
    data = {
        "size": SIZE,
        "edges": game.case.edges,
        "queries": [turn.query for turn in game.case.turns[: len(game.chosen)]],
        "chosen": _paths(game.chosen),
        "shortest": _paths(game.shortest),
        "totals": game.totals,
        "ratios": packed(game.ratios, np.float64),
        "spread": truth.spread,
        "levels": truth.levels,
        "beliefs": _beliefs(game.beliefs) if game.beliefs else None,
    }
    write_page(
        path,
        "game/game.html",
        "game/main.js",
        data,
        title=title,
        game=game,
        truth=truth,
        exact=bool(parameters),
    )


def _paths(paths: list[list[int]]) -> dict[str, Any]:
    offsets = np.cumsum([0, *map(len, paths)])
    return {
        "offsets": packed(offsets, np.uint32),
        "edges": packed(np.concatenate(paths), np.uint16),
    }


def _beliefs(beliefs: list[Belief]) -> dict[str, Any]:
    def rounded(values: list[Any]) -> dict[str, str]:
        return packed(np.clip(np.round(values), 0, 2**16 - 1), np.uint16)

    places = np.arange(1, LINE_LENGTH + 1)  # the last stands for no split
    chances = [(one.splits[:, :, None] == places).mean(axis=0) for one in beliefs]
    low, high = interval_ends(_INTERVAL)
    spreads = [np.quantile(b.spreads, [low, 0.5, high]) for b in beliefs if b.spreads is not None]
    split_lines = [(one.splits < LINE_LENGTH).sum(axis=1) for one in beliefs]
    return {
        "every": BELIEF_EVERY,
        "count": len(beliefs),
        "means": rounded([one.means for one in beliefs]),
        "sds": rounded([one.sds for one in beliefs]),
        "splits": packed(np.round(np.multiply(chances, _FULL)), np.uint8),
        "spreads": np.round(spreads).T.tolist() if spreads else None,
        "twoLevels": [round(float(np.mean(count > LINES / 2)), 3) for count in split_lines],
    }
