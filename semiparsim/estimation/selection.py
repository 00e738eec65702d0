"""Choose the columns: a lasso proposes, robust t-tests prune, least squares refits."""

from typing import NamedTuple

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.estimation.gauss_newton import Refit, refit
from semiparsim.estimation.jacobian import Jacobian, blocks, inverse_gram
from semiparsim.estimation.link import LinkFit, fit_link
from semiparsim.estimation.problem import Problem
from semiparsim.estimation.smoothness import Smoothness
from semiparsim.inference.influence import MOST_LEVERAGE
from semiparsim.stats.lasso import LassoProblem

_SHORTLIST = 200
_OUTLIER = 5.0  # standard deviations


def column_price(problem: Problem) -> float:
    """What a column must gain to be selected: between BIC's price and the largest gain of p useless ones."""
    n, p = problem.x.shape
    return 0.5 * np.log(n) + 1.5 * np.log(p)


def advantage(problem: Problem, one: Refit, other: Refit) -> float:
    """By how much `one` beats `other` on the selection criterion."""
    return one.fit.gain_over(other.fit) - column_price(problem) * (len(one.columns) - len(other.columns))


def select(problem: Problem, start: Refit) -> Refit:
    """Propose, prune and refit from `start` while the criterion falls."""
    current, best = start, None
    for _ in range(12):
        columns, coefficients = _revise(problem, current)
        settled = np.array_equal(columns, current.columns)
        if settled and best is not None:
            break
        smoothness = Smoothness(curved_tails=current.fit.smoothness.curved_tails)
        moved = fit_link(problem, coefficients, smoothness, current.fit)
        current = refit(problem, moved, columns, steps=6, tolerance=0.5)
        if best is not None and advantage(problem, current, best) < 0.5:
            break
        best = current
    assert best is not None
    return best


def with_masked_column(problem: Problem, current: Refit) -> Refit:
    """Add a column whose own outliers hide it from the linearised model, if there is one.

    Such rows land on a flat end of the link, and so seem to say that the column does nothing.
    """
    x, fit = problem.x, current.fit
    wild = (np.maximum(x.max(axis=0), -x.min(axis=0)) > _OUTLIER) & ~problem.discrete
    candidates = np.setdiff1d(np.flatnonzero(wild), current.columns)
    if len(candidates) == 0:
        return current
    jacobian = Jacobian(fit)
    held = _held_basis(problem, current, jacobian)
    lengths, scores = np.empty((2, len(candidates)))
    for part in blocks(len(candidates), len(x)):
        clipped = x[:, candidates[part]].clip(-_OUTLIER / 2, _OUTLIER / 2)
        design = jacobian.form(clipped, problem.linear[candidates[part]])
        lengths[part] = partial_out(held, design)
        scores[part] = fit.working.residuals @ design / lengths[part]
    best = np.abs(scores).argmax()
    if scores[best] ** 2 < 0.7 * column_price(problem) * fit.dispersion:
        return current
    coefficients = fit.coefficients.copy()
    coefficients[candidates[best]] = scores[best] / lengths[best]
    moved = fit_link(problem, coefficients, Smoothness(), fit)
    trial = refit(problem, moved, np.union1d(current.columns, candidates[[best]]), steps=6, tolerance=0.5)
    trial = select(problem, trial)
    return trial if advantage(problem, trial, current) > 0 else current


def partial_out(basis: FloatArray, columns: FloatArray) -> FloatArray:
    """Overwrite `columns` with their residuals on the orthonormal `basis`, and return their lengths."""
    before = np.einsum("ij,ij->j", columns, columns)
    columns -= ((columns.T @ basis) @ basis.T).T
    after = np.einsum("ij,ij->j", columns, columns)
    return np.where(after > 1e-9 * before, np.sqrt(after), np.inf)


def orthonormal(columns: FloatArray) -> FloatArray:
    """An orthonormal basis of the span of `columns`."""
    size = np.sqrt(np.maximum(np.einsum("ij,ij->j", columns, columns), 1e-300))
    values, vectors = np.linalg.eigh(columns.T @ columns / np.outer(size, size))
    kept = values > 1e-10
    return columns @ (vectors[:, kept] / np.sqrt(values[kept]) / size[:, None])


def _held_basis(problem: Problem, current: Refit, jacobian: Jacobian) -> FloatArray:
    """An orthonormal basis of the current columns of the linearised model."""
    return orthonormal(jacobian.form(problem.take(current.columns), problem.linear[current.columns]))


