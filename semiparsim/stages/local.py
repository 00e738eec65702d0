"""A local fit whose errors include those of its first stages and of its moment conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse

from semiparsim._typing import BoolArray, FloatArray, IntArray
from semiparsim.fitting.inputs import Inputs
from semiparsim.fitting.local import Functions, LocalFit
from semiparsim.fitting.state import Quantities
from semiparsim.inference.influence import Estimate, Influence
from semiparsim.stages.first import FirstStage, enlarged, passed_on, responses, root_of
from semiparsim.stages.moments import Moments


class RowFunctions(Functions):
    """Functions that read the rows' controls, with their (n, m) derivatives in each row's two summands."""

    on_index: FloatArray
    on_outside: FloatArray

    @classmethod
    def of(cls, functions: Functions, on_index: FloatArray, on_outside: FloatArray) -> RowFunctions:
        """`functions`, with those derivatives."""
        made = cls(*functions)
        made.on_index, made.on_outside = on_index, on_outside
        return made


@dataclass(frozen=True)
class WithCoefficients:
    """Averages, followed by the coefficients of some `columns`."""

    averages: Quantities
    columns: IntArray

    def __call__(self, local: LocalFit, inputs: Inputs) -> Functions:
        first, last, count = self.averages(local, inputs), local.coefficients(self.columns), len(self.columns)

        def padded(matrix: Any, axis: int) -> Any:
            if matrix is None:
                return None
            return np.pad(_dense(matrix), [(0, count * (axis == 0)), (0, count * (axis == 1))])

        functions = Functions(
            np.append(first.values, last.values),
            sparse.vstack([first.on_columns, last.on_columns], "csr"),
            padded(first.on_link, 0),
            np.append(0 * first.values, cast(FloatArray, last.on_scale)),
            padded(first.sampling, 1),
            padded(first.on_effects, 0),
        )
        if not isinstance(first, RowFunctions):
            return functions
        return RowFunctions.of(functions, padded(first.on_index, 1), padded(first.on_outside, 1))

    def touching(self, columns: IntArray) -> BoolArray:
        return np.append(self.averages.touching(columns), np.isin(self.columns, columns))


class _Passed(NamedTuple):
    steps: FloatArray
    parts: FloatArray  # of the rows
    root: FloatArray  # of the rest


@dataclass(frozen=True, kw_only=True)
class StagedFit(LocalFit):
    """Control k of `inputs` comes from the stage ``sources[k]``."""

    inputs: Inputs
    stages: Sequence[FirstStage]
    sources: IntArray
    moments: Moments | None

    @classmethod
    def around(cls, local: LocalFit, **own: Any) -> StagedFit:
        """`local`, with all that it has worked out."""
        made = cls(**{each.name: getattr(local, each.name) for each in fields(local)}, **own)
        vars(made).update(vars(local))
        return made

    def estimate(self, functions: Functions) -> Estimate:
        values, influence, units, gradients, rest = self._debiased(functions)
        estimate = self.base.problem.covariance.estimate(values, influence, self.residuals)
        return replace(estimate, root=np.vstack([estimate.root, self._bias_root @ gradients.T, rest]) * units)

    def debiased(self, functions: Functions) -> tuple[FloatArray, Influence, FloatArray, FloatArray]:
        return self._debiased(functions)[:4]

    def given_controls(self, functions: Functions) -> tuple[FloatArray, Influence, FloatArray, FloatArray]:
        """`debiased`, were the controls known."""
        values, influence, units, gradients = LocalFit.debiased(self, functions)
        if self.moments is None:
            return values, influence, units, gradients
        weights, (steps, own, own_gradients) = responses(influence), self._moments
        moves = self._moves(weights)
        influence = replace(influence, responses=weights - own @ moves, loadings=None)
        return values - steps @ moves * units, influence, units, gradients - moves.T @ own_gradients

    def sums_given_controls(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The sums with these `weights` on the residuals, and their weights on the noise."""
        sums = self.wider.residuals @ weights
        if self.moments is None:
            return sums, weights
        moves = self._moves(weights)
        return sums - self._moments[0] @ moves, weights - self._moments[1] @ moves

    def parts(self, functions: Functions) -> tuple[FloatArray, FloatArray]:
        """The debiased values, and each row's part in their errors."""
        values, influence, units, _ = self.given_controls(functions)
        steps, parts = self._parts(responses(influence), *self._on_rows(functions, units))
        return values + steps * units, (parts + _sampling(influence)) * units

    def parts_of_sums(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The same for the sums with these `weights` on the residuals."""
        sums, weights = self.sums_given_controls(weights)
        steps, parts = self._parts(weights, 0, 0)
        return sums + steps, parts

    @cached_property
    def prediction_root(self) -> FloatArray:
        """The second stage's residuals are unrelated to the controls, so the stages' errors add."""
        weights = self.wider.hat_root @ self.wider.factor.T
        passed = self._passed(weights, 0, 0)
        first = root_of(passed.parts, self.base.problem.covariance)
        root = np.vstack([super().prediction_root, first, passed.root])
        return root if self.moments is None else root - root @ self._moments[2].T @ self._moves(weights)

    def _debiased(
        self, functions: Functions
    ) -> tuple[FloatArray, Influence, FloatArray, FloatArray, FloatArray]:
        values, influence, units, gradients = self.given_controls(functions)
        if not len(self.sources):
            return values, influence, units, gradients, np.zeros((0, len(values)))
        weights = responses(influence)
        passed = self._passed(weights, *self._on_rows(functions, units))
        influence = Influence(weights, sampling=passed.parts + _sampling(influence))
        return values + passed.steps * units, influence, units, gradients, passed.root

    @cached_property
    def _moments(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The steps of the stand-ins' coefficients, their weights on the residuals, and their gradients."""
        functions = self.coefficients(cast(Moments, self.moments).columns)
        values, influence, units, gradients = LocalFit.debiased(self, functions)
        return values - functions.values, responses(influence, units), gradients * units[:, None]

    def _moves(self, weights: FloatArray) -> FloatArray:
        """How far sums with these `weights` fall with an error in the stand-ins' coefficients.

        That error also changes what was taken out of the outcome, and so feeds back on itself.
        """
        feedback = cast(Moments, self.moments).feedback(self.inputs, self.wider).T
        return np.linalg.solve(np.eye(len(feedback)) + feedback @ self._moments[1], feedback @ weights)

    def _parts(self, weights: FloatArray, on_index: Any, on_outside: Any) -> tuple[FloatArray, FloatArray]:
        steps, on_stages = self._on_stages(weights, on_index, on_outside)
        parts = weights * enlarged(self)[:, None]
        for stage, each in on_stages:
            parts += stage.gathered(each * stage.residuals[:, None])
        return steps, parts

    def _on_rows(self, functions: Functions, units: FloatArray) -> tuple[Any, Any]:
        """The derivatives in each row's index and outside terms, with the parameters held."""
        index, on_index, on_outside = self.wider.index, np.zeros(1), np.zeros(1)
        if isinstance(functions, RowFunctions):
            on_index, on_outside = functions.on_index / units, functions.on_outside / units
        if functions.on_scale is not None and not index.is_straight:
            of_index, of_link = index.spreads.gradients() / self.base.problem.loss.scale
            on_index = on_index + np.outer(functions.on_scale / units, of_link * index.slope - of_index).T
        return on_index, on_outside

    def _passed(self, weights: FloatArray, on_index: Any, on_outside: Any) -> _Passed:
        steps, pairs = self._on_stages(weights, on_index, on_outside)
        if not pairs:
            return _Passed(steps, 0 * weights, weights[:0])
        return _Passed(steps, *passed_on(*zip(*pairs, strict=True)))

    def _on_stages(
        self, weights: FloatArray, on_index: Any, on_outside: Any
    ) -> tuple[FloatArray, list[tuple[FirstStage, FloatArray]]]:
        """An error in a row's control moves its predictor, and so its residual by as much the other way."""
        fit, scale, steps, found = self.wider, self.wider.problem.loss.scale, np.zeros(weights.shape[1]), []
        for source, (inside, outside) in self._speeds.items():
            on_control = weights * ((fit.index.slope * inside + outside) * -fit.root / scale)[:, None]
            on_control += on_index * inside[:, None]
            on_control += on_outside * outside[:, None]
            step, each = self.stages[source].influence(on_control)
            steps += step
            found.append((self.stages[source], each))
        return steps, found

    @cached_property
    def _speeds(self) -> dict[int, tuple[FloatArray, FloatArray]]:
        """For each stage, the derivatives of the index and of the outside terms in its control."""
        inputs, found = self.inputs, {}
        coefficients, is_outside = self.mean.coefficients, self.mean.linear
        for source in np.unique(self.sources).tolist():
            speeds, columns = np.zeros((2, len(inputs.endog))), inputs.controls[self.sources == source]
            for j in columns:
                speeds[int(is_outside[j])] += coefficients[j]
            for curve, own in zip(inputs.curves, inputs.blocks, strict=True):
                if (j := curve.sources[0]) in columns:
                    x, size = inputs.exog[:, j], 1e-5 * np.ptp(inputs.exog[:, j])
                    up, down = (
                        curve({j: x + step}.__getitem__) @ coefficients[own] for step in (size, -size)
                    )
                    speeds[int(is_outside[j])] += (up - down) / (2 * size)
            found[source] = speeds[0], speeds[1]
        return found


def _sampling(influence: Influence) -> Any:
    if influence.sampling is None:
        return 0
    if influence.sampling_loadings is not None:
        return (influence.sampling_loadings.T @ influence.sampling.T).T
    return _dense(influence.sampling)


def _dense(matrix: Any) -> FloatArray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
