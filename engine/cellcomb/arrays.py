"""Array types, and the one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL; `Context.map` spreads it over threads.

    Numba's own `parallel=True` aborts the process when two threads enter it under the workqueue layer.
    Kernels that call each other stay in one file, since numba's cache misses changes in other files.
    """
    return _compile(function, fastmath=False)


def simd_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered into vector lanes. NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    import numba  # Here, so that child processes that only need `Array` start quickly.

    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy", fastmath=fastmath)(function))
