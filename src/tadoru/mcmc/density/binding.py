"""The two forms of a user's function: one takes the vector, and the other names what it uses."""

import inspect
import math
from collections.abc import Callable, Iterable
from inspect import Parameter
from typing import Any, NamedTuple

from tadoru.arrays import Floats, read_only
from tadoru.errors import InputError
from tadoru.mcmc.density.data import Data
from tadoru.mcmc.parameters import Layout
from tadoru.mcmc.verdict import some_of

Function = Callable[..., Any]

_VECTOR_ARGUMENTS = {"rng": "rng", "x": "{at}", "start": "{at}", "to": "{to}"}
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Binding(NamedTuple):
    """How to call a function."""

    # The source of its arguments, in terms of `rng` and `data`. {at} stands for the `view` of a
    # position, and {to} for that of a proposal's destination.
    arguments: str
    data: tuple[Any, ...]
    columns: tuple[str, ...] | None  # those of the data that it takes; None for the data as a whole
    parameters: tuple[tuple[int, tuple[int, ...]], ...] | None  # offsets and shapes, if by name
    data_argument: str | None = None  # the name by which it takes the data as a whole
    note: str = ""  # for an error's message, if the user may have meant the other form

    @property
    def is_named(self) -> bool:
        return self.parameters is not None

    def view(self, vector: Floats) -> Any:
        """The vector or its parameters. Being views, they cost nothing at each call."""
        vector = read_only(vector)
        if self.parameters is None:
            return vector
        return tuple(
            vector[first : first + math.prod(shape)].reshape(shape or 1)
            for first, shape in self.parameters
        )


def name_of(function: Function) -> str:
    return getattr(function, "__name__", "the function")


def signature_of(function: Function) -> inspect.Signature:
    if not callable(function):
        raise InputError(f"expected a function, not {function!r}")
    return inspect.signature(getattr(function, "py_func", function))


def by_vector(
    function: Function, leading: tuple[str, ...], data: Data, needs_data: bool
) -> Binding:
    """As `function(*leading, data)`. The data may be left out if there is none, or none needed."""
    signature, sources = signature_of(function), [_VECTOR_ARGUMENTS[name] for name in leading]
    choices = [False, True] if data.is_none else [True] if needs_data else [True, False]
    if needs_data:
        data.whole()  # a better signature would be no remedy for data that cannot be passed
    for takes_data in choices:
        try:
            signature.bind(*sources, *[None] * takes_data)
        except TypeError:
            continue
        if takes_data:
            return Binding(", ".join([*sources, "data[0]"]), (data.whole(),), None, None)
        return Binding(", ".join(sources), (), (), None)
    raise InputError(f"{name_of(function)} must take ({', '.join(leading)}, data), not {signature}")


def by_name(
    function: Function, leading: tuple[str, ...], layout: Layout, data: Data, needs_all: bool
) -> Binding:
    """Each argument gets the parameter or the column of its name, or else keeps its default."""
    arguments = [p for p in signature_of(function).parameters.values() if p.kind not in _VARIADIC]
    sources, offers = {}, _parameter_names(leading, layout)
    if "rng" in leading and arguments:
        first = "rng" if any(p.name == "rng" for p in arguments) else arguments[0].name
        if first in (*offers, *data.names) and first != "rng":
            raise InputError(f"{name_of(function)} must take rng first, before {first}")
        sources[first] = "rng"
    parameters: list[tuple[int, tuple[int, ...]]] = []
    columns: list[str] = []
    for name in (p.name for p in arguments if p.name not in sources):
        if name in offers and name in data.names:
            raise InputError(f"{name} is both a parameter and part of the data; rename one")
        if name in offers:
            position, parameter = offers[name]
            sources[name] = _read(f"{position}[{len(parameters)}]", parameter, layout)
            first_place = layout.places(parameter).ravel()[:1].sum()  # 0 if it is empty
            parameters.append((int(first_place), layout.shapes[parameter]))
        elif name in data.names:
            sources[name] = f"data[{len(columns)}]"
            columns.append(name)
    rest = [p for p in arguments if p.name not in sources]
    unknown = [p.name for p in rest if p.default is p.empty]
    missing = [name for name in layout.shapes if needs_all and name not in sources]
    whole = _taker_of_whole_data([p.name for p in rest], unknown, offers, data)
    if whole:
        sources[whole] = f"data[{len(columns)}]"
    if strange := [name for name in unknown if name != whole]:
        unused = [name for name in (*offers, *data.names) if name not in sources]
        raise InputError(_unknown_argument(function, strange[0], unused, layout, data))
    if missing:
        raise InputError(
            f"{name_of(function)} has no argument {missing[0]}. A density takes either the "
            "vector and the data, or every parameter in init by name"
        )
    values = (*map(data.column, columns), *([data.whole()] if whole else []))
    taken = None if whole else tuple(columns)
    return Binding(_call_source(arguments, sources), values, taken, tuple(parameters), whole)


def _parameter_names(leading: tuple[str, ...], layout: Layout) -> dict[str, tuple[str, str]]:
    """For each name that an argument may have, the position and the parameter that it means."""
    destinations = {f"to_{name}": ("{to}", name) for name in layout.shapes if "to" in leading}
    return destinations | {name: ("{at}", name) for name in layout.shapes}


def _read(view: str, parameter: str, layout: Layout) -> str:
    whole = parameter in layout.whole
    if layout.shapes[parameter]:
        return f"{view}.astype(np.int64)" if whole else view
    return f"int({view}[0])" if whole else f"{view}[0]"


def _taker_of_whole_data(
    rest: list[str], unknown: list[str], parameters: Iterable[str], data: Data
) -> str | None:
    """The argument called `data`; or, if the data has no names, the one that is left over."""
    if "data" in rest and (not data.is_none or "data" in unknown):
        return "data"
    if data.names or data.is_none or not unknown:
        return None
    # Of several, those that look like a parameter are the mistakes.
    return min(reversed(unknown), key=lambda name: near_miss(name, parameters) is not None)


def _call_source(arguments: list[Parameter], sources: dict[str, str]) -> str:
    """By position as far as possible, since a decorator may pass on nothing else."""
    parts, by_keyword = [], False
    for argument in arguments:
        by_keyword |= argument.kind is Parameter.KEYWORD_ONLY or argument.name not in sources
        if argument.name in sources:
            parts.append(f"{argument.name}=" * by_keyword + sources[argument.name])
    return ", ".join(parts)


def near_miss(name: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    lowered = {one.lower(): one for one in known}
    return next((lowered[one] for one in get_close_matches(name.lower(), lowered, 1)), None)


def _unknown_argument(
    function: Function, name: str, unused: list[str], layout: Layout, data: Data
) -> str:
    known = f"neither a parameter ({some_of(list(layout.shapes), str)}) nor "
    if data.names:
        known += f"in the data ({some_of(list(data.names), str)})"
    else:
        known += "data, as none was given" if data.is_none else "the data, which has no names"
    meant = near_miss(name, unused)
    guess = f" Did you mean {meant}?" if meant else ""
    return f"{name_of(function)} takes {name}, which is {known}.{guess}"
