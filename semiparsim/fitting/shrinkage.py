"""The fit that predicts after selection: an average over the supports that the data leave plausible.

Pruning alone drops weak signals whole and overstates those that it keeps, and so loses to a lasso. A
spike-and-slab posterior does better, and where signals are weak its average with a lasso is better still.
"""

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.regression import additions, given_other_terms
from semiparsim.fitting.selection import SHORTLIST
from semiparsim.stats.lasso import LassoProblem
from semiparsim.stats.projection import inverse_gram
from semiparsim.stats.spike_slab import Observed, posterior_mean
from semiparsim.terms.term import profiled, total

_CANDIDATES = 40  # beyond the selected columns, for the posterior
_PENALTIES = np.geomspace(5, 0.03, 45)  # of the lasso, in standard errors


def shrink(fit: Linearization) -> Linearization:
    """The averaged fit under the link of `fit`, with negligible coefficients at zero."""
    problem, n = fit.problem, len(fit.root)
    single = problem.optional[problem.group_sizes[problem.optional] == 1]
    if len(single) <= 2:  # by Stein's theorem, shrinking so few gains nothing
        return fit
    scores, _, shares = additions(fit, problem.x)
    omitted = np.setdiff1d(single[shares[single] > 0], fit.columns)
    ranked = omitted[np.argsort(-np.abs(scores[omitted]))]
    columns = np.union1d(fit.columns, ranked[:SHORTLIST])
    flat = ~np.isin(columns, single)

    # The regression on columns of length 1, with noise of variance 1.
    design, residuals = given_other_terms(fit, columns)
    lengths = np.sqrt(np.einsum("ij,ij->j", design, design)) + 1e-150
    design /= lengths
    units = np.sqrt(fit.dispersion) / lengths
    gram, current = design.T @ design, fit.coefficients[columns] / units
    design *= (residuals / np.sqrt(fit.dispersion))[:, None]
    score, pooled = design.sum(axis=0), problem.covariance.pool(design)
    inflation = np.einsum("ij,ij->j", pooled, pooled)
    inflation = np.maximum(inflation, max(np.median(inflation), 1))  # a small one is mostly luck
    if current.any() and not problem.loss.family.is_linear:
        # Curvature at the fit understates the cost of shrinking it to zero (Hauck and Donner's effect).
        loss = problem.loss
        ratio = (
            loss.rows(total(profiled(problem.constant()))).sum() - loss.rows(fit.predictor).sum()
        ) / fit.dispersion
        along = gram @ current
        wald = along @ current
        gram += max(ratio / wald - 1, 0) / wald * np.outer(along, along)
    products = score + gram @ current

    def risks(candidates: FloatArray) -> FloatArray:
        moves = candidates - current
        rise = np.einsum("ij,ij->i", moves @ gram - 2 * score, moves)
        return rise if problem.loss.is_binary else n * np.log(np.maximum(rise + n - fit.df, 1e-3))

    near, rest = ~np.isin(columns, ranked[_CANDIDATES:]), ranked[_CANDIDATES:]
    others = Observed(scores[rest] / shares[rest], np.median(inflation) / shares[rest] ** 2)
    posterior = posterior_mean(
        gram[near][:, near], products[near], inflation[near], flat[near], current[near] != 0, others
    )
    means = np.zeros(len(columns))
    means[near] = posterior.means
    weakness = posterior.weak_signal**2 / (posterior.weak_signal**2 + 10.0**2)
    if weakness > 0.1:
        boost = np.where(flat, 1e4, 1)  # a longer column pays less penalty
        most = max(min(n // 2, 40 + int(4 * posterior.df)), len(fit.columns))
        path = (
            LassoProblem.from_gram(gram * np.outer(boost, boost)).path_from_products(
                products * boost, _PENALTIES, most
            )
            * boost
        )
        sizes = np.count_nonzero(path, axis=1)
        price = 2.35 * ((path != 0) @ inflation) * n / np.maximum(n - sizes - fit.link_df - 1, 1)
        weights = special.softmax(-(risks(path) + price) / 4)
        lasso, lasso_df = weights @ path, weights @ sizes
        excess = np.diff(risks(np.array([means, lasso])))[0] + 2 * (lasso_df - posterior.df)
        # That estimate of the risk is noisy. The count of clear columns, which a lasso biases, steadies it.
        weakness *= special.expit((22.0 - excess - min(posterior.clear, 5) ** 2) / 4)
        means += 0.9 * weakness * (lasso - means)
    kept = flat | (np.abs(means) > (0.15 + 2 * (1 - weakness) ** 2) * np.sqrt(inflation))
    if posterior.evidence < np.log(2) and (current[~flat] == 0).all():
        return fit
    coefficients = np.zeros(problem.x.shape[1])
    coefficients[columns[kept]] = inverse_gram(gram[kept][:, kept]) @ (gram[kept] @ means) * units[kept]
    return _with_coefficients(fit, columns[kept], coefficients)


def _with_coefficients(fit: Linearization, columns: IntArray, coefficients: FloatArray) -> Linearization:
    """`fit` with another index, and with the link's level and the other terms moved to suit it."""
    problem = fit.problem
    trial = Linearization(
        problem, problem.with_index(fit.terms, columns, coefficients, is_held=True), fit.levels
    )
    first, knots = trial.parts[-1].start, len(trial.index.link.knots)
    step = np.linalg.lstsq(
        np.column_stack([trial.design[:, :first], trial.root]), trial.residuals, rcond=None
    )[0]
    return Linearization(problem, trial.moved(np.append(step[:-1], np.full(knots, step[-1]))), fit.levels)
