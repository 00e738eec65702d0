"""Which of the caller's rows are in use, and how other per-row inputs follow them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, IntArray
from semiparsim.exceptions import listing
from semiparsim.frames.convert import as_series, plain_column


@dataclass(frozen=True)
class Rows:
    """A selection from the caller's rows."""

    index: pd.Index | None  # the caller's labels of all rows, if it has any
    total: int
    kept: IntArray  # positions

    @classmethod
    def of(cls, index: pd.Index | None, total: int) -> "Rows":
        """All `total` rows."""
        return cls(index, total, np.arange(total))

    def __len__(self) -> int:
        return len(self.kept)

    @property
    def is_whole(self) -> bool:
        """Whether no row was left out."""
        return len(self.kept) == self.total

    @property
    def labels(self) -> pd.Index:
        """The labels of the kept rows, or else their positions."""
        index = pd.RangeIndex(self.total) if self.index is None else self.index
        return index if self.is_whole else index[self.kept]

    def take(self, mask: BoolArray) -> "Rows":
        """The kept rows where `mask` is true."""
        return replace(self, kept=self.kept[mask])

    def subset(self, subset: Any) -> "Rows":
        """The rows that a boolean mask or a list of labels picks, in the data's order."""
        chosen = plain_column(as_series(subset, "subset"))
        if chosen.dtype.kind == "b":
            return self.take(plain_column(self.align(subset, "subset")).to_numpy(bool, na_value=False))
        if len(unknown := chosen[~chosen.isin(self.labels)]):
            raise ValueError(f"subset has labels that the data's index lacks: {listing(unknown)}.")
        if self.labels.is_unique and not chosen.is_unique:
            raise ValueError("subset repeats labels. Pass each label once, or a mask of True and False.")
        return self.take(self.labels.isin(chosen))

    def align(self, values: Any, what: str) -> pd.Series:
        """One value per kept row: by label from a Series, by position from anything else."""
        series = as_series(values, what)
        is_labelled = isinstance(values, pd.Series | pd.DataFrame)
        return series.iloc[self.locate(series.index if is_labelled else None, len(series), what)]

    def locate(self, index: pd.Index | None, length: int, what: str) -> IntArray | slice:
        """Where the kept rows are in an input with this `index` and `length`."""
        if index is None or self.index is None or index.equals(self.index):
            if length == len(self):
                return slice(None)
            if length == self.total:
                return self.kept
            raise ValueError(f"{what} has {length:,} rows, but the data have {self.total:,}.")
        if index.equals(self.labels):
            return slice(None)
        advice = "Give both the same index, or pass an array to match by position."
        if not (index.is_unique and self.index.is_unique and index.nlevels == self.index.nlevels):
            raise ValueError(
                f"{what} cannot be aligned with the data: the indexes differ, and their labels do not "
                f"identify rows. {advice}"
            )
        positions = index.get_indexer(self.labels)
        if (positions < 0).any():
            raise ValueError(
                f"{what} cannot be aligned with the data: its index lacks the labels "
                f"{listing(self.labels[positions < 0], 3)}. {advice}"
            )
        return positions
