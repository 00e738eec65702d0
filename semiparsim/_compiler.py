"""The one place that sets up numba."""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def dispatcher(function: Callable[..., Any]) -> Any:
    """numba's stand-in for `function`, with a cache on disk where that is allowed."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # numba found no writable cache folder
        return numba.njit(**_OPTIONS)(function)


class _CompileNotice(event.Listener):
    """Explains the wait, once. numba sends this event only when its cache has no machine code."""

    shown = False

    def on_start(self, started: event.Event) -> None:
        # The event also comes for the user's own functions, whose module can be None.
        if not self.shown and str(started.data["dispatcher"].__module__).startswith("semiparsim."):
            self.shown = True
            print(
                "semiparsim: compiling on first use; this takes a few seconds.", file=sys.stderr, flush=True
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
