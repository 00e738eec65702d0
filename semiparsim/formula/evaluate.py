"""From a formula and a table to the outcome and the design matrix of the complete rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray
from semiparsim.exceptions import listing
from semiparsim.formula.coding import code_terms, count_columns
from semiparsim.formula.design import FormulaDesign, find_gaps
from semiparsim.formula.expression import Expression, Labels
from semiparsim.formula.factors import Values, as_variable, factor_values, find_levels, is_missing, take_rows
from semiparsim.formula.instruments import Equation, first_stage_terms, term_name
from semiparsim.formula.mixing import is_lag, marked_as_mixing, settled
from semiparsim.formula.parts import parse_effects, split_offsets, split_parts
from semiparsim.formula.syntax import Factor, Term, parse_terms, split_sides
from semiparsim.frames.convert import missing_error
from semiparsim.frames.rows import Rows
from semiparsim.frames.table import Table
from semiparsim.limits import require_memory


class Grouping(NamedTuple):
    """A fixed effect: the factors that it combines, and their labels on the complete rows."""

    name: str
    expressions: list[Expression]
    columns: list[pd.Series]


class FirstDesign(NamedTuple):
    """The exogenous regressors and the instruments, with the names of the terms of each kind."""

    design: FormulaDesign
    exog: FloatArray
    endogenous: list[str]
    instruments: list[str]


@dataclass(frozen=True)
class Evaluated:
    """A formula on its complete rows."""

    outcomes: list[pd.Series]  # one per column of the left side, named, and of any dtype
    exog: FloatArray
    design: FormulaDesign
    table: Table
    complete: BoolArray  # which of the given rows these are
    gaps: dict[str, int]  # column or factor -> the given rows that lack it; a row may count under several
    offset: tuple[FormulaDesign, FloatArray] | None  # the terms in offset(), and their sum
    groupings: list[Grouping]
    first: FirstDesign | None = None

    @property
    def outcome(self) -> pd.Series:
        """The only outcome."""
        if len(self.outcomes) != 1:
            names = listing(outcome.name for outcome in self.outcomes)
            raise ValueError(
                f"The formula must have one outcome; it has {names or 'none'}. Put arithmetic in I()."
            )
        return self.outcomes[0]

    @property
    def rows(self) -> Rows:
        """The complete rows among the caller's."""
        return self.table.rows


