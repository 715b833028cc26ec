"""The names by which compiled code finds what is outside it."""

from collections.abc import Iterable
from typing import Any

import llvmlite.binding as llvm
from numba.core.runtime import rtsys

ENVIRONMENT = "_ZN08NumbaEnv"  # begins the name of a variable that Numba sets for each function


def imported_symbols(module: Any) -> list[str]:
    """What an LLVM module uses but does not define, apart from LLVM's own operations."""
    declared = [
        one.name for one in (*module.functions, *module.global_variables) if one.is_declaration
    ]
    return [name for name in declared if not name.startswith("llvm.")]


def are_defined(symbols: Iterable[str], context: Any) -> bool:
    """LLVM would end the process at a symbol that it cannot find."""
    rtsys.initialize(context)
    return all(map(llvm.address_of_symbol, symbols))
