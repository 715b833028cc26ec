"""The on-disk cache of compiled kernels.

Numba's own guard looks at one file's time stamp, so it misses a change to a callee or a constant
in another file. Here each module's kernels live in a folder named by a hash of all the source they
can reach: changed code looks in another folder, and two installations can share one cache.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from tadoru.compiled.sources import fingerprint


def cache_root() -> Path:
    """$TADORU_CACHE, or else the user's cache folder, with a level for the tools' versions."""
    root = os.environ.get("TADORU_CACHE") or user_cache_dir("tadoru", appauthor=False)
    tools = f"{sys.implementation.cache_tag}-numba{numba.__version__}-numpy{np.__version__}"
    return Path(root, tools)


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._py_file = function.__code__.co_filename
        self._module = function.__module__

    def get_cache_path(self) -> str:
        return str(cache_root() / f"{self._module}-{fingerprint(self._module)}")

    def get_source_stamp(self) -> str:
        return fingerprint(self._module)

    def get_disambiguator(self) -> str:
        return "0"

    @classmethod
    def from_function(cls, function: Callable[..., Any], _file: str) -> "_Locator":
        return cls(function)


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's function cache, in a folder that is named by the source."""

    _impl_class = _Storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import everything it needs in order to compile, which takes 0.3 s.
        # Finished machine code needs only the runtime.
        rtsys.initialize(context)
        return self._load_overload(signature, context)
