"""The two ways in, arrays and formula, and the checks that they share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.data.counts import MISSING, SEPARATION, ZERO_WEIGHT, RowCounts
from semiparsim.data.model_data import ModelData, Observations
from semiparsim.data.offsets import Offsets, given_offsets, lookup_numbers, read_offsets
from semiparsim.data.outcome import read_outcome, statsmodels_family
from semiparsim.data.panel import Panel
from semiparsim.data.regressors import Regressors
from semiparsim.data.smooths import require_curves_within, straight_parts, with_smooths
from semiparsim.data.stages import endogenous_columns, with_instruments, with_selection
from semiparsim.exceptions import check_choice, listing
from semiparsim.formula.design import ArrayDesign, FormulaDesign
from semiparsim.formula.evaluate import FirstDesign, Grouping, evaluate_formula
from semiparsim.formula.instruments import split_instruments
from semiparsim.formula.smooths import SmoothCall, split_smooths
from semiparsim.formula.syntax import split_sides
from semiparsim.frames.containers import as_frame, as_series, is_table
from semiparsim.frames.convert import (
    BLOCK_CELLS,
    complete_rows,
    missing_error,
    numeric_matrix,
    read_only,
)
from semiparsim.frames.rows import Rows
from semiparsim.frames.table import Table
from semiparsim.frames.text import check_exact
from semiparsim.identification.absorbed import absorbed_columns, find_span_within
from semiparsim.identification.aliasing import find_discrete
from semiparsim.identification.design import identify
from semiparsim.losses.family import Family
from semiparsim.sample import Sample
from semiparsim.stats.absorption import Factors

MIN_ROWS = 10


@dataclass(frozen=True)
class Options:
    """The constructor's options, as the caller gave them."""

    family: Any = None
    weights: Any = None
    linear: Any = ()
    missing: str = "raise"
    offset: Any = None
    exposure: Any = None
    smooth: Any = ()
    observed: Any = None

    def __post_init__(self) -> None:
        if self.missing == "none":  # statsmodels then checks nothing, and a gap ruins the fit
            object.__setattr__(self, "missing", "raise")
        check_choice("missing", self.missing, ("drop", "raise"))

    @property
    def offsets(self) -> dict[str, Any]:
        """Those of `offset` and `exposure` that were given."""
        return given_offsets(self.offset, self.exposure)


@dataclass(frozen=True)
class _Complete:
    """Complete rows with positive weights, not yet checked as a model."""

    outcome: pd.Series
    exog: FloatArray
    weights: FloatArray | None
    design: ArrayDesign | FormulaDesign
    table: Table
    counts: RowCounts
    offset: tuple[FormulaDesign, FloatArray] | None = None  # the formula's own
    groupings: list[Grouping] = field(default_factory=list)
    smooths: list[SmoothCall] = field(default_factory=list)
    first: FirstDesign | None = None


def from_arrays(endog: Any, exog: Any, options: Options) -> ModelData:
    """The data of ``SingleIndexModel(endog, exog)``."""
    is_named = is_table(exog) or (isinstance(exog, pd.Series) and exog.name is not None)
    matrix, labels, index = numeric_matrix(exog)
    if is_small := matrix.size <= BLOCK_CELLS:  # so cheap to copy that the caller may reuse its array
        matrix = matrix.copy(order="K")
    outcome = as_series(endog, "endog")
    if len(outcome) != len(matrix):
        raise ValueError(f"endog has {len(outcome):,} rows, but exog has {len(matrix):,}.")
    if index is None and isinstance(endog, pd.Series | pd.DataFrame):
        index = endog.index
    design = ArrayDesign(labels, is_named)
    table = Table.of(as_frame(exog) if is_table(exog) else pd.DataFrame(index=index))
    table = replace(table.detached() if is_small else table, rows=Rows.of(index, len(matrix)))
    table, weights, counts = _with_offsets(*_weighted_rows(table, options), options)
    name = "y" if outcome.name in (None, "") else str(outcome.name)
    outcome = table.lookup(endog, "endog").rename(name)
    matrix = matrix if table.rows.is_whole else matrix[table.rows.kept]
    present = outcome.notna().to_numpy()
    if not present.all() and options.missing == "raise":
        raise missing_error([name])
    complete = present.copy()
    complete[present] = complete_rows(_take(matrix, present), design.names, options.missing)
    gaps = dict(zip(design.names, np.isnan(matrix[~complete]).sum(axis=0), strict=True))
    counts = counts.dropping(MISSING, (~complete).sum(), gaps | {name: (~present).sum()})
    rows = _Complete(
        outcome[complete],
        _take(matrix, complete),
        _take(weights, complete),
        design,
        table.take(complete),
        counts,
    )
    return _assemble(rows, options, formula=None, labelled=is_named or index is not None)


