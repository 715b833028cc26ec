"""Compile `return {"a": a, "b": b}` as a record rather than as a hash table.

Numba does that only if the values' types differ. Otherwise it builds a typed dict, which takes ten
seconds to compile. So such a dict is given one more entry, of None.
"""

from typing import Any

from numba.core import compiler, ir, ir_utils
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import IRProcessing

_SPARE_KEY = "\0"


def return_dict_as_record(dispatcher: Any) -> None:
    """For a function that has yet to be compiled, and whose caller only reads fixed keys."""
    dispatcher._compiler.pipeline_class = _Compiler


def _returns_fixed_keys(block: Any) -> bool:
    """Whether a block ends by building a dict with constant text for keys, and returning it."""
    ending: list[Any] = [getattr(statement, "value", None) for statement in block.body[-3:-1]]
    if [getattr(value, "op", None) for value in ending] != ["build_map", "cast"]:
        return False
    keys, returned = ending[0].value_indexes, ending[1].value.name == block.body[-3].target.name
    return bool(keys) and returned and all(isinstance(key, str) for key in keys)


def _add_spare_entry(block: Any) -> None:
    entry, table = [], block.body[-3].value
    for constant in (_SPARE_KEY, None):
        entry.append(block.scope.make_temp(table.loc))
        block.body.insert(-3, ir.Assign(ir.Const(constant, table.loc), entry[-1], table.loc))
    table.value_indexes[_SPARE_KEY], table.literal_value[_SPARE_KEY] = len(table.items), None
    table.items, table.size = [*table.items, tuple(entry)], table.size + 1


@register_pass(mutates_CFG=False, analysis_only=False)
class _AddSpareEntry(FunctionPass):  # type: ignore[misc]
    _name = "tadoru_add_spare_entry"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        ends = [block for block in blocks.values() if isinstance(block.terminator, ir.Return)]
        if not all(map(_returns_fixed_keys, ends)):
            return False
        if len({tuple(block.body[-3].value.value_indexes) for block in ends}) > 1:
            return False  # records with their keys in different orders have different types
        for block in ends:
            _add_spare_entry(block)
        state.func_ir._definitions = ir_utils.build_definitions(blocks)
        return True


class _Compiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_AddSpareEntry, IRProcessing)
        passes.finalize()
        return [passes]
