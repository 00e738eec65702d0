"""A predictor seen as a penalised least squares problem in the parameters of all its terms."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from semiparsim._typing import FloatArray
from semiparsim.fitting.problem import Problem
from semiparsim.fitting.quadratic import Quadratic, parts_of
from semiparsim.inference.influence import MOST_LEVERAGE
from semiparsim.losses.family import RESOLUTION
from semiparsim.parallel import over_columns
from semiparsim.stats.absorption import Projector
from semiparsim.stats.moments import sums_of_squares
from semiparsim.stats.projection import orthonormal
from semiparsim.terms.index import straight_link
from semiparsim.terms.term import Terms, profiled, total


class Additions(NamedTuple):
    """What each of some columns would bring to a fit, if it were added to the index alone."""

    scores: FloatArray  # its t statistic
    errors: FloatArray  # of its coefficient; infinite if the fit explains the column
    shares: FloatArray  # the part of its length that the fit leaves
    overlaps: FloatArray  # its products with the columns of the hat matrix's root


class Linearization(Quadratic):
    """``|residuals - design @ step|^2`` plus the terms' penalties, at `terms`.

    Parameters
    ----------
    problem : Problem
    terms : tuple of Term
    levels : sequence of float, optional
        One for each penalty of the terms. By default the data choose them.

    Attributes
    ----------
    design : ndarray
        The predictor's Jacobian, with each row times `root`, less what `projector` takes out.
    """

    def __init__(self, problem: Problem, terms: Terms, levels: Sequence[float] | None = None) -> None:
        terms = profiled(terms)
        self.projector = next(filter(None, (term.absorbing() for term in terms)), Projector())
        self.problem, self.terms, self.parts, self.nobs = problem, terms, parts_of(terms), len(problem.x)
        self.predictor = total(terms)
        self.root, self.residuals = problem.loss.working(self.predictor)
        self.design = self.projector.project(self.jacobian())
        super().__init__(problem, terms, self.design.T @ self.design, self.residuals @ self.design, levels)

    @cached_property
    def remainders(self) -> FloatArray:
        """The residuals after `step`."""
        return self.residuals - self.design @ self.step

    @cached_property
    def hat_root(self) -> FloatArray:
        """The hat matrix is ``hat_root @ hat_root.T``, plus that of the fixed effects."""
        return (self.factor.T @ self.design.T).T

    @cached_property
    def leverage(self) -> FloatArray:
        """The diagonal of the hat matrix."""
        own = np.einsum("ij,ij->i", self.hat_root, self.hat_root)
        return np.minimum(own + self.projector.leverage, MOST_LEVERAGE)

    @cached_property
    def absorbed_leverage(self) -> FloatArray | float:
        """The fixed effects' part of `leverage`, but for those that the errors need not make up for."""
        return self.problem.covariance.crossing(self.projector.parts)

    @cached_property
    def dispersion(self) -> float:
        """The variance of the residuals, without sampling weights: a fit follows heavy rows too closely."""
        return self._dispersion(self.remainders, self.df)

    def jacobian(self) -> FloatArray:
        """The design before any projection."""
        design = np.empty((len(self.root), self.parts[-1].stop), order="F")
        for term, part in zip(self.terms, self.parts, strict=True):
            term.linearize(design[:, part])
        design *= self.root[:, None]
        return design

    @cached_property
    def beside(self) -> FloatArray:
        """An orthonormal basis of the constant and of the other terms' columns."""
        return orthonormal(np.column_stack([self.root, self.design[:, : self.parts[-1].start]]))

    @cached_property
    def loss(self) -> float:
        """The sum of the rows' losses, without the penalties."""
        return float(self.problem.loss.rows(self.predictor).sum())

    @cached_property
    def gain(self) -> float:
        """How much the index lowers the loss, against a flat link."""
        level = float(self.index.value @ self.root**2 / (self.root @ self.root))
        flat = self.problem.with_index(
            self.terms, self.columns[:0], self.coefficients, link=straight_link(level)
        )
        return float(self.problem.loss.rows(total(profiled(flat))).sum()) - self.loss

    @cached_property
    def additions(self) -> Additions:
        """`additions_of` all the problem's columns."""
        return self.additions_of(self.problem.x)

    def additions_of(self, x: FloatArray) -> Additions:
        """Score the columns `x`, without a temporary of their size."""
        factors, projector = self.root * self.index.slope, self.projector
        rows = np.vstack([self.remainders, self.hat_root.T])
        rows *= factors

        def sums(part: slice) -> FloatArray:
            return np.vstack([sums_of_squares(x[:, part], factors**2), rows @ x[:, part]])

        found = np.hstack(list(over_columns(sums, x.shape)))
        whole, products, overlaps = found[0], found[1], found[2:]
        left = whole - np.einsum("ij,ij->j", overlaps, overlaps) - projector.explained(x, factors)
        left[left < 1e-9 * whole] = 0
        with np.errstate(divide="ignore"):
            errors = np.sqrt(self.dispersion / left)
        scores = products * np.where(left > 0, errors, 0) / self.dispersion
        return Additions(scores, errors, np.sqrt(left / np.maximum(whole, 1e-300)), overlaps)

    def bend(self) -> FloatArray:
        """Gauss-Newton's matrix less the exact Hessian of half the loss.

        It holds the residuals times the predictor's second derivatives, which do not average to zero when
        the model is only an approximation (Ichimura and Lee 2010).
        """
        surprise = self.problem.loss.surprise(self.predictor)
        bend = np.zeros_like(self.gram) if surprise is None else (self.design.T * surprise) @ self.design
        for term, part in zip(self.terms, self.parts, strict=True):
            if (own := term.bend(self.root * self.residuals)) is not None:
                bend[part, part] += own
        return bend

    def _dispersion(self, residuals: FloatArray, df: float) -> float:
        if self.problem.loss.is_binary:
            return 1.0
        squares = float(residuals @ (residuals / self.problem.loss.weights))
        return max(squares / max(len(residuals) - df, 1), RESOLUTION**2)

    def _noise(self, step: FloatArray, df: float) -> float:
        return self._dispersion(self.residuals - self.design @ step, df)

    def _robust(
        self, directions: FloatArray, shrinkage: FloatArray, step: FloatArray, df: float
    ) -> FloatArray:
        problem, remainders = self.problem, self.residuals - self.design @ step
        weights = (directions.T @ self.design.T).T
        leverage = df / len(weights) + problem.covariance.own_shares(weights, shrinkage)
        spread = np.maximum(sums_of_squares(weights, problem.loss.weights), 1)
        return np.maximum(
            self._dispersion(remainders, df) * spread,
            problem.variances(weights, remainders / np.sqrt(1 - np.minimum(leverage, 0.9))),
        )
