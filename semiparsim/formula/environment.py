"""The caller's functions and constants that a formula uses."""

import builtins
import io
import sys
from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import numpy as np
import pandas as pd
import patsy.builtins

from semiparsim.formula import bytecode
from semiparsim.formula.poly import poly

SUMMARY_SIZE = 100  # the most values that pass for constants, such as percentiles, and not for rows
_PLUMBING_SIZE = 30
replacements = ContextVar[Mapping[str, Any] | None]("replacements", default=None)  # while a file opens
_DEFAULTS = {"np": np, "pd": pd, "poly": poly} | {
    name: getattr(patsy.builtins, name) for name in patsy.builtins.__all__
}


def caller_namespace(depth: int = 1) -> Mapping[str, Any]:
    """The names in reach `depth` calls above the function that calls this one."""
    frame = sys._getframe(depth + 1)
    return ChainMap(frame.f_locals, frame.f_globals)


def chosen_namespace(eval_env: Any) -> Mapping[str, Any]:
    """The names that statsmodels' `eval_env` asks for, counted from the caller of the calling function."""
    if isinstance(eval_env, int):
        return {} if eval_env < 0 else caller_namespace(eval_env + 2)
    namespace = getattr(eval_env, "namespace", eval_env)
    if not hasattr(namespace, "get"):
        raise TypeError(f"eval_env must be a depth, a dict or a patsy.EvalEnvironment; got {eval_env!r}.")
    # patsy's own lookup cannot list its names.
    return ChainMap(*eval_env._namespaces) if namespace is not eval_env else namespace


def is_builtin(name: str) -> bool:
    """Whether every formula can use `name`."""
    return name in _DEFAULTS or hasattr(builtins, name)


def builtins_among(names: Iterable[str]) -> dict[str, Any]:
    """The values of the names for which `is_builtin` holds."""
    return {name: _DEFAULTS.get(name, vars(builtins).get(name)) for name in names if is_builtin(name)}


def holds_rows(value: Any, n: int) -> bool:
    """Whether a pickle of `value` would hold a data frame, or a collection that may be one of `n` rows.

    The pickler does the search, so it follows just what would be saved: closures, globals, defaults and
    bound objects, but nothing of a function that is saved by its name.
    """
    import cloudpickle

    found = []

    class Search(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if hasattr(type(part), "columns") or _most_entries(part) >= min(n, SUMMARY_SIZE + 1):
                found.append(part)
            # An id keeps the pickler out of `part`. Each of scipy's distributions holds a long seed.
            return 0 if found or isinstance(part, np.random.RandomState) else None

    Search(io.BytesIO()).dump(value)
    return bool(found)


def _most_entries(part: Any) -> int:
    if isinstance(part, str | bytes | bytearray | range) or not isinstance(part, Collection):
        return 0
    size = max(part.shape, default=0) if hasattr(part, "shape") else len(part)
    # A function is itself pickled as short tuples and dicts.
    return 0 if isinstance(part, tuple | dict) and size <= _PLUMBING_SIZE else size


class Environment:
    """Names and their values, which pickle even if they are modules, lambdas or local functions.

    They are unpickled on first use. A saved fit therefore loads, and shows its results, even where the
    caller's code cannot be restored.
    """

    def __init__(self, values: dict[str, Any] | bytes) -> None:
        self._values = values
        if isinstance(values, bytes) and (given := replacements.get()):
            with suppress(Exception):  # `values` reports what is still missing
                self._values = bytecode.unpack(values, given)

    @property
    def values(self) -> dict[str, Any]:
        """The entries by name."""
        if isinstance(self._values, bytes):
            try:
                self._values = bytecode.unpack(self._values, {})
            except Exception as error:
                raise ValueError(
                    f"The formula uses a function that cannot be restored here: {error}"
                ) from error
        return self._values

    def packed(self) -> bytes:
        """What the constructor takes to restore the entries."""
        return self._values if isinstance(self._values, bytes) else bytecode.pack(self._values)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Environment, (self.packed(),)
