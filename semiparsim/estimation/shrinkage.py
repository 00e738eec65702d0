"""The reported sparse fit: the refined one, averaged over the supports that the data leave plausible.

Pruning alone drops weak signals whole and overstates those that it keeps, and so loses to a lasso. A
spike-and-slab posterior does better, and where signals are weak its average with a lasso is better still.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.estimation.gauss_newton import Refit
from semiparsim.estimation.jacobian import Jacobian, inverse_gram
from semiparsim.estimation.link import LinkFit, Working, fit_link
from semiparsim.estimation.problem import Problem
from semiparsim.estimation.selection import partial_scores
from semiparsim.estimation.smoothness import Smoothness
from semiparsim.stats.lasso import LassoProblem
from semiparsim.stats.spike_slab import Observed, posterior_mean

# Columns beyond the refined ones that the posterior and the lasso consider.
_POSTERIOR_CANDIDATES, _LASSO_CANDIDATES = 40, 250
_LASSO_WEIGHT, _LASSO_PRICE = 0.9, 2.35
_PENALTIES = np.geomspace(5, 0.03, 45)  # in standard errors
# The lasso gets half its weight at this much weak signal, and again at this much excess risk.
_WEAK_SIGNAL, _EVEN_RISK = 10.0, 22.0


@dataclass(frozen=True)
class Shrunk:
    """The averaged fit, and the log Bayes factor that some column that may be dropped matters."""

    fit: LinkFit
    evidence: float


@dataclass(frozen=True)
class _Regression:
    """The linearised model on some columns, scaled to length 1, with noise of variance 1."""

    gram: FloatArray
    current: FloatArray  # the refined coefficients
    score: FloatArray  # the columns' products with the refined residuals
    inflation: FloatArray  # robust over usual variances
    forced: BoolArray
    units: FloatArray  # from these coefficients to the problem's

    @property
    def products(self) -> FloatArray:
        return self.score + self.gram @ self.current

    def loss(self, candidates: FloatArray, refit: Refit) -> FloatArray:
        """Minus twice the log likelihood of each row of coefficients, up to a constant."""
        fit, moves = refit.fit, candidates - self.current
        rise = np.einsum("ij,ij->i", moves @ self.gram - 2 * self.score, moves)
        if fit.response.is_binary:
            return rise
        n = len(fit.index)
        return n * np.log(np.maximum(rise + n - fit.df - len(refit.columns) + 1, 1e-3))


def shrink(problem: Problem, refit: Refit, *, sparse: bool) -> Shrunk:
    """Average the model linearised at `refit`; if `sparse`, drop the negligible coefficients."""
    if np.count_nonzero(~problem.forced) <= 2:  # by Stein's theorem, shrinking so few gains nothing
        return Shrunk(refit.fit, -np.inf)
    jacobian, deviation = Jacobian(refit.fit), _deviation(refit)
    ranked, estimates = _rank(problem, refit, jacobian)
    columns = np.union1d(refit.columns, ranked[:_LASSO_CANDIDATES])
    model = _linearize(problem, refit.fit, jacobian, columns, deviation)

    near = np.isin(columns, np.concatenate([refit.columns, ranked[:_POSTERIOR_CANDIDATES]]))
    others = Observed(estimates.means / deviation, estimates.variances * np.median(model.inflation))
    posterior = posterior_mean(
        model.gram[near][:, near],
        model.products[near],
        model.inflation[near],
        flat=model.forced[near],
        likely=model.current[near] != 0,
        others=others,
    )
    means = np.zeros(len(columns))
    means[near] = posterior.means
    weakness = posterior.weak_signal**2 / (posterior.weak_signal**2 + _WEAK_SIGNAL**2)
    if weakness > 0.1:
        lasso, lasso_df = _averaged_lasso(model, refit, posterior.df)
        excess_risk = np.diff(model.loss(np.array([means, lasso]), refit))[0] + 2 * (lasso_df - posterior.df)
        # That estimate of the risk is noisy. The count of clear columns, which a lasso biases, steadies it.
        weakness *= special.expit((_EVEN_RISK - excess_risk - min(posterior.clear, 5) ** 2) / 4)
        means += _LASSO_WEIGHT * weakness * (lasso - means)
    if sparse:
        negligible = (0.15 + 2 * (1 - weakness) ** 2) * np.sqrt(model.inflation)
        kept = model.forced | (np.abs(means) > negligible)
        means[kept] = inverse_gram(model.gram[kept][:, kept]) @ (model.gram[kept] @ means)
        means[~kept] = 0
    coefficients = np.zeros_like(refit.fit.coefficients)
    coefficients[columns] = means * model.units
    fit = _fit_shrunk(problem, coefficients, refit.fit)
    expected = max(np.diff(model.loss(np.array([model.current, means]), refit))[0], 0)
    plausible = 15 * model.inflation[model.current != 0].sum()
    # The linearisation fails where the link is flat or the outcome is separated.
    holds = refit.fit.gain_over(fit) < min(2 * expected, plausible) + 30
    return Shrunk(fit if holds else refit.fit, posterior.evidence)


def _fit_shrunk(problem: Problem, coefficients: FloatArray, refined: LinkFit) -> LinkFit:
    """The link for shrunk `coefficients`, flattened so that fitting it does not undo their shrinkage."""
    fit = fit_link(problem, coefficients, refined.smoothness.reopened(), refined)
    if not fit.index.any():
        return fit
    inside = np.where(problem.linear, 0, coefficients)
    factor = min(1.0, float(np.linalg.norm(inside) / np.linalg.norm(fit.coefficients[~problem.linear])))
    level = np.average(fit.working.predictor - fit.offset, weights=fit.working.root**2)
    spline = fit.spline.transformed(shift=(1 - factor) * level, scale=factor)
    sign = math.copysign(1, fit.index @ refined.index)  # a U-shaped link leaves the sign to chance
    return replace(
        fit,
        coefficients=np.where(problem.linear, coefficients, sign * factor * fit.coefficients),
        index=sign * factor * fit.index,
        spline=replace(spline, unit=sign * spline.unit),
        working=Working.at(problem.response, spline(factor * fit.index) + fit.offset),
    )


def _deviation(refit: Refit) -> float:
    fit, n = refit.fit, len(refit.fit.index)
    if fit.response.is_binary:
        return 1.0
    return np.sqrt(fit.dispersion * (n - fit.df) / max(n - fit.df - len(refit.columns) + 1, 1))


def _rank(problem: Problem, refit: Refit, jacobian: Jacobian) -> tuple[IntArray, Observed]:
    """The unselected columns, best first; and estimates of those that the posterior leaves out."""
    outside = np.setdiff1d(np.arange(problem.x.shape[1]), refit.columns)
    if len(outside) <= _POSTERIOR_CANDIDATES:
        return outside, Observed(np.zeros(0), np.zeros(0))
    scores, shares, _, _ = partial_scores(problem, refit, jacobian)
    ranked = outside[np.argsort(-np.abs(scores[outside]))]
    rest = ranked[_POSTERIOR_CANDIDATES:]
    rest = rest[shares[rest] > 0]
    return ranked, Observed(scores[rest] / shares[rest], shares[rest] ** -2)


def _linearize(
    problem: Problem, fit: LinkFit, jacobian: Jacobian, columns: IntArray, deviation: float
) -> _Regression:
    design = jacobian.form(problem.take(columns), problem.linear[columns])
    lengths = np.sqrt(np.maximum(np.einsum("ij,ij->j", design, design), 1e-300))
    design /= lengths
    gram = design.T @ design
    design *= (fit.working.residuals / deviation)[:, None]
    pooled = fit.response.covariance.pool(design)
    inflation = np.einsum("ij,ij->j", pooled, pooled)
    inflation = np.maximum(inflation, max(np.median(inflation), 1))  # a small one is mostly luck
    units = deviation / lengths
    current = fit.coefficients[columns] / units
    if fit.index.any() and not fit.response.family.is_linear:
        # Curvature at the fit understates the cost of shrinking it to zero (Hauck and Donner's effect).
        null = fit_link(problem, np.zeros_like(fit.coefficients), Smoothness())
        ratio, along = (null.working.deviance - fit.working.deviance) / deviation**2, gram @ current
        wald = along @ current
        gram += max(ratio / wald - 1, 0) / wald * np.outer(along, along)
    return _Regression(gram, current, design.sum(axis=0), inflation, problem.forced[columns], units)


def _averaged_lasso(model: _Regression, refit: Refit, expected_size: float) -> tuple[FloatArray, float]:
    """The lasso's path averaged with tempered Akaike weights, and its degrees of freedom."""
    n, selected = len(refit.fit.index), len(refit.columns)
    boost = np.where(model.forced, 1e4, 1)  # a longer column pays less penalty
    lasso = LassoProblem.from_gram(model.gram * np.outer(boost, boost))
    most = max(min(n // 2, 40 + int(4 * expected_size)), selected)
    path = lasso.path_from_products(model.products * boost, _PENALTIES, most) * boost
    sizes = np.count_nonzero(path, axis=1)
    price = _LASSO_PRICE * ((path != 0) @ model.inflation) * n / np.maximum(n - sizes - refit.fit.df - 1, 1)
    weights = special.softmax(-(model.loss(path, refit) + price) / 4)
    return weights @ path, weights @ sizes
