"""Average marginal effects, and their gradients in the fit's parameters."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from semiparsim._typing import FloatArray, IntArray
from semiparsim.effects.smooth import through_curves
from semiparsim.fitting.baseline import Baseline
from semiparsim.fitting.controls import Controls
from semiparsim.fitting.inputs import Inputs, MeanFunction
from semiparsim.fitting.local import Functions, LocalFit
from semiparsim.scenario import Change, Origin, Scenario
from semiparsim.stages.local import RowFunctions
from semiparsim.stats.absorption import Factors
from semiparsim.stats.blocks import blocks


@dataclass(frozen=True)
class AverageEffects:
    """One effect on the outcome's mean for each scenario, group and change.

    With mean h(eta), a slope is the weighted average of ``h'(eta) d eta / dx``, and a change that of
    ``h(eta at the level) - h(eta at the reference)``. Their errors follow by the delta method, with the
    error of averaging over sampled rows added (Graubard and Korn 1999).
    """

    scenarios: Sequence[Scenario]
    of_log: bool = False  # whether h is the logarithm of the mean

    def __call__(self, local: LocalFit, inputs: Inputs) -> Functions:
        return self.of(local.mean, inputs)

    def of(self, mean: MeanFunction, inputs: Inputs) -> Functions:
        """The effects under `mean`, on the rows of `inputs`."""
        scenarios = (through_curves(_with_controls(each, inputs), inputs) for each in self.scenarios)
        parts = [_Averager(mean, inputs, each, self.of_log).functions() for each in scenarios]
        values, on_columns, on_link, _, sampling, on_effects, *_ = zip(*parts, strict=True)
        stack: Any = sparse.hstack if sparse.issparse(sampling[0]) else np.hstack
        functions = Functions(
            np.hstack(values),
            sparse.vstack(on_columns, "csr"),
            np.vstack(on_link),
            None,
            stack(sampling),
            None if on_effects[0] is None else np.vstack(on_effects),
        )
        if not (direct := [each for each in parts if isinstance(each, RowFunctions)]):
            return functions
        on_index, on_outside = zip(*((each.on_index, each.on_outside) for each in direct), strict=True)
        return RowFunctions.of(functions, np.hstack(on_index), np.hstack(on_outside))

    def touching(self, columns: IntArray) -> np.ndarray:
        """Which of the effects move one of `columns`."""
        found = [
            [np.isin(change.columns, columns).any() for change in each.changes] for each in self.scenarios
        ]
        return np.hstack([row * each.group_count for row, each in zip(found, self.scenarios, strict=True)])


def _with_controls(scenario: Scenario, inputs: Inputs) -> Scenario:
    """Each row keeps its controls, which a resample has estimated anew."""
    if scenario.exog is None or not len(inputs.controls):
        return scenario
    exog = scenario.exog.copy(order="F")
    exog[:, inputs.controls] = inputs.exog[:, inputs.controls]
    return replace(scenario, exog=exog)


@dataclass(frozen=True)
class AverageOf:
    """The mean of the outcome over given rows, which are no sample."""

    exog: FloatArray
    baseline: Baseline
    controls: Controls | None = None

    def __call__(self, local: LocalFit, inputs: Inputs) -> Functions:
        exog, baseline = self.exog, self.baseline
        weights: FloatArray = np.ones(len(exog))
        if (controls := self.controls) is not None:
            each, group = np.divmod(np.arange(len(exog) * len(controls.shares)), len(controls.shares))
            exog, weights = controls.placed(exog[each], controls.values[group]), controls.shares[group]
            baseline = baseline.take(each)
        rows = replace(
            inputs,
            exog=inputs.widened(exog),
            weights=weights,
            baseline=baseline,
            controls=inputs.controls[:0],
        )
        level = Change.level(Origin(np.zeros(0, dtype=np.intp), np.empty((1, 0))))
        return _Averager(local.mean, rows, Scenario([level]), False).functions()._replace(sampling=None)

    def touching(self, columns: IntArray) -> np.ndarray:
        """A resample always gives it."""
        return np.zeros(1, dtype=bool)


@dataclass(frozen=True)
class _Point:
    """Rows at which the fit is evaluated."""

    mean: MeanFunction
    index: FloatArray
    outside: FloatArray
    of_log: bool

    def moved(self, columns: IntArray, step: FloatArray) -> _Point:
        inside, outside = self.speeds(columns, step)
        return _Point(self.mean, self.index + inside, self.outside + outside, self.of_log)

    def speeds(self, columns: IntArray, step: FloatArray) -> tuple[FloatArray, FloatArray]:
        """How far `step` in `columns` moves the index, and the terms outside the link."""
        coefficients, linear = self.mean.coefficients[columns], self.mean.linear[columns]
        return step @ (coefficients * ~linear), step @ (coefficients * linear)

    @cached_property
    def derivatives(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The mean, and its first two derivatives in the predictor."""
        mean, first, second = self.mean.family.derivatives(self.mean.spline(self.index) + self.outside)
        if not self.of_log:
            return mean, first, second
        if not (mean > 0).all():
            raise ValueError(
                f"An effect on the logarithm needs positive means, but {np.sum(mean <= 0):,} are not. Use "
                "method='dydx' or 'dyex', or a family with the log link, such as Poisson."
            )
        return np.log(mean), first / mean, second / mean - (first / mean) ** 2

    @cached_property
    def slope(self) -> FloatArray:
        return self.mean.spline(self.index, 1)

    @cached_property
    def basis(self) -> FloatArray:
        return self.mean.spline.basis(self.index)


