"""Score tests of the model's form: is the link needed, and is one index enough."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray, IntArray
from semiparsim.estimation.debias import Linearization, LocalModel
from semiparsim.estimation.fit import Fit
from semiparsim.estimation.gauss_newton import fit_linear
from semiparsim.estimation.link import fit_link
from semiparsim.estimation.selection import orthonormal, partial_out
from semiparsim.estimation.smoothness import Smoothness
from semiparsim.inference.covariance import Covariance
from semiparsim.inference.effects import row_level_state

_CURVES = 3
_LEAST_COLUMNS, _MOST_COLUMNS = 10, 20
_MOST_CELLS = 2**21  # of the products, so that on long data the test costs less than the fit


@dataclass(frozen=True)
class TestResult:
    """A test's outcome. If it cannot be computed, the numbers are NaN and `distribution` says why."""

    __test__ = False  # not a test case, whatever pytest makes of the name

    statistic: float
    pvalue: float
    df: float
    null: str
    distribution: str

    def __str__(self) -> str:
        if np.isnan(self.pvalue):
            return f"H0: {self.null}\nnot testable: {self.distribution}"
        statistic = f"{self.distribution}({self.df:.3g}) = {self.statistic:.3f}"
        return f"H0: {self.null}\n{statistic}, p = {self.pvalue:.4g}"


def linearity_test(fit: Fit) -> TestResult:
    """Do the smoothest curves in the index explain the residuals of the generalised linear model?"""
    state = row_level_state(fit)
    problem = state.problem(state.used)[0]
    straight = fit_linear(problem, np.arange(len(state.used))).fit
    flexible = fit_link(problem, state.coefficients[state.used], Smoothness(penalty=np.inf), straight)
    working = straight.working
    curves = flexible.smoother.basis[:, 2 : 2 + _CURVES] * (working.root / flexible.working.root)[:, None]
    fitted = orthonormal(np.column_stack([working.root, problem.x * working.root[:, None]]))
    null = "the link is linear" if state.family.is_linear else f"the {state.family.link} link needs no curve"
    return _score_test(null, curves, fitted, working.residuals, state.covariance)


def specification_test(fit: Fit) -> TestResult:
    """Do squares and products of the leading columns explain the residuals of the single-index model?"""
    state = row_level_state(fit)
    local = LocalModel(state, state.used)
    x = state.problem(_leading_columns(state))[0].x
    first, second = np.triu_indices(x.shape[1])
    products = x[:, first] * x[:, second] * local.fit.working.root[:, None]
    fitted = orthonormal(np.hstack([local.fit.smoother.basis, local.design]))
    return _score_test("one index is enough", products, fitted, local.residuals.values, state.covariance)


def _leading_columns(state: Linearization) -> IntArray:
    """All columns if they are few; otherwise the largest of those that the fit uses."""
    n, p = state.exog.shape
    affordable = np.clip(np.sqrt(2 * _MOST_CELLS / n), _LEAST_COLUMNS, _MOST_COLUMNS)
    most = int(min(affordable, np.sqrt(n / 2)))
    if p <= most:
        return np.arange(p)
    return state.used[np.argsort(-np.abs(state.coefficients[state.used]))[:most]]


def _score_test(
    null: str, terms: FloatArray, fitted: FloatArray, residuals: FloatArray, covariance: Covariance
) -> TestResult:
    """Test that `terms` are orthogonal to the residuals, given the orthonormal columns already `fitted`."""
    terms = orthonormal(terms[:, np.isfinite(partial_out(fitted, terms))])
    if terms.shape[1] == 0:
        return TestResult(np.nan, np.nan, np.nan, null, "the fit leaves no alternative to test against")
    residuals = residuals - fitted @ (residuals @ fitted)
    clusterings = [replace(covariance, groups=(codes,)) for codes in covariance.groups]
    outcomes = [
        _quadratic_form(residuals @ terms, one.pool(terms * one.restored(residuals, fitted)[:, None]))
        for one in clusterings or [covariance]
    ]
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
