"""The joint influence of link and coefficients, from which that of any smooth function of the fit follows."""

from dataclasses import dataclass

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.estimation.debias import Linearization, LocalModel
from semiparsim.stats.spline import curvature_map, evaluate


@dataclass(frozen=True)
class Point:
    """Rows at which the fit is evaluated, on the standard scale."""

    index: FloatArray
    offset: FloatArray


class Sensitivity:
    """The fit's parameters: the link's coordinates, the coefficients in use, and debiased ones of `columns`.

    Link and index move together within the selected model. Debiased coefficients cannot move them: each
    is offset by columns that the index leaves out. They serve only for what a column adds itself.

    Parameters
    ----------
    state : Linearization
    extra : ndarray, optional
        Columns to debias beside those that the fit uses. Without it, the selected model is taken as true.

    Attributes
    ----------
    instruments : ndarray
        Each row's weight in the errors of the link's coordinates and of the coefficients in use.
    first_own, size : int
        Where the parameters of `columns` start and end. If nothing needs debiasing, they are those in use.
    """

    def __init__(self, state: Linearization, extra: IntArray | None = None) -> None:
        self.used = state.used
        self.columns = self.used if extra is None else np.union1d(self.used, extra)
        local = LocalModel(state, self.used if extra is None else None)
        within = np.arange(len(self.used)) if extra is None else self.columns
        self.fit, self.response, self.residuals = local.fit, local.response, local.residuals
        self.center, self.scale = local.center[within], local.scale[within]
        self.coefficients, self.linear = local.fit.coefficients[within], state.linear[self.columns]
        self.used_places = np.searchsorted(self.columns, self.used)
        coefficient_instruments = local.instruments_within(within[self.used_places])
        # Kept only if some column is left to debias, since it is as large as the data.
        self._local = local if len(self.used) < len(local.scale) else None
        del local

        smoother = self.fit.smoother
        self.link_size = smoother.basis.shape[1]
        self.first_own = self.link_size + (0 if self._local is None else len(self.used))
        self.size = self.first_own + len(self.columns)
        lighter = smoother.shrinkage if state.smoothness.straight else smoother.lightened
        self.link_instruments = smoother.basis * (smoother.shrinkage + lighter * (1 - smoother.shrinkage))
        # The link was fitted at the refined coefficients, and follows them when they move.
        follows = self.through_columns(
            self.standardized(state.exog),
            self.link_instruments * (self.fit.working.root * self.fit.slope(self.fit.index))[:, None],
            self.link_instruments * self.fit.working.root[:, None],
        )
        residuals = self.residuals.values
        moves = residuals @ coefficient_instruments
        link_steps = lighter * (residuals @ smoother.basis) - follows @ moves
        self._steps = np.concatenate([link_steps, moves])
        link_part = self.link_instruments - coefficient_instruments @ follows.T
        self.instruments = np.hstack([link_part, coefficient_instruments])

        knots = self.fit.spline.knots
        self._values = np.broadcast_to(smoother.to_values, (len(knots), self.link_size))
        self._curvatures = curvature_map(knots)[0] @ self._values

    def debias(self, gradients: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The corrections and the instruments of the functions that have these rows as `gradients`."""
        shared, own = np.hsplit(gradients, [len(self._steps)])
        steps, instruments = shared @ self._steps, self.instruments @ shared.T
        if self._local is not None:
            direct = self._local.combination_instruments(self.columns, own)
            steps += self.residuals.values @ direct
            instruments += direct
        return steps, instruments

    def standardized(self, exog: FloatArray) -> FloatArray:
        """The columns of `exog` that the fit uses, on the standard scale."""
        x = exog[:, self.used]
        x -= self.center[self.used_places]
        x /= self.scale[self.used_places]
        return x

    def locate(self, x: FloatArray, places: IntArray) -> Point:
        """What the standardised columns `x`, at `places` among `columns`, add to the index and beside it."""
        coefficients, linear = self.coefficients[places], self.linear[places]
        return Point(x @ np.where(linear, 0, coefficients), x @ np.where(linear, coefficients, 0))

    def link_basis(self, index: FloatArray, order: int = 0) -> FloatArray:
        """How the link, or its derivative, moves with each of its coordinates."""
        spline = self.fit.spline
        basis = evaluate(spline.knots, self._values, self._curvatures, index / spline.unit, order)
        basis /= spline.unit**order
        return basis

    def through_columns(self, x: FloatArray, on_index: FloatArray, on_offset: FloatArray) -> FloatArray:
        """The gradient of ``on_index @ index + on_offset @ offset`` at rows `x`, in the coefficients used."""
        linear = self.linear[self.used_places]
        products = on_index.T @ x
        products[..., linear] = on_offset.T @ x[:, linear]
        return products
