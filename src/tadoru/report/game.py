"""The page that plays an AHC003 game back."""

from itertools import chain
from os import PathLike
from typing import Any

import numpy as np

from tadoru.ahc003.contest.rules import SIZE, points_lost
from tadoru.ahc003.contest.terrain import Parameters, estimate_parameters
from tadoru.ahc003.replay import Replay
from tadoru.ahc003.retrace import Trace
from tadoru.ahc003.solvers.belief import FEWEST_TOTALS_FOR_M
from tadoru.errors import counted
from tadoru.report.packing import packed, packed_rows
from tadoru.report.page import write_page

_CHANCE_STEP = 1 / 256


def write_game_page(
    path: str | PathLike[str],
    game: Replay,
    *,
    title: str = "AHC003",
    parameters: Parameters | None = None,
) -> None:
    """Without the case's true `parameters`, D and M are estimated from its edges."""
    truth = parameters or estimate_parameters(game.case.edges)
    losses, shown = points_lost(game.ratios), len(game.chosen)
    data = {
        "size": SIZE,
        "edges": game.case.edges,
        "queries": [turn.query for turn in game.case.turns[:shown]],
        "chosen": _paths(game.chosen),
        "shortest": _paths(game.shortest),
        "totals": game.totals,
        "ratios": packed(game.ratios, np.float64),
        "losses": packed(losses, np.float64),
        "failed": bool(game.failure),
        "spread": truth.spread,
        "levels": truth.levels,
        "beliefs": _beliefs(game.trace) if game.trace else None,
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
        lost=round(sum(losses)),
        opening=shown if shown > len(losses) else int(np.argmax(losses)) + 1,
        whose_beliefs=whose_beliefs(game.trace) if game.trace else "",
        fewest_totals_for_m=FEWEST_TOTALS_FOR_M,
    )


def whose_beliefs(trace: Trace) -> str:
    """Whether they are the game's own, and what the guard did, in sentences."""
    strategy, seed, time_limit = trace.player
    name = f"'{strategy}' (seed {seed}, time limit {time_limit:g} s)"
    if len(trace.beliefs) == 1:
        return f"The belief shown is the prior of {name}, as no query was answered."
    if not trace.own:
        return (
            f"These are not the player's beliefs: {name} does not give these paths. "
            "They are what it would believe as an onlooker, told the same totals."
        )
    sentences = [f"These are the beliefs of {name}, which gives every one of these paths."]
    if skipped := trace.skipped_refits:
        sentences.append(
            f"Short of time, it skipped {counted(len(skipped), 'refit')}, "
            f"starting after query {skipped[0]}."
        )
    if trace.stopped:
        roughly = "" if trace.unsure_after is None else " or later"
        sentences.append(f"Its guard stopped all learning after query {trace.stopped}{roughly}.")
    if trace.unsure_after is not None:
        sentences.append(
            f"The paths cannot tell what it learnt after query {trace.unsure_after}, "
            "so later queries show its belief from then."
        )
    return " ".join(sentences)


def _paths(paths: list[list[int]]) -> dict[str, Any]:
    offsets = np.cumsum([0, *map(len, paths)])
    return {"offsets": packed(offsets, np.uint32), "edges": packed([*chain(*paths)], np.uint16)}


def _beliefs(trace: Trace) -> dict[str, Any]:
    """One for each answer. No path vouches for the belief after the last total."""
    last = trace.stopped or trace.unsure_after or max(len(trace.beliefs) - 2, 0)
    beliefs = trace.beliefs[: last + 1]
    parameters = [one.parameters for one in beliefs if one.parameters]
    return {
        "strategy": trace.player.strategy.name,
        "own": trace.own,
        "stopped": trace.stopped,
        "count": len(beliefs),
        "means": packed_rows([one.means for one in beliefs], 1),
        "sds": packed_rows([one.sds for one in beliefs], 1),
        "splits": packed_rows([one.splits for one in beliefs], _CHANCE_STEP),
        "parameters": [
            {"totals": totals, "spread": spread.round().tolist(), "twoLevels": two_levels}
            for totals, spread, two_levels in {one.totals: one for one in parameters}.values()
        ],
    }
