"""The one decorator that compiles a kernel.

Numba's cache does not notice a change in another file, so a kernel calls only kernels of its own
file. Kernels do not check bounds: their callers validate.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(
    *, reassociate: bool = False, inline: bool = False, inner: bool = False, borrows: bool = False
) -> Callable[[Function], Function]: ...
def kernel(
    function: Function | None = None,
    /,
    *,
    reassociate: bool = False,
    inline: bool = False,
    inner: bool = False,
    borrows: bool = False,
) -> Function | Callable[[Function], Function]:
    """Compile on first use, cache on disk, and release the interpreter lock.

    `reassociate` lets sums vectorise and keeps infinities and NaN. `inline` copies the body into
    each caller. `inner` marks a kernel that only kernels call: it needs no Python wrapper, which
    is a third of a small kernel's compile time. `borrows` marks one that neither allocates nor
    returns arrays: without reference counts it is cheaper to call and to compile.
    """

    def decorate(python_function: Function) -> Function:
        compiled = numba.njit(
            cache=not (inner or inline),
            nogil=True,
            error_model="numpy",
            fastmath={"reassoc", "contract", "nsz"} if reassociate else False,
            inline="always" if inline else "never",
            no_cpython_wrapper=inner,
            no_cfunc_wrapper=True,
            _nrt=not borrows,
        )(python_function)
        return cast(Function, compiled)

    return decorate if function is None else decorate(function)


class _CompileListener(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def on_start(self, _: event.Event) -> None:
        self._callback()

    def on_end(self, _: event.Event) -> None:
        pass


def on_compile(callback: Callable[[], None]) -> None:
    """Call `callback` whenever a kernel is compiled instead of being read from the cache."""
    event.register("numba:compile", _CompileListener(callback))
