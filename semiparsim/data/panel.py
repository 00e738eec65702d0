"""A formula's fixed effects: their levels, the rows that they drop, and each level's means where needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.data.counts import RowCounts
from semiparsim.exceptions import listing
from semiparsim.formula.evaluate import Grouping
from semiparsim.formula.expression import Expression
from semiparsim.formula.factors import factor_values
from semiparsim.formula.mixing import require_replayable
from semiparsim.frames.table import Table
from semiparsim.frames.text import check_exact, check_spelling, is_blank
from semiparsim.identification.absorbed import find_span_within, informative_rows, is_short
from semiparsim.losses.family import Family
from semiparsim.stats.absorption import Factors


@dataclass(frozen=True)
class FixedEffect:
    """One term after the bar. It holds its levels' labels, but no row of the data."""

    name: str
    expressions: list[Expression]  # of the factors that it combines
    levels: pd.Index  # of all complete rows, sorted
    is_fitted: BoolArray  # whether a level has rows left
    certain: FloatArray  # the 0 or 1 of a level that was dropped for having no other outcome; else NaN
    means: FloatArray | None = None  # if it is not absorbed: each level's values of `columns`
    columns: IntArray | None = None

    def codes(self, table: Table) -> IntArray:
        """The level of each new row; -1 where a value is missing."""
        for expression in self.expressions:
            require_replayable(expression, table)
        parts = [factor_values(expression, table).values for expression in self.expressions]  # type: ignore[union-attr]
        present = np.all([part.notna().to_numpy() for part in parts], axis=0)
        labels = pd.MultiIndex.from_arrays(parts) if len(parts) > 1 else pd.Index(parts[0])
        codes = self.levels.get_indexer(labels)
        if len(unseen := labels[present & (codes < 0)].unique()):
            raise ValueError(
                f"The fixed effect {self.name!r} has the level {', '.join(map(repr, unseen[:5].tolist()))} "
                f"in the new data, but not in the fit, whose levels start with {listing(self.levels[:3])}."
            )
        return np.where(present, codes, -1)


