"""Hand kernels a named tuple of arrays as one word, the address of its table.

Numba passes a tuple as seven words or more for each array in it, and for a large one, most of the
time to compile goes on that. Here a field is read from the table where it is used.
"""

from collections.abc import Callable
from typing import Any

from numba import extending, types
from numba.core.typing.templates import AttributeTemplate

from tadoru.compiled.native import read_table, table_length


class Reference(types.Type):  # type: ignore[misc]
    """To a table from `pack`, which must not change while a kernel runs."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind
        super().__init__(f"Reference({getattr(kind, 'instance_class', tuple).__name__})")

    @property
    def key(self) -> Any:
        return self.kind


def _seen_as(kind: Any) -> Any:
    return Reference(kind) if isinstance(kind, types.BaseNamedTuple) else kind


class _Model(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, manager.lookup(types.int64).get_value_type())


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:
        fields = reference.kind.fields
        return _seen_as(reference.kind[fields.index(name)]) if name in fields else None


def _item(context: Any, builder: Any, kind: Any, table: Any, number: int) -> Any:
    before = sum(map(table_length, kind.types[:number]))
    address = builder.add(table, context.get_constant(types.int64, 8 * before))
    if isinstance(kind[number], types.BaseNamedTuple):
        return address
    return read_table(context, builder, kind[number], address)


def _field(context: Any, builder: Any, reference: Reference, table: Any, name: str) -> Any:
    return _item(context, builder, reference.kind, table, reference.kind.fields.index(name))


extending.register_model(Reference)(_Model)
extending.infer_getattr(_Fields)
extending.lower_getattr_generic(Reference)(_field)


def referencer(kind: Any) -> Callable[[int], Any]:
    """A compiled function from a table's address to a named tuple, or a plain tuple of them."""

    def refer(_typing: Any, table: Any) -> Any:
        if isinstance(kind, types.BaseNamedTuple):
            return Reference(kind)(table), lambda _context, _builder, _signature, values: values[0]

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            items = [_item(context, builder, kind, values[0], k) for k in range(len(kind))]
            return context.make_tuple(builder, signature.return_type, items)

        return types.Tuple(list(map(_seen_as, kind)))(table), generate

    referring: Callable[[int], Any] = extending.intrinsic(refer)
    return referring
