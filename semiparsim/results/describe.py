"""The words of a fit's summary."""

from collections.abc import Iterator

import numpy as np

from semiparsim.data import ModelData
from semiparsim.exceptions import listing
from semiparsim.identification.reasons import notes_on
from semiparsim.reporting.estimates import Description
from semiparsim.results.coefficients import Coefficients
from semiparsim.results.record import CovarianceSetting, FitRecord
from semiparsim.results.smooth import term_name
from semiparsim.results.stages import stage_facts, stage_notes
from semiparsim.results.table import EstimateTable

_WEAK_DIVISOR = 2.0  # below this |z|, the exact interval for a ratio is unbounded
_ONE_STEP_NOTE = (
    "Method liu-tao takes one Newton step, which leaves part of the pilot's error, so its intervals cover "
    "non-zero coefficients far too rarely. Prefer the default method."
)


def describe_fit(record: FitRecord, data: ModelData, coefficients: Coefficients) -> Description:
    """The facts and notes around the coefficient table."""
    fit, diagnostics = record.fit, record.fit.diagnostics
    support = np.flatnonzero(fit.mean.coefficients)
    width = len(data.names) - len(data.regressors.controls)
    scale = f"{record.scale} scale" if isinstance(record.scale, str) else f"{data.names[record.scale]} = 1"
    facts = [
        *model_facts(record, data),
        ("Scale", record.scale if isinstance(record.scale, str) else scale),
        ("Selected columns", f"{np.count_nonzero(support < width):,} of {width:,}"),
        *sample_facts(record, data),
        ("Errors assume", "sparsity" if diagnostics.assumes_sparsity else "no sparsity"),
        *fit_facts(record, data),
        ("Converged", "yes" if diagnostics.converged else "NO"),
    ]
    notes = [
        *trouble_notes(record, data),
        *df_notes(coefficients.table),
        *_scale_notes(record, data, coefficients),
        *_column_notes(record, data),
    ]
    first = np.flatnonzero(np.isin(record.targets, support)).tolist() if diagnostics.used_selection else []
    return Description("Single-Index Model Results", f"Coefficient ({scale})", "coef", facts, notes, first)


def model_facts(record: FitRecord, data: ModelData) -> list[tuple[str, str]]:
    """What was fitted."""
    family = record.fit.mean.family
    return [
        ("Dep. Variable", data.outcome.event_name or data.outcome.name),
        ("Family", family.name if family.is_linear else f"{family.name} ({family.link})"),
        *[("Categories", " < ".join(map(str, data.outcome.levels or ())))] * bool(data.outcome.levels),
        ("Method", record.method),
        *[("Offset", " + ".join(data.offsets.names))] * bool(data.offsets.names),
        *(
            (
                "Fixed effect" if effect.means is None else "Random effect",
                f"{effect.name} ({effect.is_fitted.sum():,})",
            )
            for effect in data.fixed_effects
        ),
    ]


def fit_facts(record: FitRecord, data: ModelData) -> list[tuple[str, str]]:
    """How well it fits. The within R-squared needs fixed effects that are all absorbed."""
    found, is_within = record.fit.diagnostics, 0 < len(data.absorbed) == len(data.fixed_effects)
    return [
        ("Link df", f"{found.link_df:.1f}"),
        *[("R-squared", f"{found.rsquared:.3f}")] * (not np.isnan(found.rsquared)),
        *[("Within R-squared", f"{found.rsquared_within:.3f}")] * is_within,
        *[("Deviance", f"{found.deviance:.6g}")] * (not np.isnan(found.deviance)),
    ]


def table_rows(record: FitRecord, data: ModelData) -> dict[str, str]:
    """What a table of several models should say of this one. It finds the R-squared by itself."""
    rows = {
        f"{each.name} effects": "fixed" if each.means is None else "random" for each in data.fixed_effects
    }
    facts = *fit_facts(record, data), *stage_facts(record, data)
    return rows | {name: text for name, text in facts if name != "R-squared"}


def sample_facts(record: FitRecord, data: ModelData) -> list[tuple[str, str]]:
    """What it was fitted to."""
    is_named = record.covariance.kind != "DK" and 0 < len(record.cluster_columns) == len(
        record.covariance.clusters
    )
    return [
        ("No. Observations", f"{data.nobs}" + (" (weighted)" if data.counts.weighted else "")),
        ("Rows dropped", f"{sum(data.counts.dropped.values())}"),
        ("Covariance Type", _covariance_name(record.covariance)),
        *[("Clustered by", "+".join(sorted(record.cluster_columns)))] * is_named,
        *stage_facts(record, data),
    ]


