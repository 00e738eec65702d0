"""What a fit cannot vouch for: errors that the data void, and warnings in the user's column names."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from semiparsim.data import ModelData
from semiparsim.estimation.fit import Fit
from semiparsim.exceptions import (
    AliasedColumnWarning,
    ConvergenceWarning,
    IdentificationWarning,
    SeparationWarning,
    listing,
    listing_by_cause,
)
from semiparsim.inference.covariance import Covariance
from semiparsim.inference.influence import Estimate
from semiparsim.results.record import FitRecord

_LONE_REFERENCE = "the reference level has only one row; choose another with C(name, Treatment(level))"


def without_void_errors(fit: Fit, data: ModelData, covariance: Covariance) -> Fit:
    """`fit` with NaN errors where separation or a factor's coding voids them. Those columns still predict."""
    known = data.identification.reasons
    reasons = {k: known[j].words for k, j in enumerate(data.estimable.tolist()) if j in known}
    if covariance.kind != "nonrobust":
        reasons |= dict.fromkeys(_with_lone_reference(data), _LONE_REFERENCE)
    if not reasons:
        return fit
    root = np.where(np.isin(fit.columns, list(reasons)), np.nan, fit.estimate.root)
    diagnostics = replace(fit.diagnostics, unidentified=fit.diagnostics.unidentified | reasons)
    return replace(fit, estimate=Estimate(fit.estimate.values, root), diagnostics=diagnostics)


def warn_about(data: ModelData, record: FitRecord | None = None) -> None:
    """Warn, at the line that called ``fit``, of each column left out and of each trouble in `record`."""
    unidentified = {} if record is None else record.unidentified(data)
    known = data.identification.reasons
    aliased, separated = (
        {j: why.words for j, why in known.items() if why.cause.warning is kind}
        for kind in (AliasedColumnWarning, SeparationWarning)
    )
    others = {column: why for column, why in unidentified.items() if column not in separated}
    troubles: list[tuple[type[Warning], str, Mapping[int, str]]] = [
        (AliasedColumnWarning, "Aliased columns are left out, and their results are NaN", aliased),
        (SeparationWarning, "Perfect separation leaves no finite coefficient", separated),
        (IdentificationWarning, "Some coefficients are not identified", others),
    ]
    for category, headline, reasons in troubles:
        if reasons:
            causes = {data.names[column]: reasons[column] for column in sorted(reasons)}
            warnings.warn(f"{headline}: {listing_by_cause(causes, 20)}.", category, stacklevel=3)
    if data.constant_factors:
        message = f"Factors with only one level get no dummies: {listing(data.constant_factors)}."
        warnings.warn(message, AliasedColumnWarning, stacklevel=3)
    if record is not None and not record.fit.diagnostics.converged:
        message = "The fit did not converge, so its estimates and errors may be unreliable."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _with_lone_reference(data: ModelData) -> list[int]:
    """The dummies of factors whose reference level has one row. Its residual is zero, and hides its noise."""
    found = []
    for columns in data.terms.values():
        if len(columns) > 1:
            block = data.observed.exog[:, columns]
            if np.count_nonzero(~block.any(axis=1)) == 1 and np.isin(block, (0, 1)).all():
                found += np.flatnonzero(data.mask(columns)).tolist()
    return found
