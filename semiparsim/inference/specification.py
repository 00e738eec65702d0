"""A score test of many terms at once, which needs no inverse."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray
from semiparsim.inference.covariance import Covariance
from semiparsim.stats.absorption import Projector
from semiparsim.stats.projection import orthonormal, partial_out


@dataclass(frozen=True)
class TestResult:
    """A test's outcome. If it cannot be computed, the numbers are NaN and `distribution` says why."""

    __test__ = False  # not a test case, whatever pytest makes of the name

    statistic: float
    pvalue: float
    df: float
    null: str
    distribution: str
    terms: tuple[str, ...] = ()  # if it rejects: terms for the formula that would mend the model, best first

    def __str__(self) -> str:
        if np.isnan(self.pvalue):
            return f"H0: {self.null}\nnot testable: {self.distribution}"
        statistic = f"{self.distribution}({self.df:.3g}) = {self.statistic:.3f}"
        advice = f"\nTry adding: {' + '.join(self.terms)}" * bool(self.terms)
        return f"H0: {self.null}\n{statistic}, p = {self.pvalue:.4g}{advice}"


def score_test(
    null: str,
    terms: FloatArray,
    fitted: FloatArray,
    residuals: FloatArray,
    covariance: Covariance,
    projector: Projector = Projector(),  # noqa: B008 (it has no state)
    drift: FloatArray | None = None,
) -> TestResult:
    """Test that `terms` are orthogonal to the residuals, given the columns already `fitted`.

    Those and the residuals are already free of the fixed effects that `projector` takes out. Terms that
    depend on the outcome have a score whose mean is not zero. `drift` has each row's part in the estimate of
    that mean, whose own noise adds to the score's.
    """
    before = np.einsum("ij,ij->j", terms, terms)
    terms = projector.project(terms)
    kept = np.einsum("ij,ij->j", terms, terms) > 1e-9 * before
    fitted = orthonormal(fitted)
    kept &= np.isfinite(partial_out(fitted, terms))
    given, terms = terms[:, kept], orthonormal(terms[:, kept])
    if terms.shape[1] == 0:
        return TestResult(np.nan, np.nan, np.nan, null, "the fit leaves no alternative to test against")
    residuals = residuals - fitted @ (residuals @ fitted)
    score, outcomes = residuals @ terms, []
    shifts: FloatArray | float = 0.0
    if drift is not None:
        shifts = drift[:, kept] @ np.linalg.pinv(terms.T @ given, rcond=1e-8)
        score -= np.sum(shifts, axis=0)
    for one in [replace(covariance, groups=(codes,)) for codes in covariance.groups] or [covariance]:
        restored = one.restored(residuals, fitted) / np.sqrt(1 - one.crossing(projector.parts))
        outcomes.append(_quadratic_form(score, one.pool(terms * restored[:, None] - shifts)))
    pvalue, statistic, df = max(outcomes)  # of two clusterings, the more cautious
    return TestResult(statistic, pvalue, df, null, "chi2")


def _quadratic_form(score: FloatArray, parts: FloatArray) -> tuple[float, float, float]:
    """Refer ``|score|^2`` to the chi-squared with its first three cumulants under random signs of `parts`.

    Unlike a Wald test this inverts nothing, so it keeps its size with more terms than clusters.
    """
    own = np.einsum("ij,ij->i", parts, parts)
    if not own.sum() > 1e-18:  # the residuals are rounding error
        return 1.0, 0.0, float(len(score))
    excess = score @ score / own.sum() - 1
    parts, own = parts / np.sqrt(own.sum()), own / own.sum()
    gram = parts.T @ parts
    second = 2 * max(np.sum(gram**2) - own @ own, 1e-12)
    with_own = own @ np.einsum("ij,ij->i", parts @ gram, parts)
    third = 8 * (np.sum((gram @ gram) * gram) - 3 * with_own + 2 * np.sum(own**3))
    df = 8 * second**3 / max(third**2, 8 * second**3 / 1000)
    statistic = max(df + excess * np.sqrt(2 * df / second), 0.0)
    return float(special.chdtrc(df, statistic)), float(statistic), float(df)