def from_formula(
    formula: str,
    whole: Table,
    namespace: Mapping[str, Any],
    subset: Any,
    options: Options,
    reserved: frozenset[str],
) -> ModelData:
    """The data of ``SingleIndexModel.from_formula``. ``.`` leaves out the options' columns and `reserved`."""
    table = whole if subset is None else whole.subset(subset)
    table, weights, counts = _weighted_rows(table, options)
    reserved |= table.columns_behind(
        [options.weights, *options.offsets.values(), subset if isinstance(subset, str) else None]
    )
    source, first = (whole, namespace), None
    if options.observed is not None:
        _check_selection(formula, options.observed)
        outcome = frozenset(re.findall(r"\w+", split_sides(formula)[0]))
        usable = table, weights, counts
        everyone = _evaluated(options.observed, *source, usable, options, reserved | outcome)
        is_seen = _observed_rows(everyone)
        first = _assemble(everyone, Options(weights=options.weights), formula=options.observed, labelled=True)
        reserved |= frozenset(re.findall(r"\w+", split_sides(options.observed)[0]))
        table = table.take(np.isin(table.rows.kept, everyone.table.rows.kept[is_seen]))
        weights, counts = _take(everyone.weights, is_seen), replace(everyone.counts, nobs=len(table))
    rows = _evaluated(formula, *source, _with_offsets(table, weights, counts, options), options, reserved)
    if rows.first is not None:
        return _instrumented(rows, rows.first, options, formula)
    data = _assemble(rows, options, formula=formula, labelled=True)
    return data if first is None else with_selection(data, first)


def _check_selection(formula: str, observed: Any) -> None:
    if not isinstance(observed, str) or "~" not in observed:
        raise ValueError(f"observed must be a formula such as 'works ~ age + kids'; got {observed!r:.80}.")
    if any(split_instruments(each)[1] for each in (formula, observed)):
        raise ValueError("A model takes instruments or observed=, but not both.")


def _observed_rows(everyone: _Complete) -> BoolArray:
    endog, outcome = read_outcome(everyone.outcome, None)
    if not np.isin(endog, (0, 1)).all():
        raise ValueError(
            f"The left side of observed, {outcome.name!r}, must say whether each row's outcome is seen: it "
            "needs two values, such as 0 and 1."
        )
    return endog == 1


def _instrumented(rows: _Complete, given: FirstDesign, options: Options, formula: str) -> ModelData:
    """A discrete endogenous regressor goes outside the link, unless that leaves nothing inside."""
    design = cast(FormulaDesign, rows.design)
    endogenous, by_moment = endogenous_columns(design, given.endogenous, given.design, rows.exog)
    data = _assemble(rows, options, formula=formula, labelled=True)
    if lost := [j for j in endogenous.tolist() if j in data.omitted]:
        raise ValueError(f"The endogenous regressor {data.names[lost[0]]!r} {data.omitted[lost[0]]}.")
    regressors, kept = data.regressors, np.isin(rows.table.rows.kept, data.observed.table.rows.kept)
    if curved := [j for term in regressors.smooths for j in np.intersect1d(term.line, endogenous[by_moment])]:
        raise ValueError(f"The discrete endogenous regressor {data.names[curved[0]]!r} cannot have a curve.")
    outside: IntArray = np.union1d(regressors.linear, endogenous[by_moment])
    if not np.isin(data.estimable, outside).all():
        data = replace(data, regressors=replace(regressors, linear=outside))
    first = _Complete(
        pd.Series(data.observed.exog[:, endogenous[0]], name=data.names[endogenous[0]]),
        _take(given.exog, kept),
        _take(rows.weights, kept),
        given.design,
        data.observed.table,
        data.counts,
        groupings=[each._replace(columns=[own[kept] for own in each.columns]) for each in rows.groupings],
        smooths=[
            call for call in rows.smooths if given.design.terms.keys() >= {*call.arguments, call.by} - {None}
        ],
    )
    named = [data.names[term.line[0]] for term in regressors.smooths if term.line[0] not in regressors.hidden]
    smooth = [name for name in named if name in given.design.names]
    if not len(find_span_within(first.exog, np.arange(first.exog.shape[1]), data.observed.factors).columns):
        where = " within the fixed effects" * bool(data.absorbed)
        raise ValueError(f"Too few instruments: {listing(given.instruments)} does not vary{where}.")
    linear = Options(statsmodels_family(Family()), options.weights, smooth=smooth)
    stage = _assemble(first, linear, formula=None, labelled=True)
    return with_instruments(data, stage, endogenous, by_moment, given.instruments)