class _Rows(NamedTuple):
    """One effect in each row, and its derivatives in that row's index and in its terms outside the link."""

    effects: FloatArray
    on_index: FloatArray
    on_outside: FloatArray
    on_link: FloatArray  # already averaged within each group
    at: _Point  # where the moved columns' own coefficients act


class _Averager:
    """The effects of one scenario."""

    def __init__(self, mean: MeanFunction, inputs: Inputs, scenario: Scenario, of_log: bool) -> None:
        self._mean, self._changes, self._count = mean, scenario.changes, scenario.group_count
        self._exog = inputs.exog if scenario.exog is None else scenario.exog
        self._has_controls = len(inputs.controls) > 0
        self._point = _Point(mean, mean.index(self._exog), mean.outside(self._exog, inputs.baseline), of_log)
        # Under the identity link, no effect depends on what is outside the link.
        is_blind = mean.family.is_linear and not of_log and not any(each.is_level for each in self._changes)
        self._factors = None if is_blind else inputs.baseline.factors
        groups = np.zeros(len(self._exog), int) if scenario.groups is None else scenario.groups
        self._groups, weights = np.maximum(groups, 0), inputs.weights * (groups >= 0)
        with np.errstate(invalid="ignore"):  # a resample may lack a group
            self._shares = weights / np.bincount(self._groups, weights)[self._groups]

    def functions(self) -> Functions:
        """Ordered by group, then by change."""
        (n, p), count = self._exog.shape, len(self._changes)
        values, sampling = np.empty((self._count, count)), np.empty((n, count), order="F")
        on_link, on_columns = np.empty((self._count, count, len(self._mean.spline.knots))), []
        each, on_effects = self._each_change(), []
        on_rows = np.zeros((2, n, self._count, count) if self._has_controls else 0)
        for part in blocks(count, max(n, self._count * p) // 4):
            changes = self._changes[part]
            rows = list(itertools.islice(each, len(changes)))
            effects = np.array([one.effects for one in rows]).T
            values[:, part] = self._average(np.ones((1, n)), effects)[0]
            effects -= values[0, part] if self._count == 1 else values.T[part].take(self._groups, axis=1).T
            np.multiply(effects, self._shares[:, None], out=sampling[:, part])
            on_link[:, part] = np.stack([one.on_link for one in rows], axis=1)
            on_columns.append(sparse.csr_array(self._on_columns(changes, rows).reshape(-1, p)))
            if self._has_controls:
                own = np.array([(one.on_index, one.on_outside) for one in rows]) * self._shares
                on_rows[:, np.arange(n), self._groups, part] = own.transpose(1, 2, 0)
            if self._factors is not None:
                on_effects += [self._on_effects(self._factors, one) for one in rows]
        order = np.arange(values.size).reshape(count, -1).T.ravel()
        spread: Any = sampling
        if self._count > 1:
            places = (self._groups[:, None] * count + np.arange(count)).ravel()
            spread = sparse.csr_array((sampling.ravel(), places, count * np.arange(n + 1)), (n, values.size))
        functions = Functions(
            values.ravel(),
            sparse.vstack(on_columns, "csr")[order],
            on_link.reshape(values.size, -1),
            None,
            spread,
            np.vstack(on_effects)[order] if on_effects else None,
        )
        return RowFunctions.of(functions, *on_rows.reshape(2, n, -1)) if self._has_controls else functions

    def _each_change(self) -> Iterator[_Rows]:
        for origin, changes in itertools.groupby(self._changes, lambda change: change.origin):
            if origin is None:
                yield from map(self._slope, changes)
            else:
                low = self._point.moved(origin.columns, origin.values - self._exog[:, origin.columns])
                on_low = self._average(low.derivatives[1][None], low.basis)[0]
                for each in changes:
                    yield self._level(low, on_low) if each.is_level else self._difference(low, on_low, each)

    def _slope(self, change: Change) -> _Rows:
        inside, outside = self._point.speeds(change.columns, change.step)
        if len(inside) == 1 and not outside[0]:  # most slopes are multiples of the one in the index
            return _Rows._make([*(inside[0] * each for each in self._index_slope[:4]), self._point])
        return self._slope_at(inside, outside)

    @cached_property
    def _index_slope(self) -> _Rows:
        return self._slope_at(np.ones(1), np.zeros(1))

    def _slope_at(self, inside: FloatArray, outside: FloatArray) -> _Rows:
        point, (_, first, second) = self._point, self._point.derivatives
        rate, (basis_slope, curvature) = point.slope * inside + outside, self._curves
        on_value, on_slope = second * rate, first * inside
        on_link = self._average(on_value[None], point.basis) + self._average(on_slope[None], basis_slope)
        return _Rows(first * rate, on_value * point.slope + on_slope * curvature, on_value, on_link[0], point)

    def _level(self, point: _Point, on_link: FloatArray) -> _Rows:
        mean, first, _ = point.derivatives
        return _Rows(mean, first * point.slope, first, on_link, point)

    def _difference(self, low: _Point, on_low: FloatArray, change: Change) -> _Rows:
        high = low.moved(change.columns, change.step)
        on_high = self._average(high.derivatives[1][None], self._mean.spline.basis(high.index))[0]
        pairs = zip(self._level(high, on_high)[:4], self._level(low, on_low)[:4], strict=True)
        return _Rows._make([*((end - start) / change.per for end, start in pairs), high])

    @cached_property
    def _curves(self) -> tuple[FloatArray, FloatArray]:
        return self._mean.spline.basis(self._point.index, 1), self._mean.spline(self._point.index, 2)

    def _on_columns(self, changes: Sequence[Change], rows: Sequence[_Rows]) -> FloatArray:
        """The gradient in the coefficients, for each change and group."""
        on_index, on_outside = (
            np.array([one.on_index for one in rows]),
            np.array([one.on_outside for one in rows]),
        )
        mean, gradients = self._mean, np.zeros((len(changes), self._count, len(self._mean.center)))
        live = np.flatnonzero(on_index.any(axis=1) | on_outside.any(axis=1))
        for part in blocks(len(mean.center), len(self._exog) // 8) if len(live) else ():
            centered = self._exog[:, part] - mean.center[part]
            gradients[live, :, part] = self._through(on_index[live], on_outside[live], centered, part)
        for origin, group in itertools.groupby(range(len(changes)), lambda place: changes[place].origin):
            if origin is not None and len(places := np.intersect1d(list(group), live)):
                shift = origin.values - self._exog[:, origin.columns]
                moves = self._through(on_index[places], on_outside[places], shift, origin.columns)
                gradients[np.ix_(places, np.arange(self._count), origin.columns)] += moves
        for gradient, change, one in zip(gradients, changes, rows, strict=True):
            first, step = (
                one.at.derivatives[1][None] / change.per,
                np.broadcast_to(change.step, (len(self._exog), len(change.columns))),
            )
            gradient[:, change.columns] += self._through(first * one.at.slope, first, step, change.columns)[0]
        return gradients

    def _on_effects(self, factors: Factors, one: _Rows) -> FloatArray:
        """The gradient in the fixed effects, for each group."""
        size, parts = sum(factors.sizes), np.tile(self._shares * one.on_outside, len(factors.codes))
        cells = (self._groups * size + factors.codes).ravel()
        return np.bincount(cells, parts, self._count * size).astype(float, copy=False).reshape(-1, size)

    def _through(
        self, on_index: FloatArray, on_outside: FloatArray, x: FloatArray, columns: Any
    ) -> FloatArray:
        """`_average` of `x`, which holds `columns`, with the factors for each one's side of the link."""
        averages, linear = self._average(on_index, x), self._mean.linear[columns]
        if linear.any():
            averages[:, :, linear] = self._average(on_outside, x[:, linear])
        return averages

    def _average(self, factors: FloatArray, x: FloatArray) -> FloatArray:
        """For each row of `factors` and each group, the weighted mean of `x` times the factors."""
        if self._count == 1:
            return ((factors * self._shares) @ x)[:, None]
        order, ends = self._runs
        factors, x = (factors * self._shares).take(order, axis=1), x.T.take(order, axis=1)
        return np.stack([factors[:, a:b] @ x[:, a:b].T for a, b in itertools.pairwise(ends)], axis=1)

    @cached_property
    def _runs(self) -> tuple[IntArray, IntArray]:
        """The rows in the order of their groups, and where each group starts and ends there."""
        return np.argsort(self._groups, kind="stable"), np.append(0, np.bincount(self._groups).cumsum())
