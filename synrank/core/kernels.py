"""Numba compilation of the loops that NumPy cannot vectorize."""

import functools
import inspect
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from synrank.core.fingerprints import compute_fingerprint

Bool = NDArray[np.bool_]
U8 = NDArray[np.uint8]
U16 = NDArray[np.uint16]
U32 = NDArray[np.uint32]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
F64 = NDArray[np.float64]
if typing.TYPE_CHECKING:  # NumPy's stubs widen most float32 arithmetic, which NumPy itself does not.
    F32 = NDArray[np.floating[Any]]
else:
    F32 = NDArray[np.float32]

type Mutable[T] = T
"""Marks an array parameter that the kernel writes to. All other arrays are read-only."""
_SCALAR_TYPES = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_kernel_loaders: list[Callable[[], object]] = []


def compile_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on first call, for exactly its annotated types: scalars and 1-D contiguous arrays.

    Each kernel has a single signature, so no input can trigger a second compilation in a serving worker.
    """

    @functools.cache
    def load_kernel() -> Any:
        hints = typing.get_type_hints(function)
        signature = tuple(_to_numba_type(hint) for name, hint in hints.items() if name != "return")
        # numba names its cache file by the qualified name, and checks only the kernel's own source file.
        function.__qualname__ = f"{function.__name__}_{compute_fingerprint(*_describe_dependencies(function))}"
        return numba.njit(signature, cache=True, nogil=True, error_model="numpy")(function)

    @functools.wraps(function)
    def call_kernel(*args: P.args, **kwargs: P.kwargs) -> R:
        return load_kernel()(*args, **kwargs)

    _kernel_loaders.append(load_kernel)
    return call_kernel


def inline_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` as a helper that is inlined into the kernels that call it."""
    return numba.njit(inline="always", error_model="numpy")(function)


def compile_subroutine[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call. Unlike an inlined one, it may reassign its parameters."""
    return numba.njit(error_model="numpy")(function)


def load_kernels() -> None:
    """Load every kernel imported so far, so that processes forked from now on share them."""
    for load_kernel in _kernel_loaders:
        load_kernel()


def _describe_dependencies(function: Callable[..., Any]) -> Iterator[bytes]:
    """Yield the constants and the source of the inlined functions that are compiled into `function`."""
    for value in (function.__globals__.get(name) for name in function.__code__.co_names):
        if inlined := getattr(value, "py_func", None):
            yield Path(inspect.getfile(inlined)).read_bytes()
            yield from _describe_dependencies(inlined)
        elif isinstance(value, int | float | tuple | np.generic):
            yield repr(value).encode()


def _to_numba_type(hint: Any) -> Any:
    if hint in _SCALAR_TYPES:
        return _SCALAR_TYPES[hint]
    if typing.get_origin(hint) is Mutable:
        return _to_numba_type(typing.get_args(hint)[0]).copy(readonly=False)
    dtype_args = typing.get_args(typing.get_args(hint)[-1]) or typing.get_args(hint)
    return numba.types.Array(numba.from_dtype(np.dtype(dtype_args[0])), 1, "C", readonly=True)
