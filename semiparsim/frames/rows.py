"""Which of the caller's rows are in use, and how other per-row inputs follow them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, IntArray
from semiparsim.exceptions import listing
from semiparsim.frames.containers import as_series
from semiparsim.frames.convert import plain_column


@dataclass(frozen=True)
class Rows:
    """A selection from the caller's rows."""

    index: pd.Index | None  # the caller's labels of all rows, if it has any
    total: int
    kept: IntArray  # positions
    chosen: IntArray | None = None  # the positions that `subset` picked, in its order

    @classmethod
    def of(cls, index: pd.Index | None, total: int) -> Rows:
        """All `total` rows."""
        return cls(index, total, np.arange(total))

    def __len__(self) -> int:
        return len(self.kept)

    @cached_property
    def is_whole(self) -> bool:
        """Whether these are all the rows, in the caller's order."""
        return len(self.kept) == self.total and bool((np.diff(self.kept) > 0).all())

    @property
    def labels(self) -> pd.Index:
        """The labels of the kept rows, or else their positions."""
        index = pd.RangeIndex(self.total) if self.index is None else self.index
        return index if self.is_whole else index[self.kept]

    def take(self, which: BoolArray | IntArray) -> Rows:
        """The kept rows that a mask or positions pick."""
        return replace(self, kept=self.kept[which])

    def subset(self, subset: Any) -> Rows:
        """The rows that a boolean mask or a list of labels picks, in the order of ``data.loc[subset]``."""
        if isinstance(subset, list | pd.MultiIndex) and isinstance(self.index, pd.MultiIndex):
            subset = np.fromiter(subset, object)  # a tuple is one label, not a row of a matrix
        wanted, labels = plain_column(as_series(subset, "subset")), self.labels
        if wanted.dtype.kind == "b":
            picked = self.take(plain_column(self.align(subset, "subset")).to_numpy(bool, na_value=False))
        elif len(unknown := wanted[~wanted.isin(labels)]):
            raise ValueError(f"subset has labels that the data's index lacks: {listing(unknown)}.")
        elif wanted.is_unique:
            picked = self.take(labels.get_indexer_for(pd.Index(wanted.tolist())))
        elif (picked := self.take(labels.isin(wanted))).labels.tolist() != wanted.tolist():
            raise ValueError("subset repeats labels. Pass each label once, or a mask of True and False.")
        return replace(picked, chosen=picked.kept)

    def align(self, values: Any, what: str) -> pd.Series:
        """One value per kept row: by label from a Series, by position from anything else."""
        series = as_series(values, what)
        is_labelled = isinstance(values, pd.Series | pd.DataFrame)
        return series.iloc[self.locate(series.index if is_labelled else None, len(series), what)]

    def locate(self, index: pd.Index | None, length: int, what: str) -> IntArray | slice:
        """Where the kept rows are in an input with this `index` and `length`.

        Without labels, it runs over the subset's rows, the kept rows or all rows, whichever has its length.
        """
        if index is None or self.index is None:
            if self.chosen is not None and length == len(self.chosen):
                return pd.Index(self.chosen).get_indexer(self.kept)
            if length == len(self):
                return slice(None)
            if length == self.total:
                return self.kept
            raise ValueError(f"{what} has {length:,} rows, but the data have {self.total:,}.")
        if index.equals(self.index):
            return slice(None) if self.is_whole else self.kept
        if self.chosen is not None and index.equals(self.index[self.chosen]):
            return pd.Index(self.chosen).get_indexer(self.kept)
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