def evaluate_formula(
    formula: str,
    data: Any,
    namespace: Mapping[str, Any],
    *,
    missing: str = "drop",
    reserved: Collection[str] = (),
    whole: Table | None = None,
    with_baseline: bool = False,
    equation: Equation | None = None,
) -> Evaluated:
    """Evaluate `formula` on a `Table` or any data frame. ``.`` leaves out the outcome and `reserved`.

    If `data` is a choice of rows from a `whole` table, lags and differences are taken there. Offsets and
    fixed effects are read only `with_baseline`. An `equation` names the endogenous terms and instruments.
    """
    table = data if isinstance(data, Table) else Table.of(data)
    own = set(table.extras)
    left, right = split_sides(formula)
    outcomes = [factor for term in parse_terms(left, table) for factor in term]
    expressions, table = _resolve(outcomes, table, namespace)
    right, absorbed = split_parts(right) if with_baseline else (right, None)
    effects = parse_effects(absorbed, {*table.positions, *table.extras, *table.frame.index.names})
    labels = [factor for term in effects for factor in term]
    beside, table = _resolve(labels, table.with_index_levels(each.name for each in labels), namespace)
    taken = _variables(expressions | beside)
    endogenous, instruments = (
        ([], []) if equation is None else (parse_terms(each, table) for each in equation)
    )
    inner, table = _resolve([factor for term in endogenous for factor in term], table, namespace)
    outer, table = _resolve([factor for term in instruments for factor in term], table, namespace)
    excluded = taken.union(reserved, _variables(outer) - _variables(inner))
    dot = [name for name in table.positions if name not in excluded]
    terms, offsets = parse_terms(right, table, dot), list[Term]()
    # A function of the caller's own that is called offset keeps its meaning.
    if with_baseline and not callable(namespace.get("offset")) and (offsets := split_offsets(terms)[1]):
        known, table = _resolve([factor for (factor,) in offsets], table, namespace)
        dot = [name for name in dot if name not in _variables(known)]
        terms, beside = split_offsets(parse_terms(right, table, dot))[0], beside | known
    if (outcomes and (outcomes[0],) in terms) or not terms:
        cause = f"has the outcome {outcomes[0].name!r} among its regressors" if terms else "has no regressors"
        raise ValueError(f"The formula {cause}.")
    plain, coded, table = _resolve_terms([*terms, *instruments], table, namespace)

    def reads(term: Term) -> frozenset[str]:
        found = (coded[each].variables.values() if each in coded else [each.source] for each in term)
        return frozenset().union(*found)

    def coded_in(terms: Sequence[Term]) -> list[Factor]:
        used = {factor for term in terms for factor in term}
        return [factor for factor in coded if factor in used]

    first = equation and first_stage_terms(terms, endogenous, instruments, reads, _variables(expressions))
    regressors = coded | beside
    expressions |= regressors
    lagged = {} if whole is None or table.rows.is_whole else _find_lags(expressions, table, whole, namespace)
    values, complete, gaps = _evaluate_complete(expressions, plain, table, lagged, missing)
    for factor, expression in regressors.items():
        regressors[factor] = (
            marked_as_mixing(expression, lagged[factor])
            if factor in lagged
            else settled(expression, table, values[factor], complete)
        )
    values = {factor: take_rows(value, complete) for factor, value in values.items()}
    needed = own | taken | _variables(regressors)  # a frame of the caller's may have served only a summary
    extras = {name: value for name, value in table.extras.items() if name in needed}
    table = replace(table, extras=extras).take(complete)
    given = {factor: values[factor] for factor in regressors}
    # The fitted rows alone cannot give these values again, and the other variables' effects need them.
    table = table.adding(
        {factor.name: as_variable(given[factor], table) for factor in given if regressors[factor].mixes_rows}
    )

    def built(terms: Sequence[Term], factors: Sequence[Factor]) -> tuple[FormulaDesign, FloatArray]:
        own = {factor: given[factor] for factor in factors}
        design = _design(terms, {factor: regressors[factor] for factor in factors}, own, len(table))
        return design, design.matrix(table, own)

    design, exog = built(terms, coded_in(terms))
    named = {frozenset(term): term_name(term) for term in (*terms, *instruments)}
    if lost := [term_name(term) for term in endogenous if frozenset(term) not in named]:
        raise ValueError(f"The formula subtracts the endogenous regressor {listing(lost)}.")
    kinds = ([named[frozenset(term)] for term in each] for each in (endogenous, instruments))
    return Evaluated(
        outcomes=[column for factor in outcomes for column in _outcome_columns(factor, values[factor])],
        exog=exog,
        design=design,
        table=table,
        complete=complete,
        gaps=gaps,
        offset=_summed(*built(offsets, [factor for (factor,) in offsets])) if offsets else None,
        groupings=[
            Grouping(
                ":".join(factor.name for factor in term),
                [regressors[factor] for factor in term],
                [cast(Labels, given[factor]).values for factor in term],
            )
            for term in effects
        ],
        first=FirstDesign(*built(first, coded_in(first)), *kinds) if first else None,
    )


def _summed(design: FormulaDesign, columns: FloatArray) -> tuple[FormulaDesign, FloatArray]:
    if design.levels or len(design.names) > len(design.terms):
        raise ValueError(
            f"An offset must be one number for each row; the formula has {listing(design.terms)}."
        )
    return design, columns.sum(axis=1)


def _resolve_terms(
    terms: Sequence[Term], table: Table, namespace: Mapping[str, Any]
) -> tuple[list[str], dict[Factor, Expression], Table]:
    """The numeric columns that enter only by themselves, which are read in bulk, and the other factors."""
    numeric = table.numeric_names()
    others = dict.fromkeys(
        factor
        for term in terms
        for factor in term
        if len(term) > 1 or not factor.is_column or factor.source not in numeric
    )
    expressions, table = _resolve(list(others), table, namespace)
    alone = [term[0] for term in terms if term[0] not in others]
    # In "age + I(age ** 2)", one marginal effect must move both columns.
    read = _variables(expressions)
    transformed, table = _resolve([factor for factor in alone if factor.source in read], table, namespace)
    return [factor.source for factor in alone if factor not in transformed], expressions | transformed, table


