"""Put a fit on the scale asked for, and line its estimates up with the user's columns."""

from dataclasses import dataclass, replace

import numpy as np

from semiparsim._typing import BoolArray
from semiparsim.data import ModelData
from semiparsim.exceptions import listing
from semiparsim.inference import scales
from semiparsim.inference.influence import Estimate
from semiparsim.results.record import FitRecord
from semiparsim.results.stages import bends
from semiparsim.results.table import EstimateTable, placed


@dataclass(frozen=True)
class Coefficients:
    """A fit on one scale."""

    table: EstimateTable  # the debiased targets
    divisor: float  # the sparse index on the outcome scale, over the one on this scale
    divisor_statistic: float = np.inf  # |z| of the coefficient or length that the estimates are divided by


def on_scale(record: FitRecord, data: ModelData) -> Coefficients:
    """The coefficients on the record's scale."""
    fit, scale = record.fit, record.scale
    scaled = ~fit.mean.linear[fit.columns]
    if scale == "outcome":
        return Coefficients(_table(record, data, fit.estimate), 1.0)
    if isinstance(scale, str):
        return _on_unit_scale(record, data, scaled)
    column = _checked_anchor(record, data, scale)
    anchor = int(np.searchsorted(fit.columns, column))
    table = _table(record, data, scales.relative_to(fit.estimate, scaled, anchor))
    statistic = scales.length_statistic(fit.estimate.take(np.array([anchor])))
    return Coefficients(table, fit.mean.coefficients[column], statistic)


def _on_unit_scale(record: FitRecord, data: ModelData, scaled: BoolArray) -> Coefficients:
    fit, estimate = record.fit, record.fit.estimate
    # A coefficient without an error would pass its NaN to all the others through the length.
    identified = scaled & np.isfinite(estimate.standard_errors)
    among = np.flatnonzero(identified & np.isin(fit.columns, fit.unit_columns))
    sparse_length = scales.length(fit.mean.coefficients[fit.columns[identified]])
    divisor = fit.unit_sign * (sparse_length or 1.0)
    if estimate.values[among].any():
        unit = scales.unit_length(estimate, scaled, among, fit.unit_sign)
        statistic = scales.length_statistic(estimate.take(among))
        return Coefficients(_table(record, data, unit, on_sphere=scaled), divisor, statistic)
    # A zero index has no direction to linearise at. A constant divisor leaves the tests of zero valid.
    constant = fit.unit_sign * (scales.length(estimate.values[identified]) or 1.0)
    return Coefficients(_table(record, data, scales.divided(estimate, scaled, constant)), divisor)


def _checked_anchor(record: FitRecord, data: ModelData, column: int) -> int:
    """`column`, if it can set the scale."""
    fit, name = record.fit, data.names[column]
    if column in fit.reasons:
        cause = f"it has no standard error ({fit.reasons[column].words})"
    elif not record.has_index:
        cause = "the selected index is empty, so ratios to its coefficient would divide by zero"
    elif fit.mean.coefficients[column] == 0:
        cause = "selection dropped it, so ratios to its coefficient may divide by zero"
    else:
        return column
    usable = [data.names[j] for j in fit.unit_columns if j != column]
    choices = f", or one of {listing(usable)}" if usable else ""
    raise ValueError(f"Cannot normalize by {name!r}: {cause}. Use 'outcome' or 'unit'{choices}.")


def _table(
    record: FitRecord, data: ModelData, estimate: Estimate, on_sphere: BoolArray | None = None
) -> EstimateTable:
    """The rows of the targets, from an estimate of ``fit.columns``."""
    targets, debiased = record.targets, record.fit.columns
    row_of = np.full(len(data.names), -1)
    row_of[targets] = np.arange(len(targets))
    reported = np.flatnonzero(row_of[debiased] >= 0)
    rows = row_of[debiased[reported]]
    causes = dict.fromkeys(debiased[estimate.standard_errors == 0], "is fixed by the scale")
    causes |= {column: reason.words for column, reason in record.reasons.items()}
    chosen = set(targets.tolist())
    shown = placed(replace(estimate, df=record.fit.estimate.df).take(reported), rows, len(targets))
    return EstimateTable(
        shown,
        names=[data.names[j] for j in targets],
        labels=data.regressors.labels[targets] if data.labelled else None,
        terms={term: row_of[own] for term, own in data.regressors.terms.items() if chosen.issuperset(own)},
        untestable={int(row_of[j]): cause for j, cause in causes.items() if row_of[j] >= 0},
        df=record.covariance.df,
        seed=record.seed,
        on_sphere=None if on_sphere is None else np.isin(targets, debiased[on_sphere]),
        bends=bends(record, data, shown),
    )
