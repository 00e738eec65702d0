"""Debiased average marginal effects, and the errors of predictions."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from semiparsim._typing import FloatArray, IntArray
from semiparsim.estimation.debias import Linearization
from semiparsim.estimation.fit import Fit
from semiparsim.estimation.jacobian import blocks
from semiparsim.estimation.sensitivity import Sensitivity
from semiparsim.inference.influence import Estimate, Influence
from semiparsim.scenario import Change, Origin, Scenario


def average_effects(fit: Fit, scenarios: Sequence[Scenario], estimable: IntArray) -> Estimate:
    """One effect on the outcome's mean for each scenario, group and change.

    Errors cover the coefficients, the link and the averaging over sampled rows. `estimable` gives the
    design's number of each column of the fit.
    """
    state = row_level_state(fit)
    scenarios = [_on_sample(scenario, estimable) for scenario in scenarios]
    changes = [change for scenario in scenarios for change in scenario.changes]
    entered = [part.columns for part in {id(c.origin or c): c.origin or c for c in changes}.values()]
    model = Sensitivity(state, np.concatenate([np.zeros(0, int), *entered]))
    count = sum(scenario.group_count * len(scenario.changes) for scenario in scenarios)
    values, gradients = np.empty(count), np.empty((count, model.size))
    sampling = np.zeros((len(state.endog), count), order="F")
    place = 0
    for scenario in scenarios:
        for rows in _rows_by_group(scenario.groups):
            averager = _Averager(model, state, scenario.exog, rows)
            for change in scenario.changes:
                effects, gradients[place] = averager.effects(change)
                values[place] = averager.shares @ effects
                sampling[rows, place] = averager.shares * (effects - values[place])
                place += 1
    steps, instruments = model.debias(gradients)
    return state.covariance.estimate(values + steps, Influence(instruments, sampling), model.residuals)


def _on_sample(scenario: Scenario, estimable: IntArray) -> Scenario:
    """`scenario` in the columns of the sample."""

    def kept(columns: IntArray, values: FloatArray) -> tuple[IntArray, FloatArray]:
        places = np.minimum(np.searchsorted(estimable, columns), len(estimable) - 1)
        used = estimable[places] == columns
        return places[used], values if used.all() else values[:, used]

    origins = {change.origin for change in scenario.changes}
    renumbered = {origin: Origin(*kept(origin.columns, origin.values)) for origin in origins if origin}
    changes = [Change(*kept(c.columns, c.step), c.origin and renumbered[c.origin]) for c in scenario.changes]
    return Scenario(changes, None if scenario.exog is None else scenario.exog[:, estimable], scenario.groups)


def _rows_by_group(groups: IntArray | None) -> Sequence[IntArray | slice]:
    if groups is None:
        return [slice(None)]
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups + 1))[:-1])[1:]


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
    """Each row's effect of a change within one group, and the gradient of their average."""

    def __init__(
        self, model: Sensitivity, state: Linearization, exog: FloatArray | None, rows: IntArray | slice
    ) -> None:
        self._model, self._rows = model, rows
        self._origin: Origin | None = None
        self._in_use = slice(model.link_size, model.link_size + len(model.used))
        self._exog = (state.exog if exog is None else exog)[rows]
        self._x = model.standardized(self._exog)
        self._point = model.locate(self._x, model.used_places)
        self._slope = model.fit.slope(self._point.index)
        self._mean, self._first, self._second = self._derivatives(self._point.index, self._point.offset)
        weights = state.weights[rows]
        self.shares = weights / weights.sum()

    def effects(self, change: Change) -> tuple[FloatArray, FloatArray]:
        model = self._model
        places = np.searchsorted(model.columns, change.columns)
        step = self._in_standard_units(self._own_rows(change.step), places)
        if change.origin is None:
            return self._derivative(places, step)
        if change.origin is not self._origin:
            self._origin = origin = change.origin
            reset = np.searchsorted(model.columns, origin.columns)
            moves = self._own_rows(origin.values) - self._exog[:, origin.columns]
            self._reset = reset, self._in_standard_units(moves, reset)
            self._low = self._shifted(self._reset)
        high = self._shifted(self._reset, (places, step))
        return high[0] - self._low[0], high[1] - self._low[1]

    def _own_rows(self, values: FloatArray) -> FloatArray:
        return values if len(values) == 1 else values[self._rows]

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

    def _shifted(self, *parts: tuple[IntArray, FloatArray]) -> tuple[FloatArray, FloatArray]:
        """The mean with the columns moved. If that changes nothing, what the two levels share is left out."""
        model = self._model
        if not model.coefficients[parts[0][0]].any():
            return self._mean, np.sum(
                [self._direct(*part, self._first, self._slope) for part in parts], axis=0
            )
        shifts = [model.locate(moves, places) for places, moves in parts]
        index = self._point.index + sum(shift.index for shift in shifts)
        mean, first, _ = self._derivatives(index, self._point.offset + sum(shift.offset for shift in shifts))
        slope, on_predictor = model.fit.slope(index), self.shares * first
        gradient = np.sum([self._direct(*part, first, slope) for part in parts], axis=0)
        gradient[: model.link_size] = on_predictor @ model.link_basis(index)
        gradient[self._in_use] += model.through_columns(self._x, on_predictor * slope, on_predictor)
        return mean, gradient
