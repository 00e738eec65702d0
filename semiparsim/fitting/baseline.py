"""What rows bring to the predictor besides their columns: an offset, and their levels of fixed effects."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.losses.loss import Loss
from semiparsim.stats.absorption import Factors, within
from semiparsim.terms.absorbed import Absorbed
from semiparsim.terms.offset import Offset
from semiparsim.terms.term import Terms


@dataclass(frozen=True)
class Baseline:
    """Of the fitted rows, or of new ones. Without either part, a row is a typical one."""

    offset: FloatArray | None = None  # in the user's units
    factors: Factors | None = None

    def take(self, rows: Any) -> Baseline:
        """Some of the rows."""
        return Baseline(
            None if self.offset is None else self.offset[rows], self.factors and self.factors.take(rows)
        )

    def free_rows(self, rows: int) -> int:
        """How many of the `rows` the fixed effects do not use up."""
        return rows if self.factors is None else rows + 1 - sum(self.factors.ranks)

    def terms(self, loss: Loss) -> Terms:
        """Its summands of the predictor."""
        offset = () if self.offset is None else (Offset(self.offset, loss),)
        return offset if self.factors is None else (*offset, Absorbed.of(self.factors, loss))

    def within(self, columns: FloatArray, weights: FloatArray) -> FloatArray:
        """`columns`, less what the fixed effects explain of them."""
        return columns if self.factors is None else within(self.factors, columns, weights)

    def net_outcome(self, loss: Loss) -> FloatArray:
        """The outcome with the baseline roughly taken out, for the starts, which know nothing of it."""
        y = loss.y
        if self.offset is not None:
            mean = loss.family.mean(loss.family.bounded(loss.level + Offset(self.offset, loss).value))
            y = y / mean if loss.family.link == "log" else y - mean
        return np.ravel(self.within(y[:, None], loss.weights))