def _evaluated(
    formula: str,
    whole: Table,
    namespace: Mapping[str, Any],
    usable: tuple[Table, FloatArray | None, RowCounts],
    options: Options,
    reserved: frozenset[str],
) -> _Complete:
    (table, weights, counts), (straight, equation), calls = (
        usable,
        split_instruments(formula),
        list[SmoothCall](),
    )
    if not callable(namespace.get("s")):  # a function of the caller's own keeps its meaning
        straight, calls = split_smooths(straight, whole)
        if equation is not None:
            endogenous = split_sides(split_smooths(f"y~{equation.endogenous}", whole)[0])[1]
            equation = equation._replace(endogenous=endogenous)
    built = evaluate_formula(
        straight,
        table,
        namespace,
        missing=options.missing,
        reserved=reserved,
        whole=whole,
        with_baseline=True,
        equation=equation,
    )
    counts = counts.dropping(MISSING, int((~built.complete).sum()), built.gaps)
    return _Complete(
        built.outcome,
        built.exog,
        _take(weights, built.complete),
        built.design,
        built.table,
        counts,
        built.offset,
        built.groupings,
        calls,
        built.first,
    )


def _take(values: Any, mask: BoolArray) -> Any:
    return values if values is None or mask.all() else values[mask]


def _with_offsets(
    table: Table, weights: FloatArray | None, counts: RowCounts, options: Options
) -> tuple[Table, FloatArray | None, RowCounts]:
    """The rows that have their offset and exposure."""
    for option, spec in options.offsets.items():
        name, values = lookup_numbers(spec, option, table)
        present = ~np.isnan(values)
        if (lacking := (~present).sum()) and options.missing == "raise":
            raise missing_error([name])
        table, weights = table.take(present), _take(weights, present)
        counts = counts.dropping(MISSING, lacking, {name: lacking})
    return table, weights, counts


def _weighted_rows(table: Table, options: Options) -> tuple[Table, FloatArray | None, RowCounts]:
    """The rows with a positive weight. The others leave no trace, even in transforms or levels."""
    counts = RowCounts(len(table), weighted=options.weights is not None)
    if options.weights is None:
        return table, None, counts
    name, weights = lookup_numbers(options.weights, "weights", table)
    lacking = int((~complete_rows(weights[:, None], [name], options.missing)).sum())
    if (weights < 0).any():
        raise ValueError(f"The weights must not be negative; {name!r} has the value {np.nanmin(weights):g}.")
    if not (positive := weights > 0).any():
        raise ValueError(f"The weights in {name!r} are all zero or missing.")
    counts = counts.dropping(MISSING, lacking, {name: lacking}).dropping(
        ZERO_WEIGHT, int((weights == 0).sum())
    )
    return table.take(positive), weights[positive], counts


