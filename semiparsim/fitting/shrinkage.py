"""The fit that predicts after selection: an average over the supports that the data leave plausible.

Pruning alone drops weak signals whole and overstates those that it keeps, and so loses to a lasso. A
spike-and-slab posterior does better. Where signals are weak it is averaged with a lasso, and where they are
many, with ridge regression.
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import special

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.fitting.comparison import column_price
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.regression import given_other_terms, understatement
from semiparsim.fitting.selection import SHORTLIST
from semiparsim.fitting.solver import STEPS, descend, fit_straight, solve
from semiparsim.parallel import over_columns
from semiparsim.stats.lasso import LassoProblem
from semiparsim.stats.projection import inverse_gram, orthonormal, times
from semiparsim.stats.spike_slab import Observed, posterior_mean
from semiparsim.terms.term import Terms

_CANDIDATES = 40  # beyond the selected columns, for the posterior


class _Shrunk(NamedTuple):
    coefficients: FloatArray
    risk: float  # minus twice the log likelihood, plus a price for the degrees of freedom


@dataclass(frozen=True)
class _Regression:
    """The linearised model on some columns, scaled to length 1, with noise of variance 1."""

    fit: Linearization
    gram: FloatArray
    current: FloatArray  # the selected fit's coefficients
    score: FloatArray  # the columns' products with its residuals
    inflation: FloatArray  # robust over usual variances
    flat: BoolArray  # the columns that are not shrunk
    units: FloatArray  # from these coefficients to the problem's

    @classmethod
    def of(cls, fit: Linearization, columns: IntArray, flat: BoolArray) -> _Regression:
        design, residuals = given_other_terms(fit, fit.problem.take(columns))
        lengths, deviation = np.sqrt(np.einsum("ij,ij->j", design, design)) + 1e-150, np.sqrt(fit.dispersion)
        design /= lengths
        gram, current = design.T @ design, fit.coefficients[columns] * lengths / deviation
        inflation = fit.problem.variances(design, residuals / deviation)
        inflation = np.maximum(inflation, max(float(np.median(inflation)), 1))  # a small one is mostly luck
        along, excess = gram @ current, understatement(fit, design @ current * deviation) - 1
        gram += excess / (along @ current or 1) * np.outer(along, along)
        return cls(fit, gram, current, residuals @ design / deviation, inflation, flat, deviation / lengths)

    @property
    def products(self) -> FloatArray:
        return self.score + self.gram @ self.current

    def loss(self, candidates: FloatArray) -> FloatArray:
        moves = candidates - self.current
        return _deviance(self.fit, ((moves @ self.gram - 2 * self.score) * moves).sum(axis=-1))


def shrink(fit: Linearization) -> Linearization:
    """The averaged fit, under the link of `fit` if that still suits it.

    Terms of several columns stay as selection left them.
    """
    problem = fit.problem
    single = problem.optional[problem.group_sizes[problem.optional] == 1]
    is_sure = problem.loss.is_binary and fit.root @ fit.root < 2 * fit.df
    if is_sure:  # too near separation to linearise
        fit = fit_straight(problem, problem.forced)
    scores, _, shares, _ = fit.additions
    if not shares[single].any() and fit.omits[single].all():
        return fit
    omitted = single[((shares > 0) & fit.omits)[single]]
    ranked = omitted[np.argsort(-np.abs(scores[omitted]))]
    columns, rest = np.union1d(fit.columns, ranked[:SHORTLIST]), ranked[_CANDIDATES:]
    model = _Regression.of(fit, columns, flat=~np.isin(columns, single))
    others = Observed(scores[rest] / shares[rest], np.median(model.inflation) / shares[rest] ** 2)
    if is_sure:  # the posterior would doubt what the likelihood has shown
        sparse, weakness = _averaged_lasso(model, 0), 1.0
    else:
        sparse, weakness = _sparse_average(model, ~np.isin(columns, rest), others)
    coefficients = np.zeros(problem.x.shape[1])
    coefficients[columns] = sparse.coefficients * model.units
    is_empty = not sparse.coefficients[~model.flat].any()
    # Ridge regression cannot keep up with a few columns that explain much.
    if weakness * len(single) > 0.04 * fit.gain / fit.dispersion or is_empty:
        ridge = _ridge(fit, columns[model.flat], single, float(np.median(model.inflation)))
        lead = sparse.risk - ridge.risk
        optimism = min(_optimism(problem), len(single) / 10)  # there is little among few columns
        weight = float(lead > 2) if is_empty else special.expit(2 * (lead / optimism + 1))
        if weight > 0.25:
            coefficients += weight * (ridge.coefficients - coefficients)
    moved = _with_coefficients(fit, problem.whole(np.flatnonzero(coefficients)), coefficients)
    return solve(problem, moved.terms, tolerance=1) if _overshoots(fit, moved) else moved


def _overshoots(fit: Linearization, moved: Linearization) -> bool:
    """Whether the loss rose far more than the linearised model expects, as it can on a steep tail."""
    change, residuals = given_other_terms(fit, (moved.index.u - fit.index.u)[:, None])
    expected = float(change[:, 0] @ (change[:, 0] - 2 * residuals))
    return bool(moved.loss - fit.loss > 2 * max(expected, 0) + len(fit.score) * fit.dispersion)


def _optimism(problem: Problem) -> float:
    """By how much a sparse fit's risk is understated: about two of its columns were picked by chance."""
    return 2 * column_price(problem)


