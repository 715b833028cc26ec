"""The part of a run that is plain numbers, and its file."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, whole_number
from tadoru.files.archive import reading_archive, write_archive
from tadoru.mcmc.driver import Snapshot
from tadoru.mcmc.parameters import Layout

FORMAT_VERSION = 1
DISCRETE = "Discrete"  # in `steps`, for parameters that may rightly keep one value
_KIND = "run"


class Record(NamedTuple):
    layout: Layout
    bounds: Floats  # (2, parameter)
    history: Floats  # (chain, draw, parameter), warm-up first
    warmup: int  # draws, whether or not all have been made
    thin: int
    seed: int
    steps: list[list[Any]]  # for each: its name, its block, and the length of its memory
    states: list[Snapshot]
    # These two show whether a run goes on with its own model.
    densities: Floats  # at the states
    data_digest: object  # its `str` is the hash, which may be worked out only then

    @property
    def discrete(self) -> Ints:
        blocks = [block for name, block, _ in self.steps if name == DISCRETE]
        return np.array([place for block in blocks for place in block], np.int64)


def begin_record(
    layout: Layout,
    bounds: Floats,
    steps: list[list[Any]],
    states: list[Snapshot],
    *,
    warmup: int,
    thin: int,
    seed: int,
) -> Record:
    """Of chains that have made no draw."""
    history = np.empty((len(states), 0, layout.size))
    warmup, thin = whole_number(warmup, "warmup", 0), whole_number(thin, "thin", 1, 10**9)
    unsigned = np.zeros(len(states)), ""
    return Record(layout, bounds, history, warmup, thin, seed, steps, states, *unsigned)


def write_record(path: Path, record: Record) -> None:
    header = {name: getattr(record, name) for name in ("warmup", "thin", "seed", "steps")}
    header["data_digest"] = str(record.data_digest)
    generators = [
        [*state.rng["state"]["state"].tolist(), state.rng["has_uint32"], state.rng["uinteger"]]
        for state in record.states
    ]
    arrays = {
        "history": record.history,
        "bounds": record.bounds,
        "densities": record.densities,
        "positions": np.array([state.position for state in record.states]),
        "memories": np.array([state.memory for state in record.states]),
        "generators": np.array(generators, np.uint64),
    }
    write_archive(path, _KIND, FORMAT_VERSION, {"shapes": record.layout.shapes, **header}, arrays)


def read_record(path: Path) -> Record:
    with reading_archive(path, _KIND, FORMAT_VERSION) as (header, stored):
        layout, history = Layout(header["shapes"]), stored["history"].astype(np.float64, copy=False)
        chains, memory = len(history), sum(size for _, _, size in header["steps"])
        if history.shape[2:] != (layout.size,) or header["warmup"] < 0 or header["thin"] < 1:
            raise ValueError("its draws do not match its header")

        def floats(name: str, *shape: int) -> Floats:
            return np.array(stored[name], np.float64, order="C").reshape(shape)

        parts = floats("positions", chains, layout.size), floats("memories", chains, memory)
        generators = map(_generator_state, stored["generators"].reshape(chains, 6))
        return Record(
            layout,
            floats("bounds", 2, layout.size),
            history,
            int(header["warmup"]),
            int(header["thin"]),
            int(header["seed"]),
            header["steps"],
            [Snapshot(*state) for state in zip(*parts, generators, strict=True)],
            floats("densities", chains),
            header["data_digest"],
        )


def _generator_state(words: Any) -> dict[str, Any]:
    spare = {"has_uint32": int(words[4]), "uinteger": int(words[5])}
    return {"bit_generator": "SFC64", "state": {"state": words[:4]}, **spare}
