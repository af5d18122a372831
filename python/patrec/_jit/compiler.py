"""How every Numba function is compiled and cached."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np

# Lets sums vectorise, while NaN and infinity keep their meaning, unlike with fastmath=True.
REORDER = {"reassoc", "contract", "nsz"}


def jit(function: Any = None, /, *, signature: Any = None, **options: Any) -> Any:
    """Compile on first call, without the GIL: `@jit`, or `@jit(fastmath=REORDER)`.

    With a `signature`, compile at once and for that signature alone.
    """
    if function is None:
        return functools.partial(jit, signature=signature, **options)
    decorator = functools.partial(numba.njit, signature, nogil=True, no_cfunc_wrapper=True)
    return _cached(decorator, function, signature, options)


def callback(function: Any, signature: Any, variant: object = (), **options: Any) -> Any:
    """Compile a C function, which lives as long as the result does, at the result's `address`.

    `variant` tells apart the closures that are made from one definition.
    """
    decorator = functools.partial(numba.cfunc, signature)
    return _cached(decorator, function, (signature, variant), options)


def _cached(decorator: Callable, function: Any, variant: object, options: dict[str, Any]) -> Any:
    # Numba names a cache file after the function, and watches only that function's own source
    # file. A name that depends on every file here keeps an edited helper from going unnoticed.
    named = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    stamp = hashlib.sha256(_sources_digest() + repr(variant).encode()).hexdigest()[:12]
    named.__qualname__ = f"{function.__name__}_{stamp}"
    try:
        return decorator(cache=True, error_model="numpy", **options)(named)
    except RuntimeError:  # No folder is writable.
        return decorator(error_model="numpy", **options)(named)


@functools.cache
def _sources_digest() -> bytes:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()


def array_type(dtype: Any, dimensions: int, layout: Any = "C", writable: bool = False) -> Any:
    """For signatures. A read-only type takes writable arrays too, so one build serves both."""
    element = numba.from_dtype(np.dtype(dtype))
    return numba.types.Array(element, dimensions, layout, readonly=not writable)
