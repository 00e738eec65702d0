"""A sample of a Dask DataFrame that has all that the whole has: each level, and each rare value.

It starts as a random one. A pass then reads all rows by its model, and hands back witnesses: rows that the
model gets wrong. They join the sample, until there are no new ones.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, IntArray
from semiparsim.data import ModelData, build
from semiparsim.data.counts import RowCounts
from semiparsim.data.recipe import Recipe
from semiparsim.fitting.long.source import SAMPLING_ROUNDS, WITNESSES, Sums, Tie, added, near_ties, witnesses
from semiparsim.formula.expression import Expression, Labels
from semiparsim.formula.factors import Values, factor_values
from semiparsim.formula.mixing import settled
from semiparsim.formula.syntax import Factor, parse_terms, split_sides
from semiparsim.frames.lazy import reduced
from semiparsim.identification.aliasing import MAX_DISCRETE_VALUES
from semiparsim.inference.covariance import Covariance
from semiparsim.partitioned.reading import Complete, Reader
from semiparsim.partitioned.refusals import check_expressions, refuse
from semiparsim.sample import LONG_ROWS

PLACE_BITS = 36  # a sampled row's label is its partition's number, shifted by these, plus its place there


@dataclass(frozen=True)
class Sampled:
    """The sample's model, and what the last pass has counted on all rows."""

    data: ModelData
    reader: Reader
    counts: RowCounts
    mean_weight: float

    @property
    def is_whole(self) -> bool:
        """Whether the sample has all rows."""
        return self.data.nobs == self.counts.nobs


