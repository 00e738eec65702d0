"""Choose the columns: a lasso proposes, robust tests prune, and the solver refits."""

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.comparison import column_price, is_better
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.regression import given_other_terms, jacobian, understatement
from semiparsim.fitting.solver import STEPS, refit
from semiparsim.inference.influence import MOST_LEVERAGE
from semiparsim.losses.family import RESOLUTION
from semiparsim.parallel import over_columns
from semiparsim.stats.lasso import LassoProblem
from semiparsim.stats.projection import inverse_gram, partial_out

SHORTLIST = 250


def select(fit: Linearization) -> Linearization:
    """Propose, prune and refit from `fit` until a set of columns comes up again."""
    seen: list[list[int]] = []
    while len(seen) < STEPS / 4:
        columns, coefficients = _prune(fit, np.union1d(fit.columns, _propose(fit)))
        if columns.tolist() in seen:
            break
        trial = refit(fit, columns, tolerance=1, steps=6, coefficients=coefficients)
        if seen and beats(fit, trial, errors=0):
            break
        fit = trial
        seen.append(columns.tolist())
    return fit


def beats(challenger: Linearization, holder: Linearization, errors: float = 2) -> bool:
    """`is_better`, with each further term priced beyond the 2 a column that leaving out rows charges."""
    prices = [
        _prices(fit, fit.columns) / fit.problem.group_sizes[fit.columns] - 2 for fit in (challenger, holder)
    ]
    return is_better(challenger, holder, prices[0].sum() - prices[1].sum(), errors)


def with_masked_column(fit: Linearization) -> Linearization:
    """Add a column whose own outliers hide it from the linearised model, if there is one.

    Such rows land on a flat end of the link, and so seem to say that the column does nothing.
    """
    problem, x = fit.problem, fit.problem.x
    sizes = over_columns(lambda part: np.maximum(x[:, part].max(axis=0), -x[:, part].min(axis=0)), x.shape)
    largest = np.sqrt(2 * np.log(x.size))  # of so many normal draws
    wild = (np.concatenate(list(sizes)) > largest) & ~problem.discrete & (problem.group_sizes == 1)
    candidates = problem.optional[(wild & fit.omits)[problem.optional]]
    if len(candidates) == 0:
        return fit
    scores, errors, *_ = fit.additions_of(x[:, candidates].clip(-largest / 2, largest / 2))
    best = np.abs(scores).argmax()
    if scores[best] ** 2 < 0.7 * column_price(problem):
        return fit
    coefficients = fit.coefficients
    coefficients[candidates[best]] = scores[best] * errors[best]
    trial = select(refit(fit, np.union1d(fit.columns, candidates[[best]]), 1, 6, coefficients=coefficients))
    return trial if beats(trial, fit, errors=0) else fit


def _prices(fit: Linearization, columns: IntArray) -> FloatArray:
    """The chi-squared statistic that the term of each of `columns` needs: as rare as a column's price."""
    return special.chdtri(fit.problem.group_sizes[columns], special.chdtrc(1, column_price(fit.problem)))


def _propose(fit: Linearization) -> IntArray:
    """The columns that a lasso adds when the current ones are free, and whole terms by their score tests."""
    problem, (n, p) = fit.problem, fit.problem.x.shape
    squares = np.zeros(p)
    others = problem.optional[fit.omits[problem.optional]]
    squares[others] = fit.additions.scores[others] ** 2
    sizes, threshold = problem.group_sizes, np.log(len(problem.inside))
    room = n // 4 - (len(problem.optional) - len(others))

    several = others[sizes[others] > 1]
    strength = np.bincount(problem.groups, squares)[problem.groups[several]] / _prices(fit, several)
    several = several[np.lexsort((several, -strength))][: np.count_nonzero(strength > 1)]
    several = problem.whole(several[: max(room, 0)])

    squares[sizes > 1] = 0
    shortlist = np.sort(np.argsort(-squares)[: min(SHORTLIST, np.count_nonzero(squares > threshold / 4))])
    if len(shortlist) == 0 or room < 1:
        return several
    design = jacobian(fit, problem.take(shortlist))
    design /= partial_out(fit.hat_root, design)
    path = LassoProblem(design).path(fit.remainders, np.sqrt([threshold * fit.dispersion]) / n, room)
    return np.union1d(several, shortlist[path[0] != 0])


def _prune(fit: Linearization, columns: IntArray) -> tuple[IntArray, FloatArray]:
    """The columns and all coefficients left once each term passes the usual and the robust Wald test."""
    problem, n = fit.problem, len(fit.root)
    design, residuals = given_other_terms(fit, problem.take(columns))
    target = residuals + design @ fit.coefficients[columns]
    inverse = inverse_gram(design.T @ design + fit.index.shape.ridge * np.eye(len(columns)))
    estimates, kept = inverse @ (target @ design), np.arange(len(columns))
    prices = np.where(np.isin(columns, problem.forced), 1e-250, _prices(fit, columns))
    prices /= np.where(fit.omits[columns], 1, understatement(fit, design @ fit.coefficients[columns]))
    unexplained, others = np.sum((target - design @ estimates) ** 2), fit.df - len(fit.columns) + 1
    groups, sizes = problem.groups[columns], problem.group_sizes[columns]
    is_joint = (sizes > 1) & (prices > 1e-200)
    while len(kept):
        free = max(n - len(kept) - others, 1)
        noise = 1.0 if problem.loss.is_binary else max(unexplained, RESOLUTION**2) / free
        variances = np.diagonal(inverse) * noise
        statistics = estimates**2 / variances
        for group in set(groups[kept[is_joint[kept]]].tolist()):
            own = groups[kept] == group
            statistics[own] = estimates[own] @ np.linalg.solve(inverse[own][:, own], estimates[own]) / noise
        strength = (statistics + 1e-200) / prices[kept]
        if strength.min() > 1:
            robust = _robust_variances(fit, design[:, kept], inverse, target - design[:, kept] @ estimates)
            inflation = np.bincount(groups[kept], robust / variances)[groups[kept]] / sizes[kept]
            if (strength := strength / np.maximum(inflation, 1)).min() > 1:
                break
        for column in kept[groups[kept] == groups[kept[strength.argmin()]]]:  # sweep it out
            rest, place = kept != column, np.searchsorted(kept, column)
            shift = inverse[rest, place] / inverse[place, place]
            unexplained += estimates[place] ** 2 / inverse[place, place]
            estimates = estimates[rest] - shift * estimates[place]
            inverse = (inverse[rest] - shift[:, None] * inverse[place])[:, rest]
            kept = kept[rest]
    coefficients = np.zeros(problem.x.shape[1])
    coefficients[columns[kept]] = estimates
    return columns[kept], coefficients


def _robust_variances(
    fit: Linearization, design: FloatArray, inverse: FloatArray, residuals: FloatArray
) -> FloatArray:
    weights = design @ inverse
    leverage = np.minimum(np.einsum("ij,ij->i", weights, design) + fit.absorbed_leverage, MOST_LEVERAGE)
    return fit.problem.variances(weights, residuals / (1 - leverage))