def _assemble(rows: _Complete, options: Options, *, formula: str | None, labelled: bool) -> ModelData:
    _require_rows(rows.counts)
    if not rows.design.names:
        raise ValueError("The model has no regressors: exog has no columns.")
    _require_exact_levels(rows)
    endog, outcome = read_outcome(rows.outcome, options.family)
    family, design = outcome.family, rows.design
    summands = read_offsets(options.offsets, rows.table, family)
    summands |= {} if rows.offset is None else {"formula": rows.offset[1]}

    panel, counts = Panel.of(rows.groupings, rows.table, family).pruned(endog, family, rows.counts)
    _require_rows(counts)
    exog, absorbed = _take(rows.exog, panel.kept), {}
    if isinstance(design, FormulaDesign) and (factors := panel.factors(absorbed_only=False)):
        _require_variation(endog[panel.kept], outcome.name, factors)
        absorbed = absorbed_columns(exog, factors)
        panel, exog, added = panel.with_means(exog, design.names, _take(rows.weights, panel.kept))
        design = design.widened(added)
    regressors = Regressors(design, formula)
    linear = regressors.pick(
        straight_parts(() if options.linear is None else options.linear, rows.table), "linear"
    )
    found, finite = identify(_take(endog, panel.kept), exog, family, design.names, MIN_ROWS, absorbed)
    before, kept = panel.kept, panel.kept.copy()
    if not finite.all():
        kept[before] = finite
        counts = counts.dropping(SEPARATION, int((~finite).sum()))
        panel, counts = replace(panel, kept=kept).pruned(endog, family, counts)
        _require_rows(counts)
    kept, exog, estimable = panel.kept, _take(exog, panel.kept[before]), found.estimable
    if outcome.levels and len(np.unique(endog[kept])) < len(outcome.levels):
        raise ValueError(
            f"A level of {outcome.name!r} has no row left ({counts.causes}). Merge it with its neighbour."
        )
    if estimable[0] >= len(rows.design.names):
        raise ValueError("No regressor is left to fit: the fixed effects absorb them all.")
    if np.isin(estimable, linear).all():
        raise ValueError(
            "linear takes every column, which leaves none for the index. Use OLS or a GLM instead."
        )
    sample = _sample(
        endog[kept], exog[:, estimable] if len(estimable) < exog.shape[1] else exog, _take(rows.weights, kept)
    )
    observations = Observations(
        sample,
        read_only(exog),
        rows.table.take(kept),
        rows.table.columns_behind([options.weights, *options.offsets.values()]),
        {source: _take(values, kept) for source, values in summands.items()},
        panel.factors(),
        panel.random_units,
    )
    regressors = with_smooths(replace(regressors, linear=linear), rows.smooths, options.smooth, exog)
    if absorbed:
        require_curves_within(regressors, exog, panel.factors(absorbed_only=False))
    offsets = Offsets.of(options.offsets, rows.table, rows.offset and rows.offset[0])
    return ModelData(
        outcome,
        regressors,
        found,
        counts,
        labelled,
        observations,
        offsets,
        panel.effects,
    )


def _require_rows(counts: RowCounts) -> None:
    if counts.nobs < MIN_ROWS:
        causes = f". Rows dropped: {counts.causes}" if counts.dropped else ""
        raise ValueError(
            f"Too few rows: a fit needs at least {MIN_ROWS} observations, "
            f"and there are {counts.nobs}{causes}."
        )


def _require_variation(endog: FloatArray, name: str, factors: Factors) -> None:
    if find_span_within(endog[:, None], np.arange(1), factors).aliased:
        raise ValueError(f"The fixed effects absorb the outcome {name!r}, which leaves nothing to explain.")


def _require_exact_levels(rows: _Complete) -> None:
    """Formulas see every float as float64, but ids merge much earlier in float32."""
    if isinstance(design := rows.design, FormulaDesign):
        for factor, levels in design.levels.items():
            for name in design.expressions[factor].variables.values():
                check_exact(name, levels, rows.table.given_dtype(name))


def _sample(endog: FloatArray, exog: FloatArray, weights: FloatArray | None) -> Sample:
    relative = np.ones(len(endog)) if weights is None else weights / weights.max()
    return Sample(
        endog=read_only(endog),
        exog=read_only(exog),
        weights=read_only(relative / relative.mean()),
        groups=None,
        discrete=read_only(find_discrete(exog)),
        rng=np.random.default_rng(0),
    )