def sampled(frame: Any, formula: str, namespace: Mapping[str, Any], options: build.Options) -> Sampled:
    """Two passes over `frame`, and one more if it has rare levels or values."""
    # Only a partition with several times its share of the rows is sampled less densely than the others.
    each = min(LONG_ROWS, max(LONG_ROWS // 10, 8 * LONG_ROWS // frame.npartitions))
    drawn = reduced(frame, partial(_draw, each), partial(_first_drawn, LONG_ROWS))
    rows = _joined([drawn.rows, drawn.extremes])
    for _ in range(SAMPLING_ROUNDS):
        recipe, data = Recipe.first_build(formula, rows, namespace, None, options)
        outcome = _outcome(recipe, data)
        reader = Reader(data.without_rows(), outcome, options.weights, options.missing)
        found = reduced(frame, _Audit.of(reader, data, rows), _merged)
        if len(wider := _joined([rows, *found.get("witnesses", {}).values()])) == len(rows):
            counts = RowCounts(
                found["nobs"], data.counts.weighted, dict(found["dropped"]), dict(found["gaps"])
            )
            return Sampled(data, reader, counts, found["weight"] / found["nobs"])
        rows = wider
    refuse("A design with so many rare levels or cells", "Merge the rare ones, or use fewer interactions.")


def _outcome(recipe: Recipe, data: ModelData) -> Expression:
    """The outcome's expression, once it is sure that partitions can be read one by one."""
    table, offset = data.observed.table, data.offsets.design
    [(factor,)] = parse_terms(split_sides(recipe.formula)[0], table)
    outcome = Expression.resolve(factor, table, recipe.namespace.values)[0]
    every = np.ones(len(table), dtype=bool)
    outcome = settled(outcome, table, factor_values(outcome, table, every), every)
    designs = [data.regressors.design, *[offset] * (offset is not None)]
    check_expressions([outcome, *(each for design in designs for each in design.expressions.values())])  # type: ignore[union-attr]
    if data.outcome.levels:
        refuse(f"The ordered outcome {data.outcome.name!r}")
    return outcome


@dataclass(frozen=True)
class _Drawn:
    """The rows with the least random keys, and those with each number's least and greatest value."""

    rows: pd.DataFrame
    keys: np.ndarray
    extremes: pd.DataFrame


def _draw(size: int, partition: pd.DataFrame, number: int) -> _Drawn:
    rows = _labelled(partition, number)
    keys = np.random.default_rng(number).random(len(rows))
    return _first_drawn(size, [_Drawn(rows, keys, rows)])


def _first_drawn(size: int, parts: Sequence[_Drawn]) -> _Drawn:
    keys = np.concatenate([each.keys for each in parts])
    limit = np.partition(keys, size)[size] if len(keys) > size else np.inf
    rows = _stacked([each.rows[each.keys < limit] for each in parts])
    extremes = _stacked([each.extremes for each in parts])
    numbers = [column for _, column in extremes.items() if column.dtype.kind in "biuf" and column.count()]
    places = np.unique([place for column in numbers for place in (column.argmin(), column.argmax())])
    return _Drawn(rows, keys[keys < limit], extremes.iloc[places.astype(np.intp)])


def _labelled(partition: pd.DataFrame, number: int) -> pd.DataFrame:
    return partition.set_axis(pd.RangeIndex(number << PLACE_BITS, (number << PLACE_BITS) + len(partition)))


def _stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """An empty partition may have other dtypes."""
    filled = [each for each in frames if len(each)] or frames[:1]
    return filled[0] if len(filled) == 1 else pd.concat(filled)


def _joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    rows = _stacked(frames)
    return rows[~rows.index.duplicated()].sort_index()


def _merged(parts: Sequence[Sums]) -> Sums:
    """Sums, with at most `WITNESSES` rows for each cause."""
    causes: dict[Any, list[pd.DataFrame]] = {}
    for part in parts:
        for cause, rows in part.get("witnesses", {}).items():
            causes.setdefault(cause, []).append(rows)
    total = added({name: value for name, value in part.items() if name != "witnesses"} for part in parts)
    return total | {"witnesses": {cause: _stacked(each).iloc[:WITNESSES] for cause, each in causes.items()}}


@dataclass(frozen=True)
class _Audit:
    """The pass that counts rows and finds witnesses."""

    reader: Reader
    known: dict[Factor | str, list[Any]]  # the values of each factor or variable that has few
    ties: list[Tie]

    @classmethod
    def of(cls, reader: Reader, data: ModelData, rows: pd.DataFrame) -> _Audit:
        complete, known = reader.complete(rows), dict[Any, list[Any]](reader.design.levels)
        keys: list[Factor | str] = [reader.outcome.factor, *sorted(reader.design.variables)]
        for key in keys:
            if len(seen := _column(complete, key).dropna().unique().tolist()) <= MAX_DISCRETE_VALUES:
                known[key] = seen
        ties = near_ties(data.inputs(data.outcome.family, Covariance()), np.arange(len(data.names)))
        endog, none = data.sample.endog, data.estimable[:0]
        bounds = 0.0 if endog.min() >= 0 else -np.inf, 1.0 if endog.max() <= 1 else np.inf  # of families
        return cls(reader, known, [*ties, Tie(none, np.zeros(0), *bounds)])

    def __call__(self, partition: pd.DataFrame, number: int) -> Sums:
        return _merged([self._chunk(chunk) for _, chunk in self.reader.chunks(_labelled(partition, number))])

    def _chunk(self, chunk: pd.DataFrame) -> Sums:
        reader, rows = self.reader, self.reader.complete(chunk)
        found = dict(self._unknown(rows)) if len(rows.table) else {}
        # Rows of an unknown level have no design yet.
        is_known = np.ones(len(rows.table), dtype=bool)
        for places in found.values():
            is_known[places] = False
        found = {cause: rows.table.rows.kept[places] for cause, places in found.items()}
        if len((rows := rows.take(is_known)).table):
            endog, exog = reader.numbers(rows)
            wrong = np.abs(reader.data.identification.certain(exog) - endog) > 0
            found["separation"] = rows.table.rows.kept[wrong]
            fitted = reader.unseparated(rows, endog, exog)
            rows = fitted.rows
            rare = witnesses(self.ties, fitted.endog, fitted.exog, np.arange(len(fitted.endog)))
            for cause, places in enumerate(rare):
                found[cause] = rows.table.rows.kept[places]
        return {
            "witnesses": {
                cause: chunk.iloc[places[:WITNESSES]] for cause, places in found.items() if len(places)
            },
            "nobs": rows.counts.nobs,
            "dropped": Counter(rows.counts.dropped),
            "gaps": Counter(rows.counts.gaps),
            "weight": float(rows.weights.sum()),
        }

    def _unknown(self, rows: Complete) -> Iterator[tuple[Any, IntArray]]:
        """The rows of each new level. A number's new values share one cause, as they may be very many."""
        for key, seen in self.known.items():
            column = _column(rows, key)
            is_new: BoolArray = (~column.isin(seen) & column.notna()).to_numpy()
            if is_new.any() and key in self.reader.design.levels:
                places, (codes, levels) = np.flatnonzero(is_new), pd.factorize(column[is_new])
                yield from (((key, level), places[codes == code]) for code, level in enumerate(levels))
            elif is_new.any():
                yield key, np.flatnonzero(is_new)


def _column(rows: Complete, key: Factor | str) -> pd.Series:
    values: Values = Labels(rows.table[key]) if isinstance(key, str) else rows.values[key]
    return values.values if isinstance(values, Labels) else pd.Series(values[:, 0])
