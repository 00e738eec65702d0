"""The default method's link: a penalised natural cubic spline of a given index."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from semiparsim._typing import BoolArray, FloatArray
from semiparsim.estimation.problem import Problem, Response
from semiparsim.estimation.smoothness import Smoothness, choose_penalty, curve_prices, place_knots
from semiparsim.inference.influence import MOST_LEVERAGE
from semiparsim.stats.spline import Spline, curvature_map, evaluate

# Below this, the residuals of an outcome of order 1 are rounding error.
_LEAST_DISPERSION = 1e-22
_LEAST_PENALTY = 1e-6
_LIGHTENING = 16


@dataclass(frozen=True)
class Working:
    """A predictor seen as a weighted least squares problem."""

    predictor: FloatArray
    root: FloatArray  # of the working weights times the sampling weights
    residuals: FloatArray  # Pearson's, times the root of the sampling weights
    deviance: float

    @classmethod
    def at(cls, response: Response, predictor: FloatArray) -> "Working":
        """Linearise the family at `predictor`."""
        family, y, weights = response.family, response.y, response.weights
        if family.is_linear:
            root = np.sqrt(weights)
            residuals = root * (y - predictor)
            return cls(predictor, root, residuals, float(residuals @ residuals))
        mean, slope, _ = family.derivatives(family.bounded(predictor))
        precision = np.sqrt(weights / family.variance(mean))
        deviance = float(weights @ family.loss(y, mean))
        return cls(predictor, slope * precision, (y - mean) * precision, deviance)

    def centered(self, values: FloatArray) -> FloatArray:
        """`values` less their weighted mean, times `root`."""
        weighted = self.root * values
        return weighted - self.root * (self.root @ weighted / (self.root @ self.root))


@dataclass(frozen=True)
class Smoother:
    """A penalised fit on a basis. Its hat matrix is ``basis * shrinkage @ basis.T``."""

    basis: FloatArray  # orthonormal columns; the rows carry the working weights
    stiffness: FloatArray  # the roughness of the columns that curve, which are the last ones
    to_values: FloatArray  # from coordinates in `basis` to the spline's values at its knots
    penalty: float

    @cached_property
    def shrinkage(self) -> FloatArray:
        """The share of each coordinate that the fit keeps."""
        lines = np.ones(self.basis.shape[1] - len(self.stiffness))
        return np.concatenate([lines, 1 / (1 + self.penalty * self.stiffness)])

    @cached_property
    def lightened(self) -> FloatArray:
        """The shrinkage for inference, which needs less bias than prediction does."""
        at_least_a_cubic = 1 / self.stiffness[:2].max(initial=1e-300)
        return replace(self, penalty=min(self.penalty / _LIGHTENING, at_least_a_cubic)).shrinkage


@dataclass(frozen=True)
class LinkFit:
    """A direction with its best link, on the outcome scale."""

    response: Response
    coefficients: FloatArray
    index: FloatArray
    offset: FloatArray | float  # the partially linear terms
    spline: Spline
    working: Working
    smoother: Smoother
    smoothness: Smoothness
    df: float  # of the link, intercept included
    span: float  # of the middle 95% of the index, in standard deviations

    @cached_property
    def dispersion(self) -> float:
        """The residuals' variance."""
        if self.response.is_binary:
            return 1.0
        residuals = self.working.residuals
        return max(float(residuals @ residuals) / (len(residuals) - self.df), _LEAST_DISPERSION)

    def slope(self, index: FloatArray) -> FloatArray:
        """The link's derivative; 1 for the empty model, whose coefficients then read as linear ones."""
        return self.spline(index, 1) if self.index.any() else np.ones(len(index))

    def left_out_residuals(self, rows: BoolArray) -> FloatArray:
        """The residuals of `rows`, each from a link fitted without it."""
        leverage = self.smoother.basis[rows] ** 2 @ self.smoother.shrinkage
        return self.working.residuals[rows] / (1 - np.minimum(leverage, MOST_LEVERAGE))

    def gain_over(self, other: "LinkFit") -> float:
        """Twice the log likelihood ratio, less Akaike's price for the links."""
        fall = (other.working.deviance - self.working.deviance) / min(self.dispersion, other.dispersion)
        if not self.response.is_binary:
            n = len(self.index)
            fall = np.sign(fall) * n * np.log1p(abs(fall) / n)
        return fall - 2 * (self.df - other.df)


class _Roughness(NamedTuple):
    """A quadratic form in the link's values, and what each of its curves must gain."""

    matrix: FloatArray
    prices: FloatArray


