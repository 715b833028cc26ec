"""Functions of the draws: derived quantities, predictions and the pointwise log likelihood."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tadoru.arrays import Floats, Ints, read_only
from tadoru.compiled.kernels import hot_kernel
from tadoru.compiled.native import call
from tadoru.errors import InputError
from tadoru.mcmc.density.binding import Binding, name_of, signature_of
from tadoru.mcmc.density.data import Data
from tadoru.mcmc.density.functions import Frame, Function, Role, call_in_python
from tadoru.mcmc.density.scope import Scope, forms, vector_name
from tadoru.mcmc.density.target import DensityTarget
from tadoru.mcmc.diagnostics import diagnose
from tadoru.mcmc.driver import MOST_VALUES, chosen_seed
from tadoru.mcmc.fields import cut
from tadoru.mcmc.parameters import Layout
from tadoru.mcmc.run import Run
from tadoru.mcmc.summary import Summary
from tadoru.progress import long_block, progress_bar

_DRAWS_AT_ONCE = 200  # Ctrl-C is seen between calls


class Derived(Mapping[str, NDArray[Any]]):
    """Maps each quantity's name to its draws: (chain, draw), followed by its own shape."""

    def __init__(self, quantities: dict[str, NDArray[Any]], seed: int) -> None:
        self._quantities, self.seed = quantities, seed

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._quantities:
            raise KeyError(f"there is no quantity {name!r}; there are {', '.join(self)}")
        return self._quantities[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._quantities)

    def __len__(self) -> int:
        return len(self._quantities)

    def __repr__(self) -> str:
        return f"<Derived: {', '.join(f'{name} {one.shape}' for name, one in self.items())}>"

    def summary(self, interval: float = 0.9) -> Summary:
        """As for a run's parameters. A quantity may rightly keep one value."""
        layout = Layout({name: one.shape[2:] for name, one in self.items()})
        columns = [one.reshape(*one.shape[:2], -1) for one in self.values()]
        draws = np.concatenate(columns, axis=2, dtype=np.float64)
        for place in np.flatnonzero(~np.isfinite(draws).all(axis=(0, 1))):
            raise InputError(f"{layout.labels[place]} is NaN or infinite in some draws")
        return Summary(layout.labels, draws, diagnose(draws, np.arange(layout.size)), interval)


def derive(
    run: Run,
    function: Function,
    *,
    name: str | None = None,
    data: Any = None,
    seed: int | None = None,
    compiled: bool | None = None,
    progress: bool = True,
) -> Derived:
    """Call a function at each draw. It has the form of a density, and may take `rng` first.

    It may name only the parameters that it uses. It returns a dict or named tuple of numbers and
    arrays, or else one of those, which is called `name` or after the function. `data` and
    `compiled` are the run's own unless given.
    """
    if not isinstance(run, Run) or not run.draws.shape[1]:
        raise InputError(f"derive needs a run with draws after warm-up, not {run!r}")
    layout, seed = run.layout, chosen_seed(seed)
    scope = run.target.model.scope if isinstance(run.target, DensityTarget) else None
    if compiled is None:
        compiled = scope is None or scope.compiled
    inputs = scope.data.again(compiled) if scope and data is None else Data(data, compiled)
    random = "rng" in signature_of(function).parameters
    role = Role("", ("rng", "x") if random else ("x",), returns_values=True)
    fitting = forms(role, function, layout, inputs)
    if _names_come_first(vector_name(role, function), layout, inputs, scope):
        fitting.reverse()
    with long_block(progress):
        binding, first = _first_call(function, fitting, run)
        examples = _quantities(function, first, name)
        role = role._replace(body=_body(first))
        sizes = [example.size for example in examples.values()]
        values = _evaluate(run, role, function, binding, sizes, compiled, seed)
    quantities = {}
    for (key, example), columns in zip(examples.items(), cut(values, sizes), strict=True):
        quantities[key] = _like(example, columns.reshape(*run.draws.shape[:2], *example.shape))
    return Derived(quantities, seed)


def _names_come_first(first: str, layout: Layout, data: Data, scope: Scope | None) -> bool:
    """For a function that fits both forms, given the argument that would get the vector."""
    if scope and first in scope.vector_names and layout.size > 1:
        return False
    return first in (*layout.shapes, *data.names, *(scope.known if scope else ["data"]))


