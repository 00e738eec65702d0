"""The one place that sets up numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def jit(function: Kernel) -> Kernel:
    """Compile `function` on first use, and cache the machine code on disk where that is allowed."""
    try:
        return cast(Kernel, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # numba found no writable cache folder
        return cast(Kernel, numba.njit(**_OPTIONS)(function))