def trouble_notes(record: FitRecord, data: ModelData) -> Iterator[str]:
    """What a reader must know before trusting any number from this fit."""
    if not record.fit.diagnostics.converged:
        yield "The fit did not converge, so its estimates and errors may be unreliable."
    if record.method == "liu-tao" and not record.fit.diagnostics.found_signal:
        yield f"The pilot's index does not predict {data.outcome.name}, so the results mean little."
    elif not record.has_index:
        others = " beyond the partially linear terms" if record.fit.mean.linear.any() else ""
        yield (
            f"No column was selected{others}, so the index is empty and predictions use a flat link. "
            "The tests do not rest on that."
        )
    if record.method == "liu-tao":
        yield _ONE_STEP_NOTE
    if data.outcome.event is not None:
        yield f"The event is {data.outcome.event_name}."
    if short := [effect.name for effect in data.fixed_effects if effect.means is not None]:
        yield (
            f"Correlated random effects for {listing(short)}: with so few rows a level, fixed effects would "
            "bias a Binomial fit. Each level's means of the regressors enter the index instead."
        )
    yield from stage_notes(record, data)
    if data.counts.dropped:
        yield f"Rows dropped: {data.counts.causes}."


def df_notes(table: EstimateTable) -> Iterator[str]:
    """A note if any test uses t in place of z."""
    df = table.estimate.dfs[table.errors > 0]
    if np.isfinite(df).any():
        low, high = f"{df.min():.0f}", f"{df[np.isfinite(df)].max():.0f}"
        which = "Tests" if np.isfinite(df).all() else f"{np.isfinite(df).sum():,} of the tests"
        yield (
            f"{which} use t with {low if low == high else f'{low} to {high}'} degrees of freedom, by how "
            f"many {'rows' if np.isinf(table.df) else 'clusters'} carry the variance; see df_params."
        )


def weak_scale_notes(record: FitRecord, data: ModelData, coefficients: Coefficients) -> Iterator[str]:
    """A note if the scale divides by something that may be zero."""
    if (statistic := coefficients.divisor_statistic) < _WEAK_DIVISOR:
        scale = record.scale
        divisor = "a length" if isinstance(scale, str) else f"the coefficient of {data.names[scale]!r}"
        yield (
            f"This scale divides by {divisor}, which may be zero (|z| = {statistic:.2f}), so its errors "
            "and tests are unreliable. Use normalize='outcome', or a strong column."
        )


def _covariance_name(covariance: CovarianceSetting) -> str:
    if covariance.kind == "DK":
        return f"DK ({covariance.clusters[0]} periods, maxlags {covariance.maxlags})"
    if covariance.clusters:
        return f"{covariance.kind} ({' by '.join(map(str, covariance.clusters))})"
    return f"HAC (maxlags {covariance.maxlags})" if covariance.kind == "HAC" else covariance.kind


def _scale_notes(record: FitRecord, data: ModelData, coefficients: Coefficients) -> Iterator[str]:
    family = record.fit.mean.family
    if record.scale == "outcome":
        peer = "OLS" if family.is_linear else f"a {family.link} GLM"
        peer = f"an ordered {family.link}" if data.outcome.levels else peer
        if data.stages is not None:
            is_plain = family.is_linear and not data.stages.is_selection
            peer = "2SLS" if is_plain else f"{peer} with this first stage"
        peer += " with fixed effects" * bool(data.absorbed)
        is_same = record.fit.diagnostics.link_df == 2 and not record.fit.diagnostics.used_selection
        yield (
            f"The link is straight, so this is {peer}."
            if is_same
            else f"Coefficients read as in {peer}, which fit(link_df=2) gives."
        )
    elif not isinstance(record.scale, str):
        yield f"Coefficients are ratios to that of {data.names[record.scale]!r}, which is 1 with no test."
    elif coefficients.table.on_sphere is None:
        yield "An empty index has no direction, so unit length is arbitrary: use only the tests of zero."
    else:
        yield "The index has length 1, so every row depends on the units of all columns."
    yield from weak_scale_notes(record, data, coefficients)


def _column_notes(record: FitRecord, data: ModelData) -> Iterator[str]:
    fit, names = record.fit, data.names
    if linear := [names[j] for j in np.setdiff1d(np.flatnonzero(fit.mean.linear), data.regressors.controls)]:
        yield f"Partially linear terms, outside the link and never rescaled: {listing(linear)}."
    if fit.diagnostics.used_selection:
        yield "Predictions, the index and the link use another fit, on selected columns: see sparse_params."
    if fit.diagnostics.assumes_sparsity:
        yield "The estimates are debiased, and their errors assume that few columns matter much."
    if terms := dict.fromkeys(term_name(curve.term, names) for curve, _, _ in fit.mean.curves):
        yield f"Smooth terms, which smooth_terms tests: {listing(terms)}."
        if np.isin(record.targets, [j for curve, _, _ in fit.mean.curves for j in curve.term.line]).any():
            yield "The row of a column with a curve is only its straight part; see get_margeff()."
    if record.screened_to is not None:
        yield f"The pilot saw {record.screened_to:,} columns, chosen by screening; later steps saw all."
    if len(record.targets) < len(data.regressors.reported):
        yield f"Only the targets are reported: {len(record.targets):,} of {len(names):,} columns."
    if data.regressors.constant_factors:
        yield f"Only one level, so no dummies: {listing(data.regressors.constant_factors)}."
    yield from notes_on({names[j]: reason for j, reason in record.reasons.items()})
