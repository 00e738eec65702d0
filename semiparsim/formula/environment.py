"""The caller's functions and constants that a formula uses."""

import builtins
import pickle
import sys
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

_DEFAULTS = {"np": np, "pd": pd} | {name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__}


def caller_namespace(depth: int = 1) -> Mapping[str, Any]:
    """The names in reach `depth` calls above the function that calls this one."""
    frame = sys._getframe(depth + 1)
    return ChainMap(frame.f_locals, frame.f_globals)


def is_builtin(name: str) -> bool:
    """Whether every formula can use `name`."""
    return name in _DEFAULTS or hasattr(builtins, name)


def builtin(name: str) -> Any:
    """The value of a name for which `is_builtin` holds."""
    return _DEFAULTS[name] if name in _DEFAULTS else getattr(builtins, name)


class Environment:
    """Names and their values, which pickle even if they are modules, lambdas or local functions.

    They are unpickled on first use. A saved fit therefore loads, and shows its results, even where the
    caller's code cannot be restored.
    """

    def __init__(self, values: dict[str, Any] | bytes) -> None:
        self._values = values

    @property
    def values(self) -> dict[str, Any]:
        """The entries by name."""
        if isinstance(self._values, bytes):
            try:
                self._values = dict(pickle.loads(self._values))
            except Exception as error:
                raise ValueError(
                    f"The formula uses a function that cannot be restored here: {error}"
                ) from error
        return self._values

    def packed(self) -> bytes:
        """What the constructor takes to restore the entries. Modules are saved by name."""
        import cloudpickle

        return self._values if isinstance(self._values, bytes) else cloudpickle.dumps(self._values)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Environment, (self.packed(),)
