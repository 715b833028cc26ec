"""The decorators that compile the package's numerical code."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core.types.misc import unliteral

from tadoru.compiled.cache import KernelCache
from tadoru.compiled.linking import LinkOnlyCompiler
from tadoru.interrupts import safe_interrupts

# Enough to vectorise sums and fuse multiply-adds, while NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS = {"error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS, **options)
    dispatcher._cache = KernelCache(function)
    dispatcher.compile = safe_interrupts()(dispatcher.compile)
    return cast(Function, dispatcher)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call, and cache the result on disk. Indices are not checked."""
    return _compile(function)


def hot_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that neither makes nor returns an array, and so need not count references.

    Counting is an atomic operation for every array passed or sliced, which would take most of
    the time of a short function. It is also inlined, since a named tuple is passed word by word.
    """
    return _compile(function, _nrt=False, forceinline=True)


def _inner[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    linked = {"no_cpython_wrapper": True, "pipeline_class": LinkOnlyCompiler}
    dispatcher = numba.njit(function, **linked, **_OPTIONS, **options)
    typed = dispatcher.get_call_template
    # Numba would compile it again for each constant that a caller passes.
    dispatcher.get_call_template = lambda args, kws: typed(tuple(map(unliteral, args)), kws)
    return cast(Function, dispatcher)


def inner_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A hot kernel that only other kernels may call, and that is compiled and cached with them."""
    return _inner(function, _nrt=False, forceinline=True)


def outlined_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """An inner kernel that is too long, or too seldom called, to be worth inlining."""
    return _inner(function, _nrt=False, forceinline=False)  # or it would take after its caller


def allocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """An outlined kernel that may make arrays."""
    return _inner(function, _nrt=True, forceinline=False)


def with_types[Function: Callable[..., Any]](
    function: Function, argument_types: tuple[Any, ...]
) -> Function:
    """A kernel for exactly these Numba types, which are then not checked at each call."""
    return cast(Function, cast(Any, function).compile(argument_types))
