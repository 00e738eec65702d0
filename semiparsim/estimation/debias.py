"""One Newton step from the refined fit, with its influence functions."""

from dataclasses import dataclass, replace

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.estimation.family import Family
from semiparsim.estimation.instruments import combination_instruments, dual_basis, find_instruments
from semiparsim.estimation.jacobian import Jacobian
from semiparsim.estimation.link import fit_link
from semiparsim.estimation.problem import Problem, Response
from semiparsim.estimation.scale import scale_error
from semiparsim.estimation.selection import orthonormal
from semiparsim.estimation.smoothness import Smoothness
from semiparsim.inference.covariance import Covariance
from semiparsim.inference.influence import Influence, Residuals
from semiparsim.parallel import Workers
from semiparsim.stats.moments import standardize


@dataclass(frozen=True)
class Linearization:
    """The data and the refined fit: all that is needed to debias anything later."""

    endog: FloatArray
    exog: FloatArray
    weights: FloatArray
    linear: BoolArray
    discrete: BoolArray
    family: Family
    covariance: Covariance
    coefficients: FloatArray  # of the standardised columns and outcome
    selected: IntArray  # the columns that least squares fitted freely
    smoothness: Smoothness

    @property
    def used(self) -> IntArray:
        """The columns that the refined fit involves."""
        return np.union1d(self.selected, np.flatnonzero(self.coefficients))

    def problem(self, columns: IntArray | slice) -> tuple[Problem, FloatArray, FloatArray]:
        """The standardised problem on some columns, with their means and standard deviations."""
        x, center, scale = standardize(self.exog[:, columns], self.weights)
        response = Response.of(self.endog, self.weights, self.family, self.covariance)
        linear = self.linear[columns]
        return Problem(response, x, linear, linear, self.discrete[columns]), center, scale


class LocalModel:
    """The model linearised at the refined fit, on the standard scale.

    Parameters
    ----------
    state : Linearization
    columns : ndarray, optional
        Look only at these sorted columns, which must include all that the fit uses. Positions in this
        object then count among them.
    """

    def __init__(self, state: Linearization, columns: IntArray | None = None) -> None:
        part = slice(None) if columns is None else columns
        problem, self.center, self.scale = state.problem(part)
        x, self.response, self.linear = problem.x, problem.response, problem.linear
        self.selected = state.selected if columns is None else np.searchsorted(columns, state.selected)
        self.fit = fit_link(problem, state.coefficients[part], replace(state.smoothness, straight=False))
        jacobian = Jacobian(self.fit)
        self.residuals = self._residuals(jacobian, problem.take(self.selected), self.linear[self.selected])
        self.design = jacobian.form(x, self.linear, out=x)
        self._lengths = np.sqrt(np.maximum(np.einsum("ij,ij->j", x, x) / len(x), 1e-300))
        self.design /= self._lengths

    def instruments(self, targets: IntArray, workers: Workers) -> FloatArray:
        """Weights on the residuals that give the Newton step of each target."""
        instruments = find_instruments(self.design, targets, self.selected, workers)
        instruments /= self._lengths[targets]
        return instruments

    def combination_instruments(self, columns: IntArray, combinations: FloatArray) -> FloatArray:
        """The same for each row of `combinations` of the coefficients of `columns`."""
        scaled = combinations / self._lengths[columns]
        return combination_instruments(self.design, columns, scaled, self.selected)

    def instruments_within(self, columns: IntArray) -> FloatArray:
        """The same for `columns`, if no other column mattered."""
        held = self.design if len(columns) == self.design.shape[1] else self.design[:, columns]
        instruments = dual_basis(held)
        instruments /= self._lengths[columns]
        return instruments

    def _residuals(self, jacobian: Jacobian, x: FloatArray, linear: BoolArray) -> Residuals:
        fit, response, hat_root = self.fit, self.response, None
        if response.covariance.groups:
            held, stretch = jacobian.form(x, linear), jacobian.unit_stretch
            link_root = fit.smoother.basis * np.sqrt(fit.smoother.shrinkage)
            hat_root = np.hstack([link_root, orthonormal(held - np.outer(stretch, stretch @ held))])
        dispersion = 1.0 if response.is_binary else None
        return Residuals(
            fit.working.residuals, jacobian.leverage(x, linear), response.weights, dispersion, hat_root
        )


def debias(
    state: Linearization, columns: IntArray, workers: Workers
) -> tuple[FloatArray, Influence, Residuals]:
    """The one-step estimates of `columns` on the standard scale, and what their covariance needs."""
    local = LocalModel(state)
    fit, instruments = local.fit, local.instruments(columns, workers)
    loadings = np.where(state.linear[columns], 0, fit.coefficients[columns])
    correction, terms = scale_error(fit, local.residuals, straight=state.smoothness.straight)
    values = fit.coefficients[columns] + local.residuals.values @ instruments + correction * loadings
    return values, Influence(instruments, terms[:, None], loadings[None]), local.residuals
