"""The penalised loss to second order in the parameters of all terms. It needs only sums over the rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self, cast

import numpy as np
from scipy import optimize
from scipy.linalg import blas, lapack

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.fitting.penalties import choose_level
from semiparsim.fitting.problem import Problem
from semiparsim.stats.absorption import Projector
from semiparsim.terms.index import Index
from semiparsim.terms.linear import Linear
from semiparsim.terms.term import Penalty, Terms, profiled

# The exact Hessian is trusted down to this share of Gauss-Newton's, in any direction.
_LEAST_CURVATURE = 0.25


def parts_of(terms: Terms) -> list[slice]:
    """Where each term's parameters are among those of all."""
    return [slice(*ends) for ends in pairwise([0, *accumulate(term.size for term in terms)])]


class Quadratic(ABC):
    """``step' gram step - 2 score' step`` plus the penalties of `terms`.

    Attributes
    ----------
    levels : list of float
        One for each penalty. Unless they are given, the data choose them.
    factor : ndarray
        ``factor @ factor.T`` inverts the penalised Gram matrix, for steps that respect the gauge.
    """

    nobs: int
    projector = Projector()

    def __init__(
        self,
        problem: Problem,
        terms: Terms,
        gram: FloatArray,
        score: FloatArray,
        levels: Sequence[float] | None,
    ) -> None:
        self.problem, self.terms, self.index = problem, terms, cast(Index, terms[-1])
        self.parts, self.gram, self.score = parts_of(terms), gram, score
        self.penalties: list[Penalty] = []
        self._gauges = []
        for term, part in zip(terms, self.parts, strict=True):
            self.penalties += [
                replace(each, matrix=self._placed(each.matrix, part)) for each in term.penalties()
            ]
            if (gauge := term.gauge()) is not None:
                self._gauges.append(self._placed(gauge, part))
        self.levels = list(levels) if levels and len(levels) == len(self.penalties) else self._chosen_levels()
        self.factor, self.gradient = self._solved(self.levels)

    @cached_property
    def dispersion(self) -> float:
        """The variance of the residuals, without sampling weights: a fit follows heavy rows too closely."""
        return self._noise(self.step, self.df)

    @abstractmethod
    def bend(self) -> FloatArray:
        """Gauss-Newton's matrix less the exact Hessian of half the loss."""

    @abstractmethod
    def _noise(self, step: FloatArray, df: float) -> float:
        """The dispersion after `step`, for a fit with `df` degrees of freedom."""

    @abstractmethod
    def _robust(
        self, directions: FloatArray, shrinkage: FloatArray, step: FloatArray, df: float
    ) -> FloatArray:
        """Robust variances of the score along `directions`, of which the fit keeps a share `shrinkage`."""

    def penalty(self, step: FloatArray) -> float:
        """The sum of the penalties after `step`."""
        pairs = zip(self.levels, self.penalties, strict=True)
        return float(sum(level * np.square(each.values + each.matrix @ step).sum() for level, each in pairs))

    @property
    def cost_of_bounds(self) -> float:
        """How much more a step could gain without the terms' bounds, in units of the dispersion."""
        return float(self.gradient @ self.step - self.allowed_step[1]) / self.dispersion

    @property
    def turn_price(self) -> float:
        """What a turn of the link must gain: the root of n, so that long data's wiggles do not count."""
        return float(np.sqrt(self.nobs))

    @property
    def wants_turn(self) -> bool:
        """Whether the link may turn, and would gain that much on the fitted rows."""
        return self.index.shape.monotone is None and self.cost_of_bounds > self.turn_price

    @property
    def cost_of_return(self) -> float:
        """What it may cost to bring a term back within its bounds."""
        return 2 * max(self.allowed_step[1] - 2 * float(self.gradient @ self.allowed_step[0]), 0)

    @property
    def columns(self) -> IntArray:
        """Those in the index."""
        return self.index.columns

    @cached_property
    def omits(self) -> BoolArray:
        """For each of all columns, whether the index lacks it."""
        return np.bincount(self.columns, minlength=self.problem.x.shape[1]) == 0

    @property
    def coefficients(self) -> FloatArray:
        """The index's, with zeros for all other columns."""
        full = np.zeros(self.problem.x.shape[1])
        full[self.columns] = self.index.coefficients
        return full

    @property
    def parameters(self) -> FloatArray:
        """Those of all terms, for an index that is not held."""
        return np.concatenate(
            [cast(Linear, self.terms[0]).coefficients, self.index.link.values, self.index.coefficients]
        )

    def places(self, columns: IntArray) -> IntArray:
        """Where the coefficients of `columns` are among the parameters."""
        found = np.zeros(self.problem.x.shape[1], dtype=int)
        found[self.problem.outside] = np.arange(len(self.problem.outside))
        found[self.columns] = np.arange(-len(self.columns), 0) + self.parts[-1].stop
        return found[columns]

    @cached_property
    def step(self) -> FloatArray:
        """Gauss-Newton's step, whatever the terms' bounds."""
        return self.factor @ (self.gradient @ self.factor)

    @cached_property
    def df(self) -> float:
        """The trace of the hat matrix."""
        return self.factor.shape[1] - len(self._gauges) - sum(self.penalty_df) + self.projector.rank

    @cached_property
    def penalty_df(self) -> list[float]:
        """The degrees of freedom that each penalty takes away."""
        pairs = zip(self.levels, self.penalties, strict=True)
        return [level * float(np.square(penalty.matrix @ self.factor).sum()) for level, penalty in pairs]

    @property
    def link_penalty(self) -> int:
        """The place of a curved link's roughness among the penalties. Only a ridge can follow it."""
        return -1 - bool(self.index.shape.ridge)

    @property
    def link_df(self) -> float:
        """The link's degrees of freedom, with its intercept."""
        if self.index.is_straight:
            return 2.0 if self.index.coefficients.any() else 1.0
        return len(self.index.link.knots) - self.penalty_df[self.link_penalty]

    def moved(self, step: FloatArray) -> Terms:
        """The terms after `step`."""
        return profiled(
            tuple(term.moved(step[part]) for term, part in zip(self.terms, self.parts, strict=True))
        )

    def released(self) -> Self:
        """The same fit, with a link that may turn."""
        free = copy(self)
        free.index = replace(self.index, shape=replace(self.index.shape, monotone=False))
        free.terms = (*self.terms[:-1], free.index)
        vars(free).pop("allowed_step", None)
        return free

    def bounded_step(
        self, factor: FloatArray, gradient: FloatArray | None = None
    ) -> tuple[FloatArray, float]:
        """The best step within the terms' bounds, for a Hessian with this `factor`; and its gain.

        The bounds' multipliers solve the dual problem, which is non-negative least squares (Lawson and
        Hanson 1974, chapter 23).
        """
        whitened = (self.gradient if gradient is None else gradient) @ factor
        for term, part in zip(self.terms, self.parts, strict=True):
            if (bounds := term.bounds) is not None:
                rows = bounds[0] @ factor[part]
                slack = bounds[1] + rows @ whitened
                if slack.min() < 0:
                    system = np.vstack([rows.T, -slack]) / (np.linalg.norm(rows, axis=1) + 1e-300)
                    target = np.eye(len(system))[-1]
                    gap = system @ optimize.nnls(system, target, maxiter=10_000)[0] - target
                    whitened = whitened - gap[:-1] / min(gap[-1], -1e-12)
        return factor @ whitened, float(whitened @ whitened)

    @cached_property
    def allowed_step(self) -> tuple[FloatArray, float]:
        """`bounded_step` of Gauss-Newton's matrix."""
        return self.bounded_step(self.factor)

    def exact_turn(self, bend: FloatArray) -> FloatArray:
        """T such that ``factor @ T`` is the exact Hessian's `factor`, for the first parameters' `bend`."""
        if not bend.any():
            return np.eye(len(self.factor))
        leading = self.factor[: len(bend)]
        shortfalls, vectors = np.linalg.eigh(leading.T @ bend @ leading)
        return vectors / np.sqrt(np.maximum(1 - shortfalls, _LEAST_CURVATURE))

    def _placed(self, matrix: FloatArray, part: slice) -> FloatArray:
        full = np.zeros((*matrix.shape[:-1], len(self.score)))
        full[..., part] = matrix
        return full

    def _solved(self, levels: Sequence[float]) -> tuple[FloatArray, FloatArray]:
        """The `factor` and the gradient under these `levels`."""
        hessian, gradient, sizes = self.gram.copy(order="F"), self.score.copy(), np.diagonal(self.gram)
        for level, penalty in zip(levels, self.penalties, strict=True):
            hessian = blas.dgemm(level, penalty.matrix.T, penalty.matrix, 1.0, hessian, overwrite_c=True)
            gradient -= level * penalty.values @ penalty.matrix
        for gauge in self._gauges:
            size = sizes @ gauge**2 / (gauge @ gauge) ** 2 + 1e-300
            hessian = blas.dger(size, gauge, gauge, a=hessian, overwrite_a=True)
        # A ridge just large enough for collinear columns.
        hessian.flat[:: len(sizes) + 1] += 1e-12 * np.maximum(sizes, 1e-6 * sizes.max())
        upper, failed = lapack.dpotrf(hessian)
        if failed:
            values, vectors = np.linalg.eigh(hessian)
            factor = vectors / np.sqrt(np.maximum(values, 1e-15 * values[-1]))
        else:
            factor = lapack.dtrtri(upper, overwrite_c=True)[0]
        for gauge in self._gauges:
            along = gauge @ factor
            factor = blas.dger(-1 / (along @ along), factor @ along, along, a=factor, overwrite_a=True)
        return factor, gradient

    def _chosen_levels(self) -> list[float]:
        """Fit under light penalties, and read off the effects that each one shrinks.

        Several penalties are chosen again under each other's levels, and only then with robust variances.
        """
        own = [each.level for each in self.penalties]
        light = [self._light_level(each) if each.level is None else each.level for each in self.penalties]
        levels = light
        for rounds_left in reversed(range(0 if None not in own else 1 if own.count(None) == 1 else 3)):
            # Under a much heavier level, an effect's information would be lost to rounding.
            levels = self._revised(
                np.minimum(levels, np.multiply(light, 1e4)).tolist(), is_robust=not rounds_left
            )
        return levels

    def _light_level(self, penalty: Penalty) -> float:
        squares = np.einsum("ij,ij->j", penalty.matrix, penalty.matrix)
        own = np.argsort(squares)[-len(penalty.matrix) :]
        return float(1e-2 * np.diagonal(self.gram)[own].sum() / squares[own].sum()) + 1e-12

    def _revised(self, levels: list[float], *, is_robust: bool) -> list[float]:
        factor, gradient = self._solved(levels)
        whitened, revised = gradient @ factor, list(levels)
        all_rows = [penalty.matrix @ factor for penalty in self.penalties]
        df = (
            len(factor)
            + self.projector.rank
            - sum(level * np.vdot(rows, rows) for level, rows in zip(levels, all_rows, strict=True))
        )
        step = factor @ whitened
        noise = self._noise(step, df)
        for place, (penalty, rows) in enumerate(zip(self.penalties, all_rows, strict=True)):
            if penalty.level is not None:
                continue
            variances, vectors = np.linalg.eigh(rows @ rows.T)
            variances = np.maximum(variances, 1e-15 * variances[-1])
            information = np.maximum(1 / variances - levels[place], 1e-9 * levels[place])
            units = 1 / (variances * np.sqrt(information))
            effects, robust = (penalty.values + rows @ whitened) @ vectors * units, np.full(len(rows), noise)
            if is_robust:
                robust = self._robust(factor @ (rows.T @ vectors * units), information * variances, step, df)
            revised[place] = choose_level(penalty, information, effects, robust)
        return revised
