"""What a model's functions may name, and which form each of them has.

Most signatures fit one form only. Some fit both: `f(mu, y)` may want the number mu, or may call
the vector mu and read `mu[0]`. Such a function keeps the vector if it works with it, unless the
rest of the model shows that it is written with names.
"""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tadoru.arrays import Floats
from tadoru.errors import InputError
from tadoru.mcmc.density.binding import (
    Binding,
    by_name,
    by_vector,
    name_of,
    near_miss,
    signature_of,
)
from tadoru.mcmc.density.data import Data, LazyDigest, first_nan
from tadoru.mcmc.density.functions import DENSITY, Function, Role, call_in_python
from tadoru.mcmc.density.returned import flattened, one_number
from tadoru.mcmc.parameters import Layout

_TO_CHOOSE = "To have names, put * before them, as in f(*, mu); for the vector, rename it"


class Use(NamedTuple):
    role: Role
    function: Function
    size: int = 1  # how many values it should return


class _Trial(NamedTuple):
    values: Floats | None
    failure: str

    def merit(self, size: int) -> int:
        return 0 if self.values is None else 1 + (len(self.values) == size)


class Scope:
    """`start` is a position at which the functions can be tried."""

    def __init__(
        self,
        layout: Layout,
        data: Any,
        compiled: bool,
        start: Floats,
        uses: Sequence[Use],
        earlier: "Scope | None" = None,
    ) -> None:
        self.layout, self.compiled, self.start, self._uses = layout, compiled, start, uses
        self.data: Data
        if earlier and data is None:
            self.data = earlier.data.again(compiled)
        else:
            self.data = Data(data, compiled, earlier.data if earlier else None)
        self._chosen = [forms(use.role, use.function, layout, self.data) for use in uses]
        # What the density calls the data, other functions may call it too.
        densities = [b for use, b in zip(uses, self._chosen, strict=True) if use.role is DENSITY]
        words = {one.data_argument for fitting in densities for one in fitting} | {"data"}
        self.known = _offered_names(layout, self.data) | set(filter(None, words))
        for k, use in enumerate(uses):
            if len(self._chosen[k]) > 1:
                self._chosen[k] = self._choose(use, *self._chosen[k])
        for use, binding in self._pairs():
            if self._is_named and not binding.is_named:
                _refuse_misspelling(use, layout)
        named_density = any(use.role is DENSITY and one.is_named for use, one in self._pairs())
        if named_density and not self.data.is_none and self._columns() == set():
            raise InputError("no function of this model has an argument for the data")

    def bindings(self, role: Role, function: Function) -> list[Binding]:
        """The ways to call one of the model's functions, best first."""
        keys = [(use.role, use.function) for use in self._uses]
        return self._chosen[keys.index((role, function))]

    def _pairs(self) -> list[tuple[Use, Binding]]:
        return [(use, chosen[0]) for use, chosen in zip(self._uses, self._chosen, strict=True)]

    @property
    def _is_named(self) -> bool:
        """Whether the model as a whole cannot have been written for the vector alone."""
        return self.data.only_by_name or any(len(b) == 1 and b[0].is_named for b in self._chosen)

    def _choose(self, use: Use, vector: Binding, named: Binding) -> list[Binding]:
        if vector_name(use.role, use.function) not in self.known:
            return [vector]
        if self._is_named:
            return [named]
        shape, *others = self.layout.shapes.values()
        # If so, the forms differ only in the one parameter's shape and type.
        alike = not others and named.columns == vector.columns and _same_order(vector, named)
        if alike and len(shape) == 1 and not self.layout.whole:
            return [vector]
        as_vector, as_named = self._try(use, vector), self._try(use, named)
        if as_named.merit(use.size) > as_vector.merit(use.size):
            return [named]
        if as_named.values is None or as_vector.values is None:
            note = f"\n{name_of(use.function)} was given the vector. By name: {as_named.failure}"
            return [vector._replace(note=note if as_vector.values is None else "")]
        if alike and np.array_equal(as_vector.values, as_named.values, equal_nan=True):
            # Numba checks every branch, and takes a number in more places than an array.
            return [named, vector] if self.compiled and not shape else [vector]
        if as_named.merit(use.size) == as_vector.merit(use.size):
            warnings.warn(
                f"{name_of(use.function)}{signature_of(use.function)} works both with names and "
                f"with the vector of all parameters, and is given the vector. {_TO_CHOOSE}",
                stacklevel=5,
            )
        return [vector]

    def _try(self, use: Use, binding: Binding) -> _Trial:
        try:
            with warnings.catch_warnings(action="ignore"):
                returned = call_in_python(use.function, binding, self.start)
                if not use.role.returns_values:
                    one_number(lambda: returned)
                return _Trial(flattened(returned), "")
        except Exception as error:
            return _Trial(None, f"{type(error).__name__} ({error})")

    @property
    def vector_names(self) -> set[str]:
        """What the functions that take the vector call it."""
        return {vector_name(use.role, use.function) for use, b in self._pairs() if not b.is_named}

    def _columns(self) -> set[str] | None:
        """Those that the functions take; None if one takes the data as a whole."""
        taken = [binding.columns for _, binding in self._pairs()]
        return None if None in taken else {name for names in taken for name in names or ()}

    @property
    def digest(self) -> str | LazyDigest:
        """Its `str` is a hash of the data, or of the columns in use."""
        columns = self._columns() or None
        parts = tuple(self.data.parts(columns).values())
        digest = LazyDigest(parts if columns else parts[0])
        return digest if self.compiled else str(digest)

    def explained(self, message: str) -> str:
        """The message of a failure in sampling, with any cause that the data or a form suggests."""
        if "NaN" in message or "impossible" in message:
            parts = self.data.parts(self._columns()).items()
            if place := next(filter(None, (first_nan(part, name) for name, part in parts)), None):
                message = (
                    f"{message.partition('. ')[0]}. The likely cause is NaN in the data, first at "
                    f"{place}. Drop or fill in the missing values"
                )
        return message + "".join(binding.note for _, binding in self._pairs())


