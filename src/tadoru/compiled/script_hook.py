"""Put `script_cache` behind `cache=True` in a bundle, as soon as the script imports Numba.

Importing Numba here would be too soon: the script may first set variables that it or NumPy reads.
"""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

_DISPATCHERS = "numba.core.dispatcher"


class _Finder:
    def __init__(self, digest: str) -> None:
        self._digest = digest

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != _DISPATCHERS:
            return None
        sys.meta_path.remove(self)
        spec: Any = find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_replace(module: ModuleType) -> None:
            execute(module)
            _replace_cache(module, self._digest)

        spec.loader.exec_module = execute_and_replace
        found: ModuleSpec = spec
        return found


def _replace_cache(module: ModuleType, digest: str) -> None:
    kind = module.Dispatcher
    usual_caching, usual_adding = kind.enable_caching, kind.add_overload

    # Both import late, since Numba is only half imported now.
    def enable_caching(dispatcher: Any) -> None:
        if _is_the_scripts(dispatcher):
            from tadoru.compiled.script_cache import ScriptCache

            dispatcher._cache = ScriptCache(dispatcher, digest)
        else:
            usual_caching(dispatcher)

    def add_overload(dispatcher: Any, result: Any) -> None:
        usual_adding(dispatcher, result)
        if _is_the_scripts(dispatcher):
            from tadoru.compiled.script_cache import note_globals

            note_globals(dispatcher)

    kind.enable_caching, kind.add_overload = enable_caching, add_overload


def _is_the_scripts(dispatcher: Any) -> bool:
    return bool(dispatcher.py_func.__module__ == "__main__")


def cache_script_kernels(digest: str) -> None:
    """`digest` is a hash of the script."""
    if module := sys.modules.get(_DISPATCHERS):
        _replace_cache(module, digest)
    else:
        sys.meta_path.insert(0, _Finder(digest))
