"""One target for all processors with AVX2, since a judge may compile on one and run on another.

The target is part of every cached entry's name. A processor that lacks any of these features keeps
its own target, and so compiles for itself rather than load code that it cannot run.
"""

import os

import llvmlite.binding as llvm

_TARGET = "x86-64-v3"
# What that level of the x86-64 psABI takes for granted, by LLVM's names.
_FEATURES = (
    *("64bit", "cmov", "cx8", "fxsr", "mmx", "sse", "sse2"),
    *("crc32", "cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"),
    *("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"),
)
_OWN_CHOICES = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX")


def use_common_target() -> None:
    """Call it before Numba is imported. It does not import NumPy, which also reads settings."""
    if any(name in os.environ for name in _OWN_CHOICES):
        return
    if all(map(llvm.get_host_cpu_features().get, _FEATURES)):
        # With no list of features, Numba would add the host's to those of the target.
        os.environ.update(NUMBA_CPU_NAME=_TARGET, NUMBA_CPU_FEATURES="")
