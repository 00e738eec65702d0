"""The two ways in, arrays and formula, and the checks that they share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from semiparsim._typing import BoolArray, FloatArray
from semiparsim.data.model_data import ModelData, Observations, describe_dropped
from semiparsim.data.outcome import choose_family, code_outcome, translate_family
from semiparsim.exceptions import check_choice
from semiparsim.formula.design import ArrayDesign, FormulaDesign
from semiparsim.formula.evaluate import evaluate_formula
from semiparsim.frames.containers import as_frame, as_series, is_table
from semiparsim.frames.convert import (
    BLOCK_CELLS,
    complete_rows,
    missing_error,
    numeric_column,
    numeric_matrix,
    read_only,
)
from semiparsim.frames.rows import Rows
from semiparsim.frames.table import Table
from semiparsim.frames.text import check_exact
from semiparsim.identification.aliasing import find_discrete
from semiparsim.identification.design import identify
from semiparsim.sample import Sample

MIN_ROWS = 10


@dataclass(frozen=True)
class Options:
    """The constructor's options, as the caller gave them."""

    family: Any = None
    weights: Any = None
    linear: Any = ()
    missing: str = "raise"

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, ("drop", "raise"))


@dataclass(frozen=True)
class _Complete:
    """Complete rows with positive weights, not yet checked as a model."""

    outcome: pd.Series
    exog: FloatArray
    weights: FloatArray | None
    design: ArrayDesign | FormulaDesign
    table: Table
    dropped: dict[str, int]
    gaps: dict[str, int]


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
    table, weights, dropped, gaps = _weighted_rows(table, options)
    name = "y" if outcome.name in (None, "") else str(outcome.name)
    outcome = table.lookup(endog, "endog").rename(name)
    matrix = matrix if table.rows.is_whole else matrix[table.rows.kept]
    present = outcome.notna().to_numpy()
    if not present.all() and options.missing == "raise":
        raise missing_error([name])
    complete = present.copy()
    complete[present] = complete_rows(_take(matrix, present), design.names, options.missing)
    dropped["missing values"] += int((~complete).sum())
    lacking = [(~present).sum(), *np.isnan(matrix[~complete]).sum(axis=0)]
    gaps |= {
        column: int(count) for column, count in zip([name, *design.names], lacking, strict=True) if count
    }
    rows = _Complete(
        outcome[complete],
        _take(matrix, complete),
        _take(weights, complete),
        design,
        table.take(complete),
        dropped,
        gaps,
    )
    return _assemble(rows, options, formula=None, labelled=is_named or index is not None)


def from_formula(
    formula: str,
    data: Any,
    namespace: Mapping[str, Any],
    subset: Any,
    options: Options,
    reserved: frozenset[str],
) -> ModelData:
    """The data of ``SingleIndexModel.from_formula``. ``.`` leaves out the weights and `reserved`."""
    table = whole = Table.of(data)
    if subset is not None:
        table = table.subset(subset)
    table, weights, dropped, gaps = _weighted_rows(table, options)
    reserved |= table.columns_behind([options.weights, subset if isinstance(subset, str) else None])
    built = evaluate_formula(
        formula, table, namespace, missing=options.missing, reserved=reserved, whole=whole
    )
    dropped["missing values"] += int((~built.complete).sum())
    rows = _Complete(
        built.outcome,
        built.exog,
        _take(weights, built.complete),
        built.design,
        built.table,
        dropped,
        gaps | built.gaps,
    )
    return _assemble(rows, options, formula=formula, labelled=True)


def _take(values: Any, mask: BoolArray) -> Any:
    return values if values is None or mask.all() else values[mask]


def _weighted_rows(
    table: Table, options: Options
) -> tuple[Table, FloatArray | None, dict[str, int], dict[str, int]]:
    """The rows with a positive weight. The others leave no trace, even in transforms or levels."""
    if options.weights is None:
        return table, None, {"missing values": 0}, {}
    column = table.lookup(options.weights, "weights")
    name = "weights" if column.name is None else str(column.name)
    weights = numeric_column(column, name)
    complete = complete_rows(weights[:, None], [name], options.missing)
    if (weights < 0).any():
        raise ValueError(f"The weights must not be negative; {name!r} has the value {np.nanmin(weights):g}.")
    if not (positive := weights > 0).any():
        raise ValueError(f"The weights in {name!r} are all zero or missing.")
    dropped = {"missing values": int((~complete).sum()), "zero weight": int((weights == 0).sum())}
    return (
        table.take(positive),
        weights[positive],
        dropped,
        {} if complete.all() else {name: dropped["missing values"]},
    )


def _assemble(rows: _Complete, options: Options, *, formula: str | None, labelled: bool) -> ModelData:
    names, outcome_name = rows.design.names, str(rows.outcome.name)
    _require_size(rows)
    _require_exact_levels(rows)
    endog, event = code_outcome(rows.outcome, outcome_name)
    family = choose_family(
        None if options.family is None else translate_family(options.family), endog, outcome_name
    )
    found, kept = identify(endog, rows.exog, family, names, MIN_ROWS)
    exog, estimable = _take(rows.exog, kept), found.estimable
    sample = _sample(
        endog[kept], exog[:, estimable] if len(estimable) < len(names) else exog, _take(rows.weights, kept)
    )
    data = ModelData(
        design=rows.design,
        identification=found,
        linear=estimable[:0],
        outcome_name=outcome_name,
        event=event,
        family=family,
        is_family_given=options.family is not None,
        formula=formula,
        labelled=labelled,
        weighted=rows.weights is not None,
        nobs=len(exog),
        dropped={
            cause: count
            for cause, count in (rows.dropped | {"separation": int((~kept).sum())}).items()
            if count
        },
        observations=Observations(
            sample, read_only(exog), rows.table.take(kept), rows.table.columns_behind([options.weights])
        ),
        gaps=rows.gaps,
    )
    linear = data.columns(() if options.linear is None else options.linear, "linear")
    if data.mask(linear).all():
        raise ValueError(
            "linear takes every column, which leaves none for the index. Use OLS or a GLM instead."
        )
    return replace(data, linear=linear)


def _require_size(rows: _Complete) -> None:
    n, p = rows.exog.shape
    if n < MIN_ROWS:
        causes = f". Rows dropped: {note}" if (note := describe_dropped(rows.dropped, rows.gaps)) else ""
        raise ValueError(
            f"Too few rows: a fit needs at least {MIN_ROWS} observations, and there are {n}{causes}."
        )
    if p == 0:
        raise ValueError("The model has no regressors: exog has no columns.")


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
