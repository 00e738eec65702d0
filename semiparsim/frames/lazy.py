"""Dask DataFrames, whose partitions are read one at a time wherever Dask's scheduler runs them."""

from collections.abc import Callable, Collection
from typing import Any

import pandas as pd

_MERGED = 4  # results at a time


def is_lazy(data: Any) -> bool:
    """Whether `data` is a Dask DataFrame."""
    return hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed") and hasattr(data, "columns")


def narrowed(frame: Any, names: Collection[str]) -> Any:
    """Only the columns with these `names`, so that no other is read from disk."""
    return frame[[label for label in frame.columns if str(label) in names]]


def reduced[Result](
    frame: Any, function: Callable[[pd.DataFrame, int], Result], merge: Callable[[list[Result]], Result]
) -> Result:
    """`merge` ``function(partition, its number)`` over all partitions, in a tree that fixes the order.

    All is in the graph, so Dask can repeat whatever a dead worker held.
    """
    from dask import delayed

    shared = delayed(_Sealed(function), traverse=False)
    found = [delayed(_read)(shared, each, number) for number, each in enumerate(frame.to_delayed())]
    while len(found) > 1:
        found = [delayed(merge)(found[first : first + _MERGED]) for first in range(0, len(found), _MERGED)]
    return found[0].compute()


def lazy_column(frame: Any, function: Callable[[pd.DataFrame], Any]) -> Any:
    """The Dask Series of floats that `function` gives on each partition."""
    return frame.map_partitions(_Sealed(function).column, meta=(None, float))


class _Sealed:
    """Keeps Dask from taking a function's arguments apart, or hashing them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def column(self, partition: pd.DataFrame) -> pd.Series:
        return self.function(partition) if len(partition) else pd.Series([], partition.index, float)


def _read(shared: _Sealed, partition: pd.DataFrame, number: int) -> Any:
    return shared.function(partition, number)