def _offered_names(layout: Layout, data: Data) -> set[str]:
    """The parameters, as they are and as proposed, and the data's columns."""
    return {*layout.shapes, *(f"to_{name}" for name in layout.shapes), *data.names}


def _refuse_misspelling(use: Use, layout: Layout) -> None:
    """Among functions with names, one that calls the vector nearly a parameter's name."""
    name = vector_name(use.role, use.function)
    meant = near_miss(name, layout.shapes)
    if name not in use.role.arguments and meant not in (None, name):
        raise InputError(
            f"{name_of(use.function)} takes {name}, which is not a parameter. Did you mean "
            f"{meant}? For the vector of all parameters, call it x"
        )


def _same_order(vector: Binding, named: Binding) -> bool:
    """Whether each argument comes from the same place in both."""
    places = [[part[:4] for part in one.arguments.split(", ")] for one in (vector, named)]
    return places[0] == places[1]


def vector_name(role: Role, function: Function) -> str:
    """The argument that would get the vector."""
    return "".join(list(signature_of(function).parameters)["rng" in role.arguments :][:1])


def forms(role: Role, function: Function, layout: Layout, data: Data) -> list[Binding]:
    """Those that the function's signature fits: the vector form, the named form, or both."""
    arguments, found, failures = signature_of(function).parameters, [], []
    for bind in (
        partial(by_vector, function, role.arguments, data, needs_data=role is DENSITY),
        partial(by_name, function, role.arguments, layout, data, needs_all=role is DENSITY),
    ):
        try:
            found.append(bind())
        except InputError as error:
            failures.append(str(error))  # its traceback would keep the data alive
    known = _offered_names(layout, data)
    first = vector_name(role, function)
    # x, and the role's other words, are what the vector is usually called.
    telling = [name for name in arguments if name in known and name not in role.arguments]
    if not found:
        long = len(arguments) > len(role.arguments) + 1
        meant_names = telling or long or near_miss(first, layout.shapes) not in (None, "x")
        raise InputError(failures[bool(meant_names)])
    if failures and not found[0].is_named and first in telling:
        note = f"\n{name_of(function)} was given the vector as {first}, since {failures[0]}"
        return [found[0]._replace(note=note)]
    return found
