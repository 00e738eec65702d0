"""The local fit, which turns the gradient of any function of a fit into an estimate with its errors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse, special

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.comparison import column_price
from semiparsim.fitting.debiasing import Balancer
from semiparsim.fitting.inputs import MeanFunction
from semiparsim.fitting.linearization import Linearization
from semiparsim.fitting.quadratic import Quadratic
from semiparsim.fitting.recoding import Recoding
from semiparsim.fitting.thresholds import Thresholds
from semiparsim.inference.covariance import Covariance
from semiparsim.inference.influence import Estimate, Influence, Residuals
from semiparsim.losses.ordered import OrderedLoss
from semiparsim.parallel import Workers
from semiparsim.stats.absorption import FactorProjector
from semiparsim.stats.blocks import blocks
from semiparsim.terms.linear import Linear


class Functions(NamedTuple):
    """m smooth functions of a `MeanFunction`, with a row of each gradient for each."""

    values: FloatArray
    on_columns: FloatArray | sparse.csr_array  # in the coefficients, with the link held
    on_link: FloatArray | None = None  # in the link's values at its knots
    on_scale: FloatArray | None = None  # in the log of the outcome scale
    sampling: FloatArray | sparse.csr_array | None = (
        None  # (n, m): each row's part in the error of an average over rows
    )
    on_effects: FloatArray | None = None  # in the values of the absorbed levels
    on_thresholds: FloatArray | None = None  # of an ordered outcome


@dataclass(frozen=True)
class Local[Fitted: Quadratic]:
    """All of a local fit that needs no row: the user's units, and the weights of a gradient on the score."""

    base: Fitted
    wider: Fitted
    recoding: Recoding

    @cached_property
    def mean(self) -> MeanFunction:
        """The base fit in the user's units. The gradients of `Functions` are taken there."""
        return self.mean_of(self.base)

    def mean_of(self, fit: Quadratic) -> MeanFunction:
        """Any fit of the same problem in the user's units."""
        problem, loss, coefficients = fit.problem, fit.problem.loss, fit.coefficients
        coefficients[problem.outside] = cast(Linear, fit.terms[0]).coefficients
        linear = np.isin(np.arange(len(coefficients)), problem.outside)
        coefficients, spline = self.recoding.to_user(coefficients) * loss.scale, fit.index.link
        return MeanFunction(
            coefficients,
            self.recoding.center,
            linear,
            spline.transformed(loss.shift, loss.scale),
            loss.family,
            **{name: value for term in fit.terms for name, value in term.learnt().items()},
        )

    def coefficients(self, columns: IntArray, sign: float = 1.0) -> Functions:
        """The coefficients of `columns` on the outcome scale, with those inside the link times `sign`."""
        linear = self.mean.linear[columns]
        signs = np.where(linear, 1, sign)
        values = signs * self.mean.coefficients[columns]
        shape = len(columns), len(self.mean.center)
        if shape[1] <= len(self.wider.factor):  # no larger than the matrices of the fit, and quicker
            picks = np.eye(shape[1])[columns] * signs[:, None]
        else:
            picks = sparse.csr_array((signs, columns, np.arange(len(columns) + 1)), shape)
        return Functions(values, picks, on_scale=values * ~linear)

    @property
    def explained(self) -> IntArray:
        """The columns of `wider` whose variance the others inflate a billion times."""
        fit = self.wider
        inflation = np.einsum("ij,ij->i", fit.factor, fit.factor) * np.maximum(np.diagonal(fit.gram), 1e-6)
        of_columns = np.delete(inflation, fit.parts[-1].start + np.arange(len(fit.index.link.knots)))
        return np.concatenate([fit.problem.outside, fit.columns])[of_columns > 1e9]

    def in_parameters(self, on_recoded: Any, on_link: FloatArray | None) -> FloatArray:
        """Gradients in the parameters of `wider`, from those in the recoded coefficients and in the link."""
        fit = self.wider
        chosen = on_recoded[:, np.concatenate([fit.problem.outside, fit.columns])]
        outside, inside = np.hsplit(
            chosen.toarray() if sparse.issparse(chosen) else chosen, [len(fit.problem.outside)]
        )
        link = np.zeros((len(inside), len(fit.index.link.knots))) if on_link is None else on_link
        return np.hstack([outside, link, inside])

    @cached_property
    def _bias_root(self) -> FloatArray:
        """A root of the squared bias that the penalties' priors expect (Nychka 1988)."""
        fit, pairs = self.wider, zip(self.wider.levels, self.wider.penalties, strict=True)
        rows = [np.sqrt(level * fit.dispersion) * each.matrix for level, each in pairs]
        return np.vstack([fit.factor[:0], *rows]) @ fit.factor @ fit.factor.T

    def _loadings(self, gradients: FloatArray) -> FloatArray:
        """From the columns of the hat matrix's root to each function's weights on the residuals."""
        loadings = (gradients @ self.wider.factor).T
        return loadings if self._turn is None else self._turn @ (self._turn.T @ loadings)

    @cached_property
    def _turn(self) -> FloatArray | None:
        """Only the base fit's parameters were iterated, so only they feel the exact Hessian.

        Where the model is right, a curved link's bend is noise, which grows with the columns. So it is not
        trusted to narrow an interval, and it fades out as the two fits' mean width nears 0.15 n.
        """
        base, is_straight = self.base, self.base.index.is_straight
        trust = (
            1
            if is_straight
            else 1 - ((base.index.unpenalized + self.wider.index.unpenalized) / base.nobs / 0.3) ** 2
        )
        if base.problem.covariance.kind == "nonrobust" or trust <= 0 or not (bend := base.bend()).any():
            return None
        turn = self.wider.exact_turn(trust * bend)
        return turn if is_straight else turn / np.minimum(np.linalg.norm(turn, axis=0), 1)

    @cached_property
    def _scale_gradient(self) -> tuple[FloatArray, FloatArray]:
        """Of the log of the outcome scale: in the parameters of `wider`, and in all recoded coefficients."""
        fit = self.wider
        on_link, on_columns = fit.index.scale_gradient(fit.problem.x)
        on_columns[fit.problem.outside] = 0
        return self.in_parameters(on_columns[None], on_link[None])[0], on_columns

    def _gradients(self, functions: Functions) -> tuple[FloatArray, Any, FloatArray, FloatArray]:
        """In the parameters, in the recoded coefficients and in the scale; and the sizes that divide all."""
        fit = self.wider
        on_columns, count = self.recoding.gradients(functions.on_columns), len(functions.values)
        on_link = (
            np.zeros((count, len(fit.index.link.knots))) if functions.on_link is None else functions.on_link
        )
        # Working with gradients of length 1 keeps extreme units from overflowing.
        sizes = abs(on_columns).sum(axis=1) + np.abs(on_link).sum(axis=1)
        sizes[sizes == 0] = 1
        on_columns, units = on_columns * (1 / sizes)[:, None], sizes * fit.problem.loss.scale
        on_columns = on_columns.tocsr() if sparse.issparse(on_columns) else on_columns
        on_scale = np.zeros(count) if functions.on_scale is None else functions.on_scale / units
        gradients = self.in_parameters(on_columns, on_link / sizes[:, None])
        gradients += np.outer(on_scale, self._scale_gradient[0])
        return gradients, on_columns, on_scale, sizes


