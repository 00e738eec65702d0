"""The distribution of a fit's control functions, over which its predictions average."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray, IntArray

_EDGES = special.ndtr(np.linspace(-3, 3, 25))  # narrow in the tails, where a steep link needs them


@dataclass(frozen=True)
class Controls:
    """The means of the control `columns` in groups of rows, and each group's share of the weight."""

    columns: IntArray
    values: FloatArray  # (groups, columns)
    shares: FloatArray

    @classmethod
    def of(cls, columns: IntArray, exog: FloatArray, effects: FloatArray, weights: FloatArray) -> Controls:
        """Group the rows by the controls' `effects` on the predictor."""
        order = np.argsort(effects)
        if not np.diff(effects[order]).all():  # so that ties do not follow the order of the rows
            order = np.lexsort((*exog[:, columns].T, effects))
        shares = weights[order] / weights.sum()
        cells = np.searchsorted(_EDGES, np.cumsum(shares) - shares / 2)
        groups = np.cumsum(np.diff(cells, prepend=cells[0]) > 0)
        totals = np.bincount(groups, shares).astype(float)
        sums = np.column_stack([np.bincount(groups, shares * exog[order, j]) for j in columns])
        return cls(columns, sums / totals[:, None], totals)

    def placed(self, exog: FloatArray, values: FloatArray | float) -> FloatArray:
        """A copy of `exog` with these `values` of the controls."""
        exog = exog.copy(order="F")
        exog[:, self.columns] = values
        return exog
