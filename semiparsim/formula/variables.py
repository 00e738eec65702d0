"""The original variables of a model, and how each moves the columns of its design."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import FloatArray, IntArray
from semiparsim.formula.coding import Block
from semiparsim.formula.design import FormulaDesign
from semiparsim.formula.expression import Labels
from semiparsim.formula.factors import factor_values, is_missing
from semiparsim.formula.mixing import mixing_error
from semiparsim.formula.slopes import differentiate
from semiparsim.formula.syntax import Factor
from semiparsim.frames.convert import as_floats, plain_column
from semiparsim.frames.table import Table


@dataclass(frozen=True)
class Move:
    """One effect: the `slope` of some columns of the design, or their `low` and `high` values."""

    term: str
    columns: IntArray
    slope: FloatArray | None = None
    low: FloatArray | None = None
    high: FloatArray | None = None
    levels: tuple[Any, Any] | None = None  # the variable's at `low` and `high`, if it has levels
    per: float = 1.0  # the units of the variable between the two


@dataclass(frozen=True)
class Steps:
    """How numbers move, with statsmodels' meanings."""

    dummy: bool = True  # from one of two values to the other
    count: bool = False  # from one below a count to one above
    is_relative: bool = False  # by a slope in the variable's logarithm

    def is_count(self, values: FloatArray) -> bool:
        """Whether a variable with these `values` moves as a count. Zeros and ones are none."""
        return bool(self.count and values.min() >= 0 and values.max() > 1 and not (values % 1).any())


def column_move(
    name: str, column: int, observed: FloatArray, values: FloatArray, is_discrete: bool, steps: Steps
) -> Move:
    """The effect of a variable that is a column by itself, and now has these `values`."""
    columns, x = np.array([column]), values[:, None]
    if steps.dummy and is_discrete and len(levels := np.unique(observed)) == 2:
        return Move(name, columns, low=levels[:1, None], high=levels[1:, None], levels=tuple(levels.tolist()))
    if steps.is_count(observed):
        return Move(name, columns, low=x - 1, high=x + 1, per=2)
    return Move(name, columns, slope=x if steps.is_relative else np.ones((1, 1)))