def _variables(expressions: Mapping[Factor, Expression]) -> set[str]:
    return {name for expression in expressions.values() for name in expression.variables.values()}


def _resolve(
    factors: Sequence[Factor], table: Table, namespace: Mapping[str, Any]
) -> tuple[dict[Factor, Expression], Table]:
    expressions = {}
    for factor in factors:
        expressions[factor], table = Expression.resolve(factor, table, namespace)
    return expressions, table


def _find_lags(
    expressions: Mapping[Factor, Expression], table: Table, whole: Table, namespace: Mapping[str, Any]
) -> dict[Factor, Table]:
    """The factors that read neighbouring rows, each with its variables on all rows."""
    lagged = {}
    for factor, expression in expressions.items():
        if not expression.is_elementwise:
            _, source = Expression.resolve(factor, whole, namespace)
            try:
                found = is_lag(expression, source)
            except ValueError:  # the rows left out may hold anything, unless a lag needs them
                found = is_lag(expression, table)
            if found:
                lagged[factor] = source
    return lagged


def _evaluate_complete(
    expressions: Mapping[Factor, Expression],
    plain: Sequence[str],
    table: Table,
    lagged: Mapping[Factor, Table],
    missing: str,
) -> tuple[dict[Factor, Values], BoolArray, dict[str, int]]:
    """The factors' values, and the complete rows, from which alone the stateful transforms learn."""
    complete = np.ones(len(table), dtype=bool)

    def learn(factor: Factor) -> Values:
        if factor not in lagged:
            return factor_values(expressions[factor], table, complete)
        fitted = np.isin(lagged[factor].rows.kept, table.rows.kept[complete])
        return take_rows(factor_values(expressions[factor], lagged[factor], fitted), table.rows.kept)

    values = {factor: learn(factor) for factor in expressions}
    counts = {}
    for name, gaps in find_gaps(table, plain, values):
        counts[name] = int(gaps.sum())
        complete &= ~gaps
    if counts and missing == "raise":
        raise missing_error(list(counts))
    if not complete.any():
        worst = listing(sorted(counts, key=counts.__getitem__, reverse=True), 3)
        raise ValueError(
            f"No rows are complete; most values are missing in {worst}."
            if counts
            else "The data have no rows."
        )
    for factor, expression in expressions.items():
        if counts and expression.states:
            values[factor] = learn(factor)
            complete = complete & ~is_missing(values[factor])
    return values, complete, counts


def _design(
    terms: Sequence[Term], expressions: dict[Factor, Expression], values: Mapping[Factor, Values], n: int
) -> FormulaDesign:
    levels = {
        factor: find_levels(value, factor.name)
        for factor, value in values.items()
        if isinstance(value, Labels)
    }
    widths = {
        factor: len(levels[factor]) if isinstance(value, Labels) else value.shape[1]
        for factor, value in values.items()
    }
    width = count_columns(terms, widths)
    advice = "Use fewer terms."
    if levels:
        widest = max(levels, key=widths.__getitem__)
        advice = f"Use fewer terms or levels: {widest.name!r} has {widths[widest]:,}."
    require_memory(8.0 * n * width, f"The formula's {n:,} rows by {width:,} columns", advice)
    return FormulaDesign.of(code_terms(terms, values, levels), expressions, levels)


def _outcome_columns(factor: Factor, values: Values) -> list[pd.Series]:
    if isinstance(values, Labels):
        as_given = not values.is_explicit
        column = (
            values.values
            if as_given
            else pd.Series(pd.Categorical(values.values, values.levels, values.levels is not None))
        )
        return [column.rename(factor.name)]
    names = [factor.name] if values.shape[1] == 1 else [f"{factor.name}[{j}]" for j in range(values.shape[1])]
    return [pd.Series(column, name=name) for name, column in zip(names, values.T, strict=True)]