@dataclass(frozen=True)
class LocalFit(Local[Linearization]):
    """One Newton step from the `base` fit, in its own columns and in those that it left out.

    Attributes
    ----------
    base : Linearization
        An optimum on all columns, or on the selected ones.
    wider : Linearization
        The same predictor, with every column that the step fits exactly. Unless sparsity is assumed, that
        is all of them.
    """

    workers: Workers

    @classmethod
    def of(cls, base: Linearization, recoding: Recoding, workers: Workers, *, sparse: bool) -> LocalFit:
        """Under sparsity, terms of several columns are still fitted exactly while they take half the rows."""
        problem = base.problem
        added = problem.inside[base.omits[problem.inside]]
        if sparse:
            sizes = problem.group_sizes[added]
            ordered = added[np.lexsort((added, sizes))][np.count_nonzero(sizes == 1) :]
            room = max(len(problem.x) // 2 - base.design.shape[1], 0)
            added = ordered[~np.isin(problem.groups[ordered], problem.groups[ordered[room:]])]
        if len(added) == 0:
            return cls(base, base, recoding, workers)
        shape = replace(base.index.shape, ridge=0.0)
        terms = problem.with_index(
            base.terms, np.concatenate([base.columns, added]), base.coefficients, shape=shape
        )
        levels = base.levels[: len(base.levels) - bool(base.index.shape.ridge)]
        return cls(base, Linearization(problem, terms, levels), recoding, workers)

    @property
    def is_exact(self) -> bool:
        """Whether the step fits every column, and so assumes no sparsity."""
        return len(self.wider.columns) == len(self.base.problem.inside)

    @property
    def is_whole(self) -> bool:
        """Whether the base fit has every column, so that it needs no step."""
        return self.is_exact and self.wider is self.base

    def estimate(self, functions: Functions) -> Estimate:
        """The debiased values of `functions`, with their covariance."""
        values, influence, units, gradients = self.debiased(functions)
        estimate = self.base.problem.covariance.estimate(values, influence, self.residuals)
        return replace(estimate, root=np.vstack([estimate.root, self._bias_root @ gradients.T]) * units)

    def debiased(self, functions: Functions) -> tuple[FloatArray, Influence, FloatArray, FloatArray]:
        """The values after the step, their influence functions, the units of those, and their gradients.

        With gradient g, Jacobian J and Hessian H, a function moves by ``g'H^-1 J'r``, and row i's influence
        is ``g'H^-1 J_i r_i``. Under sparsity a `Balancer` then corrects those weights on the residuals.

        Fixed effects are a regression on what the step leaves. So they add weights v of their own on the
        residuals, and take ``J'v`` from the gradient.
        """
        fit, scale = self.wider, self.base.problem.loss.scale
        gradients, on_columns, on_scale, sizes = self._gradients(functions)
        count, units = len(sizes), sizes * scale
        direct = np.zeros((len(fit.root), 0))
        if functions.on_effects is not None:
            projector = cast(FactorProjector, fit.projector)
            direct = (
                projector.factors.spread(projector.solve(functions.on_effects).T / sizes) * fit.root[:, None]
            )
            gradients -= direct.T @ fit.jacobian()
            if not self.is_exact:
                on_columns = on_columns - (direct.T * fit.root * fit.index.slope) @ fit.problem.x
        steps, loadings = gradients @ self.step, self._loadings(gradients)
        influence = Influence(fit.hat_root, loadings)
        if not self.is_exact:
            parts = blocks(count, 4 * fit.problem.x.shape[1])
            tasks = [(loadings.T[part], on_columns[part], on_scale[part]) for part in parts]
            balancer = Balancer.of(fit, self._scale_gradient[1], count)
            weights = np.vstack(self.workers.map(Balancer.weights, balancer, tasks, label="debiasing"))
            steps += weights @ fit.remainders - fit.remainders @ fit.hat_root @ loadings
            influence = Influence(weights.T + direct if direct.size else weights.T)
        elif direct.size:
            influence = Influence(np.hstack([fit.hat_root, direct]), np.vstack([loadings, np.eye(count)]))
        if functions.sampling is not None:
            influence = replace(influence, sampling=functions.sampling @ sparse.diags_array(1 / units))
        elif on_scale.any() and not fit.index.is_straight:
            influence = replace(
                influence, sampling=fit.index.spreads.sampling()[:, None], sampling_loadings=on_scale[None]
            )
        if self.thresholds is not None:
            own = 0.0 if functions.on_thresholds is None else functions.on_thresholds / units[:, None]
            influence, whole = self.thresholds.added(influence, own)
            steps += 0 if self.is_whole else self.thresholds.step @ whole
        return functions.values + steps * units, influence, units, gradients

    @cached_property
    def omitted_squares(self) -> FloatArray:
        """The expected square of each recoded coefficient that the step leaves at zero.

        It is the square of the column's estimate, were it added, times the chance that it matters. That
        chance is a half where z^2 is 2 log(p / k), where k is how many more columns reach half the
        price of selection than noise would put there, and at least 1.
        """
        problem = self.base.problem
        scores, errors, *_ = self.wider.additions
        omitted = problem.inside[(np.isfinite(errors) & self.wider.omits)[problem.inside]]
        squares = scores[omitted] ** 2
        near = (
            1
            + np.count_nonzero(squares > column_price(problem) / 2)
            - len(omitted) * special.chdtrc(1, column_price(problem) / 2)
        )
        expected = np.zeros(len(scores))
        expected[omitted] = (
            squares
            * errors[omitted] ** 2
            * special.expit(squares / 2 - np.log(len(problem.inside) / max(near, 1)))
        )
        return expected

    @cached_property
    def step(self) -> FloatArray:
        """In the parameters of `wider`. An optimum of all columns stays where it is, within its bounds."""
        return 0 * self.base.step if self.is_whole else self.wider.step

    @cached_property
    def residuals(self) -> Residuals:
        """Those after the step."""
        fit, loss = self.wider, self.base.problem.loss
        return Residuals(
            fit.remainders,
            fit.leverage,
            loss.weights,
            1.0 if loss.is_binary else None,
            fit.hat_root,
            fit.projector.parts,
        )

    @cached_property
    def prediction_root(self) -> FloatArray:
        """A root of the mean squared error of the parameters of `wider`.

        Among many columns a fitted row's error rests on its own residual alone. So the model's covariance
        gets the weight of the mean leverage, if rows are independent.
        """
        fit, covariance = self.wider, self.wider.problem.covariance
        influence = Influence(fit.hat_root, self._loadings(np.eye(len(fit.factor))))
        roots = [covariance.root(influence, self.residuals)]
        share = len(fit.factor) / len(fit.root)
        if 0.05 < share < 1 and not (covariance.groups or covariance.maxlags or covariance.is_textbook):
            roots = [
                np.sqrt(1 - share) * roots[0],
                np.sqrt(share) * Covariance("nonrobust").root(influence, self.residuals),
            ]
        return np.vstack([*roots, self._bias_root])

    @cached_property
    def thresholds(self) -> Thresholds | None:
        """Those of an ordered outcome."""
        return Thresholds.of(self.wider) if isinstance(self.wider.problem.loss, OrderedLoss) else None