class Counterfactual:
    """The blocks of a formula's design, with some variables held at one value, or at one for each row."""

    def __init__(
        self, design: FormulaDesign, observed: Table, held: Mapping[str, Any], steps: Steps | None = None
    ) -> None:
        self._design, self._observed, self._steps = design, observed, steps or Steps()
        self._readers: dict[str, list[Factor]] = {}
        for factor, expression in design.expressions.items():
            for name in expression.variables.values():
                self._readers.setdefault(name, []).append(factor)
        self._blocks: dict[Factor, list[int]] = {}
        for place, (_, block) in enumerate(design.blocks):
            for factor in block.factors:
                self._blocks.setdefault(factor, []).append(place)
        self._held = [name for name in held if name in self._readers]
        self._table = observed.adding({name: self._filled(name, held[name]) for name in self._held})
        self._inputs: dict[Factor, np.ndarray] = {}

    def held_columns(self) -> tuple[IntArray, FloatArray]:
        """The columns that the held variables enter, and their values."""
        for name in self._held:
            self._require_rowwise(name, self._readers[name])
        factors = [factor for name in self._held for factor in self._readers[name]]
        return self._columns(factors), self._build(factors, {})

    def numbers(self, in_bins: bool) -> list[str]:
        """The numeric variables. Those from which categories are made count only if `in_bins`."""
        return [
            name
            for name, factors in self._readers.items()
            if isinstance(column := self._observed[name], pd.Series)
            and column.dtype.kind in "biuf"
            and (in_bins or self._design.levels.keys().isdisjoint(factors))
        ]

    def references(self) -> dict[str, Any]:
        """The reference level of each variable that is a factor."""
        return {
            name: self._design.levels[factor][self._reference(factor)]
            for name, factors in self._readers.items()
            for factor in reversed(factors)
            if factor in self._design.levels and self._has_levels_of(factor, name)
        }

    def moves(self, wanted: set[int] | None, variables: set[str] | None = None) -> Iterator[Move]:
        """The effects of each of the `variables` that enters one of the `wanted` columns; None is all."""
        derived: dict[Factor, None] = {}
        for name, factors in self._readers.items():
            if variables is not None and name not in variables:
                continue
            if wanted is not None and wanted.isdisjoint(self._columns(factors).tolist()):
                continue
            levelled = [factor for factor in factors if factor in self._design.levels]
            if not isinstance(self._observed[name], pd.Series):
                derived |= dict.fromkeys(factors)
            elif own := [factor for factor in levelled if self._has_levels_of(factor, name)]:
                yield from self._level_moves(name, own[0])
            elif len(levelled) == len(factors):  # it enters only through bins, so they are what can change
                derived |= dict.fromkeys(factors)
            else:
                yield from self._numeric_moves(name)
        for factor in derived:
            yield from self._factor_moves(factor)

    def _has_levels_of(self, factor: Factor, name: str) -> bool:
        """Whether `factor` is the variable itself as a category: ``g`` or ``C(g, ...)``."""
        spellings = (name, f"`{name}`", f"Q({name!r})", f'Q("{name}")')
        return factor.is_column or factor.name.startswith(
            tuple(f"C({text}{end}" for text in spellings for end in ",)")
        )

    def _level_moves(self, name: str, factor: Factor) -> Iterator[Move]:
        levels, reference = self._design.levels[factor], self._reference(factor)
        yield from self._changes(name, [(f"{factor.name}[T.{level}]", level) for level in levels], reference)

    def _numeric_moves(self, name: str) -> Iterator[Move]:
        observed = self._observed[name]
        levels = pd.factorize(observed, sort=True)[1].tolist() if _may_be_discrete(observed) else []
        if observed.dtype.kind not in "biuf":
            yield from self._changes(name, [(f"{name}[T.{level}]", level) for level in levels], 0)
        elif len(levels) == 1 or (len(levels) == 2 and (self._steps.dummy or observed.dtype.kind == "b")):
            yield from self._changes(name, [(name, levels[0]), (name, levels[-1])], 0)
        else:
            yield self._continuous_move(name, as_floats(observed).dropna().to_numpy())

    def _continuous_move(self, name: str, observed: FloatArray) -> Move:
        factors = self._readers[name]
        # Categories made from the variable stay as they are: their slope is zero wherever it exists.
        smooth = [factor for factor in factors if factor not in self._design.levels]
        self._require_rowwise(name, smooth)
        x = as_floats(self._table[name]).to_numpy()
        gaps = np.isnan(x)  # a transform such as fillna lets these rows in; they do not move
        x = np.where(gaps, observed[0], x)

        def columns(values: FloatArray) -> FloatArray:
            table = self._table.adding({name: np.where(gaps, np.nan, values)})
            return self._build(factors, {factor: self._encode(factor, table) for factor in smooth})

        if self._steps.is_count(observed):
            return Move(name, self._columns(factors), low=columns(x - 1), high=columns(x + 1), per=2)
        slope = differentiate(columns, x, observed)
        return Move(name, self._columns(factors), slope * x[:, None] if self._steps.is_relative else slope)

    def _changes(self, name: str, levels: Sequence[tuple[str, Any]], reference: int) -> Iterator[Move]:
        factors = self._readers[name]
        self._require_rowwise(name, factors)
        # One row is enough for a factor that reads no other variable, and it broadcasts.
        is_alone = all(len(self._design.expressions[factor].variables) == 1 for factor in factors)
        rows = self._table.take(np.arange(len(self._table)) < (1 if is_alone else len(self._table)))

        def columns(level: Any) -> FloatArray:
            table = rows.adding({name: self._filled(name, level, len(rows))})
            return self._build(factors, {factor: self._encode(factor, table) for factor in factors})

        entered, first = self._columns(factors), levels[reference][1]
        low = columns(first)
        for term, level in (*levels[:reference], *levels[reference + 1 :]):
            yield Move(term, entered, low=low, high=columns(level), levels=(first, level))

    def _factor_moves(self, factor: Factor) -> Iterator[Move]:
        """Treat a factor as the variable: each level against the reference, or each column of a matrix."""
        columns = self._columns([factor])
        if factor in self._design.levels:
            reference = self._reference(factor)
            low = self._build([factor], {factor: np.array([reference])})
            for code, level in enumerate(self._design.levels[factor]):
                if code != reference:
                    high = self._build([factor], {factor: np.array([code])})
                    yield Move(f"{factor.name}[T.{level}]", columns, low=low, high=high)
            return
        width = self._input(factor).shape[1]
        base = self._build([factor], {factor: np.zeros((1, width))})
        for k, unit in enumerate(np.eye(width)):
            term = factor.name if width == 1 else f"{factor.name}[{k}]"
            slope = self._build([factor], {factor: unit[None]}) - base
            yield Move(
                term, columns, slope * self._input(factor)[:, [k]] if self._steps.is_relative else slope
            )

    def _reference(self, factor: Factor) -> int:
        """The level that treatment coding leaves out; under other codings, the first."""
        for _, block in self._touched([factor]):
            contrast = block.contrasts[block.factors.index(factor)]
            if contrast is not None and len(zeros := np.flatnonzero(~contrast.any(axis=1))) == 1:
                return int(zeros[0])
        return 0

    def _touched(self, factors: Sequence[Factor]) -> list[tuple[int, Block]]:
        places = sorted({place for factor in factors for place in self._blocks.get(factor, [])})
        return [self._design.blocks[place] for place in places]

    def _columns(self, factors: Sequence[Factor]) -> IntArray:
        spans = (range(first, first + len(block.names)) for first, block in self._touched(factors))
        return np.array([column for span in spans for column in span], dtype=np.intp)

    def _build(self, factors: Sequence[Factor], changed: Mapping[Factor, np.ndarray]) -> FloatArray:
        """The columns that `factors` enter, with the inputs of some factors `changed`."""
        parts = [
            block.build(
                {each: changed[each] if each in changed else self._input(each) for each in block.factors}
            )
            for _, block in self._touched(factors)
        ] or [np.empty((1, 0))]
        n = max(map(len, parts))
        return np.hstack([np.broadcast_to(part, (n, part.shape[1])) for part in parts])

    def _input(self, factor: Factor) -> np.ndarray:
        if factor not in self._inputs:
            self._inputs[factor] = self._encode(factor, self._table)
        return self._inputs[factor]

    def _encode(self, factor: Factor, table: Table) -> np.ndarray:
        if (expression := self._design.expressions[factor]).mixes_rows:
            fitted = table[factor.name]
            return self._design.encode(factor, Labels(fitted) if fitted.ndim == 1 else fitted.to_numpy())
        values = factor_values(expression, table)
        if factor in self._design.levels and is_missing(values).any():
            raise ValueError(f"{factor.name!r} has no level at these values of its variables.")
        return self._design.encode(factor, values)

    def _filled(self, name: str, value: Any, n: int | None = None) -> pd.Series | np.ndarray:
        if isinstance(value, np.ndarray):
            return value
        column = self._observed[name]
        is_level = isinstance(column.dtype, pd.CategoricalDtype) and value in column.dtype.categories
        single = pd.Series([value], dtype=column.dtype if is_level else None)
        return plain_column(single).array.take(np.zeros(len(column) if n is None else n, dtype=np.intp))

    def _require_rowwise(self, name: str, factors: Sequence[Factor]) -> None:
        """Changing a variable in every row says nothing of one row's effect if a transform mixes the rows."""
        for factor in factors:
            if (expression := self._design.expressions[factor]).mixes_rows:
                raise mixing_error(expression, f"{name!r} has no marginal effect through it")


def _may_be_discrete(column: pd.Series) -> bool:
    return column.dtype.kind not in "iuf" or column.iloc[:50].nunique() <= 2