def _sparse_average(model: _Regression, near: BoolArray, others: Observed) -> tuple[_Shrunk, float]:
    """The posterior mean on the `near` columns, mixed with a lasso by the signal's weakness, from 0 to 1."""
    posterior = posterior_mean(
        model.gram[near][:, near],
        model.products[near],
        model.inflation[near],
        model.flat[near],
        model.current[near] != 0,
        others,
    )
    means = np.zeros(len(near))
    means[near] = posterior.means
    risk = float(model.loss(means)) + 2 * posterior.df
    weakness = weight = posterior.weak_signal**2 / (posterior.weak_signal**2 + 100)
    if weakness > 0.1:
        lasso = _averaged_lasso(model, posterior.df)
        # That estimate of the risk is noisy. The count of clear columns, which a lasso biases, steadies it.
        lead = _optimism(model.fit.problem) + risk - lasso.risk
        weight *= special.expit((lead - min(posterior.clear, 5) ** 2) / 4)
        means += 0.9 * weight * (lasso.coefficients - means)
    kept = model.flat | (np.abs(means) > (0.15 + 2 * (1 - weight) ** 2) * np.sqrt(model.inflation))
    means[kept] = inverse_gram(model.gram[kept][:, kept]) @ (model.gram[kept] @ means)
    return _Shrunk(means * kept, risk), weakness


