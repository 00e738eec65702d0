"""Each row's chance of each level of a treatment, from single-index models."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.effects.correction import Polynomial
from semiparsim.fitting.baseline import Baseline
from semiparsim.fitting.inputs import Inputs, MeanFunction, Settings
from semiparsim.fitting.refined import refine
from semiparsim.identification.aliasing import find_discrete, find_span
from semiparsim.losses.family import Family
from semiparsim.losses.loss import Loss
from semiparsim.sample import Sample
from semiparsim.scenario import Treatment
from semiparsim.terms.index import straight_link

FOLDS = 5
# With fewer rows of the rarest level for each column in use, a fit follows its own rows too closely.
_ROWS_PER_COLUMN = 10
_LOGIT = Family("Binomial", "logit")


@dataclass(frozen=True)
class Propensity:
    """The fitted chances, and the columns that they rest on."""

    chances: FloatArray  # (n, levels)
    covariates: FloatArray  # the design, then the treatment's columns at each level, then any offset
    usable: IntArray  # those of them that vary, and that the treatment does not move
    polynomial: Polynomial  # of those that matter most to the treatment or the outcome
    is_cross_fitted: bool


def fit_propensity(
    inputs: Inputs, settings: Settings, outcome: MeanFunction, treatment: Treatment, seed: int
) -> Propensity:
    """Fit the log odds of each level against the reference, on the rows of those two (Begg and Gray 1984).

    Where rows are scarce, each fold's odds come from a fit to the other folds (Chernozhukov et al. 2018).
    A ridge regression on a polynomial then adds what the index misses.
    """
    model, codes = _model(inputs, treatment), treatment.codes
    none, others = codes[:0], range(1, len(treatment.levels))
    settings = Settings(none, none, settings.select or None, workers=settings.workers)

    def fits(rows: BoolArray) -> list[MeanFunction]:
        return [
            _fit(replace(model, endog=1.0 * (codes == level)), rows & np.isin(codes, [0, level]), settings)
            for level in others
        ]

    def log_odds(means: list[MeanFunction], exog: FloatArray) -> FloatArray:
        return np.column_stack([_LOGIT.bounded(mean.predictor(exog, Baseline())) for mean in means])

    whole = fits(np.ones(len(codes), dtype=bool))
    odds, coefficients = log_odds(whole, model.exog), np.array([mean.coefficients for mean in whole])
    is_scarce = np.bincount(codes).min() < _ROWS_PER_COLUMN * np.count_nonzero(coefficients.any(axis=0))
    folds = _folds(model, codes, seed) if is_scarce else None
    for fold in () if folds is None else np.unique(folds):
        odds[folds == fold] = log_odds(fits(folds != fold), model.exog[folds == fold])
    usable = np.flatnonzero(model.usable)
    on_outcome = np.pad(outcome.coefficients, (0, len(model.usable) - len(outcome.coefficients)))
    polynomial = Polynomial.of(
        model.exog[:, usable], np.vstack([on_outcome, coefficients])[:, usable], model.weights
    )
    for level in others:
        rows = np.flatnonzero(np.isin(codes, [0, level]))
        weights = model.weights[rows]
        root, residuals = Loss.of(1.0 * (codes[rows] == level), weights, _LOGIT).working(
            odds[rows, level - 1]
        )
        odds[:, level - 1] += polynomial.x @ polynomial.ridge(rows, root, residuals, True).coefficients
    chances = special.softmax(np.pad(_LOGIT.bounded(odds), [(0, 0), (1, 0)]), axis=1)
    return Propensity(chances, model.exog, usable, polynomial, folds is not None)


def _model(inputs: Inputs, treatment: Treatment) -> Inputs:
    """A variable that enters only through products with the treatment is found in those, at each level."""
    n, offset = len(inputs.endog), inputs.baseline.offset
    held = [np.broadcast_to(level.values, (n, len(level.columns))) for level in treatment.levels]
    exog = np.hstack([inputs.exog, *held, *([] if offset is None else [offset[:, None]])])
    exog, columns = np.asfortranarray(exog), np.arange(exog.shape[1])
    span = find_span(exog, np.setdiff1d(columns, treatment.levels[0].columns))
    usable, linear = np.isin(columns, span.columns), np.zeros(len(columns), dtype=bool)
    return Inputs(
        inputs.endog,
        exog,
        inputs.weights,
        _LOGIT,
        inputs.covariance,
        usable,
        linear,
        find_discrete(exog),
        inputs.terms,
        may_separate=True,
    )


def _fit(model: Inputs, rows: BoolArray, settings: Settings) -> MeanFunction:
    some = model.reweighted(model.weights * rows)
    varying = find_span(some.exog, np.flatnonzero(model.usable)).columns
    some, start = replace(some, usable=np.isin(np.arange(len(model.usable)), varying)), 0.0 * model.usable
    if not len(varying):
        level = _LOGIT.predictor(np.average(some.endog, weights=some.weights, keepdims=True))
        return MeanFunction(start, start, model.linear, straight_link(level[0]), _LOGIT)
    found = refine(some, start, settings)
    return found.local.mean_of(found.predicting)


def _folds(model: Inputs, codes: IntArray, seed: int) -> IntArray | None:
    """Folds of whole clusters; None if one of them would take most rows of a level away."""
    groups = model.covariance.groups[0] if model.covariance.groups else None
    exog, rng = model.exog[:, model.usable], np.random.default_rng(seed)
    folds = Sample(model.endog, exog, model.weights, groups, model.discrete[model.usable], rng).folds(FOLDS)
    counts = np.array([np.bincount(codes, folds == fold) for fold in range(FOLDS)])
    return folds if (2 * counts <= counts.sum(axis=0)).all() else None
