"""What a fit cannot vouch for: errors that the data void, and warnings in the user's column names."""

import warnings
from dataclasses import replace

import numpy as np

from semiparsim.data import ModelData
from semiparsim.exceptions import (
    AliasedColumnWarning,
    ConvergenceWarning,
    IdentificationWarning,
    SeparationWarning,
    listing,
    listing_by_cause,
)
from semiparsim.fitting.fit import Fit
from semiparsim.identification.coefficients import coefficient_reasons
from semiparsim.inference.covariance import Covariance
from semiparsim.results.margins import evidence_of
from semiparsim.results.record import FitRecord

_HEADLINES = {
    AliasedColumnWarning: "Aliased columns are left out, and their results are NaN",
    SeparationWarning: "Perfect separation leaves some coefficients undetermined",
    IdentificationWarning: "Some coefficients have no standard error",
}


def without_void_errors(fit: Fit, data: ModelData, covariance: Covariance) -> Fit:
    """`fit` with its reasons, and NaN for the errors that they void. Those columns still predict."""
    none, evidence = data.estimable[:0], evidence_of(data, covariance)
    free = np.flatnonzero(fit.mean.linear)
    if not fit.may_rest_on_one:
        evidence = replace(evidence, cov_type="nonrobust", clusters=())
    reasons = coefficient_reasons(
        evidence,
        free=none if fit.state is None else np.union1d(fit.state.optimum.columns, free),
        predictor=fit.mean.predictor(data.observed.exog, data.observed.baseline)
        if data.identification.may_separate
        else np.zeros(0),
        explained=fit.columns[~fit.estimate.root.any(axis=0)],
    )
    root = np.where(np.isin(fit.columns, list(reasons)), np.nan, fit.estimate.root)
    return replace(fit, estimate=replace(fit.estimate, root=root), reasons=reasons)


def warn_about(data: ModelData, record: FitRecord | None = None) -> None:
    """Warn, at the line that called ``fit``, of each column left out and of each trouble in `record`."""
    reasons = data.identification.reasons if record is None else record.reasons
    for category, headline in _HEADLINES.items():
        causes = {
            data.names[j]: reasons[j].words for j in sorted(reasons) if reasons[j].cause.warning is category
        }
        if causes:
            warnings.warn(f"{headline}: {listing_by_cause(causes, 20)}.", category, stacklevel=3)
    if data.regressors.constant_factors:
        message = f"Factors with only one level get no dummies: {listing(data.regressors.constant_factors)}."
        warnings.warn(message, AliasedColumnWarning, stacklevel=3)
    if record is not None and not record.fit.diagnostics.converged:
        message = "The fit did not converge, so its estimates and errors may be unreliable."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