def fit_link(
    problem: Problem, coefficients: FloatArray, smoothness: Smoothness, near: LinkFit | None = None
) -> LinkFit:
    """Fit the link for a direction at any scale, starting the iteration `near` an earlier fit."""
    response, n = problem.response, len(problem.x)
    direction = np.where(problem.linear, 0, coefficients)
    offset = problem.combine(coefficients - direction) if problem.linear.any() else 0.0
    index = problem.combine(direction)
    spread = np.sqrt(response.weights @ index**2 / n)
    if not spread > 0:
        working, smoother, level = _fit_basis(response, np.ones((n, 1)), None, offset, np.inf, near)
        flat = Spline(np.array([-1.0, 1.0]), np.repeat(level, 2), np.zeros(2))
        outside = coefficients - direction
        return LinkFit(response, outside, index, offset, flat, working, smoother, smoothness, 1.0, 0.0)

    index /= spread
    most = 2 if smoothness.straight else _most_knots(problem, direction, index)
    knots, span = place_knots(index, response.weights, most, smoothness.curved_tails)
    to_curvatures, roughness = curvature_map(knots)
    basis = evaluate(knots, np.eye(len(knots)), to_curvatures, index)
    prices = curve_prices(len(knots) - 2, n, int(np.count_nonzero(direction)) - 1)
    penalized = _Roughness(roughness, prices) if len(knots) > 2 else None
    working, smoother, values = _fit_basis(response, basis, penalized, offset, smoothness.penalty, near)

    along, curve = working.centered(index), working.centered(basis @ values)
    scale = math.copysign(max(math.sqrt(curve @ curve / (along @ along)), 1e-12), along @ curve)
    return LinkFit(
        response,
        coefficients=np.where(problem.linear, coefficients, direction * (scale / spread)),
        index=index * scale,
        offset=offset,
        spline=Spline(knots, values, to_curvatures @ values, unit=scale),
        working=working,
        smoother=smoother,
        smoothness=replace(smoothness, penalty=smoother.penalty),
        df=smoother.shrinkage.sum(),
        span=span,
    )


def _most_knots(problem: Problem, direction: FloatArray, index: FloatArray) -> int:
    """An index of discrete columns has few values, which must pin down both direction and link."""
    used = direction != 0
    if not problem.discrete[used].all():
        return len(index)
    cells = 1 + int(np.count_nonzero(np.diff(np.sort(index)) > 1e-9))
    return cells if used.sum() == 1 else (cells - used.sum()) // 2


def _fit_basis(
    response: Response,
    basis: FloatArray,
    roughness: _Roughness | None,
    offset: FloatArray | float,
    penalty: float | None,
    near: LinkFit | None,
) -> tuple[Working, Smoother, FloatArray]:
    """Iteratively reweighted least squares; one pass if the family is linear."""
    family, y = response.family, response.y
    if near is not None:
        working = near.working
    elif family.is_linear:
        working = Working.at(response, np.zeros(len(y)))
    else:
        mean = np.average(y, weights=response.weights)
        working = Working.at(response, family.predictor(np.maximum((y + 3 * mean) / 4, 1e-3 * abs(mean))))
    values = None
    for round_ in range(25):
        target = working.residuals + working.root * (working.predictor - offset)
        smoother, proposal = _smooth(response, basis * working.root[:, None], roughness, target, penalty)
        trial = Working.at(response, basis @ proposal + offset)
        if family.is_linear:
            return trial, smoother, proposal
        noise = working.residuals @ working.residuals / len(y)
        for _ in range(10):
            if values is None or trial.deviance < working.deviance + 20 * noise:  # smoothing costs a little
                break
            proposal = (proposal + values) / 2
            trial = Working.at(response, basis @ proposal + offset)
        moved = working.root * (trial.predictor - working.predictor)
        working, values = trial, proposal
        if moved @ moved < 0.1 * noise:
            break
        if round_ >= 3:  # a penalty that keeps changing can cycle
            penalty = smoother.penalty
    return working, smoother, proposal


def _smooth(
    response: Response,
    basis: FloatArray,
    roughness: _Roughness | None,
    target: FloatArray,
    penalty: float | None,
) -> tuple[Smoother, FloatArray]:
    """Penalised least squares in the basis that makes both the fit and the penalty diagonal."""
    gram = basis.T @ basis
    if roughness is None:
        sizes, vectors = np.linalg.eigh(gram)
        to_values = vectors / np.sqrt(np.maximum(sizes, 1e-14 * sizes[-1]))
        smoother = Smoother(basis @ to_values, np.zeros(0), to_values, np.inf)
        return smoother, to_values @ (target @ smoother.basis)

    size = np.trace(gram)
    scaled = roughness.matrix * (size / np.trace(roughness.matrix))
    regular = gram + _LEAST_PENALTY * scaled + 1e-14 * size * np.eye(len(gram))
    stiffness, to_values, _ = lapack.dsygvd(scaled, regular)
    stiffness = np.maximum(stiffness[2:], 1e-12)  # the first two curves span the straight lines
    basis = basis @ to_values
    effects = target @ basis
    if penalty is None:
        covariance = _effect_covariance(response, basis, target, effects)
        penalty = choose_penalty(stiffness, effects[2:], covariance, roughness.prices)
    smoother = Smoother(basis, stiffness, to_values, penalty)
    return smoother, to_values @ (smoother.shrinkage * effects)


def _effect_covariance(
    response: Response, basis: FloatArray, target: FloatArray, effects: FloatArray
) -> FloatArray:
    """The robust covariance of the curved effects, with variances at least the model's."""
    leverage = np.minimum(np.einsum("ij,ij->i", basis, basis), MOST_LEVERAGE)
    residuals = (target - basis @ effects) / np.sqrt(1 - leverage)
    pooled = response.covariance.pool(basis[:, 2:] * residuals[:, None])
    covariance = pooled.T @ pooled
    floor = 1.0 if response.is_binary else max(residuals @ residuals / len(residuals), _LEAST_DISPERSION)
    np.fill_diagonal(covariance, np.maximum(np.diagonal(covariance), floor))
    return covariance