def _revise(problem: Problem, current: Refit) -> tuple[IntArray, FloatArray]:
    """One round on the linearised model: the new columns, and coefficients for all."""
    fit, jacobian = current.fit, Jacobian(current.fit)
    columns = np.union1d(current.columns, _propose(problem, current, jacobian))
    design = jacobian.form(problem.take(columns), problem.linear[columns])
    target = fit.working.residuals + design @ fit.coefficients[columns]
    kept, estimates = _prune(fit, design, target, problem.forced[columns], column_price(problem))
    coefficients = np.zeros_like(fit.coefficients)
    coefficients[columns[kept]] = estimates
    return columns[kept], coefficients


class PartialScores(NamedTuple):
    """What each column would add to the current ones."""

    scores: FloatArray  # its t-statistic times the noise's deviation
    shares: FloatArray  # the part of its length that the current columns leave
    held: FloatArray  # an orthonormal basis of the current columns
    residuals: FloatArray  # of the fit on that basis


def partial_scores(problem: Problem, current: Refit, jacobian: Jacobian) -> PartialScores:
    """Score all columns of the linearised model, a block at a time."""
    n, p = problem.x.shape
    held = _held_basis(problem, current, jacobian)
    residuals = current.fit.working.residuals
    residuals = residuals - held @ (residuals @ held)
    scores, shares = np.empty(p), np.empty(p)
    for part in blocks(p, n):
        design = jacobian.form(problem.x[:, part], problem.linear[part])
        whole = np.einsum("ij,ij->j", design, design)
        left = whole - np.square(held.T @ design).sum(axis=0)
        left[left < 1e-9 * whole] = 0
        scores[part] = residuals @ design / np.where(left > 0, np.sqrt(left), np.inf)
        shares[part] = np.sqrt(left / np.maximum(whole, 1e-300))
    return PartialScores(scores, shares, held, residuals)


def _propose(problem: Problem, current: Refit, jacobian: Jacobian) -> IntArray:
    """The columns that a lasso adds when the current ones are free."""
    n, p = problem.x.shape
    scores, _, held, residuals = partial_scores(problem, current, jacobian)
    strength = np.abs(scores)
    threshold = np.sqrt(current.fit.dispersion * np.log(p))
    shortlist = np.sort(np.argsort(-strength)[: min(_SHORTLIST, np.count_nonzero(strength > threshold / 2))])
    room = n // 4 - np.count_nonzero(~problem.forced[current.columns])
    if len(shortlist) == 0 or room < 1:
        return shortlist[:0]
    design = jacobian.form(problem.take(shortlist), problem.linear[shortlist])
    design /= partial_out(held, design)
    return shortlist[LassoProblem(design).path(residuals, np.array([threshold / n]), room)[0] != 0]


def _prune(
    fit: LinkFit, design: FloatArray, target: FloatArray, forced: np.ndarray, price: float
) -> tuple[IntArray, FloatArray]:
    """Drop the weakest column until all pass both the usual and the robust t-test."""
    n, kept = len(target), np.arange(design.shape[1])
    inverse, score = inverse_gram(design.T @ design), target @ design
    estimates = inverse @ score
    unexplained = np.sum((target - design @ estimates) ** 2)
    while not forced[kept].all():
        noise = 1.0 if fit.response.is_binary else unexplained / max(n - len(kept) - fit.df + 1, 1)
        variances = np.diagonal(inverse) * max(noise, 1e-22)
        strength = np.where(forced[kept], np.inf, estimates**2 / variances)
        if strength.min() > price:
            robust = _robust_variances(fit, design[:, kept], inverse, target - design[:, kept] @ estimates)
            strength = np.where(forced[kept], np.inf, estimates**2 / np.maximum(variances, robust))
            if strength.min() > price:
                break
        weakest = strength.argmin()
        others = np.arange(len(kept)) != weakest
        shift = inverse[others, weakest] / inverse[weakest, weakest]
        unexplained += estimates[weakest] ** 2 / inverse[weakest, weakest]
        estimates = estimates[others] - shift * estimates[weakest]
        inverse = inverse[others][:, others] - np.outer(shift, inverse[weakest, others])
        kept = kept[others]
    return kept, estimates


def _robust_variances(
    fit: LinkFit, design: FloatArray, inverse: FloatArray, residuals: FloatArray
) -> FloatArray:
    instruments = design @ inverse
    leverage = np.minimum(np.einsum("ij,ij->i", instruments, design), MOST_LEVERAGE)
    pooled = fit.response.covariance.pool(instruments * (residuals / (1 - leverage))[:, None])
    return np.einsum("ij,ij->j", pooled, pooled)
