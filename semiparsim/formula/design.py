"""How to build a model's columns from data. A design holds no rows, and pickles as plain state."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.exceptions import listing
from semiparsim.formula.coding import Block
from semiparsim.formula.environment import holds_rows
from semiparsim.formula.expression import Expression
from semiparsim.formula.factors import Values, as_numbers, factor_values, is_missing, level_codes, take_rows
from semiparsim.formula.mixing import require_replayable
from semiparsim.formula.syntax import Factor
from semiparsim.frames.containers import as_frame, is_table
from semiparsim.frames.convert import complete_rows, numeric_matrix
from semiparsim.frames.table import Table

# The complete rows' columns, which rows those are, and the labels of all rows.
Built = tuple[FloatArray, BoolArray, pd.Index | None]


@dataclass(frozen=True)
class ArrayDesign:
    """Columns that the caller gave as they are."""

    labels: pd.Index
    is_named: bool  # whether new tables are matched by name, not by position

    @cached_property
    def names(self) -> list[str]:
        """The columns' names."""
        return _distinct([str(label) for label in self.labels.tolist()])

    @property
    def terms(self) -> dict[str, IntArray]:
        """Each column is a term."""
        return dict(zip(self.names, np.arange(len(self.names))[:, None], strict=True))

    def require_no_rows(self, nobs: int) -> None:
        """Labels of columns are all that this design holds."""

    def build(self, data: Any) -> Built:
        """The columns of new rows. A vector is one row, unless the model has one column."""
        is_labelled = isinstance(data, pd.Series) and self.is_named and data.index.isin(self.labels).any()
        if is_table(data) or (is_labelled and (len(self.names) > 1 or len(data) == 1)):
            data = self._in_order(as_frame(data))
        elif np.ndim(data) < 2 and (len(self.names) > 1 or np.ndim(data) == 0):
            data = np.reshape(np.asarray(data), (1, -1))
        values, _, index = numeric_matrix(data)
        if values.shape[1] != len(self.names):
            raise ValueError(
                f"The new data have {values.shape[1]:,} columns; the model has {len(self.names):,}."
            )
        complete = complete_rows(values, self.names, "drop")
        return values if complete.all() else values[complete], complete, index

    def _in_order(self, frame: pd.DataFrame) -> pd.DataFrame:
        if frame.columns.equals(self.labels):
            return frame
        table = Table.of(frame)
        if not self.is_named and not all(name in table for name in self.names):
            return frame
        if not self.is_named and frame.shape[1] == len(self.names):
            raise ValueError(
                f"The model came from an array, whose columns it calls {listing(self.names)}; the new data "
                "have those names in another order. Pass an array in the order of the fit."
            )
        return frame.iloc[:, [table.position(name) for name in self.names]]