@dataclass(frozen=True)
class Panel:
    """The fixed effects, with each one's code for every complete row, and the rows still in use."""

    effects: list[FixedEffect]
    codes: list[IntArray]
    is_absorbed: list[bool]
    kept: BoolArray

    @classmethod
    def of(cls, groupings: Sequence[Grouping], table: Table, family: Family) -> Panel:
        """Number the levels, and decide which effects are absorbed."""
        found = [_levels(grouping, table) for grouping in groupings]
        is_absorbed = [not is_short(family, len(table), len(effect.levels)) for effect, _ in found]
        return cls(
            [each for each, _ in found], [codes for _, codes in found], is_absorbed, np.ones(len(table), bool)
        )

    def factors(self, *, absorbed_only: bool = True) -> Factors | None:
        """On the rows in use."""
        chosen = [k for k, is_absorbed in enumerate(self.is_absorbed) if is_absorbed or not absorbed_only]
        return factors_of([self.effects[k] for k in chosen], [self.codes[k][self.kept] for k in chosen])

    @property
    def random_units(self) -> IntArray | None:
        """The levels of the finest effect that is not absorbed."""
        short = [
            codes for codes, is_absorbed in zip(self.codes, self.is_absorbed, strict=True) if not is_absorbed
        ]
        return max(short, key=np.max)[self.kept] if short else None

    def pruned(self, endog: FloatArray, family: Family, counts: RowCounts) -> tuple[Panel, RowCounts]:
        """Without the rows that the absorbed effects fit perfectly. `endog` has all complete rows."""
        kept, effects, places = self.kept, list(self.effects), np.flatnonzero(self.is_absorbed).tolist()
        if factors := factors_of([effects[k] for k in places], [self.codes[k] for k in places]):
            kept, dropped = informative_rows(endog, family, factors, kept)
            for factor, outcome, rows in dropped:
                k = places[factor]
                effect, certain = effects[k], effects[k].certain.copy()
                certain[self.codes[k][rows]] = outcome
                effects[k] = replace(effect, certain=certain)
                which = "with a single row" if np.isnan(outcome) else f"whose outcome is always {outcome:g}"
                counts = counts.dropping(f"levels of {effect.name!r} {which}", len(rows))
        effects = [
            replace(effect, is_fitted=np.bincount(codes, kept) > 0 if is_absorbed else effect.is_fitted)
            for effect, codes, is_absorbed in zip(effects, self.codes, self.is_absorbed, strict=True)
        ]
        return replace(self, effects=effects, kept=kept), counts

    def with_means(
        self, exog: FloatArray, names: Sequence[str], weights: FloatArray | None
    ) -> tuple[Panel, FloatArray, list[str]]:
        """Add each column's means in the levels that are not absorbed (Mundlak 1978), and return their names.

        Means that repeat others, or the absorbed effects, add nothing. The arrays have the rows in use.
        """
        effects, p, added = list(self.effects), exog.shape[1], np.empty((len(exog), 0))
        labels: list[str] = []
        weights = np.ones(len(exog)) if weights is None else weights
        for k in np.flatnonzero(np.logical_not(self.is_absorbed)).tolist():
            codes, first = self.codes[k][self.kept], len(labels)
            own = Factors.of([codes], [len(effects[k].levels)])
            totals = own.sums(np.ones((len(exog), 1)), weights)
            # Taken about the first row, the means of a constant are exact.
            means = (own.sums(exog - exog[0], weights) / np.where(totals > 0, totals, 1)).T
            means[:, np.ptp(means[totals[0] > 0], axis=0) < 1e-9 * np.ptp(exog, axis=0)] = 0
            added = np.hstack([added, (means := means + exog[0])[codes]])
            new = find_span_within(added, np.arange(first + p), self.factors()).columns
            new = new[new >= first] - first
            added = added[:, [*range(first), *(first + new)]]
            labels += [f"mean({names[j]} | {effects[k].name})" for j in new]
            columns = p + np.arange(first, len(labels))
            effects[k] = replace(effects[k], means=means[:, new], columns=columns, is_fitted=totals[0] > 0)
        return replace(self, effects=effects), np.hstack([exog, added]) if labels else exog, labels


def factors_of(effects: Sequence[FixedEffect], codes: list[IntArray]) -> Factors | None:
    """`effects` as the estimators take them."""
    return Factors.of(codes, [len(effect.levels) for effect in effects]) if effects else None


def _levels(grouping: Grouping, table: Table) -> tuple[FixedEffect, IntArray]:
    parts = [pd.factorize(column, sort=True) for column in grouping.columns]
    # A category's index would remember the labels that no row has.
    parts = [(codes, pd.Index(labels.to_numpy())) for codes, labels in parts]
    for expression, (_, levels) in zip(grouping.expressions, parts, strict=True):
        _check_labels(expression, levels, table)
    codes, levels = parts[0]
    if len(parts) > 1:
        for more, others in parts[1:]:
            _, firsts, codes = np.unique(codes * len(others) + more, return_index=True, return_inverse=True)
        levels = pd.MultiIndex.from_arrays([labels[own[firsts]] for own, labels in parts])
    levels = levels.set_names([expression.factor.name for expression in grouping.expressions])
    size = len(levels)
    return FixedEffect(
        grouping.name, grouping.expressions, levels, np.ones(size, bool), np.full(size, np.nan)
    ), codes


def _check_labels(expression: Expression, levels: pd.Index, table: Table) -> None:
    if levels.dtype.kind in "biu":
        return
    name, labels = expression.factor.name, levels.tolist()
    if blank := [label for label in labels if is_blank(label)]:
        raise ValueError(
            f"The fixed effect {name!r} has the level {listing(blank)}. If that marks a missing value, "
            "replace it by NaN; if it is a real level, rename it."
        )
    check_spelling(name, labels, insists=name.startswith("C("))
    for variable in expression.variables.values():
        check_exact(variable, labels, table.given_dtype(variable))
