"""The part of a run that is plain numbers, and its file."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tadoru.arrays import Floats, Ints, whole_number
from tadoru.files.archive import reading_archive, write_archive
from tadoru.mcmc.driver import Snapshot
from tadoru.mcmc.fields import Arrays, Fields, cut, fields_of, joined, split
from tadoru.mcmc.parameters import Layout

FORMAT_VERSION = 2
KNOWN, COUNTS, TALLIES = "log_density", "counts", "tallies"  # in the memory of a density's chain
_KIND = "run"
_MEMORY, _TUNING = "chains.", "tuning."  # what the names of those arrays begin with, in a file


class Record(NamedTuple):
    layout: Layout
    bounds: Floats  # (2, parameter)
    history: Floats  # (chain, draw, parameter), warm-up first
    log_densities: Floats  # (chain, draw)
    warmup: int  # draws, whether or not all have been made
    thin: int
    seed: int
    states: list[Snapshot]
    steps: list[list[Any]]  # for each: its name and its block
    discrete: Ints  # the parameters that may rightly keep one value
    fields: Fields  # of a state's memory; without them, that is not saved
    tunings: Arrays  # what the chains learnt together
    problems: list[str]  # that the steps have found
    # These two show whether a run goes on with its own model.
    densities: Floats  # at the states
    data_digest: object  # its `str` is the hash, which may be worked out only then

    def followed_by(self, draws: Floats, log_densities: Floats, states: list[Snapshot]) -> "Record":
        if self.history.shape[1]:
            draws = np.concatenate([self.history, draws], axis=1)
            log_densities = np.concatenate([self.log_densities, log_densities], axis=1)
        return self._replace(history=draws, log_densities=log_densities, states=states)

    def emptied(self) -> "Record":
        return self._replace(history=self.history[:, :0], log_densities=self.log_densities[:, :0])

    def stacked(self, name: str, *shape: int) -> Ints:
        """An array of the chains' memories, by chain; or zeros of this shape, if they have none."""
        if name not in self.fields:
            return np.zeros((len(self.states), *shape), np.int64)
        return np.array([split(state.memory, self.fields)[name] for state in self.states])


def begin_record(
    layout: Layout, bounds: Floats, states: list[Snapshot], warmup: int, thin: int, seed: int
) -> Record:
    """Of chains that have made no draw."""
    return Record(
        layout,
        bounds,
        history=np.empty((len(states), 0, layout.size)),
        log_densities=np.empty((len(states), 0)),
        warmup=whole_number(warmup, "warmup", 0),
        thin=whole_number(thin, "thin", 1, 10**9),
        seed=seed,
        states=states,
        steps=[],
        discrete=np.empty(0, np.int64),
        fields={},
        tunings={},
        problems=[],
        densities=np.zeros(len(states)),
        data_digest="",
    )


def write_record(path: Path, record: Record) -> None:
    header = {
        name: getattr(record, name) for name in ("warmup", "thin", "seed", "steps", "problems")
    }
    header["data_digest"] = str(record.data_digest)
    generators = [
        [*state.rng["state"]["state"].tolist(), state.rng["has_uint32"], state.rng["uinteger"]]
        for state in record.states
    ]
    arrays = {
        "history": record.history,
        "log_densities": record.log_densities,
        "bounds": record.bounds,
        "kinds": record.layout.kinds,
        "discrete": record.discrete,
        "densities": record.densities,
        "positions": np.array([state.position for state in record.states]),
        "generators": np.array(generators, np.uint64),
        **{_MEMORY + name: record.stacked(name) for name in record.fields},
        **{_TUNING + name: array for name, array in record.tunings.items()},
    }
    write_archive(path, _KIND, FORMAT_VERSION, {"shapes": record.layout.shapes, **header}, arrays)


def read_record(path: Path) -> Record:
    with reading_archive(path, _KIND, FORMAT_VERSION) as (header, archive):
        stored = dict(archive)
        if header["version"] == 1:
            _migrate_from_1(header, stored)
        history = stored["history"].astype(np.float64, copy=False)
        chains, length, size = history.shape
        layout = Layout(header["shapes"], stored["kinds"].reshape(size))
        if size != layout.size or header["warmup"] < 0 or header["thin"] < 1:
            raise ValueError("its draws do not match its header")

        def floats(name: str, *shape: int) -> Floats:
            return np.array(stored[name], np.float64, order="C").reshape(shape)

        def under(prefix: str) -> Arrays:
            return {k.removeprefix(prefix): v for k, v in stored.items() if k.startswith(prefix)}

        memories = [{k: v[chain] for k, v in under(_MEMORY).items()} for chain in range(chains)]
        generators = map(_generator_state, stored["generators"].reshape(chains, 6))
        parts = floats("positions", chains, size), map(joined, memories), generators
        return Record(
            layout,
            floats("bounds", 2, size),
            history,
            floats("log_densities", chains, length),
            int(header["warmup"]),
            int(header["thin"]),
            int(header["seed"]),
            [Snapshot(*state) for state in zip(*parts, strict=True)],
            [[name, block] for name, block in header["steps"]],
            np.arange(size)[stored["discrete"]],
            fields_of(memories[0]),
            under(_TUNING),
            list(map(str, header["problems"])),
            floats("densities", chains),
            header["data_digest"],
        )


def _migrate_from_1(header: dict[str, Any], stored: Arrays) -> None:
    """It had no log densities or constraints, and held all its steps' memories in one array."""
    steps, (chains, length, size) = header["steps"], stored["history"].shape
    for k, memory in enumerate(cut(stored["memories"], (count for _, _, count in steps))):
        stored[f"{_MEMORY}step{k}.memory"] = memory
    discrete = [at for name, block, _ in steps if name in ("Discrete", "Enumerate") for at in block]
    stored["discrete"], stored["kinds"] = np.array(discrete, np.int64), np.zeros(size, np.int64)
    stored["log_densities"] = np.full((chains, length), np.nan)
    header |= {"steps": [step[:2] for step in steps], "problems": []}


def _generator_state(words: Any) -> dict[str, Any]:
    spare = {"has_uint32": int(words[4]), "uinteger": int(words[5])}
    return {"bit_generator": "SFC64", "state": {"state": words[:4]}, **spare}
