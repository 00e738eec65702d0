"""An ordered outcome's thresholds: Newton's step in them, and their part in every error.

With information I between a row's predictor and the thresholds, they act as further columns
``A = I / root`` of the design, and each row has a score r in them that its residual e does not hold. If H is
the hat matrix, the step in all parameters moves them by ``S^-1 (A'(1 - H) e + sum r)``, where S is their own
information less ``A'HA``. That is block elimination of the joint Newton system.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
from scipy import linalg, sparse

from semiparsim._typing import FloatArray
from semiparsim.exceptions import SeparationError
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.solver import SIZES, STEPS, descend
from semiparsim.inference.influence import Influence
from semiparsim.losses.ordered import OrderedLoss
from semiparsim.terms.index import Index
from semiparsim.terms.term import Terms, profiled


@dataclass(frozen=True)
class Thresholds:
    """At one fit. Their sum is held, since the link has a level of its own."""

    columns: FloatArray  # A
    responses: FloatArray  # the weights of their error on the residuals
    sampling: FloatArray  # each row's further part in their error
    step: FloatArray
    gain: float  # the step's squared length in standard errors

    @classmethod
    def of(cls, fit: Linearization) -> Self:
        """Those of `fit`, whose loss must be ordered."""
        scores, columns, own = cast(OrderedLoss, fit.problem.loss).curvature(fit.predictor)
        columns /= -fit.root[:, None]
        own -= columns.T @ columns
        scores -= columns * fit.residuals[:, None]
        left = fit.projector.project(np.array(columns, order="F"))
        left -= fit.design @ (fit.factor @ (fit.factor.T @ (fit.design.T @ left)))
        free = linalg.null_space(np.ones((1, len(own))))
        inverse = free @ np.linalg.pinv(free.T @ (own + columns.T @ left) @ free) @ free.T
        score = fit.remainders @ columns + scores.sum(axis=0)
        if fit.problem.covariance.kind == "nonrobust":  # the scores get the model's covariance
            seen, implied = (linalg.cholesky(free.T @ each @ free) for each in (scores.T @ scores, own))
            scores = scores @ free @ linalg.solve_triangular(seen, implied) @ free.T
        return cls(columns, left @ inverse, scores @ inverse, inverse @ score, float(score @ inverse @ score))

    def added(self, influence: Influence, gradients: FloatArray | float) -> tuple[Influence, FloatArray]:
        """`influence` with the thresholds' own, and its functions' whole gradients in the thresholds."""
        responses, loadings, sampling = influence.responses, influence.loadings, influence.sampling
        through = self.columns.T @ responses
        whole = np.transpose(gradients) - (through if loadings is None else through @ loadings)
        if loadings is None:
            responses = responses + self.responses @ whole
        else:
            responses, loadings = np.hstack([responses, self.responses]), np.vstack([loadings, whole])
        if sampling is None:
            return Influence(responses, loadings, self.sampling, whole), whole
        given = influence.sampling_loadings
        parts = [sampling, self.sampling]
        joined = sparse.csr_array(sparse.hstack(parts)) if sparse.issparse(sampling) else np.hstack(parts)
        both = np.vstack([np.eye(whole.shape[1]) if given is None else given, whole])
        return Influence(responses, loadings, joined, both), whole


def settled(fit: Linearization, tolerance: float) -> Linearization:
    """`fit`, after Newton's steps in its thresholds and its terms together. Knots and penalties are held."""
    for _ in range(STEPS):
        loss = cast(OrderedLoss, fit.problem.loss)
        if (loss.rows(fit.predictor) / loss.weights).sum() < 2 * np.log(2):  # so no row can be misplaced
            raise SeparationError(
                "Perfect separation: the regressors put every row in its own level of the ordered outcome, "
                "so the coefficients have no finite values. Drop any that the outcome was made from."
            )
        thresholds = Thresholds.of(fit)
        if thresholds.gain + fit.allowed_step[1] < tolerance:
            break
        own, gradient = thresholds.step, fit.gradient - thresholds.columns @ thresholds.step @ fit.design
        step = fit.bounded_step(fit.factor, gradient)[0]
        sizes = (size for size in SIZES if np.diff(loss.family.moved(size * own).thresholds).min() > 0)
        size = next(sizes, 0.0)  # which keeps the thresholds in order
        if not size or (terms := descend(fit, size * step, partial(_under, loss, size * own))) is None:
            break
        problem = replace(fit.problem, loss=cast(Index, terms[-1]).loss)
        fit = Linearization(problem, tuple(term.adapted(is_settled=True) for term in terms), fit.levels)
    return fit


def _under(loss: OrderedLoss, step: FloatArray, terms: Any, size: float) -> Terms:
    """`terms`, under the loss whose thresholds have taken this part of their `step`."""
    loss = replace(loss, family=loss.family.moved(size * step))
    return profiled(tuple(replace(term, loss=loss) if hasattr(term, "loss") else term for term in terms))
