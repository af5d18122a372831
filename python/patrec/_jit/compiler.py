"""How every Numba function is compiled and cached."""

import contextlib
import functools
import hashlib
import pickle
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.runtime import rtsys
from numba.core.sigutils import normalize_signature

# Lets sums vectorise, while NaN and infinity keep their meaning, unlike with fastmath=True.
REORDER = {"reassoc", "contract", "nsz"}


def jit(function: Any = None, /, *, signature: Any = None, **options: Any) -> Any:
    """Compile on first call, without the GIL: `@jit`, or `@jit(fastmath=REORDER)`.

    With a `signature`, compile at once and for that signature alone.
    """
    if function is None:
        return functools.partial(jit, signature=signature, **options)
    options = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy", **options}
    dispatcher = numba.njit(**options)(_stamped(function, signature))
    _enable_cache(dispatcher)
    if signature is not None:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return dispatcher


def callback(function: Any, signature: Any, variant: object = (), **options: Any) -> Any:
    """Compile a C function, which lives as long as the result does, at the result's `address`.

    `variant` tells apart the closures that are made from one definition.
    """
    named, options = _stamped(function, (signature, variant)), {"error_model": "numpy", **options}
    compiled = CFunc(named, normalize_signature(signature), {}, options)
    _enable_cache(compiled)
    compiled.compile()
    return compiled


class _Cache(FunctionCache):
    """A cache that loads quickly, and whose failures cost only time."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, and SciPy: most of a process's start.
        rtsys.initialize(context)
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            result = self._load_overload(signature, context)
            # Two processes that save at once may file one signature's code under another.
            if result and result.signature.args == tuple(normalize_signature(signature)[0]):
                return result
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, result)


def _enable_cache(compiled: Any) -> None:
    with contextlib.suppress(RuntimeError):  # No folder is writable.
        compiled._cache = _Cache(compiled.__wrapped__)


def _stamped(function: Any, variant: object) -> Any:
    # Numba names a cache file after the function, and watches only that function's own source
    # file. A name that depends on every file here keeps an edited helper from going unnoticed.
    named = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    stamp = hashlib.sha256(_sources_digest() + repr(variant).encode()).hexdigest()[:12]
    named.__qualname__ = f"{function.__name__}_{stamp}"
    return named


@functools.cache
def _sources_digest() -> bytes:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()


def array_type(dtype: Any, dimensions: int, layout: Any = "C", writable: bool = False) -> Any:
    """For signatures. A read-only type takes writable arrays too, so one build serves both."""
    element = numba.from_dtype(np.dtype(dtype))
    return numba.types.Array(element, dimensions, layout, readonly=not writable)
