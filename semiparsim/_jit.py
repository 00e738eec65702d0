"""Mark functions as compiled kernels, without importing numba until one of them runs."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, cast


def jit[Kernel: Callable[..., Any]](function: Kernel) -> Kernel:
    """Compile `function` on first use, and cache the machine code on disk where that is allowed."""
    return cast(Kernel, update_wrapper(_LazyKernel(function), function))


class _LazyKernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        return self._dispatcher(*arguments)

    @cached_property
    def _dispatcher(self) -> Any:
        from semiparsim._compiler import dispatcher

        return dispatcher(self._function)

    @property
    def _numba_type_(self) -> Any:
        """What numba asks for when one kernel calls another."""
        return self._dispatcher._numba_type_
