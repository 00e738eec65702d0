"""A first stage: the control function that it gives each row, and the errors that it passes on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import numpy as np
from scipy import special

from semiparsim._typing import FloatArray, IntArray
from semiparsim.fitting.local import Functions, LocalFit
from semiparsim.fitting.state import RowState
from semiparsim.inference.covariance import Covariance
from semiparsim.inference.influence import Influence, Residuals


@dataclass(frozen=True)
class FirstStage:
    """The linear fit of an endogenous regressor, or the Binomial fit of whether the outcome is seen."""

    state: RowState
    rows: IntArray  # the place here of each row of the second stage; -1 for one that is fitted perfectly

    def gathered(self, values: FloatArray) -> FloatArray:
        """`values` on the rows of the second stage, with zeros for those that this one lacks."""
        if self._is_aligned:
            return values
        return _taken(values, self.rows)

    def scattered(self, values: FloatArray) -> FloatArray:
        """The other way round."""
        return values if self._is_aligned else _taken(values, self.places)

    def control(self, local: LocalFit | None = None) -> FloatArray:
        """For each row of the second stage; under a resample's `local` fit, if that is given."""
        return self.gathered((self._own_control if local is None else self._control(local))[0])

    def influence(self, on_control: FloatArray) -> tuple[FloatArray, FloatArray]:
        """For functions with these derivatives in each row's control: corrections, and weights on residuals.

        To first order each is a function of this fit, whose gradient follows by the chain rule (Murphy and
        Topel 1985). So it is debiased like any other if this stage has selected columns.
        """
        local, inputs = self.state.local, self.state.inputs
        mean, factors = local.mean, inputs.baseline.factors
        on_predictor = self.scattered(on_control) * self._own_control[1][:, None]
        index = local.base.index.u * local.base.problem.loss.scale
        functions = Functions(
            np.zeros(on_control.shape[1]),
            (on_predictor.T * local.base.index.slope) @ (inputs.exog - mean.center),
            on_predictor.T @ mean.spline.basis(index),
            on_effects=None if factors is None else factors.sums(on_predictor, np.ones(len(index))),
        )
        steps, influence, units, _ = local.debiased(functions)
        return steps, responses(influence, units)

    @cached_property
    def residuals(self) -> FloatArray:
        """Enlarged as the covariance asks."""
        return enlarged(self.state.local)

    @cached_property
    def homes(self) -> IntArray:
        """For each row, itself in the second stage, or else a row there of the same clusters; or -1."""
        homes = self.places
        if not (groups := self.state.inputs.covariance.groups) or homes.min() >= 0:
            return homes
        cells = np.unique(np.ravel_multi_index(groups, [g.max() + 1 for g in groups]), return_inverse=True)[1]
        hosts = np.full(cells.max() + 1, -1)
        np.maximum.at(hosts, cells, homes)
        return np.where(homes < 0, hosts[cells], homes)

    @cached_property
    def places(self) -> IntArray:
        """The inverse of `rows`."""
        places = np.full(len(self.state.inputs.endog), -1)
        places[self.rows[self.rows >= 0]] = np.flatnonzero(self.rows >= 0)
        return places

    @cached_property
    def _is_aligned(self) -> bool:
        return np.array_equal(self.rows, np.arange(len(self.places)))

    @cached_property
    def _own_control(self) -> tuple[FloatArray, FloatArray]:
        return self._control(self.state.local)

    def _control(self, local: LocalFit) -> tuple[FloatArray, FloatArray]:
        """The control, and its derivative in the predictor.

        For a regressor it is the residual. For selection it is Mills' inverse ratio at the normal quantile
        of the chance of being seen. A spline of that needs no normality, and is a line under it (Newey 2009).
        """
        inputs = self.state.inputs
        predictor = local.mean.predictor(inputs.exog, inputs.baseline)
        if inputs.family.is_linear:
            return inputs.endog - predictor, -np.ones(len(predictor))
        chance, slope, _ = inputs.family.derivatives(inputs.family.bounded(predictor))
        quantile = special.ndtri(chance)
        ratio = np.exp(-(quantile**2) / 2) / np.sqrt(2 * np.pi) / chance
        return ratio, -(ratio + quantile) * slope / chance


def passed_on(stages: Sequence[FirstStage], weights: Sequence[FloatArray]) -> tuple[FloatArray, FloatArray]:
    """The errors of sums with these `weights` on the residuals of `stages`, which share their rows.

    The first result has each second-stage row's part. The second is a root of the covariance of the rest,
    which is independent of those rows.
    """
    first, count = stages[0], weights[0].shape[1]
    covariance, homes = first.state.inputs.covariance, first.homes
    own: FloatArray = np.zeros((len(first.rows), count))
    if covariance.kind == "nonrobust":
        residuals = [stage.state.local.residuals for stage in stages]
        values = np.array(
            [each.values / np.sqrt(each.weights * (1 - each.leverage).sum()) for each in residuals]
        )
        mixed = np.tensordot(np.linalg.qr(values.T * np.sqrt(residuals[0].weights)[:, None], "r"), weights, 1)
        return own, root_of((mixed * np.sqrt(residuals[0].weights)[:, None]).reshape(-1, count), Covariance())
    parts = reduce(
        add, (each * stage.residuals[:, None] for each, stage in zip(weights, stages, strict=True))
    )
    if (is_second := first.places >= 0).all():
        return first.gathered(parts), own[:0]
    own, guests = first.gathered(parts), np.flatnonzero(~is_second & (homes >= 0))
    np.add.at(own, homes[guests], parts[guests])
    return own, root_of(parts * (homes < 0)[:, None], covariance)


def root_of(parts: FloatArray, covariance: Covariance) -> FloatArray:
    """A root of the covariance of the column sums of `parts`, which need no further correction."""
    ones = np.ones(len(parts))
    return covariance.root(Influence(0 * parts, sampling=parts), Residuals(ones, 0 * ones, ones))


def responses(influence: Influence, units: FloatArray | float = 1.0) -> FloatArray:
    """Each function's weights on the residuals, times its `units`. Columns stay contiguous."""
    if influence.loadings is None:
        return influence.responses * units
    return ((influence.loadings * units).T @ influence.responses.T).T


def enlarged(local: LocalFit) -> FloatArray:
    """A fit's residuals with the small-sample correction of its covariance."""
    return local.base.problem.covariance.corrected(local.residuals)


def _taken(values: FloatArray, rows: IntArray) -> FloatArray:
    """The `rows` of `values`, with zeros for -1."""
    found = values.T.take(rows, axis=-1)
    found[..., np.flatnonzero(rows < 0)] = 0
    return found.T