def _first_call(function: Function, fitting: list[Binding], run: Run) -> tuple[Binding, Any]:
    """The form to use, and what the function returns at the first draw."""
    position, errors = run.draws[0, 0], []
    # Only a lone number reads the same in both forms, so that trying the other is safe.
    for binding in fitting[: 2 if run.layout.size == 1 else 1]:
        try:
            return binding, call_in_python(function, binding, position)
        except Exception as error:
            errors.append(error)
    raise _failure(function, run.layout, position, errors[0], fitting[0]) from errors[0]


def _quantities(function: Function, returned: Any, name: str | None) -> dict[str, NDArray[Any]]:
    """One call's result, by name."""
    if hasattr(returned, "_asdict"):
        returned = returned._asdict()
    if not isinstance(returned, dict):
        own = name_of(function)
        returned = {name or (own if own.isidentifier() else "value"): returned}
    elif name is not None:
        raise InputError(f"{name_of(function)} names what it returns, so leave out name={name!r}")
    try:
        arrays = {key: np.asarray(value) for key, value in returned.items()}
    except ValueError:  # ragged
        arrays = {}
    if not arrays or not all(type(k) is str and v.dtype.kind in "biuf" for k, v in arrays.items()):
        raise InputError(
            f"{name_of(function)} must return a number, an array, or a dict or named tuple of those"
        )
    return arrays


def _body(returned: Any) -> str:
    """An adapter's, which stores each quantity and says whether all had their expected sizes."""
    if isinstance(returned, dict):
        parts = [f"result[{key!r}]".replace("{", "{{").replace("}", "}}") for key in returned]
    elif hasattr(returned, "_asdict"):
        parts = [f"result[{k}]" for k in range(len(returned))]
    else:
        parts = ["result"]
    fits = [f"(store({part}, output[{k}]) == len(output[{k}]))" for k, part in enumerate(parts)]
    return f"result = {{at_position}}; return 1.0 if {' & '.join(fits)} else 0.0"


def _like(example: NDArray[Any], values: Floats) -> NDArray[Any]:
    """As whole numbers or truth values if the example is, and nothing would be lost."""
    if example.dtype.kind != "f":
        with np.errstate(invalid="ignore"):
            narrowed = values.astype(bool if example.dtype.kind == "b" else np.int64)
        values = narrowed if np.array_equal(narrowed, values) else values
    return read_only(values)


def _evaluate(
    run: Run,
    role: Role,
    function: Function,
    binding: Binding,
    sizes: list[int],
    compiled: bool,
    seed: int,
) -> Floats:
    """A row for each draw, with the quantities end to end."""
    draws = run.draws.reshape(-1, run.layout.size)
    if len(draws) * sum(sizes) > MOST_VALUES:
        raise InputError(f"that would be over {MOST_VALUES:,} values; return less, or draw fewer")
    # Not one of the chains' streams, which the same seed would replay.
    rng, position, output = np.random.default_rng(seed), draws[0].copy(), np.zeros(sum(sizes))
    frame = Frame(rng, position, position, cut(output, sizes), lambda *_: [binding], compiled)
    words = frame.bind(role, function, frame.prepare(role, function))
    values, done = np.empty((len(draws), len(output))), np.zeros(1, np.int64)
    with progress_bar("Draws") as report:
        for first in range(0, len(draws), _DRAWS_AT_ONCE):
            batch = slice(first, first + _DRAWS_AT_ONCE)
            rows = draws[batch].copy()
            try:
                _fill(rng, words, rows, position, output, values[batch], done)
            except Exception as error:
                raised = frame.cause_of(error)
                raise _failure(function, run.layout, position, raised, binding) from raised
            if done[0] < first + len(rows):
                raise InputError(
                    f"at {run.layout.describe(position)}: {name_of(function)} returned arrays of "
                    "other sizes than at the first draw"
                )
            report(int(done[0]), len(draws))
    return values


@hot_kernel
def _fill(
    rng: Generator,
    function: tuple[int, int],
    draws: Floats,
    position: Floats,
    output: Floats,
    values: Floats,
    done: Ints,
) -> None:
    for row in range(len(draws)):
        for i in range(len(position)):
            position[i] = draws[row, i]
        if not call(function[0], (rng, function[1])):
            return
        for i in range(len(output)):
            values[row, i] = output[i]
        done[0] += 1


def _failure(
    function: Function, layout: Layout, position: Floats, error: Exception, binding: Binding
) -> InputError:
    what = f"{name_of(function)} raised {type(error).__name__} ({error})"
    return InputError(f"at {layout.describe(position)}: {what}{binding.note}")
