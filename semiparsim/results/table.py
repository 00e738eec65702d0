"""The rows that results report, with their names."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.frames.selector import Selector
from semiparsim.inference.distribution import studentize, two_sided_pvalues
from semiparsim.inference.influence import Estimate
from semiparsim.stages.weak import bent_statistics

_MANY_LEVELS = 10


@dataclass(frozen=True)
class EstimateTable:
    """Named estimates, and all that tests of them need. It holds no row of the data."""

    estimate: Estimate
    names: list[str]
    labels: pd.Index | None  # None if arrays came in
    terms: dict[str, IntArray]  # term -> its rows
    untestable: dict[int, str]  # row -> why, as a clause
    df: float  # the most that any estimate has; infinite without clusters
    seed: int  # of the bootstrap
    on_sphere: BoolArray | None = None  # the rows that belong to a vector of length 1
    bends: FloatArray | None = None  # under weak instruments; see `Strength.bends`

    @cached_property
    def errors(self) -> FloatArray:
        """The standard errors."""
        return self.estimate.standard_errors

    @cached_property
    def statistics(self) -> FloatArray:
        """The z or t statistics against zero; NaN for untestable rows."""
        return studentize(self.estimate.values, self.errors)

    @cached_property
    def pvalues(self) -> FloatArray:
        """Their two-sided p-values."""
        statistics = self.statistics if self.bends is None else bent_statistics(self.statistics, self.bends)
        return two_sided_pvalues(statistics, self.estimate.df)

    @cached_property
    def _selector(self) -> Selector:
        return Selector(self.names, pd.Index(self.names) if self.labels is None else self.labels, self.terms)

    def rows(self, selection: Any, option: str = "cols") -> IntArray:
        """The rows that names, terms, positions or a mask pick, once each and in order; None picks all."""
        if selection is None:
            return np.arange(len(self.names))
        if not len(rows := self._selector.pick(selection, option)):
            raise ValueError(f"No columns were chosen by {option}.")
        return rows

    def strongest(self, count: int, first: Iterable[int] = ()) -> IntArray:
        """The `count` most significant rows, in their own order.

        Rows in `first` take precedence, and the levels of large factors come after all other rows.
        """
        later, crowd = (
            ~np.isin(np.arange(len(self.names)), list(first)),
            np.zeros(len(self.names), dtype=bool),
        )
        least = min(map(len, self.terms.values()), default=0)
        for rows in self.terms.values():
            crowd[rows] = len(rows) > _MANY_LEVELS * least
        return np.sort(np.lexsort((-np.abs(self.statistics), later, crowd))[:count])

    def index(self, rows: IntArray) -> pd.Index:
        """The labels of `rows` in a data frame."""
        return self._selector.labels[rows]

    def why_untestable(self, rows: IntArray) -> str:
        """A phrase that names the first few of the untestable `rows`, each with its cause."""
        causes = (f"{self.names[j]!r} ({self.untestable.get(j, 'has no standard error')})" for j in rows[:3])
        return ", ".join(causes) + (f" and {len(rows) - 3:,} more" if len(rows) > 3 else "")


def labelled(values: FloatArray, labels: pd.Index | None) -> Any:
    """A copy of a vector or matrix for the caller to keep, with row labels if there are any."""
    if labels is None:
        return values.copy()
    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values.copy(), index=labels.copy())


def placed(estimate: Estimate, rows: IntArray | BoolArray, size: int) -> Estimate:
    """`estimate` at `rows` among `size` rows; the others are NaN."""
    values, root = np.full(size, np.nan), np.full((max(1, len(estimate.root)), size), np.nan)
    values[rows] = estimate.values
    root[:, rows] = estimate.root if len(estimate.root) else 0
    df = np.full(size, np.inf)
    df[rows] = estimate.df
    return Estimate(values, root, df)
