"""Compile a function only as far as its callers need, which is to LLVM's code.

Numba would also optimise it and make its machine code, along with all that it calls, and then do
that over again for each caller in turn.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler

from tadoru.compiled.symbols import ENVIRONMENT


class _LinkOnlyLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    _final_module: Any

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        names = [one.name for one in self._get_module_for_linking().global_variables]
        lines = [f'@"{one}" = common global i64 0' for one in names if one.startswith(ENVIRONMENT)]
        self._final_module = llvm.parse_assembly("\n".join(lines))
        super()._finalize_final_module()


class LinkOnlyCompiler(compiler.Compiler):  # type: ignore[misc]
    """A `pipeline_class`, for a function that has no wrapper for Python."""

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _LinkOnlyLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().define_pipelines()
