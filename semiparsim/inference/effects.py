"""Debiased average marginal effects, and the errors of predictions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.estimation.debias import Linearization
from semiparsim.estimation.fit import Fit
from semiparsim.estimation.jacobian import blocks
from semiparsim.estimation.sensitivity import Sensitivity
from semiparsim.inference.influence import Estimate, Influence


@dataclass(frozen=True)
class Change:
    """How one variable moves k `columns`: their derivative in it, or their values at two of its levels.

    The arrays have shape (n, k) or (1, k).
    """

    columns: IntArray
    slope: FloatArray | None = None
    low: FloatArray | None = None
    high: FloatArray | None = None


@dataclass(frozen=True)
class Scenario:
    """Changes to average over `rows` of `exog`; by default over the whole sample as it is."""

    changes: Sequence[Change]
    exog: FloatArray | None = None
    rows: BoolArray | None = None


def average_effects(fit: Fit, scenarios: Iterable[Scenario]) -> Estimate:
    """One effect on the outcome's mean for each scenario and change.

    Errors cover the coefficients, the link and the averaging over sampled rows.
    """
    state, scenarios = row_level_state(fit), list(scenarios)
    changes = [change for scenario in scenarios for change in scenario.changes]
    model = Sensitivity(state, np.concatenate([np.zeros(0, int), *(change.columns for change in changes)]))
    values, gradients = np.empty(len(changes)), np.empty((len(changes), model.size))
    sampling = np.empty((len(state.endog), len(changes)), order="F")
    place = 0
    for scenario in scenarios:
        averager = _Averager(model, state, scenario)
        for change in scenario.changes:
            effects, gradients[place] = averager.effects(change)
            values[place] = averager.shares @ effects
            sampling[:, place] = averager.shares * (effects - values[place])
            place += 1
    steps, instruments = model.debias(gradients)
    estimate = state.covariance.estimate(values + steps, Influence(instruments, sampling), model.residuals)
    untestable = np.zeros(state.exog.shape[1], bool)
    untestable[list(fit.diagnostics.unidentified)] = True
    estimate.root[:, [untestable[change.columns].all() for change in changes]] = np.nan
    return estimate


def predictor_errors(fit: Fit, exog: FloatArray) -> FloatArray:
    """Standard errors of the predictor at the rows of `exog`, taking the selected columns as given."""
    state = row_level_state(fit)
    model = Sensitivity(state)
    root = _root(state, model, model.instruments)
    errors = np.empty(len(exog))
    for rows in blocks(len(exog), root.shape[1]):
        x = model.standardized(exog[rows])
        index = model.locate(x, model.used_places).index
        x[:, ~model.linear] *= model.fit.slope(index)[:, None]
        errors[rows] = np.linalg.norm(np.hstack([model.link_basis(index), x]) @ root.T, axis=1)
    return model.response.scale * errors


def link_errors(fit: Fit, index: FloatArray) -> FloatArray:
    """Standard errors of the link's spline at `index`, taking the direction as given."""
    state = row_level_state(fit)
    model = Sensitivity(state)
    basis = model.link_basis(index / model.response.scale)
    return model.response.scale * np.linalg.norm(
        basis @ _root(state, model, model.link_instruments).T, axis=1
    )


def row_level_state(fit: Fit) -> Linearization:
    """The fit's data. The results check for them first, and explain their absence in the user's terms."""
    if fit.linearization is None:
        raise ValueError("This needs a fit by the default method that still holds its data.")
    return fit.linearization


def _root(state: Linearization, model: Sensitivity, instruments: FloatArray) -> FloatArray:
    return state.covariance.estimate(
        np.zeros(instruments.shape[1]), Influence(instruments), model.residuals
    ).root


class _Averager:
    """Each row's effect of a change within one scenario, and the gradient of their average."""

    def __init__(self, model: Sensitivity, state: Linearization, scenario: Scenario) -> None:
        self._model = model
        self._in_use = slice(model.link_size, model.link_size + len(model.used))
        self._exog = state.exog if scenario.exog is None else scenario.exog
        self._x = model.standardized(self._exog)
        self._point = model.locate(self._x, model.used_places)
        self._slope = model.fit.slope(self._point.index)
        self._mean, self._first, self._second = self._derivatives(self._point.index, self._point.offset)
        weights = state.weights if scenario.rows is None else state.weights * scenario.rows
        self.shares = weights / weights.sum()

    def effects(self, change: Change) -> tuple[FloatArray, FloatArray]:
        model = self._model
        places = np.searchsorted(model.columns, change.columns)
        if change.slope is not None:
            return self._derivative(places, self._in_standard_units(change.slope, places))
        assert change.high is not None and change.low is not None
        current = self._exog[:, change.columns]
        high, low = (
            self._shifted(places, self._in_standard_units(level - current, places))
            for level in (change.high, change.low)
        )
        return high[0] - low[0], high[1] - low[1]

    def _in_standard_units(self, moves: FloatArray, places: IntArray) -> FloatArray:
        return np.broadcast_to(moves / self._model.scale[places], (len(self._x), len(places)))

    def _derivatives(
        self, index: FloatArray, offset: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The mean in the user's units, and its derivatives in the standardised predictor."""
        response = self._model.response
        predictor = response.shift + response.scale * (self._model.fit.spline(index) + offset)
        mean, first, second = response.family.derivatives(predictor)
        return mean, first * response.scale, second * response.scale

    @cached_property
    def _curves(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        index = self._point.index
        return (
            self._model.link_basis(index),
            self._model.link_basis(index, 1),
            self._model.fit.spline(index, 2),
        )

    def _direct(
        self, places: IntArray, moves: FloatArray, first: FloatArray, slope: FloatArray
    ) -> FloatArray:
        """The part of the gradient that comes from the moved columns' own coefficients."""
        model, on_offset = self._model, self.shares * first
        gradient = np.zeros(model.size)
        inside, outside = (on_offset * slope) @ moves, on_offset @ moves
        gradient[model.first_own + places] = np.where(model.linear[places], outside, inside)
        return gradient

    def _derivative(self, places: IntArray, moves: FloatArray) -> tuple[FloatArray, FloatArray]:
        model = self._model
        gradient = self._direct(places, moves, self._first, self._slope)
        if not model.coefficients[places].any():
            return np.zeros(len(moves)), gradient
        speed = model.locate(moves, places)
        rate = self._slope * speed.index + speed.offset
        basis, basis_slope, curvature = self._curves
        on_predictor, on_slope = self.shares * self._second * rate, self.shares * self._first * speed.index
        gradient[: model.link_size] = on_predictor @ basis + on_slope @ basis_slope
        on_index = on_predictor * self._slope + on_slope * curvature
        gradient[self._in_use] += model.through_columns(self._x, on_index, on_predictor)
        return self._first * rate, gradient

    def _shifted(self, places: IntArray, moves: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The mean with the columns moved. If that changes nothing, what the two levels share is left out."""
        model = self._model
        if not model.coefficients[places].any():
            return self._mean, self._direct(places, moves, self._first, self._slope)
        shift = model.locate(moves, places)
        index = self._point.index + shift.index
        mean, first, _ = self._derivatives(index, self._point.offset + shift.offset)
        slope, on_predictor = model.fit.slope(index), self.shares * first
        gradient = self._direct(places, moves, first, slope)
        gradient[: model.link_size] = on_predictor @ model.link_basis(index)
        gradient[self._in_use] += model.through_columns(self._x, on_predictor * slope, on_predictor)
        return mean, gradient