def _averaged_lasso(model: _Regression, expected_size: float) -> _Shrunk:
    """The lasso's path, averaged with tempered Akaike weights."""
    n, boost = len(model.fit.root), np.where(model.flat, 1e4, 1)  # a longer column pays less penalty
    most = max(min(n // 2, _CANDIDATES + int(4 * expected_size)), len(model.fit.columns))
    lasso = LassoProblem.from_gram(model.gram * np.outer(boost, boost))
    path = lasso.path_from_products(model.products * boost, np.geomspace(5, 0.03, 45), most) * boost
    sizes = np.count_nonzero(path, axis=1)
    price = 2.35 * ((path != 0) @ model.inflation) * n / np.maximum(n - sizes - model.fit.link_df - 1, 1)
    weights = special.softmax(-(model.loss(path) + price) / 4)
    return _Shrunk(weights @ path, float(model.loss(weights @ path) + 2 * weights @ sizes))


def _ridge(fit: Linearization, flat: IntArray, shrunk: IntArray, inflation: float) -> _Shrunk:
    """Ridge regression in the linearised model, with the penalty that has the least loss on left-out rows."""
    problem, n = fit.problem, len(fit.root)
    held, residuals = given_other_terms(fit, problem.take(flat))
    basis = orthonormal(held)

    def beyond_flat(x: FloatArray) -> FloatArray:
        design = given_other_terms(fit, x)[0]
        return design - basis @ (basis.T @ design)

    whole = residuals + given_other_terms(fit, fit.index.u[:, None])[0][:, 0]
    target = whole - basis @ (whole @ basis)
    if is_wide := len(shrunk) > n:
        gram = beyond_flat(beyond_flat(_row_products(problem, shrunk)).T)
    else:
        design = beyond_flat(problem.take(shrunk))
        gram = design.T @ design
    sizes, vectors = np.linalg.eigh(gram)
    sizes, vectors = sizes[sizes > 1e-12 * sizes[-1]], vectors[:, sizes > 1e-12 * sizes[-1]]
    vectors = vectors if is_wide else design @ vectors / np.sqrt(sizes)
    # Rows on a flat stretch of the link give sizes near zero, and so light a penalty would interpolate.
    lightest = max(sizes[0], sizes.mean() / 1000)
    kept = sizes / (sizes + np.geomspace(lightest, 100 * sizes[-1], 40)[:, None])
    own = np.einsum("ij,ij->i", basis, basis) + fit.root**2 / (fit.root @ fit.root) + fit.projector.leverage
    left_out = (target - (kept * (target @ vectors)) @ vectors.T) / np.maximum(
        1 - own - kept @ (vectors**2).T, 1e-6
    )
    risks = _deviance(fit, (np.square(left_out).sum(axis=1) - residuals @ residuals) / fit.dispersion)
    risks += 2 * (inflation - 1) * kept.sum(axis=1)  # leaving out a row leaves its cluster in
    coefficients = np.zeros(fit.problem.x.shape[1])
    dual = vectors @ (kept[risks.argmin()] * (target @ vectors) / sizes)
    coefficients[shrunk] = times(dual * fit.root * fit.index.slope, problem.x)[shrunk]
    left = whole - given_other_terms(fit, (problem.x @ coefficients)[:, None])[0][:, 0]
    coefficients[flat] = inverse_gram(held.T @ held) @ (left @ held)
    return _Shrunk(coefficients, float(risks.min()))


def _row_products(problem: Problem, columns: IntArray) -> FloatArray:
    """``x @ x.T`` over `columns` alone."""

    def of_part(part: slice) -> FloatArray:
        chosen = problem.take(columns[part])
        return chosen @ chosen.T

    # Parts of at least four times the result's size, so that adding them up costs little.
    n = len(problem.x)
    return reduce(np.add, over_columns(of_part, (n, len(columns)), least=4 * n))


def _deviance(fit: Linearization, rise: FloatArray) -> FloatArray:
    """Minus twice the log likelihood, up to a constant, if the squares `rise` by so many variances."""
    n = len(fit.root)
    return rise if fit.problem.loss.is_binary else n * np.log(np.maximum(rise + n - fit.df, 1e-3))


def _with_coefficients(fit: Linearization, columns: IntArray, coefficients: FloatArray) -> Linearization:
    """`fit` with another index, and with the link's level and the other terms moved to suit it."""
    terms: Terms | None = fit.problem.with_index(fit.terms, columns, coefficients, is_held=True)
    for _ in range(STEPS):
        if terms is None:
            break
        fit = Linearization(fit.problem, terms, fit.levels)
        first = fit.parts[-1].start
        free = np.eye(first + 1)[
            np.minimum(np.arange(len(fit.score)), first)
        ]  # the link's values move as one
        step = free @ inverse_gram(free.T @ fit.gram @ free) @ (fit.score @ free)
        terms = descend(fit, step) if step @ fit.score > 0.01 * fit.dispersion else None
    return fit