@dataclass(frozen=True)
class FormulaDesign:
    """The columns of a formula."""

    names: list[str]
    terms: dict[str, IntArray]
    plain: dict[str, int]  # numeric columns of the data that are terms by themselves -> their place
    blocks: list[tuple[int, Block]]  # all other terms, each with the place of its first column
    expressions: dict[Factor, Expression]  # the factors of the blocks
    levels: dict[Factor, list[Any]]  # of the categorical ones

    @classmethod
    def of(
        cls, blocks: Sequence[Block], expressions: dict[Factor, Expression], levels: dict[Factor, list[Any]]
    ) -> FormulaDesign:
        """Lay out `blocks` side by side. Those whose factor has no expression are plain columns."""
        names: list[str] = []
        terms: dict[str, tuple[int, int]] = {}
        plain, placed = {}, []
        for block in blocks:
            terms[block.term] = (terms.get(block.term, (len(names),))[0], len(names) + len(block.names))
            if block.factors[0] in expressions:
                placed.append((len(names), block))
            else:
                plain[block.factors[0].source] = len(names)
            names += block.names
        columns: dict[str, IntArray] = {term: np.arange(*span) for term, span in terms.items()}
        return cls(_distinct(names), columns, plain, placed, expressions, levels)

    @cached_property
    def labels(self) -> pd.Index:
        """The names as an index."""
        return pd.Index(self.names)

    @property
    def variables(self) -> set[str]:
        """The names of the data that the design reads."""
        return set(self.plain).union(
            *(expression.variables.values() for expression in self.expressions.values())
        )

    @cached_property
    def reads(self) -> dict[str, frozenset[str]]:
        """The variables of each term."""
        found = {term: frozenset([term]) for term in self.terms}
        for _, block in self.blocks:
            found[block.term] = frozenset().union(
                *(self.expressions[each].variables.values() for each in block.factors)
            )
        return found

    def narrowed(self, width: int) -> FormulaDesign:
        """The inverse of `widened`."""
        terms = {term: columns for term, columns in self.terms.items() if term not in self.names[width:]}
        return replace(self, names=self.names[:width], terms=terms)

    def widened(self, names: Sequence[str]) -> FormulaDesign:
        """With more columns, each a term, which `build` leaves at zero and no variable moves."""
        terms = {name: np.array([len(self.names) + k]) for k, name in enumerate(names)}
        return replace(self, names=_distinct([*self.names, *names]), terms=self.terms | terms)

    def require_no_rows(self, nobs: int) -> None:
        """See the function of this name."""
        require_no_rows(self.expressions.values(), nobs)

    def build(self, data: Any) -> Built:
        """The columns of new rows."""
        table = data if isinstance(data, Table) else Table.of(data)
        for expression in self.expressions.values():
            require_replayable(expression, table)
        values = {factor: factor_values(expression, table) for factor, expression in self.expressions.items()}
        complete = np.ones(len(table), dtype=bool)
        for _, gaps in find_gaps(table, list(self.plain), values):
            complete &= ~gaps
        values = {factor: take_rows(value, complete) for factor, value in values.items()}
        return self.matrix(table.take(complete), values), complete, table.rows.labels

    def matrix(self, table: Table, values: Mapping[Factor, Values]) -> FloatArray:
        """The columns for complete rows, whose factors have these `values`."""
        exog = np.zeros((len(table), len(self.names)), order="F")
        if not len(table):
            return exog
        places = list(self.plain.values())
        for among, columns in table.numeric_blocks(list(self.plain)):
            exog[:, places[among]] = columns
        inputs = {factor: self.encode(factor, value) for factor, value in values.items()}
        with np.errstate(invalid="ignore"):
            for first, block in self.blocks:
                exog[:, first : first + len(block.names)] = block.build(inputs)
        _refuse_infinite(exog, self.names)
        return exog

    def encode(self, factor: Factor, values: Values) -> np.ndarray:
        """What a `Block` takes for this factor: level codes or a matrix."""
        if factor in self.levels:
            return level_codes(values, self.levels[factor], factor.name)
        return as_numbers(values, factor.name)


def require_no_rows(expressions: Iterable[Expression], nobs: int) -> None:
    """Raise if one of the caller's functions or objects would carry rows of data into a saved fit."""
    for expression in expressions:
        factor = expression.factor
        parts = {} if expression.environment is None else expression.environment.values
        for name, value in (parts | {factor.name: expression.states}).items():
            if holds_rows(value, nobs):
                raise ValueError(
                    f"The data cannot be removed: {name!r} in the formula refers to a data frame "
                    "or other rows of data, which would be saved with it. Give it only the numbers that "
                    f"it needs, or add {factor.name!r} to the data as a column, and fit again."
                )


def find_gaps(
    table: Table, plain: Sequence[str], values: Mapping[Factor, Values]
) -> Iterator[tuple[str, BoolArray]]:
    """Each plain column or factor that has missing values, with the rows that lack it."""
    for among, columns in table.numeric_blocks(plain):
        gaps = np.isnan(columns)
        for j in np.flatnonzero(gaps.any(axis=0)):
            yield plain[among.start + j], gaps[:, j]
    for factor, value in values.items():
        if (gaps := is_missing(value)).any():
            yield factor.name, gaps


def _refuse_infinite(exog: FloatArray, names: Sequence[str]) -> None:
    # The rows are complete, so a NaN here is an infinity times zero.
    if not complete_rows(exog, names, "drop").all():
        complete_rows(np.where(np.isnan(exog), np.inf, exog), names, "drop")


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"More than one column is named {listing(repeated)}. Give each column its own name.")
    return names
