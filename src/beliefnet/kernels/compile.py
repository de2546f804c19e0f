"""The one decorator that compiles a kernel.

Kernels do not check bounds: their callers validate.
"""

import logging
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

_KERNEL_IMPORT = re.compile(r"^from beliefnet\.kernels(?:\.| import )(\w+)", re.MULTILINE)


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
    each caller; with `inner`, after it is typed, which is quicker for a long one. `inner` marks a
    kernel that only kernels call: it needs no Python wrapper, which is a third of a small kernel's
    compile time. `borrows` marks one that neither allocates nor returns arrays: without reference
    counts it is cheaper to call and to compile.
    """

    def decorate(python_function: Function) -> Function:
        source = Path(python_function.__code__.co_filename)
        python_function.__qualname__ += f"_{_digest_of_imports(source):x}"
        compiled = numba.njit(
            nogil=True,
            error_model="numpy",
            fastmath={"reassoc", "contract", "nsz"} if reassociate else False,
            inline="always" if inline and not inner else "never",
            forceinline=inline and inner,
            no_cpython_wrapper=inner,
            no_cfunc_wrapper=True,
            _nrt=not borrows,
        )(python_function)
        if not (inner or inline or numba.config.DISABLE_JIT):
            with suppress(RuntimeError):  # no folder is writable: compile in each process
                compiled._cache = (_BorrowerCache if borrows else FunctionCache)(python_function)
        return cast(Function, compiled)

    return decorate if function is None else decorate(function)


@cache
def _digest_of_imports(source: Path) -> int:
    """Numba's cache sees a change in a kernel's own file only, so its name carries the others."""
    digest = 0
    for name in _KERNEL_IMPORT.findall(source.read_text("utf-8")):
        imported = source.with_name(f"{name}.py")
        digest = zlib.crc32(imported.read_bytes(), digest ^ _digest_of_imports(imported))
    return digest


class _BorrowerCache(FunctionCache):  # type: ignore[misc]
    """Loads without first setting up Numba's compiler and allocator: a quarter of a command."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why the program waits, when a kernel is compiled and not read from the cache."""

    has_spoken = False

    def on_start(self, started: event.Event) -> None:
        if not self.has_spoken and started.data["dispatcher"].__module__.startswith(__package__):
            self.has_spoken = True
            logging.getLogger("beliefnet").warning(
                "Compiling beliefnet's kernels for this machine. Each is compiled on its first use "
                "only, so later runs do not wait."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
