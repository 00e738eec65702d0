"""A partition as the rows of a model, by the design that the sample has fixed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray
from semiparsim.data import ModelData
from semiparsim.data.counts import MISSING, SEPARATION, ZERO_WEIGHT, RowCounts
from semiparsim.data.offsets import Summands, lookup_numbers
from semiparsim.formula.design import FormulaDesign, find_gaps
from semiparsim.formula.expression import Expression, Labels
from semiparsim.formula.factors import Values, factor_values, take_rows
from semiparsim.formula.syntax import Factor
from semiparsim.frames.convert import complete_rows, missing_error
from semiparsim.frames.table import Table

_CHUNK_CELLS = 2**22  # of the design at a time, however large the partition


@dataclass(frozen=True)
class Complete:
    """The rows that have every value and a positive weight."""

    table: Table  # its ``rows.kept`` are their places in the chunk
    values: dict[Factor, Values]  # of the outcome and the design's factors
    weights: FloatArray  # as given
    offsets: Summands
    counts: RowCounts

    def take(self, kept: BoolArray) -> Complete:
        """Some of them. The counts stay."""
        if kept.all():
            return self
        values = {factor: take_rows(each, kept) for factor, each in self.values.items()}
        offsets = {name: each[kept] for name, each in self.offsets.items()}
        return Complete(self.table.take(kept), values, self.weights[kept], offsets, self.counts)


@dataclass(frozen=True)
class Fitted:
    """Those of the complete rows that no column separates, as numbers."""

    rows: Complete
    endog: FloatArray
    exog: FloatArray

    @property
    def offset(self) -> FloatArray | None:
        """The sum of the offsets, if there are any."""
        return np.sum(list(self.rows.offsets.values()), axis=0) if self.rows.offsets else None


@dataclass(frozen=True)
class Reader:
    """It holds no row, and travels to every worker."""

    data: ModelData
    outcome: Expression
    weights: str | None
    missing: str

    @cached_property
    def design(self) -> FormulaDesign:
        """The regressors'."""
        return cast(FormulaDesign, self.data.regressors.design)

    def chunks(self, partition: pd.DataFrame) -> Iterator[tuple[int, pd.DataFrame]]:
        """Runs of its rows, each with the place of its first."""
        step = max(_CHUNK_CELLS // len(self.design.names), 1000)
        return ((first, partition.iloc[first : first + step]) for first in range(0, len(partition), step))

    def complete(self, chunk: pd.DataFrame) -> Complete:
        """Drop and count rows as a model in memory does."""
        table = Table.of(chunk)
        weights = (
            np.ones(len(table)) if self.weights is None else lookup_numbers(self.weights, "weights", table)[1]
        )
        rows = Complete(table, {}, weights, {}, RowCounts(len(table), self.weights is not None))
        if self.weights is not None:
            rows = self._without(
                rows, {self.weights: ~complete_rows(weights[:, None], [self.weights], "drop")}
            )
            if (rows.weights < 0).any():
                raise ValueError(
                    f"The weights must not be negative; {self.weights!r} has {rows.weights.min():g}."
                )
            counts = rows.counts.dropping(ZERO_WEIGHT, np.sum(rows.weights == 0))
            rows = replace(rows.take(rows.weights > 0), counts=counts)
        if not len(rows.table):
            return rows
        table, offsets = rows.table, self.data.offsets
        expressions = {self.outcome.factor: self.outcome} | self.design.expressions
        values = {factor: factor_values(each, table) for factor, each in expressions.items()}
        summands = offsets.on_new_rows(table, {}, self.data.outcome.family)
        gaps = {offsets.labels.get(name, "offset"): np.isnan(each) for name, each in summands.items()}
        gaps |= dict(find_gaps(table, list(self.design.plain), values))
        return self._without(replace(rows, values=values, offsets=summands), gaps)

    def numbers(self, rows: Complete) -> tuple[FloatArray, FloatArray]:
        """The outcome and the design of complete `rows`, of which there must be some."""
        values, outcome = rows.values[self.outcome.factor], self.data.outcome
        if isinstance(values, Labels):
            codes, levels = pd.factorize(values.values)
            endog = np.array([float(str(level) == outcome.event) for level in levels])[codes]
        else:
            complete_rows(values, [outcome.name], "raise")
            endog = values[:, 0]
        own = {factor: rows.values[factor] for factor in self.design.expressions}
        return endog, self.design.matrix(rows.table, own)

    def fitted(self, chunk: pd.DataFrame) -> Fitted | None:
        """The rows of `chunk` that the fit uses; None if there are none."""
        rows = self.complete(chunk)
        found = self.unseparated(rows, *self.numbers(rows)) if len(rows.table) else None
        return found if found is not None and len(found.endog) else None

    def unseparated(self, rows: Complete, endog: FloatArray, exog: FloatArray) -> Fitted:
        """Without the rows whose outcome the sample's rules make certain."""
        if (kept := np.isnan(self.data.identification.certain(exog))).all():
            return Fitted(rows, endog, exog)
        counts = rows.counts.dropping(SEPARATION, np.sum(~kept))
        return Fitted(replace(rows.take(kept), counts=counts), endog[kept], exog[kept])

    def _without(self, rows: Complete, gaps: dict[str, BoolArray]) -> Complete:
        if not (lacking := {name: int(each.sum()) for name, each in gaps.items() if each.any()}):
            return rows
        if self.missing == "raise":
            raise missing_error(list(lacking))
        kept = ~np.any(list(gaps.values()), axis=0)
        return replace(rows.take(kept), counts=rows.counts.dropping(MISSING, int(np.sum(~kept)), lacking))
